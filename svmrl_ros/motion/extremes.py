"""The extremes of piecewise polynomials, between their knots too."""

from math import comb
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector

# An extreme is exact to this share of itself, or to this many SI units.
_TOLERANCE = 1e-10
_MAX_HALVINGS = 40


class Peak(NamedTuple):
    """For each joint, an extreme value and the time in s at which it occurs."""

    value: Vector
    time: Vector


class Extremes(NamedTuple):
    """The lowest and highest position, and the largest |velocity| and |acceleration|."""

    min_position: Peak
    max_position: Peak
    max_velocity: Peak
    max_acceleration: Peak


def find_extremes(knots: Vector, coefficients: Matrix) -> Extremes:
    """Return the extremes of Σₖ coefficients[i, k, joint] (t − knots[i])ᵏ over all pieces i."""
    spans = np.diff(knots)
    terms = coefficients.shape[1]
    powers = np.vander(spans, terms, increasing=True).T.copy()
    found = []
    for joint in range(coefficients.shape[2]):
        polynomial = coefficients[:, :, joint].T.copy()
        peaks = []
        for order in range(3):
            points = _to_bernstein(terms - order).dot(polynomial * powers[: terms - order])
            low, high = _maximum(-points, knots, spans), _maximum(points, knots, spans)
            peaks += [max(low, high)] if order else [(-low[0], low[1]), high]
            polynomial = polynomial[1:] * np.arange(1, terms - order)[:, None]
        found.append(peaks)
    return Extremes(*(Peak(*rows) for rows in np.transpose(found, (1, 2, 0))))


def _to_bernstein(terms: int) -> Matrix:
    return np.array([[comb(i, k) / comb(terms - 1, k) for k in range(terms)] for i in range(terms)])


def _maximum(points: Matrix, knots: Vector, spans: Vector) -> tuple[float, float]:
    """Return the highest value and its time, given each piece's Bézier points as a column.

    A piece passes through its outer points and never rises above its highest. So only the few
    pieces that could beat the best value so far are halved and looked at again.
    """
    terms = len(points)
    left = np.array([[comb(i, k) / 2**i for k in range(terms)] for i in range(terms)])
    starts, best, time = knots[:-1], -np.inf, 0.0
    for _ in range(_MAX_HALVINGS):
        for end in (0, 1):
            index = points[-end].argmax()
            if points[-end, index] > best:
                best, time = points[-end, index], starts[index] + end * spans[index]
        hopeful = np.flatnonzero(points.max(axis=0) > best + _TOLERANCE * max(1.0, abs(best)))
        if not len(hopeful):
            break
        points, starts, spans = points[:, hopeful], starts[hopeful], spans[hopeful] / 2
        points = np.hstack((left.dot(points), left[::-1, ::-1].dot(points)))
        starts, spans = np.concatenate((starts, starts + spans)), np.tile(spans, 2)
    return float(best), float(time)
