"""Checked reading of what a learner saved."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Snapshot
from svmrl_ros.errors import InputError


def saved_array(
    snapshot: Snapshot,
    name: str,
    shape: tuple[int | None, ...],
    dtype: type = np.float64,
    above: float | None = None,
) -> NDArray[Any]:
    """Return a finite array of this type and shape, in which None stands for any length."""
    if name not in snapshot:
        raise InputError(f"the saved array {name} is missing.")
    array = snapshot[name]
    if not np.issubdtype(array.dtype, dtype):
        raise InputError(f"the saved array {name} holds {array.dtype}, not {dtype.__name__}.")
    if array.ndim != len(shape) or any(
        wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    ):
        expected = ", ".join("any" if length is None else str(length) for length in shape)
        raise InputError(f"the saved array {name} has the shape {array.shape}, not ({expected}).")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"the saved array {name} holds numbers that are not finite.")
    if above is not None and not (array > above).all():
        raise InputError(f"the saved array {name} holds numbers that are out of range.")
    return array


def check_saved_setting(snapshot: Snapshot, name: str, value: float | str) -> None:
    """Refuse what was learned under another value of a setting that gives it its meaning."""
    saved = saved_array(snapshot, name, (), np.asarray(value).dtype.type).item()
    if saved != value:
        raise InputError(
            f"it was learned with {name} {saved!r}, and the setting is now {value!r}. "
            "Use the config.yaml that was written with it."
        )


def nested(prefix: str, snapshot: Snapshot) -> Snapshot:
    """Return a part's snapshot under the names `<prefix>.<name>`."""
    return {f"{prefix}.{name}": array for name, array in snapshot.items()}


def part(prefix: str, snapshot: Snapshot) -> Snapshot:
    """Return the snapshot that `nested` put under this prefix."""
    start = f"{prefix}."
    return {name[len(start) :]: array for name, array in snapshot.items() if name.startswith(start)}
