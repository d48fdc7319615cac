"""From measured positions, with encoder steps and a hand's tremor, to a path for the arm."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Limits
from svmrl_ros.motion.generator import StreamLimits
from svmrl_ros.motion.waypoints import Waypoints

# The time between the samples that it takes, in s. Every fourth becomes a waypoint.
STEP, THINNING = 0.01, 4
# Smoothing moves no joint by more than this many rad, unless even the narrowest filter does.
TOLERANCE = 0.01
# The standard deviations of the Gaussian filters in s. The last leaves 4 % of a tremor at 8 Hz.
WIDTHS = (0.2, 0.16, 0.125, 0.1, 0.08, 0.065, 0.05)
# This much of the rest at each end is kept, in s, so that a gentle start stays whole.
KEPT_REST = 0.3
# The pace changes smoothly, with this standard deviation in s.
PACE_WIDTH = 0.1


class Replay(NamedTuple):
    """A recorded motion, ready for `ArmController.follow`.

    Attributes:
        deviation: The most by which a joint leaves its recorded track, in rad.
        delay: The seconds that slowing down for the limits has added.
        summary: The same in words, with whatever else a user should know.
    """

    waypoints: Waypoints
    deviation: float
    delay: float
    summary: str


def replay_of(stretches: Sequence[Matrix], model: ArmModel, limits: Limits) -> Replay:
    """Return the path through stretches of positions, which have a row for each `STEP`."""
    moving = [rows for stretch in stretches if len(rows := _without_rest(stretch, model.scales))]
    if not moving:
        raise InputError(f"no joint moves by more than {TOLERANCE} rad, so there is no motion.")
    measured = _joined(moving, limits.velocity)
    lower, upper = limits.lower + limits.margin, limits.upper - limits.margin
    beyond = np.maximum(limits.lower - measured, measured - limits.upper).max(axis=0)
    for joint in np.flatnonzero(beyond > TOLERANCE * model.scales):
        raise InputError(
            f"{model.joints[joint]} goes {beyond[joint]:.3g} {limits.units[joint]} past its "
            "position limit. Check the URDF, limits.lower and limits.upper."
        )
    inside = np.clip(measured, lower, upper)
    positions = _smoothed(inside, model.scales)
    slowness = _slowness(positions, StreamLimits(limits, model), lower, upper)
    times = STEP * (np.cumsum(slowness) - (slowness + slowness[0]) / 2)
    waypoints = Waypoints(times[::THINNING], positions[::THINNING]).checked(model.joints)
    deviation = float((np.abs(positions - measured) / model.scales).max())
    delay = STEP * float((slowness - 1).sum())
    summary = f"It takes {times[-1]:.1f} s, and keeps within {deviation:.2g} rad of the recording."
    if delay > STEP:
        summary += f" Slowing down for the arm's limits has added {delay:.2g} s."
    if (inside != measured).any():
        summary += " It keeps limits.position_margin from the limits, which the recording did not."
    return Replay(waypoints, deviation, delay, summary)


def _without_rest(positions: Matrix, scales: Vector) -> Matrix:
    """Cut off the rest at both ends, which leaves nothing of an arm that never moves."""
    left, arriving = (
        np.flatnonzero((np.abs(positions - end) > TOLERANCE * scales).any(axis=1))
        for end in (positions[0], positions[-1])
    )
    if not len(left) or not len(arriving):
        return positions[:0]
    kept = round(KEPT_REST / STEP)
    first, last = sorted((left[0], arriving[-1]))
    return positions[max(first - kept, 0) : last + kept + 1]


def _joined(stretches: Sequence[Matrix], velocity: Vector) -> Matrix:
    """Lead from each stretch to the next on a straight line, and rest at both ends."""
    parts = [stretches[0]]
    for stretch in stretches[1:]:
        way = stretch[0] - parts[-1][-1]
        # Half a cosine then peaks at half the velocity limit.
        seconds = max(math.pi * float((np.abs(way) / velocity).max()), 2 * KEPT_REST)
        shares = (1 - np.cos(np.linspace(0.0, math.pi, round(seconds / STEP)))) / 2
        parts += [parts[-1][-1] + shares[:, None] * way, stretch]
    rest = round(2 * WIDTHS[0] / STEP)
    return np.pad(np.concatenate(parts), ((rest, rest), (0, 0)), "edge")


def _smoothed(positions: Matrix, scales: Vector) -> Matrix:
    """Give each joint the widest filter that keeps the tolerance. None leaves a joint's range."""
    smooth = np.empty_like(positions)
    for joint, track in enumerate(positions.T):
        for width in WIDTHS:
            # Cut off any sooner, the filter would let steps through to the acceleration.
            smooth[:, joint] = gaussian_filter1d(track, width / STEP, mode="nearest", truncate=6)
            if np.abs(smooth[:, joint] - track).max() <= TOLERANCE * scales[joint]:
                break
    return smooth


def _slowness(positions: Matrix, limits: StreamLimits, lower: Vector, upper: Vector) -> Vector:
    """Return by how many times each step must take longer, to keep to a stream's limits."""
    velocity = np.gradient(positions, STEP, axis=0)
    acceleration = np.gradient(velocity, STEP, axis=0)
    room = np.where(velocity > 0, upper - positions, positions - lower) + limits.slack
    allowed = np.minimum(limits.velocity, np.maximum(room, 1e-6) / limits.stopping)
    needed = np.maximum(
        np.abs(velocity) / allowed, np.sqrt(np.abs(acceleration) / limits.acceleration)
    )
    excess = np.maximum(needed.max(axis=1) - 1, 0.0)
    # Widened by as much as the filter reaches, it is nowhere smoothed to less than is needed.
    width = round(PACE_WIDTH / STEP)
    widened = maximum_filter1d(excess, 6 * width + 1)
    return 1 + gaussian_filter1d(widened, width, mode="nearest", truncate=3)
