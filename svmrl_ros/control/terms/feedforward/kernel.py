"""The kernel for an arm's inverse dynamics."""

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.feedforward.settings import FeedForwardSettings
from svmrl_ros.model.state import Reference


class DynamicsKernel:
    """k = G (1 + a·a′) + a·a′, since torque is linear in the scaled acceleration a. **Ours.**

    G is Gaussian in the scaled position and velocity. An angle enters as its cosine and sine, so a
    joint may turn without bound.

    Args:
        units: The size of 1 rad on each joint, which is 1 unless the joint is prismatic.
    """

    def __init__(self, settings: FeedForwardSettings, units: Vector) -> None:
        count = len(units)
        self._split = 3 * count
        self.width = 4 * count + 1
        self._sliding = np.flatnonzero(units != 1)
        scales = (settings.position_scale, settings.velocity_scale, settings.acceleration_scale)
        self._factors = 1 / np.concatenate([scale * units for scale in (scales[0], *scales)])
        self._query = np.zeros((2, self.width))
        self._query[0, -1] = 1.0

    def input(self, position: Vector, velocity: Vector, acceleration: Vector) -> Vector:
        """Return the input for a motion. Its last number is −|g|²/2, for the part g in G."""
        x = np.empty(self.width)
        np.concatenate((np.sin(position), np.cos(position), velocity, acceleration), out=x[:-1])
        if len(self._sliding):
            x[self._sliding], x[self._sliding + len(position)] = position[self._sliding], 0.0
        x[:-1] *= self._factors
        gaussian = x[: self._split]
        x[-1] = -gaussian.dot(gaussian) / 2
        return x

    def motion(self, x: Vector) -> Reference:
        """Return a motion that has this `input`."""
        sine, cosine, velocity, acceleration = (x[:-1] / self._factors).reshape(4, -1)
        position = np.arctan2(sine, cosine)
        position[self._sliding] = sine[self._sliding]
        return Reference(position, velocity, acceleration)

    def __call__(self, entries: Matrix, x: Vector) -> Vector:
        """Return k(entry, x) for each row of `entries`."""
        split, query = self._split, self._query
        query[0, :split], query[1, split:-1] = x[:split], x[split:-1]
        exponent, product = entries.dot(query[0]), entries.dot(query[1])
        gaussian = np.exp(exponent + x[-1])
        return gaussian + product * (gaussian + 1.0)
