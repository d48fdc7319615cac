"""Taking rounding and sensor noise out of a sampled path, which a spline would turn into torque."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.motion.waypoints import MAX_POINTS, PointError, Waypoints

# Fewer points than this, or points that are this many s apart, are waypoints and stay exact.
LEAST_SAMPLES, SPARSE_INTERVAL = 30, 0.08
# A joint is noisy if its acceleration zigzags by this many rad/s² RMS.
NOISY = 0.01
# Smoothing moves no sample by more than the first, in rad, unless the samples themselves scatter
# further. One that is off by the second is no noise.
TOLERANCE, JUMP = 0.01, 0.05
# A sample that lies further from both its neighbours than this many rad/s explain is a glitch.
GLITCH_SPEED = 10.0
# In Hz. What the first filter takes out is the scatter. A lower one may take out twice as much.
CUTOFFS = (10.0, 7.0, 5.0, 3.5, 2.5, 1.75, 1.25)
# The time between the points of a smoothed path, in s.
STEP = 0.02
# More glitches than this share of the samples are a wrong unit or a wrong column.
_GLITCH_SHARE = 0.01
# Samples are a gap apart from this many of their usual intervals on.
_GAP_INTERVALS = 3.5


class Smoothed(NamedTuple):
    """A path, and the most by which each joint leaves its samples, in rad or m."""

    waypoints: Waypoints
    deviation: Vector


def is_sampled(times: Vector) -> bool:
    """Tell the times of a logger or a program from those that someone has written down."""
    steps = np.diff(times[np.isfinite(times)])
    steps = steps[steps > 0]
    return len(steps) + 1 >= LEAST_SAMPLES and bool(np.median(steps) < SPARSE_INTERVAL)


def glitches(times: Vector, positions: Matrix, scales: Vector) -> NDArray[np.bool_]:
    """Tell which lone samples lie far from their neighbours, as a stale first one does."""
    steps = np.diff(positions, axis=0)
    jumps = np.sign(steps) * (
        np.abs(steps) > scales * (JUMP + GLITCH_SPEED * np.diff(times)[:, None])
    )
    ends = (jumps[[0, -1]] != 0) & (jumps[[1, -2]] == 0)
    found = np.vstack((ends[0], jumps[:-1] * jumps[1:] < 0, ends[1])).any(axis=1)
    return found & (found.mean() <= _GLITCH_SHARE)


def smoothed(points: Waypoints, scales: Vector) -> Smoothed:
    """Return checked, sampled points without their noise, or themselves if they have none.

    Velocities and accelerations are dropped unless they suit the positions.

    Args:
        scales: What stands for 1 rad on each joint.

    Raises:
        PointError: A position jumps.
    """
    times, positions = points.times, points.positions
    noisy = _zigzag(times, positions) > NOISY * scales
    deviation = np.zeros(len(scales))
    if not noisy.any():
        velocities = _if_derivative(points.velocities, times, positions, scales)
        accelerations = _if_derivative(points.accelerations, times, velocities, scales)
        return Smoothed(Waypoints(times, positions, velocities, accelerations), deviation)
    from scipy.interpolate import CubicSpline

    smoother = _Smoother(times)
    smooth = np.empty((len(smoother.grid), len(scales)))
    for joint, track in enumerate(positions.T):
        if noisy[joint]:
            smooth[:, joint], deviation[joint] = smoother.smoothest(track, scales[joint], joint)
        else:
            smooth[:, joint] = CubicSpline(times, track)(smoother.grid)
    return Smoothed(Waypoints(smoother.grid, smooth), deviation)


class JumpError(PointError):
    """A sample of one joint lies `distance` from any smooth path through the others."""

    def __init__(self, index: int, joint: int, distance: float) -> None:
        super().__init__(index, f"a position jumps by {distance:.2g} or more.")
        self.joint, self.distance = joint, distance


def _zigzag(times: Vector, positions: Matrix) -> Vector:
    """Return the RMS of those changes of each joint's acceleration that go up, down and up.

    No motion that its samples resolve does that, not even one whose acceleration jumps.
    """
    steps, found = np.diff(times), []
    for track in positions.T:
        changes = np.diff(np.diff(np.diff(track) / steps) * 2 / (steps[1:] + steps[:-1]))
        before, middle, after = changes[:-2], -changes[1:-1], changes[2:]
        up = np.minimum(np.minimum(before, middle), after).clip(min=0)
        down = np.maximum(np.maximum(before, middle), after).clip(max=0)
        found.append(_rms(up + down))
    return np.array(found)


def _if_derivative(
    rates: Matrix | None, times: Vector, values: Matrix | None, scales: Vector
) -> Matrix | None:
    """Return the rates, unless a cubic that meets them would mostly make up for their error."""
    if rates is None or values is None:
        return None
    steps = np.diff(times)[:, None]
    error = np.diff(values, axis=0) / steps - (rates[1:] + rates[:-1]) / 2
    # A cubic makes up for it with a sawtooth of 6 error / step in its second derivative.
    sawtooth, own = _rms(6 * error / steps), _rms(np.diff(rates, axis=0) / steps)
    return rates if (sawtooth <= own + NOISY * scales).all() else None


def _rms(values: Vector | Matrix) -> Vector:
    return np.sqrt(np.mean(np.square(values), axis=0))


class _Smoother:
    """Fits cubic B-splines to uneven samples, with a penalty on their jerk (Eilers and Marx, 1996).

    That is a low-pass filter without lag, which leaves a path that is cut off in motion its speed.
    """

    def __init__(self, times: Vector) -> None:
        from scipy.interpolate import BSpline
        from scipy.sparse import diags

        interval = float(np.median(np.diff(times)))
        pieces = math.ceil((times[-1] - times[0]) / max(STEP, interval))
        if pieces >= MAX_POINTS:
            raise InputError(
                f"its {times[-1] - times[0]:.0f} s are past the limit of {MAX_POINTS * STEP:.0f} s "
                "for a recorded path. Cut it, or give the time its unit, as in time (ms)."
            )
        self.grid, step = np.linspace(times[0], times[-1], pieces + 1, retstep=True)
        # Without samples in a gap, the spline could swing anywhere there.
        ends = times.searchsorted(self.grid).clip(1, len(times) - 1)
        wide = times[ends] - times[ends - 1] > max(_GAP_INTERVALS * interval, 2 * step)
        self._times, self._filled = times, self.grid[wide]
        places = (np.concatenate((times, self._filled)) - times[0]) / step
        self._basis = BSpline.design_matrix(places.clip(0, pieces), np.arange(-3.0, pieces + 4), 3)
        jerk = diags([-1.0, 3.0, -3.0, 1.0], range(4), (pieces, pieces + 3))
        self._fit, self._jerk = (_bands(part.T @ part) for part in (self._basis, jerk))
        # A cutoff must stay well below half the rate of the samples.
        cutoffs = [cutoff for cutoff in CUTOFFS if cutoff * min(interval, SPARSE_INTERVAL) <= 0.3]
        self._weights = [len(places) / pieces / (math.tau * f * step) ** 6 for f in cutoffs]

    def smoothest(self, track: Vector, scale: float, joint: int) -> tuple[Vector, float]:
        """Return a joint's positions on the grid, and how far they are from its samples at most."""
        from scipy.interpolate import PchipInterpolator
        from scipy.linalg import solveh_banded

        filled = PchipInterpolator(self._times, track)(self._filled) if len(self._filled) else ()
        samples = np.concatenate((track, filled)) - track[0]
        moments, best, allowed = self._basis.T @ samples, None, math.inf
        for weight in self._weights:
            controls = solveh_banded(self._fit + weight * self._jerk, moments, lower=True)
            errors = np.abs(self._basis @ controls - samples)[: len(track)]
            worst = float(errors.max())
            if best is None:
                if worst > JUMP * scale:
                    raise JumpError(_culprit(track, int(errors.argmax())), joint, worst)
                allowed = min(2 * worst, max(TOLERANCE * scale, 1.2 * worst), JUMP * scale)
            if best is None or worst <= allowed:
                best = track[0] + np.convolve(controls, (1 / 6, 4 / 6, 1 / 6), "valid"), worst
        assert best is not None
        return best


def _culprit(track: Vector, near: int) -> int:
    """Return the odd one of the two samples that make the largest step near an index."""
    first = max(near - 3, 0)
    samples = track[first : first + 7]
    step = int(np.abs(np.diff(samples)).argmax())
    return first + step + int(np.abs(samples[step : step + 2] - np.median(samples)).argmax())


def _bands(matrix: Any) -> Matrix:
    """Return the diagonal of a sparse matrix and the three below it, as LAPACK takes them."""
    return np.array([np.pad(matrix.diagonal(-band), (0, band)) for band in range(4)])
