"""The inertia that the arm has beyond what the controller knows: rotors, a payload, or all."""

import math

import numpy as np
from scipy.linalg.lapack import dposv, dsyev

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.feedforward.history import SURPLUS, VELOCITY_DEVIATION, History, window
from svmrl_ros.control.terms.feedforward.noise import beyond
from svmrl_ros.control.terms.term import Joints

# The widths, in ticks, of the pairs of windows that are compared.
WIDTHS = (1, 2, 4, 8)
# A change of acceleration counts from this many standard deviations, and from this size in rad/s².
SIGNIFICANT = 5.0
LEAST_CHANGE = 0.1
# Below this cosine between the changes of torque and acceleration, the one did not cause the other.
LEAST_AGREEMENT = 0.3
GOOD_AGREEMENT = 0.9
STEP = 0.3
RETREAT = 0.15


class InertiaEstimator:
    """Fits M = M₀ + ΔM to Δτ = M Δq̈ between two adjacent windows, by damped BFGS updates.

    A load that changes slowly drops out of these differences. An arm that tracks well gives nothing
    to learn from, and needs nothing: a poor M makes it ring, in just the direction that is wrong.
    Too large an M is the dangerous error, so any motion that the torque does not explain lowers it.

    Args:
        stride: Steps a tick.
        units: The size of 1 rad on each joint.

    Attributes:
        length: The steps of history that it needs.
    """

    def __init__(self, joints: Joints, stride: int, units: Vector) -> None:
        def difference(steps: int, length: int = 0) -> Matrix:
            older = window(steps, joints.period, joints.delay, steps, length)
            newer = window(steps, joints.period, joints.delay, 0, len(older.mean))
            return np.array([newer.slope - older.slope, newer.acting - older.acting])

        self._lengths = [difference(width * stride).shape[1] for width in WIDTHS]
        self.length = self._lengths[-1]
        self._weights = np.vstack([difference(width * stride, self.length) for width in WIDTHS])
        self._noise_gains = np.linalg.norm(self._weights[::2], axis=1)[:, None]
        self._least = LEAST_CHANGE * units

    def improved(self, history: History, noise: Vector, known: Matrix, extra: Matrix) -> Matrix:
        """Return ΔM in kg m², which is positive semi-definite, after the last tick.

        Args:
            noise: The standard deviation of each measured velocity, in rad/s.
            known, extra: M₀ and ΔM so far.
        """
        sums = history.weighted(self._weights)
        changes = sums[::2, VELOCITY_DEVIATION]
        spreads = self._noise_gains * noise
        sizes = np.abs(changes) / np.maximum(SIGNIFICANT * spreads, self._least)
        peaks = zip(sizes.max(axis=1).tolist(), self._lengths, strict=True)
        clear = [
            i for i, (peak, length) in enumerate(peaks) if peak > 1 and history.count >= length
        ]
        if not clear:
            return extra
        inertia = known + extra
        # The narrowest pair suffers least from a changing load, and a wider one least from lag.
        for index in clear[::2]:
            # A joint that sticks takes any torque, so only those that moved have a say.
            moved = sizes[index] > 0.5
            miss = sums[2 * index + 1, SURPLUS] - inertia.dot(changes[index])
            miss = beyond(miss, np.sqrt(np.square(inertia).dot(spreads[index] ** 2)))
            inertia, agreement = _secant_update(inertia, moved * changes[index], moved * miss)
            if agreement > GOOD_AGREEMENT:
                break
        return _positive_part(inertia - known, np.sqrt(inertia.diagonal()))


def _secant_update(inertia: Matrix, x: Vector, miss: Vector) -> tuple[Matrix, float]:
    """Move M part of the way to Mx = y, where y = Mx + miss. It stays positive definite.

    Also returns the cosine between y and Mx, in the metric of the kinetic energy.
    """
    expected = inertia.dot(x)
    y = expected + miss
    x_size, y_size = x.dot(expected), y.dot(dposv(inertia, y)[1])
    agreement = x.dot(y) / math.sqrt(x_size * y_size) if y_size > 0 else 0.0
    if agreement > LEAST_AGREEMENT:
        y = expected + min(STEP * agreement**2, math.sqrt(x_size / y_size)) * miss
    else:
        y = (1 - RETREAT) * expected
    return inertia - expected[:, None] * (expected / x_size) + y[:, None] * (
        y / x.dot(y)
    ), agreement


def _positive_part(matrix: Matrix, scales: Vector) -> Matrix:
    """Drop the negative eigenvalues, with the joints brought to one scale."""
    values, vectors, _ = dsyev(matrix / (scales[:, None] * scales))
    root = scales[:, None] * vectors * np.sqrt(np.maximum(values, 0.0))
    return root.dot(root.T)
