"""What an arm does and should do. Prismatic joints use m and N for rad and Nm throughout."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.settings import SettingError


class JointState(NamedTuple):
    """Measured position in rad and velocity in rad/s. The arrays are never changed in place."""

    position: Vector
    velocity: Vector


class Measurement(NamedTuple):
    """What a driver reports, with one value for each controlled joint.

    Attributes:
        time: When it was measured, in seconds on the driver's clock.
        position: In rad.
        velocity: In rad/s. Without it, velocities are estimated from the positions.
    """

    time: float
    position: Sequence[float] | Vector
    velocity: Sequence[float] | Vector | None = None


class Reference(NamedTuple):
    """Desired position in rad, velocity in rad/s and acceleration in rad/s²."""

    position: Vector
    velocity: Vector
    acceleration: Vector


class Motion(Protocol):
    """A reference as a function of time."""

    def at(self, time: float) -> Reference:
        """Return the reference `time` seconds after the motion's start."""


def per_joint(name: str, values: Sequence[float], joints: Sequence[str]) -> Vector:
    """Expand the setting `name`, which holds one value for all joints or one for each."""
    if len(values) not in (1, len(joints)):
        raise SettingError(
            name,
            f"{len(values)} values for {len(joints)} joints. "
            f"Give one for all, or one each for {', '.join(joints)}.",
        )
    return np.array(np.broadcast_to(values, len(joints)), dtype=float)
