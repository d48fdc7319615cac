"""The messages of a stream. Each replaces the one before, and none is planned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.errors import InputError
from svmrl_ros.motion.waypoints import MAX_VALUE, Waypoints

# A window is read inside the control step, so it must be short.
MAX_WINDOW_POINTS = 500
MAX_WINDOW_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class JointTarget:
    """Where the joints should be now, in rad, in the order of the controller's joints."""

    position: Sequence[float] | Vector


@dataclass(frozen=True, eq=False)
class JointWindow:
    """Where the joints should be in the moments around now, as MoveIt Servo sends it.

    Attributes:
        points: Their times count from the `start` that goes with them. Of their velocities only
            the last is used, to carry on until the next window is due.
    """

    points: Waypoints


@dataclass(frozen=True, eq=False)
class PoseTarget:
    """Where the tool should be now.

    Attributes:
        position: x, y and z in m.
        orientation: A quaternion as x, y, z and w, of any length but zero.
        frame: A link that is fixed to the URDF's root link. Empty means the root link.
    """

    position: Sequence[float] | Vector
    orientation: Sequence[float] | Vector
    frame: str = ""


Target = JointTarget | JointWindow | PoseTarget


def checked_numbers(name: str, values: Sequence[float] | Vector, labels: Sequence[str]) -> Vector:
    """Return a copy of a caller's numbers, or raise `InputError` unless each label has one."""
    try:
        numbers = np.array(values, dtype=float).reshape(len(labels))
    except (TypeError, ValueError):
        raise InputError(f"its {name} needs one number for each of {', '.join(labels)}.") from None
    for label, number in zip(labels, numbers.tolist(), strict=True):
        if not abs(number) <= MAX_VALUE:
            raise InputError(
                f"its {name} has {'NaN' if math.isnan(number) else number} for {label}. "
                f"It must be a finite number within ±{MAX_VALUE:g}."
            )
    return numbers


def is_window(points: int, seconds: float) -> bool:
    """Tell whether a trajectory is short enough to be part of a stream."""
    return points <= MAX_WINDOW_POINTS and seconds <= MAX_WINDOW_SECONDS
