"""An online generator of references within limits on position, velocity, acceleration and jerk."""

import math

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import (
    BRAKING_RAMP,
    BRAKING_SHARE,
    Bounds,
    Limits,
)
from svmrl_ros.model.state import Reference

# The generator takes one step in this time, in s, whatever the controller's rate.
TICK = 0.005
# The acceleration is averaged over this many ticks, which bounds the jerk.
AVERAGED_TICKS = 6
# The reference passes a point this long after the tick that made it, in s.
DELAY = (2 + (AVERAGED_TICKS - 1) / 2) * TICK
# No arm gets to its velocity limit in less than this, in s. Its rotors may be missing in the URDF.
MIN_RAMP_SECONDS = 0.2
# Braking plans on this share of the acceleration. Its last ticks take up to an eighth more.
PLANNED_SHARE = 0.85
# A geared joint's speed ripples by up to a fifth, and an arm that is too fast is stopped. So a
# stream nears only this share of the velocity limit, with this time constant in s.
TOP_SHARE, EASING_SECONDS = 0.85, 0.15
# The arm's largest inertia is looked for in this many poses.
_POSES = 32

_B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
# From the last points to the coefficients of the powers 0 to 3 of the time since the tick.
_TO_PIECE = np.array(
    [
        np.convolve(row, np.ones(AVERAGED_TICKS)) / AVERAGED_TICKS / TICK**power
        for power, row in enumerate(_B_SPLINE)
    ]
)
# The averaging adds half of this, in s², times the acceleration to a position.
_SPREAD = (AVERAGED_TICKS**2 + 3) / 12 * TICK**2


class StreamLimits:
    """What a stream may ask of each joint.

    All joints may change speed at once, in the pose in which the arm is heaviest, with the torque
    that a stop may use and within the limit on its rate.

    Attributes:
        ramp: The seconds in which `acceleration` gives the arm's whole velocity limit.
        stopping: A stop never takes a joint further than this many seconds at its speed would.
        slack: How far past a path's bounds such a stop may end, in rad.
    """

    def __init__(self, limits: Limits, model: ArmModel) -> None:
        middle = np.clip(0.0, limits.lower, limits.upper)
        low = np.maximum(limits.lower, middle - math.pi)
        high = np.minimum(limits.upper, middle + math.pi)
        poses = np.random.default_rng(0).uniform(low, high, (_POSES, len(low)))
        momentum = np.max([np.abs(model.inertia(pose)).dot(limits.velocity) for pose in poses], 0)
        by_torque = float((momentum / limits.torque).max()) / (BRAKING_SHARE * (1 - BRAKING_RAMP))
        reversal = AVERAGED_TICKS * TICK / 2
        by_rate = float((momentum / limits.torque_rate).max()) / reversal
        self.ramp = max(MIN_RAMP_SECONDS, by_torque, by_rate)
        self.velocity = TOP_SHARE * limits.velocity
        self.acceleration = limits.velocity / self.ramp
        self.jerk = self.acceleration / reversal
        # A stop covers half of that. The rest is for a joint that is faster than its reference.
        self.stopping = limits.stopping_seconds(limits.velocity, 2 * self.ramp)
        self.slack = limits.margin / 4


class Generator:
    """Moves a point towards a goal within the limits, and smooths the point's track.

    The reference is a moving average of that track, drawn as a cubic B-spline. Both are means with
    positive weights, so every bound on the point's position, velocity and acceleration holds for
    the reference too, and the jerk is at most twice the acceleration over the average's length.

    Attributes:
        position: The point, which is `DELAY` ahead of the reference.
        resting: The last piece is a constant.
    """

    def __init__(self, limits: StreamLimits, bounds: Bounds, start: Reference) -> None:
        self._limits, (self._lower, self._upper) = limits, bounds
        position, velocity = start[:2]
        # A path's brief peak must not be drawn out over the whole average.
        acceleration = _clip(start.acceleration, -limits.acceleration, limits.acceleration)
        times = DELAY - TICK * np.arange(_TO_PIECE.shape[1], 0, -1)[:, None]
        self._points = position + times * velocity + (times**2 - _SPREAD) / 2 * acceleration
        self.position = self._points[-1].copy()
        self._velocity = (self.position - self._points[-2]) / TICK
        self._moving_for = len(times) * bool(velocity.any() or acceleration.any())
        # A path may head for a position limit faster than a stream could, and must still stop.
        room = np.where(velocity > 0, self._upper - self.position, self.position - self._lower)
        needed = self._velocity**2 / (2 * PLANNED_SHARE * np.maximum(room, limits.slack + 1e-6))
        self._acceleration = np.maximum(limits.acceleration, needed)
        speed = np.maximum(limits.velocity, np.abs(self._velocity))
        reach = speed * (limits.stopping + speed / (2 * PLANNED_SHARE * limits.acceleration))
        self._free = self._lower + reach, self._upper - reach

    @property
    def resting(self) -> bool:
        """Whether the last piece is a constant."""
        return not self._moving_for

    def step(self, offset: Vector, velocity: Vector, seconds: float = TICK) -> Matrix:
        """Return the next piece, as the coefficients of the powers 0 to 3 of its own time.

        A limit slows all joints alike, so that they keep to a straight line.

        Args:
            offset: From `position` to the goal, in rad.
            velocity: The goal's own, in rad/s.
            seconds: The time constant with which a small offset is closed.
        """
        limits, before = self._limits, self._velocity
        distance, closing = largest(offset / limits.velocity), 1 / seconds
        if distance:
            # The speed from which the joint with the longest way could still brake at the goal.
            braking = PLANNED_SHARE / (TOP_SHARE * limits.ramp)
            lag = braking * TICK / 2
            closing = min(closing, 2 * braking / (math.sqrt(lag**2 + 2 * braking * distance) + lag))
        speed = np.abs(before)
        fastest = speed + TICK / EASING_SECONDS * (limits.velocity - speed)
        share = min(largest(fastest / limits.velocity), 1.0)
        wanted, allowed = velocity + closing * offset, self._allowed_velocities()
        if allowed:
            wanted = _clip(wanted, *allowed)
        change = wanted / max(largest(wanted / limits.velocity) / share, 1.0) - before
        most = TICK * self._acceleration
        after = before + change / max(largest(change / most), 1.0)
        # A joint that is not the fastest eases towards its limit too.
        after = _clip(after, -fastest, fastest)
        after = _clip(_clip(after, *allowed) if allowed else after, before - most, before + most)
        if largest(after) > 1e-9:
            self._moving_for = len(self._points)
            self.position = self.position + TICK * after
        elif self._moving_for:
            self._moving_for -= 1
        else:
            self._acceleration = limits.acceleration
        self._velocity = after
        self._points[:-1], self._points[-1] = self._points[1:], self.position
        return _TO_PIECE.dot(self._points)

    def _allowed_velocities(self) -> Bounds | None:
        """Return those that leave room for our own braking and for a stop, if a limit is near."""
        position, limits = self.position, self._limits
        if not np.count_nonzero((position < self._free[0]) | (position > self._free[1])):
            return None
        room = np.maximum((position - self._lower, self._upper - position), 0.0)
        braking = PLANNED_SHARE * self._acceleration
        speed = room / TICK
        for distance, seconds in ((room, TICK / 2), (room + limits.slack, limits.stopping)):
            # This solves distance = v seconds + v²/2a.
            lag = braking * seconds
            speed = np.minimum(speed, np.sqrt(lag * lag + 2 * braking * distance) - lag)
        return -speed[0], speed[1]


def largest(values: Vector) -> float:
    """Return the largest magnitude, several times sooner than NumPy does for so few numbers."""
    return max(map(abs, values.tolist()))


def _clip(values: Vector, lower: Vector, upper: Vector) -> Vector:
    return np.minimum(np.maximum(values, lower), upper)
