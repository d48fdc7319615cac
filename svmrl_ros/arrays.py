"""The array types that every layer shares, and a check of their shape."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svmrl_ros.errors import InputError

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]

# A learner's whole state: named arrays of numbers or text, which a checkpoint holds without pickle.
Snapshot: TypeAlias = dict[str, NDArray[Any]]


def require_shape(name: str, values: ArrayLike, shape: tuple[int, ...]) -> None:
    """Refuse values that NumPy would broadcast in silence. A number may stand for a row of one."""
    found = getattr(values, "shape", None) or np.shape(values)
    if found != shape and (found, shape) != ((), (1,)):
        raise InputError(f"{name} has the shape {found}. It must be {shape}.")
