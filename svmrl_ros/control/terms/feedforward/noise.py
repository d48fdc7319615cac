"""How noisy the measured velocities are."""

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.terms.feedforward.history import VELOCITY_DEVIATION, History
from svmrl_ros.kernels.snapshot import saved_array

# Standard deviations in rad/s: the first guess, and the least that is believed.
_FIRST = 1e-3
_LEAST = 1e-4
_RATE = 0.02
# One sample counts for at most this many standard deviations, so a jolt is not taken for noise.
_OUTLIER = 3.0


class VelocityNoise:
    """The white noise that would explain the third differences of the velocity, tick to tick.

    Smooth motion hardly shows in them. A quick oscillation does, as it should: whatever feeds the
    velocity back has to ease off for either.

    Args:
        stride: Steps a tick.
        units: The size of 1 rad on each joint.

    Attributes:
        level: Each joint's standard deviation for one step, in rad/s.
    """

    def __init__(self, stride: int, units: Vector) -> None:
        weights = np.repeat([-1.0, 3.0, -3.0, 1.0], stride)
        self._weights = (weights / np.linalg.norm(weights))[None]
        self._least = _LEAST * units
        self.level = _FIRST * units

    def update(self, history: History) -> None:
        """Take in the last tick."""
        if history.covers(self._weights):
            sample = np.abs(history.weighted(self._weights)[0, VELOCITY_DEVIATION])
            sample = np.minimum(sample, _OUTLIER * self.level)
            variance = (1 - _RATE) * self.level**2 + _RATE * sample**2
            self.level = np.maximum(np.sqrt(variance), self._least)

    def export_state(self) -> Snapshot:
        """Return a copy of the estimate."""
        return {"level": self.level.copy()}

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        self.level = np.maximum(saved_array(snapshot, "level", self.level.shape), self._least)


def beyond(values: Vector, bound: Vector | float) -> Vector:
    """Return what is left of each value when up to `bound` of it is put down to noise."""
    return values - np.minimum(np.maximum(values, -bound), bound)
