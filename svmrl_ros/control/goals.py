"""Goals as joint_trajectory_controller has them: tolerances, replacement and result codes."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix
from svmrl_ros.control.arm_controller import ArmController, Mode
from svmrl_ros.control.motions import MotionHandle
from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.errors import CallOrderError, InputError
from svmrl_ros.model.state import per_joint
from svmrl_ros.motion.waypoints import Waypoints

# In a goal's tolerance, this erases the default, and 0 keeps it.
ERASE = -1.0
# A goal waits this long, in s, for the end of a break: the longest one, and a guard's turn.
BREAK_SECONDS = 1.0
# A velocity is noisy, so at the end the travel in this many s may stand in for it.
TRAVEL_SECONDS = 0.05
# A last point that is faster than this, in rad/s, would be overshot.
FINAL_SPEED = 1e-3
# A goal that has been replaced is followed for no longer than this, in s.
OVERLAP_SECONDS = 0.1
_NOT_THE_ARMS_FAULT = (
    Cause.REQUESTED,
    Cause.CANCELLED,
    Cause.REPLACED,
    Cause.REJECTED,
    Cause.SWITCHED_OFF,
)


class Code(IntEnum):
    """The `error_code` of a FollowJointTrajectory result."""

    SUCCESSFUL = 0
    INVALID_GOAL = -1
    PATH_TOLERANCE_VIOLATED = -4
    GOAL_TOLERANCE_VIOLATED = -5


class Result(NamedTuple):
    """How a goal has ended."""

    code: Code
    text: str


class Tolerances(NamedTuple):
    """The largest errors, with a row for position and one for velocity. Infinity allows any.

    Attributes:
        goal_time: How long after the path's end the arm may take to be within `goal`, in s.
        ignored: The entries of the goal that made no sense.
    """

    path: Matrix
    goal: Matrix
    goal_time: float
    ignored: tuple[str, ...] = ()


# A joint's name, and its tolerances of position and velocity.
JointTolerances = Iterable[tuple[str, float, float]]


def tolerances(
    arm: ArmController, path: JointTolerances = (), goal: JointTolerances = (), seconds: float = 0.0
) -> Tolerances:
    """Return a goal's tolerances, with the settings `constraints` wherever it names none."""
    defaults, joints, ignored = arm.settings.constraints, arm.model.joints, []

    def resolved(label: str, given: float, default: float) -> float:
        if not (given >= 0 or math.isclose(given, ERASE)):
            ignored.append(f"{label} of {given:g}")
        return given if given > 0 else math.inf if math.isclose(given, ERASE) else default

    def table(kind: str, entries: JointTolerances, setting: str, velocity: float) -> Matrix:
        position = per_joint(f"constraints.{setting}", getattr(defaults, setting), joints)
        rows = np.array([position, velocity * arm.model.scales])
        rows[rows == 0] = math.inf
        for name, *values in entries:
            if name not in joints:
                ignored.append(f'{kind} of the unknown joint "{name[:100]}"')
                continue
            column = rows[:, joints.index(name)]
            column[:] = [resolved(kind, *pair) for pair in zip(values, column, strict=True)]
        return rows

    return Tolerances(
        table("path_tolerance", path, "trajectory", 0.0),
        table("goal_tolerance", goal, "goal", defaults.stopped_velocity_tolerance),
        resolved("goal_time_tolerance", seconds, defaults.goal_time),
        tuple(ignored),
    )


@dataclass(eq=False)
class Goal:
    """A path with its tolerances. It may be made in any thread.

    Attributes:
        start: In s on the states' clock, or None for now.
        on_end: Is called once, from `Goals`.
    """

    waypoints: Waypoints
    start: float | None
    tolerances: Tolerances
    on_end: Callable[[Result], None] = lambda result: None

    def check(self, arm: ArmController) -> None:
        """Raise `InputError` for what joint_trajectory_controller would reject."""
        if not arm.active or arm.guiding:
            why = "it is guided by hand" if arm.guiding else arm.reason or "activate it first"
            raise InputError(f"the controller takes no motion: {why}.")
        velocities, latest = self.waypoints.velocities, arm.states.latest
        if velocities is not None and np.abs(velocities[-1]).max() > FINAL_SPEED:
            raise InputError("the velocity of its last point is not zero.")
        if self.start and latest and self.start + self.waypoints.times[-1] < latest.stamp * 1e-9:
            raise InputError("its stamp makes it end in the past. A zero stamp means now.")


class Goals:
    """Follows goals on an arm, and ends each of them. Call `poll` after each step.

    A goal replaces the one before once it has been planned, so one that passes a limit harms none.
    """

    def __init__(self, arm: ArmController) -> None:
        self._arm = arm
        self._motions: dict[Goal, MotionHandle] = {}
        self._abandoned: MotionHandle | None = None
        self._ending: deque[tuple[float, Matrix]] = deque()
        self._arrived_at = self._interrupted_at = math.inf

    @property
    def current(self) -> tuple[Goal, MotionHandle] | None:
        """The goal that the arm follows."""
        return next((pair for pair in self._motions.items() if pair[1].accepted), None)

    def add(self, goal: Goal) -> None:
        """Start on a goal."""
        try:
            self._motions[goal] = self._arm.follow(goal.waypoints, goal.start)
        except (InputError, CallOrderError) as error:
            goal.on_end(Result(Code.INVALID_GOAL, str(error)))

    def cancel(self, goal: Goal) -> None:
        """End a goal, and brake unless a newer one takes over."""
        if goal in self._motions:
            self._end(goal, Result(Code.SUCCESSFUL, ""))

    def abort(self, text: str) -> None:
        """End all goals."""
        for goal in list(self._motions):
            self._end(goal, Result(Code.INVALID_GOAL, text))

    def poll(self, now: float) -> None:
        """End the goals that are reached or lost. `now` is in s, and runs without states too."""
        if self._motions:
            tracking = self._arm.mode is Mode.TRACKING
            self._interrupted_at = math.inf if tracking else min(self._interrupted_at, now)
            replaced = False
            for goal, motion in list(self._motions.items()):
                if result := self._judge(goal, motion, now):
                    self._end(goal, result)
                    replaced |= bool(motion.reason and motion.reason.cause is Cause.REPLACED)
            if replaced:
                self._brake_before_successor()
        if self._abandoned is not None and not self._motions:
            if self._abandoned.running:
                self._arm.cancel()
            self._abandoned = None

    def _brake_before_successor(self) -> None:
        """Keep an aborted goal's path from going on until a later stamp of the next."""
        if len(self._motions) == 1 and (current := self.current):
            goal, motion = current
            if motion.running and motion.start > self._arm.time + OVERLAP_SECONDS:
                del self._motions[goal]
                self._arm.cancel()
                self.add(goal)

    def _end(self, goal: Goal, result: Result) -> None:
        motion = self._motions.pop(goal)
        if motion.running:
            self._abandoned = motion
        if motion.accepted:
            self._ending.clear()
            self._arrived_at = math.inf
        if not self._motions:
            self._interrupted_at = math.inf
        goal.on_end(result)

    def _judge(self, goal: Goal, motion: MotionHandle, now: float) -> Result | None:
        arm = self._arm
        if motion.reason is not None:
            return _aborted(motion.reason)
        if not arm.active or now - self._interrupted_at > BREAK_SECONDS:
            return _aborted(arm.reason or StopReason(Cause.REQUESTED, "the controller was stopped"))
        if arm.mode is not Mode.TRACKING or not motion.accepted:
            return None
        if motion.done:
            return self._judge_end(goal.tolerances)
        if excess := self._excess(self._errors(), goal.tolerances.path):
            return Result(Code.PATH_TOLERANCE_VIOLATED, f"path tolerance: {excess}")
        return None

    def _judge_end(self, allowed: Tolerances) -> Result | None:
        arm, errors, ending = self._arm, self._errors(), self._ending
        self._arrived_at = min(self._arrived_at, arm.time)
        position = arm.terms.observation.state.position
        ending.append((arm.time, position))
        while len(ending) > 1 and arm.time - ending[1][0] >= TRAVEL_SECONDS:
            ending.popleft()
        if (seconds := arm.time - ending[0][0]) >= TRAVEL_SECONDS:
            errors[1] = np.minimum(errors[1], np.abs(position - ending[0][1]) / seconds)
        if not (excess := self._excess(errors, allowed.goal)):
            return Result(Code.SUCCESSFUL, "the goal was reached")
        if arm.motions.running or arm.guiding:
            return Result(Code.INVALID_GOAL, "a newer motion has replaced it")
        if arm.time - self._arrived_at > allowed.goal_time:
            text = f"goal tolerance: {allowed.goal_time:g} s after the path's end, {excess}"
            return Result(Code.GOAL_TOLERANCE_VIOLATED, text)
        return None

    def _errors(self) -> Matrix:
        observation = self._arm.terms.observation
        return np.abs(np.subtract(observation.reference[:2], observation.state))

    def _excess(self, errors: Matrix, allowed: Matrix) -> str:
        outside = errors > allowed
        if not np.count_nonzero(outside):
            return ""
        row, joint = np.argwhere(outside)[0]
        name, unit = self._arm.model.joints[joint], self._arm.limits.units[joint] + "/s" * row
        return f"{name} is {errors[row, joint]:.3g} {unit} off, past {allowed[row, joint]:g}"


def _aborted(reason: StopReason) -> Result:
    blameless = reason.cause in _NOT_THE_ARMS_FAULT
    return Result(Code.INVALID_GOAL if blameless else Code.PATH_TOLERANCE_VIOLATED, reason.message)
