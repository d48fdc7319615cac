"""From waypoints to a route that joins the present one smoothly and passes no limit."""

import importlib
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Bounds, Limits, LimitSettings
from svmrl_ros.model.state import JointState, Motion, Reference
from svmrl_ros.motion.near_limit import marked
from svmrl_ros.motion.route import Braking, Route
from svmrl_ros.motion.trajectory import Trajectory, Waypoints, interpolate, transition
from svmrl_ros.motion.waypoints import MIN_INTERVAL

# An approach takes the shortest of these times that keeps it gentle.
APPROACH_SECONDS = 0.1 * 1.25 ** np.arange(32)
# Gentle means half the velocity limit, and no quicker than to that limit in half a second.
APPROACH_VELOCITY_SHARE = 0.5
APPROACH_RAMP_SECONDS = 0.5
# A path that starts within this many rad of the reference, and within this share of the velocity
# limit, starts at once. The gap fades in at least this many s, at no more than that share again.
BLEND_RADIANS, BLEND_SHARE, BLEND_SECONDS = 0.01, 0.1, 0.3
# To catch up with a late path, it may also skip the points of this many s to come.
CATCH_UP_SECONDS = 0.3
# How far, in rad or m, a new path may carry a moving joint past where it needs to go.
MAX_SWING = 0.02
# Torque and the room to stop are checked on a grid. Feedback absorbs what is briefer.
CHECK_SECONDS = 0.05
MAX_CHECKS = 20_000
_ROUNDING = 1e-6


@dataclass(frozen=True)
class _CallersMotion:
    """Takes lists for arrays, and names a reference of the wrong size."""

    motion: Motion
    model: ArmModel

    def at(self, time: float) -> Reference:
        return Reference(*(self.model.vector("the path", row) for row in self.motion.at(time)))


@dataclass(frozen=True)
class _Blend:
    """A motion from `late` seconds on, plus a gap that fades."""

    motion: Motion
    late: float
    gap: Trajectory

    def at(self, time: float) -> Reference:
        reference = self.motion.at(time + self.late)
        if time >= self.gap.duration:
            return reference
        return Reference(*map(np.add, reference, self.gap.at(time)))


class Planner:
    """Plans and checks routes. It has a copy of the model, so it can work in another thread."""

    def __init__(
        self, settings: LimitSettings, model: ArmModel, driver_adds_gravity: bool = False
    ) -> None:
        self.model = model.changed(model.description)
        self._limits = Limits(settings, self.model)
        self._driver_adds_gravity = driver_adds_gravity
        self._acceleration = self._limits.velocity / APPROACH_RAMP_SECONDS
        self._easing = self._acceleration if self._limits.enforced else None

    @staticmethod
    def warm_up() -> None:
        """Import SciPy's splines before a plan needs them.

        That takes half of a guard's start, and a guard never plans. So they are imported late.
        """
        importlib.import_module("scipy.interpolate")

    def plan(
        self, waypoints: Waypoints, start: Reference, time: float, bounds: Bounds, late: float = 0.0
    ) -> Route:
        """Return the route that leaves `start` at `time` and goes through the waypoints.

        A first point that lies ahead in time is reached at that time, if the limits allow it.
        Otherwise the arm first moves to that point, and the path starts on arrival.

        Args:
            late: The path should have started this many s ago. What is past is skipped, if the
                arm can be on time for the rest. Otherwise all of it runs late.

        Raises:
            InputError: The path passes a limit.
        """
        turns = math.tau * np.rint((start.position - waypoints.positions[0]) / math.tau)
        waypoints = replace(
            waypoints, positions=waypoints.positions + turns * self.model.continuous
        )
        bounds = self._limits.widened(bounds, waypoints.positions)
        route = self._route(waypoints, start, time, bounds, late)
        *approach, (arrival, path) = route.legs
        last = arrival, marked(path, waypoints.positions, self._limits)
        return Route((*approach, last), route.end)

    def _route(
        self, waypoints: Waypoints, start: Reference, time: float, bounds: Bounds, late: float
    ) -> Route:
        first = float(waypoints.times[0])
        if first >= MIN_INTERVAL:
            for skipped in (late, 0.0) if late else (0.0,):
                try:
                    return self._direct(waypoints, start, time, bounds, skipped)
                except InputError:
                    if len(waypoints.times) == 1 and not skipped:
                        raise
        path = interpolate(waypoints, None, self._easing)
        if problem := self._problem(path, bounds):
            raise InputError(problem)
        if late and first < MIN_INTERVAL:
            with suppress(InputError):
                blended = self._blend(path, start, time, late)
                return blended or self._direct(waypoints, start, time, bounds, late)
        blended = self._blend(path, start, time, 0.0) if first < MIN_INTERVAL else None
        return blended or self.join(path, path.duration, start, time, bounds)

    def join(
        self, motion: Motion, duration: float, start: Reference, time: float, bounds: Bounds
    ) -> Route:
        """Return the route that leaves `start` at `time`, moves to a motion's start and runs it."""
        goal = motion.at(0.0)
        gaps = (goal.position - start.position, goal.velocity - start.velocity)
        if np.abs(gaps).max() < _ROUNDING:
            return Route(((time, motion),), time + duration)
        approach = self._approach(start, goal._replace(acceleration=0 * goal.acceleration), bounds)
        arrival = time + approach.duration
        return Route(((time, approach), (arrival, motion)), arrival + duration)

    def join_and_stop(
        self, motion: Motion, duration: float, start: Reference, time: float, bounds: Bounds
    ) -> Route:
        """Return `join`'s route for a caller's own motion, braked where its duration ends."""
        motion = _CallersMotion(motion, self.model)
        route = self.join(motion, duration, start, time, bounds)
        if duration == math.inf:
            return route
        last = JointState(*motion.at(duration)[:2])
        seconds = self._limits.braking_time(last)
        end = route.end + seconds * bool(last.velocity.any())
        return Route((*route.legs, (route.end, Braking(last, seconds))), end)

    def plan_from_start(self, waypoints: Waypoints) -> Trajectory:
        """Return the path for an arm that is at its start, or raise `InputError`."""
        limits = self._limits
        path = interpolate(waypoints, None, self._easing)
        first = np.clip(path.start.position, limits.lower, limits.upper)
        bounds = limits.widened(limits.position_bounds(first), waypoints.positions)
        if problem := self._problem(path, bounds):
            raise InputError(problem)
        return path

    def _direct(
        self, waypoints: Waypoints, start: Reference, time: float, bounds: Bounds, late: float
    ) -> Route:
        """Return the route that is on time for each point still ahead, or raise `InputError`."""
        waypoints = self._ahead(waypoints, start, late) if late else waypoints
        if problem := self._too_soon(waypoints, start):
            raise InputError(problem)
        path = self._from_here(waypoints, start)
        if problem := self._problem(path, bounds):
            raise InputError(problem)
        return Route(((time, path),), time + path.duration)

    def _ahead(self, waypoints: Waypoints, start: Reference, late: float) -> Waypoints:
        """Return the points from the first that is not past, and can be reached without a jolt."""
        times = waypoints.times - late
        ahead = int(times.searchsorted(MIN_INTERVAL))
        last = max(int(times.searchsorted(CATCH_UP_SECONDS)), ahead + 1)
        seconds = times[ahead:last, None]
        change = np.abs(
            (waypoints.positions[ahead:last] - start.position) / seconds - start.velocity
        )
        # Three times an approach's acceleration, for a cubic that peaks at up to 6 times Δv/t.
        for first in ahead + np.flatnonzero(
            (2 * change <= seconds * self._acceleration).all(axis=1)
        ):
            tables = (waypoints.positions, waypoints.velocities, waypoints.accelerations)
            rest: list[Any] = [None if table is None else table[first:] for table in tables]
            return Waypoints(times[first:], *rest)
        raise InputError("the arm cannot catch up with it.")

    def _blend(self, path: Trajectory, start: Reference, time: float, late: float) -> Route | None:
        """Return the route that joins a path at once, if the reference is near enough to it."""
        limits, goal = self._limits, path.at(late)
        still, speed = 0 * start.position, BLEND_SHARE * limits.velocity
        gap = Reference(start.position - goal.position, start.velocity - goal.velocity, still)
        # The path was checked without the gap, which must therefore fit into the margin.
        near = np.minimum(BLEND_RADIANS * self.model.scales, limits.margin / 4) + _ROUNDING
        if late > path.duration or ((abs(gap.position) > near) | (abs(gap.velocity) > speed)).any():
            return None
        # A quintic peaks at less than twice its mean speed.
        seconds = max(BLEND_SECONDS, 4 * float((np.abs(gap.position) / speed).max()))
        seconds = seconds if np.abs(gap).max() >= _ROUNDING else 0.0
        blend = _Blend(path, late, transition(gap, Reference(still, still, still), seconds))
        return Route(((time, blend),), time + max(path.duration - late, seconds))

    def _too_soon(self, waypoints: Waypoints, start: Reference) -> str:
        """Say so if the reference would have to jump to be at the first point on time.

        The checks of a path would miss that, in between their grid or with the limits off.
        """
        limits, seconds = self._limits, float(waypoints.times[0])
        mean = (waypoints.positions[0] - start.position) / seconds
        arrival = mean if waypoints.velocities is None else waypoints.velocities[0]
        inertia = self.model.inertia(start.position)
        torque = np.abs(np.array([mean - start.velocity, arrival - mean]).dot(inertia)) / seconds
        sudden = (torque > limits.torque).any(axis=0) & (seconds < CHECK_SECONDS)
        for joint in np.flatnonzero(sudden):
            return (
                f"{limits.joints[joint]} cannot be at the first point in {seconds:.3g} s within "
                f"its torque limit of {limits.torque[joint]:.4g} (limits.torque)."
            )
        return ""

    def _from_here(self, waypoints: Waypoints, start: Reference) -> Trajectory:
        """Interpolate from the present reference, after a stop if that avoids a wide swing.

        A polynomial that takes over a moving arm and has long to its first point coasts far away.
        """
        braking = float(
            max(APPROACH_SECONDS[0], *(1.5 * np.abs(start.velocity) / self._acceleration))
        )
        first, position = waypoints.times[0], waypoints.positions[0]
        if waypoints.velocities is None and first > 2 * braking:
            still = 0 * position
            rest = Reference(start.position + braking / 2 * start.velocity, still, still)
            swing = transition(start, Reference(position, still, still), first).extremes()
            places = np.array([start.position, rest.position, position])
            if (swing.min_position.value < places.min(axis=0) - MAX_SWING).any() or (
                swing.max_position.value > places.max(axis=0) + MAX_SWING
            ).any():
                later = replace(waypoints, times=waypoints.times - braking)
                return transition(start, rest, braking).then(interpolate(later, rest, self._easing))
        return interpolate(waypoints, start, self._easing)

    def _approach(self, start: Reference, goal: Reference, bounds: Bounds) -> Trajectory:
        limit = self._limits.velocity
        speed = np.maximum(np.abs(start.velocity), np.abs(goal.velocity))
        gentle_speed = np.minimum(APPROACH_VELOCITY_SHARE * limit + speed, limit)
        gentle_acceleration = self._acceleration + np.abs(start.acceleration)
        shortest = (np.abs(goal.position - start.position) / gentle_speed).max()
        problem = "it is too far away."
        for duration in APPROACH_SECONDS[shortest <= APPROACH_SECONDS]:
            approach = transition(start, goal, duration)
            extremes = approach.extremes()
            if (extremes.max_velocity.value <= gentle_speed + _ROUNDING).all() and (
                extremes.max_acceleration.value <= gentle_acceleration
            ).all():
                problem = self._problem(approach, bounds)
                if not problem:
                    return approach
        raise InputError(f"no smooth move reaches the path's start within the limits: {problem}")

    def _problem(self, path: Trajectory, bounds: Bounds) -> str:
        """Say which limit a path passes, where and when, or return nothing."""
        limits = self._limits
        if not limits.enforced:
            return ""
        extremes = path.extremes()
        for peak, excess, limit in (
            (extremes.min_position, bounds[0] - extremes.min_position.value, bounds[0]),
            (extremes.max_position, extremes.max_position.value - bounds[1], bounds[1]),
        ):
            for joint in np.flatnonzero(~(excess <= _ROUNDING)):
                margin = bool(limits.lower[joint] < limit[joint] < limits.upper[joint])
                allowed = np.clip(limit, limits.lower, limits.upper)[joint]
                return (
                    f"{limits.joints[joint]} reaches {peak.value[joint]:.4g} {limits.units[joint]} "
                    f"at {peak.time[joint]:.3f} s, past its position limit of {allowed:.4g}"
                    f"{margin * ' (limits.position_margin included)'}."
                )
        for joint in np.flatnonzero(~(extremes.max_velocity.value <= limits.velocity + _ROUNDING)):
            return (
                f"{limits.joints[joint]} moves at {extremes.max_velocity.value[joint]:.4g} "
                f"{limits.units[joint]}/s at {extremes.max_velocity.time[joint]:.3f} s, past its "
                f"velocity limit of {limits.velocity[joint]:.4g} (limits.velocity)."
            )
        return self._dynamic_problem(path, bounds)

    def _dynamic_problem(self, path: Trajectory, bounds: Bounds) -> str:
        limits, model = self._limits, self.model
        count = min(math.ceil(path.duration / CHECK_SECONDS), MAX_CHECKS) + 1
        times = np.linspace(0.0, path.duration, count)
        references = [path.at(time) for time in times.tolist()]
        positions = np.array([reference.position for reference in references])
        velocities = np.array([reference.velocity for reference in references])
        stops = np.array([limits.stopping_place(JointState(*point[:2])) for point in references])
        overrun = np.maximum(bounds[0] - stops, stops - bounds[1]) > limits.margin / 4 + _ROUNDING
        # A path may arrive at a limit, but only so slowly that a stop would end there too.
        beyond = np.maximum(limits.lower - stops, stops - limits.upper)
        overrun |= beyond > np.maximum(beyond[0], 0.0) + limits.slack + _ROUNDING
        for row, joint in np.argwhere(overrun):
            return (
                f"{limits.joints[joint]} is too fast at {times[row]:.3f} s to stop inside its "
                "position limit. Slow the path down there."
            )
        ends = np.vstack([velocities[:1], velocities, np.zeros_like(velocities[:1])])
        accelerations = (ends[2:] - ends[:-2]) / (2 * max(path.duration / count, CHECK_SECONDS))
        torques = np.array(list(map(model.inverse_dynamics, positions, velocities, accelerations)))
        if self._driver_adds_gravity:
            torques -= np.array(list(map(model.gravity, positions)))
        for row, joint in np.argwhere(np.abs(torques) > limits.torque):
            return (
                f"{limits.joints[joint]} needs {abs(torques[row, joint]):.4g} at "
                f"{times[row]:.3f} s, past its torque limit of {limits.torque[joint]:.4g} "
                "(limits.torque)."
            )
        return ""
