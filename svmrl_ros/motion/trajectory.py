"""Smooth references through waypoints."""

from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.state import Reference
from svmrl_ros.motion.extremes import Extremes, find_extremes
from svmrl_ros.motion.waypoints import MIN_INTERVAL, Waypoints

__all__ = ["Trajectory", "Waypoints", "interpolate", "transition"]

# Points at most this many seconds apart are samples of a motion, which may already be under way.
SAMPLED_INTERVAL = 0.1001

# The peak acceleration, in units of v/T, of a quintic that changes its velocity by v in a time T
# and ends where it began.
_PEAK_ACCELERATION_FACTOR = 3.95
# Pieces built at once. More would only take memory.
_BLOCK = 2000


class Trajectory:
    """A piecewise polynomial `Motion` that holds its last point at rest.

    Args:
        knots: The times in s that bound the pieces, from 0.
        coefficients: For each piece, those of the powers 0 to 5 of its own time, for each joint.

    Attributes:
        duration: Seconds until the last point.
        start: The reference at time 0, and before it.
        end: The reference from `duration` on.
    """

    def __init__(self, knots: Vector, coefficients: Matrix) -> None:
        self._knots, self._coefficients = knots, coefficients
        self.duration = float(knots[-1])
        self.start = self._on_piece(0, 0.0)
        self.end = _at_rest(self._on_piece(-1, self.duration - knots[-2]).position)

    def at(self, time: float) -> Reference:
        """Return the reference at a time in s."""
        if time >= self.duration:
            return self.end
        if time <= 0:
            return self.start
        piece = int(self._knots.searchsorted(time, "right")) - 1
        return self._on_piece(piece, time - self._knots.item(piece))

    def extremes(self) -> Extremes:
        """Return each joint's extremes, at the points and between them."""
        return find_extremes(self._knots, self._coefficients)

    def then(self, other: "Trajectory") -> "Trajectory":
        """Return this trajectory followed by one that starts where this one arrives."""
        knots = np.concatenate((self._knots, other._knots[1:] + self.duration))
        return Trajectory(knots, np.concatenate((self._coefficients, other._coefficients)))

    def _on_piece(self, piece: int, t: float) -> Reference:
        # SciPy's PPoly takes 2.6 times as long for these three rows. With the derivatives stored
        # as further columns it is as quick, in three times the memory.
        t2 = t * t
        t3, t4 = t2 * t, t2 * t2
        basis = np.array(
            (
                (1.0, t, t2, t3, t4, t4 * t),
                (0.0, 1.0, 2 * t, 3 * t2, 4 * t3, 5 * t4),
                (0.0, 0.0, 2.0, 6 * t, 12 * t2, 20 * t3),
            )
        )
        rows = basis.dot(self._coefficients[piece])
        return Reference(rows[0], rows[1], rows[2])


class _Knots(NamedTuple):
    """Points with both derivatives."""

    times: Vector
    positions: Matrix
    velocities: Matrix
    accelerations: Matrix

    def reversed(self) -> "_Knots":
        times, positions, velocities, accelerations = (array[::-1] for array in self)
        return _Knots(times[0] - times, positions, -velocities, accelerations)


def transition(start: Reference, end: Reference, duration: float) -> Trajectory:
    """Return the quintic that leads from one reference to another in `duration` seconds."""
    times = np.array([0.0, max(duration, MIN_INTERVAL)])
    return _hermite(times, *(np.array(pair) for pair in zip(start, end, strict=True)))


def interpolate(
    waypoints: Waypoints, start: Reference | None = None, max_acceleration: Vector | None = None
) -> Trajectory:
    """Return a trajectory through checked waypoints.

    Points with velocities are joined by cubics, and points with accelerations too by quintics, as
    joint_trajectory_controller joins them. Positions alone get a C² spline from rest to rest.

    Args:
        start: The reference now, which becomes the point at time 0 if the first waypoint is later.
            Otherwise the trajectory begins at once with the first waypoint.
        max_acceleration: In rad/s². With it, a path that is cut off in mid-motion takes the time
            that it needs to start and stop. Without it, every point keeps its time.
    """
    times = waypoints.times
    tables = [waypoints.positions, waypoints.velocities, waypoints.accelerations]
    given = [table for table in tables if table is not None]
    if start is not None and times[0] >= MIN_INTERVAL:
        times = np.concatenate(([0.0], times))
        given = [np.vstack(pair) for pair in zip(start, given, strict=False)]
    else:
        times, start = times - times[0], None

    if len(times) == 1:
        coefficients = np.zeros((1, 6, given[0].shape[1]))
        coefficients[0, 0] = given[0][0]
        return Trajectory(np.zeros(2), coefficients)
    if len(given) == 1:
        return _spline(times, given[0], start, max_acceleration)
    trajectory = _hermite(times, *given)
    if max_acceleration is None or np.abs(given[1][-1]).max() < 1e-6:
        return trajectory
    arrival = Reference(given[0][-1], given[1][-1], np.zeros(given[0].shape[1]))
    braking = _PEAK_ACCELERATION_FACTOR * float(np.max(np.abs(arrival.velocity) / max_acceleration))
    return trajectory.then(transition(arrival, trajectory.end, braking)) if braking else trajectory


def _at_rest(position: Vector) -> Reference:
    return Reference(position, np.zeros_like(position), np.zeros_like(position))


def _hermite(times: Vector, *tables: Matrix) -> Trajectory:
    """Join points with velocities by cubics, or by quintics if they have accelerations too."""
    # SciPy's CubicHermiteSpline takes 2 to 7 times as long, and BPoly.from_derivatives 50 times.
    coefficients = np.zeros((len(times) - 1, 6, tables[0].shape[1]))
    for first in range(0, len(coefficients), _BLOCK):
        rows = slice(first, first + _BLOCK + 1)
        _fill(coefficients[first : first + _BLOCK], times[rows], *(table[rows] for table in tables))
    return Trajectory(times, coefficients)


def _fill(
    coefficients: Matrix, times: Vector, q: Matrix, v: Matrix, a: Matrix | None = None
) -> None:
    h = np.diff(times)[:, None]
    coefficients[:, 0], coefficients[:, 1] = q[:-1], v[:-1]
    # What the terms so far leave to do at the end of each piece, as accelerations.
    dq, dv = (np.diff(q, axis=0) / h - v[:-1]) / h, np.diff(v, axis=0) / h
    if a is None:
        coefficients[:, 2], coefficients[:, 3] = 3 * dq - dv, (dv - 2 * dq) / h
    else:
        dq, dv, da = dq - a[:-1] / 2, dv - a[:-1], np.diff(a, axis=0) / 2
        coefficients[:, 2] = a[:-1] / 2
        coefficients[:, 3] = (10 * dq - 4 * dv + da) / h
        coefficients[:, 4] = (7 * dv - 15 * dq - 2 * da) / h**2
        coefficients[:, 5] = (6 * dq - 3 * dv + da) / h**3


def _spline(
    times: Vector, positions: Matrix, start: Reference | None, max_acceleration: Vector | None
) -> Trajectory:
    """Return the cubic spline, with quintics as its outer pieces so that the ends are C² too."""
    from scipy.interpolate import CubicSpline

    first = start or _at_rest(positions[0])
    # Forcing samples of a moving arm to rest would make the spline ring, so such an end stays free
    # here and comes to rest in its own piece.
    sampled = [
        len(times) > 3 and np.diff(end).max() <= SAMPLED_INTERVAL for end in (times[:4], times[-4:])
    ]
    velocities, accelerations = np.empty_like(positions), np.empty_like(positions)
    for joint, speed in enumerate(first.velocity):
        ends = [
            "not-a-knot" if free else (1, v) for free, v in zip(sampled, (speed, 0.0), strict=True)
        ]
        spline = CubicSpline(times, positions[:, joint], bc_type=ends)
        velocities[:, joint] = np.append(spline.c[2], spline(times[-1], 1))
        accelerations[:, joint] = np.append(2 * spline.c[1], 0.0)
    knots = _Knots(times, positions, velocities, accelerations)
    if max_acceleration is not None:
        knots = _eased_in(knots.reversed(), max_acceleration).reversed()
        knots = knots if start else _eased_in(knots, max_acceleration)
    knots.velocities[0], knots.accelerations[0] = first.velocity, first.acceleration
    knots.velocities[-1] = 0.0
    return _hermite(*knots)


def _eased_in(knots: _Knots, max_acceleration: Vector) -> _Knots:
    """Take twice as long over the first points, if the path starts too fast for its first piece.

    The path's own time is s = T (2u³ − u⁴) at the time 2Tu, which goes from rest to full speed.
    """
    times, positions, velocities, accelerations = knots
    needed = float(np.max(np.abs(velocities[0]) / max_acceleration))
    if _PEAK_ACCELERATION_FACTOR * needed <= times[1]:
        return knots
    count = max(1, min(int(times.searchsorted(1.5 * needed)), (len(times) - 1) // 2))
    window = times[count]
    share = times[1:count] / window
    u = np.cbrt(share)
    for _ in range(8):
        u -= (2 * u**3 - u**4 - share) / (6 * u**2 - 4 * u**3)
    eased = _Knots(times + window, positions, velocities.copy(), accelerations.copy())
    eased.times[0], eased.times[1:count] = 0.0, 2 * window * u
    speed, gain = (3 * u**2 - 2 * u**3)[:, None], (3 * u * (1 - u) / window)[:, None]
    eased.velocities[1:count] *= speed
    eased.accelerations[1:count] = accelerations[1:count] * speed**2 + velocities[1:count] * gain
    return eased
