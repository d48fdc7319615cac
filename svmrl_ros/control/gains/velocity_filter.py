"""Keeps an encoder's steps out of the torque."""

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Vector

# 2ζ. More would let more noise through, and less would raise the peak at the corner.
WIDTH = 0.75
# A period beyond this many s is made up for by a lead, of at most this many rad at the corner.
SHORT_PERIOD, MOST_LEAD = 0.002, 0.6


class VelocityFilter:
    """F = (1 + 2ζ s/ω + Ts) / (1 + 2ζ s/ω + s²/ω²), by the bilinear transform.

    It delays nothing far below ω, and passes nothing at half the rate. A velocity that is an
    encoder's difference has most of its noise there, and a bus whose delay jitters turns such
    torque into motion. The lead T is for a slow bus, whose velocities are old when they come.

    Args:
        corner: ω in rad/s.
    """

    def __init__(self, corner: float, period: float, count: int) -> None:
        k = 2 / (corner * period)
        lead = min(max(period - SHORT_PERIOD, 0.0) * corner, MOST_LEAD)
        # What 1, s/ω and s²/ω² become.
        powers = np.array(((1.0, 2.0, 1.0), (k, 0.0, -k), (k * k, -2 * k * k, k * k)))
        zeros, poles = np.array(((1.0, WIDTH + lead, 0.0), (1.0, WIDTH, 1.0))).dot(powers)
        self._zeros, self._poles, self._period = zeros / poles[0], poles / poles[0], period
        (self._direct, b1, b2), (_, a1, a2) = self._zeros.tolist(), self._poles
        self._step = np.array(
            ((-a1, 1.0, b1 - a1 * self._direct), (-a2, 0.0, b2 - a2 * self._direct))
        )
        self._steady = np.array((1 - self._direct, b2 - a2, 1.0))
        # The two states of the transposed direct form, and the last input.
        self._rows = np.zeros((3, count))

    def output(self, value: Vector) -> Vector:
        """Return the filtered value, if this is the next input."""
        self._rows[2] = value
        return self._direct * value + self._rows[0]

    def advance(self) -> None:
        """Take in the input of the last `output`."""
        self._rows[:2] = self._step.dot(self._rows)

    def settle(self, value: Vector) -> None:
        """Carry on as if the input had always been this."""
        self._rows = np.outer(self._steady, value)

    def response(self, frequencies: Vector) -> NDArray[np.complex128]:
        """Return F at frequencies in rad/s."""
        shifts = np.exp(-1j * self._period * np.outer(frequencies, np.arange(3)))
        return shifts.dot(self._zeros) / shifts.dot(self._poles)
