"""Built-in references for simulated arms."""

import math

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.state import Reference

PERIOD = 10.0
MAX_AMPLITUDE = 0.6

# Each joint mixes two harmonics of the period, and neighbouring joints mix different ones.
_HARMONICS = ((1, 2), (2, 3), (1, 3), (2, 4), (1, 4), (3, 4), (2, 5))
_FREQUENCIES = np.arange(6) * math.tau / PERIOD


class PaperPath:
    """q = (sin t, cos t) in rad (Shah and Gopal, section IV-A)."""

    def at(self, time: float) -> Reference:
        """Return the reference at a time in s."""
        sine, cosine = math.sin(time), math.cos(time)
        return Reference(
            np.array((sine, cosine)), np.array((cosine, -sine)), np.array((-sine, -cosine))
        )


class HarmonicPath:
    """q = centre + Σₖ aₖ sin(2πkt / `PERIOD`), with a column of `amplitudes` for each k from 0."""

    def __init__(self, centre: Vector, amplitudes: Matrix) -> None:
        self._centre = centre
        self._position = amplitudes
        self._velocity = amplitudes * _FREQUENCIES
        self._acceleration = -amplitudes * _FREQUENCIES**2

    def scaled(self, share: float) -> "HarmonicPath":
        """Return this path with a share of its reach and its speed."""
        return HarmonicPath(self._centre, share * self._position)

    def at(self, time: float) -> Reference:
        """Return the reference at a time in s."""
        angles = _FREQUENCIES * time
        sines = np.sin(angles)
        return Reference(
            self._centre + self._position.dot(sines),
            self._velocity.dot(np.cos(angles)),
            self._acceleration.dot(sines),
        )


def default_path(
    lower: Vector, upper: Vector, max_velocity: Vector, variant: int = 0
) -> HarmonicPath:
    """Return a path that moves every joint, and is at rest at each multiple of `PERIOD`.

    It keeps to the middle half of each range, to `MAX_AMPLITUDE` rad about its centre and to 70 %
    of `max_velocity`. It knows nothing of obstacles or of the arm's own body.

    Args:
        lower, upper: Position limits in rad, which may be infinite.
        max_velocity: In rad/s.
        variant: Each of 0 to 13 gives another path about the same centre.
    """
    margin = np.minimum((upper - lower) / 2, math.pi)
    centre = np.minimum(np.maximum(0.0, lower + margin), upper - margin)
    amplitudes = np.zeros((len(centre), len(_FREQUENCIES)))
    for joint, row in enumerate(amplitudes):
        slow, fast = _HARMONICS[(joint + variant) % len(_HARMONICS)]
        # The two velocities cancel at the start. They add up to twice the first at most.
        row[[slow, fast]] = 1.0, -slow / fast
        reach = min(MAX_AMPLITUDE, margin[joint] / 2) / (1 + slow / fast)
        speed = 0.7 * max_velocity[joint] / (2 * _FREQUENCIES[slow])
        row *= min(reach, speed) * (-1) ** (joint + variant)
    return HarmonicPath(centre, amplitudes)
