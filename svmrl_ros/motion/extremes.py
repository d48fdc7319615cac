"""The extremes of piecewise polynomials, between their knots too."""

from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector

# An extreme is exact to this share of itself, or to this many SI units.
_TOLERANCE = 1e-10
# Leaving out a coefficient of this share moves an extreme by about its square.
_NEGLIGIBLE = 1e-8
# Pieces looked at in one go. No other thread runs while SciPy finds their roots.
_BLOCK = 1000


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
    joints = np.arange(coefficients.shape[2])
    # Indexed by the order of the derivative, the sign (−, +) and the joint.
    best, when = np.full((2, 3, 2, len(joints)), -np.inf)
    for first in range(0, len(coefficients), _BLOCK):
        times = knots[first : first + _BLOCK + 1]
        spans = np.diff(times)
        powers = np.vander(spans, coefficients.shape[1], increasing=True).T[:, None]
        terms = coefficients[first : first + _BLOCK].transpose(1, 2, 0).copy()
        for order in range(3):
            scaled = terms * powers[: len(terms)]
            for side, signed in enumerate((-scaled, scaled)):
                values, shares = _maxima(signed, best[order, side])
                piece = values.argmax(axis=1)
                higher = values[joints, piece] > best[order, side]
                time = times[piece] + shares[joints, piece] * spans[piece]
                best[order, side, higher] = values[joints, piece][higher]
                when[order, side, higher] = time[higher]
            terms = terms[1:] * np.arange(1, len(terms))[:, None, None]
    velocity, acceleration = (
        Peak(best[order].max(axis=0), when[order, best[order].argmax(axis=0), joints])
        for order in (1, 2)
    )
    lowest, highest = Peak(-best[0, 0], when[0, 0]), Peak(best[0, 1], when[0, 1])
    return Extremes(lowest, highest, velocity, acceleration)


def _maxima(terms: Matrix, to_beat: Vector) -> tuple[Matrix, Matrix]:
    """Return each piece's highest value for 0 ≤ u ≤ 1, and its u, if it can be a joint's highest.

    `terms` is indexed by the power of u, the joint and the piece. `PPoly.roots` on every piece is
    25 times slower at 100,000 points. A piece never rises above its highest Bézier point, so only
    the few that could beat the best value so far go to SciPy. The others give their higher end.
    """
    from scipy.interpolate import PPoly

    points = np.tensordot(_to_bezier(len(terms)), terms, 1)
    values, shares = np.maximum(points[0], points[-1]), (points[-1] > points[0]).astype(float)
    to_beat = np.maximum(to_beat, values.max(axis=1))[:, None]
    joints, pieces = np.nonzero(points.max(axis=0) > to_beat + _TOLERANCE * (1 + abs(to_beat)))
    if len(pieces):
        chosen = terms[::-1, joints, pieces]
        # A leading coefficient that is mere rounding error would spoil the roots.
        kept = np.where(abs(chosen) > _NEGLIGIBLE * abs(chosen[:-1]).max(axis=0), chosen, 0.0)
        breaks = np.arange(len(pieces) + 1)
        roots = PPoly(kept, breaks).derivative().roots(discontinuity=False, extrapolate=False)
        roots = roots[roots < len(pieces)]
        for root, value in zip(roots.tolist(), PPoly(chosen, breaks)(roots).tolist(), strict=True):
            place = joints[int(root)], pieces[int(root)]
            if value > values[place]:
                values[place], shares[place] = value, root % 1
    return values, shares


@cache
def _to_bezier(terms: int) -> Matrix:
    return np.array([[comb(i, k) / comb(terms - 1, k) for k in range(terms)] for i in range(terms)])
