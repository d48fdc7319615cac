"""Watching the arm for a passed limit, and for whether our torque moves it at all."""

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.gains.watch import OscillationWatch
from svmrl_ros.control.safety.limiter import TorqueLimiter
from svmrl_ros.control.safety.response_check import ResponseCheck
from svmrl_ros.control.safety.state_stream import StateStream
from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.control.safety.stuck_joints import StuckJoints
from svmrl_ros.control.terms.term import Observation
from svmrl_ros.control.terms.torque_sum import TorqueSum
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Bounds, Limits
from svmrl_ros.model.state import JointState

# One bad sample is a glitch, and this many in a row are the arm.
PERSISTENCE = 3
# While all is well, limits are checked this often. The stopping distance allows for it.
LOOK_SECONDS = 0.0035
# A path may use the whole velocity limit, so the arm needs a little more to catch up.
VELOCITY_ALLOWANCE = 1.1
# A loop softened this many times could not catch a fast arm, so its error limit is this much lower.
SPARSE_GAPS = 3
SATURATION_SECONDS = 0.2
# An arm that moves less than this, in rad or m, in this time stands still or is held.
STILL_DISTANCE = 1e-3
STILL_SECONDS = 0.1
# A joint that ignores us at this many rad/s or more is neither blocked nor on its brakes.
COASTING_SPEED = 0.1
# An arm that is touched may stick within this many rad of its reference.
PRESSED = 0.05
# Feedback beyond this share of the torque limit means that something else has the arm.
FIGHTING_SHARE = 0.5


class Monitor:
    """Judges each step.

    Attributes:
        position_bounds: The lowest and highest positions that a path may use.
        at_rest: The arm stands still, and nothing suggests that it ignores us.
        coasting: The last step showed that a joint ignores us, and moves on.
        trusted: See `Outcome`.
        may_stick: A joint may stand still against its torque, since the arm is known to be touched.
    """

    def __init__(
        self, limits: Limits, model: ArmModel, terms: TorqueSum, states: StateStream
    ) -> None:
        self._limits, self._terms, pd = limits, terms, terms.pd
        self._velocity = VELOCITY_ALLOWANCE * limits.velocity
        self._fighting = FIGHTING_SHARE * limits.torque
        self._response = ResponseCheck(limits, model, pd)
        self._stuck = StuckJoints(limits, terms, states, model.scales)
        self.oscillation = OscillationWatch(pd, model.scales, terms.tuner)
        self._scales = model.scales
        self.at_rest, self.coasting, self.trusted = False, False, True
        self.may_stick = False

    def restart(self, time: float, position: Vector) -> None:
        """Start anew, because the reference has been put where the arm is."""
        self._keep_within(self._limits.position_bounds(position))
        self._count = 0
        self._next_look = self._unsaturated_at = self._restarted_at = self._judged_at = time
        self._still_at, self._moved_at = position, -np.inf
        self._response.restart()
        self._stuck.restart()

    def admit(self, places: Matrix) -> None:
        """Let the arm follow a checked path to these positions, until the next `restart`."""
        self._keep_within(self._limits.widened(self.position_bounds, places))

    def _keep_within(self, bounds: Bounds) -> None:
        self.position_bounds = bounds
        self._lower = bounds[0] - self._limits.margin / 2
        self._upper = bounds[1] + self._limits.margin / 2

    def judge(
        self, time: float, observation: Observation, limiter: TorqueLimiter, check_limits: bool
    ) -> tuple[bool, StopReason | None]:
        """Tell whether the arm moves under our torque, and why it must stop, if it must.

        No driver says when it ignores commands, and `effort` fields cannot be trusted. But an arm
        on its brakes stands still, and one under another controller soon fights our feedback.
        """
        if not self._limits.enforced:
            return True, None
        pd, response, position = self._terms.pd, self._response, observation.state.position
        if np.count_nonzero(np.abs(position - self._still_at) > STILL_DISTANCE):
            self._still_at, self._moved_at = position, time
        moving = time - self._moved_at < STILL_SECONDS
        still = not moving and time - self._restarted_at >= STILL_SECONDS
        if self._terms.soft:
            # A spring is meant to be moved, and its torque is safe to obey at any time.
            response.restart()
            response.suspect = False
        pd.keep_within_rate(limiter.backlog)
        self.oscillation.follow(self._terms.felt, time - self._judged_at)
        self._judged_at = time
        if limiter.saturated is None:
            self._unsaturated_at = time
        fault = self._violation(time, observation) if check_limits else None
        added, self.coasting = self._terms.added_torque, False
        pressed = self.may_stick and (np.abs(observation.error) < PRESSED * self._scales).all()
        if pressed:
            self._stuck.restart()
        if (stuck := self._stuck.find(time, observation, added)) is not None:
            response.suspect = True
            fault = self._not_following(stuck, True)
        elif limiter.offsetting or pressed:
            # The arm is not getting the feedback or is kept from moving, so it cannot answer.
            response.end_test()
        elif not self._terms.soft and response.ignored(time, observation, still, added):
            self.coasting = self._moves_on(observation.state, response.joint) and not fault
            fault = self._not_following(response.joint, not response.tested_at_rest)
        elif limiter.saturated is not None and time - self._unsaturated_at > SATURATION_SECONDS:
            fault = fault or self._not_following(limiter.saturated, True)
        if fault and limiter.saturated is not None:
            fault = self._overloaded(fault, limiter.saturated)
        doubtful = response.suspect or pd.bound is not None
        self.at_rest = still and not doubtful
        fighting = np.count_nonzero(np.abs(pd.demand) > self._fighting)
        self.trusted = not (doubtful or fighting or pd.undersampled or pd.lag_suspected)
        return moving and self.trusted, fault

    def take_as_ignored(self, state: JointState, joint: int) -> StopReason:
        """Return the verdict for a joint that has failed another's test of whether it obeys."""
        self.coasting, self._response.suspect = self._moves_on(state, joint), True
        return self._not_following(joint, True)

    def _moves_on(self, state: JointState, joint: int) -> bool:
        self._ignoring_velocity = state.velocity / self._scales
        return bool(abs(self._ignoring_velocity[joint]) > COASTING_SPEED)

    def braked(self, state: JointState) -> bool:
        """Tell whether an arm that was coasting has lost that motion. It would next spring back."""
        coasting = self._ignoring_velocity
        onward = (state.velocity / self._scales).dot(coasting)
        return bool(onward <= COASTING_SPEED * np.linalg.norm(coasting))

    def trust_again(self) -> None:
        """Take it that the arm obeys, because a break is over."""
        self._response.suspect = False

    def _not_following(self, joint: int, pushed_hard: bool) -> StopReason:
        name = self._limits.joints[joint]
        if not pushed_hard:
            return StopReason(Cause.DISPLACED, f"something else has moved {name}")
        return StopReason(
            Cause.NOT_FOLLOWING,
            f"tracking error: {name} does not follow our torque. Is the arm blocked, overloaded or "
            "on its brakes, the driver's controller inactive, or are its states frozen?",
        )

    def _overloaded(self, fault: StopReason, joint: int) -> StopReason:
        """Name a motor that had no more to give, since another joint may show that first."""
        name, limit = self._limits.joints[joint], self._limits.torque[joint]
        stop = "" if fault.message.endswith("?") else "."
        weak = f"The torque of {name} was at its limit of {limit:g} (limits.torque)"
        return StopReason(fault.cause, f"{fault.message}{stop} {weak}")

    def _violation(self, time: float, observation: Observation) -> StopReason | None:
        if time < self._next_look and not self._count:
            return None
        self._next_look = time + LOOK_SECONDS
        position, velocity = observation.state
        limits = self._limits
        stop = limits.stopping_place(observation.state)
        sparse = self._terms.pd.expected_gap > SPARSE_GAPS * self._terms.pd.harmless_gap
        allowed = limits.error / SPARSE_GAPS if sparse and not observation.holding else limits.error
        lost = np.abs(observation.error) > allowed
        fast = np.abs(velocity) > self._velocity
        outside = (stop < self._lower) | (stop > self._upper)
        self._count = self._count + 1 if np.count_nonzero(lost | fast | outside) else 0
        if self._count < PERSISTENCE:
            return None
        joint = int((lost if lost.any() else fast if fast.any() else outside).argmax())
        name, unit = limits.joints[joint], limits.units[joint]
        if lost[joint]:
            return StopReason(
                Cause.TRACKING_ERROR,
                f"tracking error: {name} is {abs(observation.error[joint]):.3g} {unit} off, "
                f"past limits.error of {limits.error[joint]:g}"
                + sparse
                * f", or a third of it while states are {self._terms.pd.expected_gap:.2g} s apart",
            )
        if fast[joint]:
            return StopReason(
                Cause.VELOCITY_LIMIT,
                f"velocity limit: {name} moves at {abs(velocity[joint]):.3g} {unit}/s, "
                f"past limits.velocity of {limits.velocity[joint]:g}",
            )
        return StopReason(
            Cause.POSITION_LIMIT,
            f"position limit: {name} is at {position[joint]:.3g} {unit} and needs room to stop "
            f"between {limits.lower[joint]:g} and {limits.upper[joint]:g}",
        )
