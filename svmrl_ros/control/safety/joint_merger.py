"""From messages that name joints, in any order and from several publishers, to our joints."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel

# The stamps of one state's parts lie within this share of a period.
MAX_SKEW = 0.75


class _Layout(NamedTuple):
    """Which of our joints a message has and in which columns, and the URDF's other joints.

    The columns are None if the message has no others, and has them in our order.
    """

    joints: NDArray[np.intp]
    columns: NDArray[np.intp] | None
    others: list[tuple[str, int]]


class JointMerger:
    """Matches joints by name, and puts the parts of a state together.

    Attributes:
        unnamed: Our joints that no message has named, once any message has come.
    """

    def __init__(self, model: ArmModel, period: float) -> None:
        self._model, self._max_skew = model, MAX_SKEW * period * 1e9
        self._layout = lru_cache(maxsize=64)(self._find_layout)
        self._stamps = np.zeros(len(model.joints), dtype=np.int64)
        self._missing = np.ones(len(model.joints), dtype=bool)
        self._position, self._velocity = np.zeros((2, len(model.joints)))
        self._others: dict[str, tuple[Sequence[float], int]] = {}
        self.unnamed: list[str] | None = None

    def merge(
        self, stamp: int, names: Sequence[str], position: Sequence[float], velocity: Sequence[float]
    ) -> tuple[int, Vector, Vector] | None:
        """Return the state that a message completes, if any. What it lacks is NaN."""
        joints, _, others = layout = self._layout(tuple(names))
        if len(position) == len(names):
            for name, column in others:
                self._others[name] = (position, column)
        ours, rates = _taken(position, len(names), layout), _taken(velocity, len(names), layout)
        if len(joints) == len(self._stamps):
            return stamp, ours, rates
        self._stamps[joints], self._missing[joints] = stamp, False
        self._position[joints], self._velocity[joints] = ours, rates
        ages = self._stamps.max() - self._stamps
        if self._missing.any() or ages.max() > self._max_skew:
            return None
        self._missing[:] = True
        travel = ages * 1e-9 * np.nan_to_num(self._velocity, posinf=0.0, neginf=0.0)
        return int(self._stamps.max()), self._position + travel, self._velocity.copy()

    def other_positions(self) -> dict[str, float]:
        """Return the last reported position of each joint of the URDF that is not ours."""
        return {name: float(values[column]) for name, (values, column) in self._others.items()}

    def _find_layout(self, names: tuple[str, ...]) -> _Layout:
        ours = self._model.joints
        self.unnamed = [
            n for n in (ours if self.unnamed is None else self.unnamed) if n not in names
        ]
        joints = np.flatnonzero([joint in names for joint in ours])
        columns = np.array([names.index(ours[joint]) for joint in joints], np.intp)
        others = [(name, names.index(name)) for name in self._model.other_joints if name in names]
        return _Layout(joints, None if names == ours else columns, others)


def _taken(values: Sequence[float], count: int, layout: _Layout) -> Vector:
    if len(values) != count:
        return np.full(len(layout.joints), math.nan)
    table = np.array(values, float)
    return table if layout.columns is None else table.take(layout.columns)
