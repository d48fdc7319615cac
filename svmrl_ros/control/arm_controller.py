"""The control step, which the nodes, the guard, the simulation and a user's script all call."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from svmrl_ros.control.motions import MotionHandle, MotionQueue, MotionSource
from svmrl_ros.control.safety.dead_reckoning import DeadReckoning
from svmrl_ros.control.safety.limiter import TorqueLimiter
from svmrl_ros.control.safety.monitor import Monitor
from svmrl_ros.control.safety.sensor_checks import plausible
from svmrl_ros.control.safety.state_stream import Sample, StateStream
from svmrl_ros.control.safety.stop_reason import Cause, StopReason
from svmrl_ros.control.safety.stopping import Stopping
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.control.terms.term import Outcome, TermFactory
from svmrl_ros.control.terms.torque_sum import TorqueSum
from svmrl_ros.errors import CallOrderError, InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Limits
from svmrl_ros.model.state import JointState, Measurement, Motion, Reference
from svmrl_ros.motion.planner import Planner
from svmrl_ros.motion.route import Route
from svmrl_ros.settings import dotted

# A path is resumed after a break of up to half a second. This allows for the time to notice one.
MAX_BREAK_SECONDS = 0.55
# A gap in the states is taken for the first of many if another ended within this time, in s.
ISOLATED_GAP_SECONDS = 0.25
# The PD loop is never softened for longer gaps than this, in s.
MAX_GAP_SECONDS = 0.2
# The model follows the joints that are not ours this often, in s.
OTHER_JOINTS_SECONDS = 0.1
_REQUESTED = StopReason(Cause.REQUESTED, "stop was called")


class Mode(Enum):
    """`INACTIVE` sends nothing, `TRACKING` follows motions, and `HOLDING` has braked."""

    INACTIVE = "inactive"
    TRACKING = "tracking"
    HOLDING = "holding"


@dataclass
class _Break:
    """A time without states or without the arm.

    Attributes:
        began: The time of the last state that was answered, in ns.
        resumable: The controller was tracking, and nobody has stopped it since.
    """

    began: int
    resumable: bool
    estimate: DeadReckoning | None = None
    blind_steps: int = 0


class ArmController:
    """Gives one safe torque for each state of an arm. It knows no ROS, and no clock of its own.

    Call `activate` once. Then for each state call `command`, send its torque, and call `learn`.

    Args:
        model: The arm. By default the one that the settings name.
        terms: Terms of your own to add, each a `Term` class or a function that builds one.
        background_planning: Plan in a thread, so that `follow` never holds up a real-time loop.

    Attributes:
        reason: Why it is holding or silent.
        time: Seconds since the activation, on which the reference runs.
        reference: That of the last command.
        episodes: The simulated episodes that the learners have seen.
        missed_states: States that got no command of their own.
        skipped_learning: Steps that left out learning, to be in time for the next state.
        breaks: How often it has carried on after a break.
    """

    def __init__(
        self,
        settings: ControllerSettings,
        model: ArmModel | None = None,
        terms: Mapping[str, TermFactory] | None = None,
        background_planning: bool = False,
    ) -> None:
        settings.require_limits()
        self.settings, self.model = settings, model or settings.build_model()
        self.limits = Limits(settings.limits, self.model)
        self.period = 1 / settings.rate
        self.terms = TorqueSum(settings, self.model, self.limits, terms or {})
        self.states = StateStream(
            self.model, self.period, settings.state_timeout, self.limits.enforced
        )
        self.planner = Planner(settings.limits, self.model, settings.driver_adds_gravity)
        self.motions = MotionQueue(self.planner, self.model, background_planning)
        self.mode, self.time = Mode.INACTIVE, 0.0
        self.reason: StopReason | None = None
        self.reference: Reference
        self.episodes = self.missed_states = self.skipped_learning = self.breaks = 0
        self._limiter = TorqueLimiter(self.limits, self.period)
        self._monitor = Monitor(self.limits, self.model, self.terms.pd)
        self._stopping = Stopping(self.limits, self.terms, self.motions, self._monitor)
        self._break: _Break | None = None
        self._now, self._steps, self._gap_at = 0.0, 1, -math.inf
        self._learn_due = self._measured = False
        if settings.load:
            self._load(Path(settings.load))

    @classmethod
    def from_urdf(
        cls,
        urdf: str | Path,
        *,
        terms: Mapping[str, TermFactory] | None = None,
        background_planning: bool = False,
        **settings: Any,
    ) -> "ArmController":
        """Build one for a URDF or xacro file, with settings such as `limits={"velocity": 0.5}`."""
        given = ControllerSettings().updated(dotted({"urdf": urdf, **settings}))
        return cls(given, None, terms, background_planning)

    def command(self, state: Measurement | None = None, now: float | None = None) -> Vector:
        """Return the torque in Nm for the newest state. This is the whole control step.

        Args:
            state: None if none has come, or if it has been given to `states` already. A state
                that cannot be trusted counts as none, and the last torque stays. Once states
                are stale, an estimate of the arm is braked.
            now: Your own clock in s. By default each call counts as one period.
        """
        self._check_order()
        self._now = self._now + self.period if now is None else now
        if state is not None:
            self.states.push_measurement(state, self._now)
        sample = self.states.take()
        self._learn_due, self._measured = True, sample is not None
        if sample is not None:
            present = self._advance_to(sample)
        elif self._blind_steps(self._now):
            present = self._advance_blind()
        else:
            return self.torque
        self.reference = self._reference(present)
        resting = self.mode is Mode.HOLDING or self.time >= self.motions.route.end
        torque = self.terms.act(present, self.reference, resting)
        if not math.isfinite(sum(torque.tolist())):
            self._halt(StopReason(Cause.NOT_FINITE, "the torque is not finite"))
            torque = self._stopping.after_bad_torque(self.time, present)
        seconds, sparse = self._steps * self.period, self.terms.pd.undersampled
        return self._limiter.apply(torque, self.terms.model.torque, seconds, sparse)

    def learn(self, hurried: bool = False) -> None:
        """Check the limits, learn, start the next motion and get ready for the next state.

        Args:
            hurried: The next state is due, so costly updates are left out.
        """
        if not self._learn_due:
            raise CallOrderError("learn() follows command(), once for each.")
        self._learn_due = False
        if not self._measured:
            return
        observation = self.terms.observation
        watched = self.mode is Mode.TRACKING or self.settled
        driven, fault = self._monitor.judge(self.time, observation, self._limiter, watched)
        if fault is None:
            self.terms.learn(Outcome(self.torque, driven, hurried, self._steps))
            self._stopping.note_rest(self.time)
        else:
            self._fail(fault, observation.state)
        self.skipped_learning += hurried
        if self.mode is Mode.TRACKING:
            self._poll_motions()
        if self.time >= self._placed_at + OTHER_JOINTS_SECONDS:
            self._place_other_joints()
        self._prepare(observation.state, self.time + self.period)

    def activate(self, state: Measurement | None = None, acting: Vector | None = None) -> None:
        """Start to track, holding the pose that the arm is in. This also ends a stop.

        Args:
            state: By default the newest that `states` has.
            acting: The torque that the driver applies now, if somebody else has sent one.
        """
        if acting is not None and not plausible(acting := self.model.vector("acting", acting)):
            raise InputError(f"acting: {acting} is no torque. Give None if it is not known.")
        if state is not None:
            if self.mode is Mode.INACTIVE:
                self.states.restart()
            self.states.push_measurement(state, self._now)
        self._take_arm(acting, None)
        self.motions.abort(StopReason(Cause.CANCELLED, "the controller was activated anew"))
        self.mode, self.reason, self._break = Mode.TRACKING, None, None

    def follow(
        self, path: MotionSource, start: float | None = None, repeats: int = 1, queue: bool = False
    ) -> MotionHandle:
        """Move to a path's start, follow it, and hold its last point.

        Args:
            path: `Waypoints`, or any `Motion`. Only waypoints are checked ahead.
            start: When it starts, in s on the states' clock. By default now.
            queue: Wait for the earlier motions to end, instead of replacing them.

        Raises:
            InputError: The path is wrong or passes a limit. Where planning comes later, the
                handle is aborted with `Cause.REJECTED` instead. Earlier motions go on.
        """
        if not self.active:
            because = f" ({self.reason})" if self.reason else ""
            raise CallOrderError(f"the controller is {self.mode.value}{because}. Activate it.")
        if start is not None:
            start += self.time - self._sample.stamp * 1e-9
        handle = self.motions.add(path, start, repeats, queue)
        if self.mode is Mode.TRACKING:
            self._poll_motions()
        if handle.reason is not None:
            raise InputError(handle.reason.message)
        return handle

    def cancel(self) -> None:
        """Abort every motion and brake. It goes on tracking, so it takes new ones."""
        self.motions.abort(StopReason(Cause.CANCELLED, "the motion was cancelled"))
        if self.mode is Mode.TRACKING:
            self._stopping.from_reference(self.time)

    def stop(self, reason: StopReason = _REQUESTED) -> None:
        """Abort every motion, brake, and hold until the next `activate`."""
        if self.mode is Mode.TRACKING:
            self._stopping.from_reference(self.time)
        if self.active:
            self._halt(reason)

    def deactivate(self, reason: StopReason | None = None) -> None:
        """Fall silent. Only do that when something else holds the arm."""
        self.motions.abort(reason or _REQUESTED)
        self.mode, self.reason, self._break = Mode.INACTIVE, reason, None
        self._learn_due = False

    def suspend(self, reason: StopReason) -> None:
        """Fall silent while a guard has the arm, and keep the motions for `take_over`."""
        self._begin_break(reason)
        self.mode = Mode.INACTIVE

    def take_over(
        self, reason: StopReason, acting: Vector | None, load: Vector, grace: float = 0.0
    ) -> None:
        """Brake and hold an arm that another has had, or carry on after a short `suspend`.

        Args:
            acting, load: The other's last `torque`, and its `terms.load`.
            grace: The seconds of the break that were spent waiting by choice.
        """
        self._take_arm(acting, load)
        self.mode, self.reason = Mode.HOLDING, self.reason or reason
        self._resume(self._sample.state, grace, keep_load=True)

    def start_episode(self, state: Measurement, motion: Motion, end: float) -> None:
        """Start on a motion with no approach, because a simulator has just put the arm there."""
        self.deactivate()
        self.activate(state)
        self._limiter.start_from(None)
        self.motions.route = Route(((0.0, motion),), end)
        self.episodes += 1
        self._prepare(self._sample.state, 0.0)

    def due(self, now: float) -> bool:
        """Tell whether `command` would give a new torque now."""
        return self.states.waiting or self._blind_steps(now) > 0

    @property
    def torque(self) -> Vector:
        """The last command, in Nm."""
        if self._limiter.command is None:
            raise CallOrderError("there is no torque before the first command().")
        return self._limiter.command

    @property
    def active(self) -> bool:
        """Whether it takes motions: it is tracking, or in a break that it may yet recover from."""
        return self.mode is Mode.TRACKING or (self._break is not None and self._break.resumable)

    @property
    def settled(self) -> bool:
        """Whether the last stop is over, so that the command only carries the arm."""
        return self.time >= self._stopping.settled_at

    def checkpoint(self) -> Checkpoint:
        """Return a copy of all that has been learned."""
        arrays = self.terms.export_state()
        return Checkpoint(self.settings.controller, self.model.joints, self.episodes, arrays)

    def save(self, path: str | Path) -> None:
        """Write a model.npz, for the setting `load`."""
        save_checkpoint(Path(path), self.checkpoint())

    def _load(self, path: Path) -> None:
        checkpoint = load_checkpoint(path, self.settings.controller, self.model.joints)
        try:
            self.terms.restore_state(checkpoint.arrays)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        self.episodes = checkpoint.episodes

    def _check_order(self) -> None:
        if self.mode is Mode.INACTIVE:
            raise CallOrderError("the controller is inactive. Call activate() before command().")
        if self._learn_due:
            raise CallOrderError("call learn() after each command(). It also checks the limits.")

    def _take_arm(self, acting: Vector | None, load: Vector | None) -> None:
        """Brake from the newest state, carrying on from the torque that acts."""
        if (sample := self.states.latest) is None:
            raise InputError(f"it cannot take the arm: {self.states.refusal_reason(self._now)}.")
        if self.mode is not Mode.INACTIVE and self._limiter.command is not None:
            acting, load = self.torque, self.terms.load
        elif self._break is None:
            self.time, self._gap_at = 0.0, -math.inf
        self._place_other_joints()
        if acting is not None:
            if load is None:
                load = acting - self.terms.model.predict(*sample.state, 0 * acting)
        elif self.settings.driver_adds_gravity:
            acting = np.zeros(len(self.model.joints))
        self._limiter.start_from(acting)
        self._restart_time(sample)
        self.terms.supervisor.confirm()
        self._stopping.from_state(self.time, sample.state, load)
        self._learn_due = False
        self.states.put_back()

    def _restart_time(self, sample: Sample) -> None:
        self._sample, self._origin = sample, sample.time - round(self.time * 1e9)
        self._expected: tuple[float, Route, Reference] | None = None

    def _advance_to(self, sample: Sample) -> JointState:
        """Let the time pass until a state, and take hold of the arm anew after a break."""
        gap = (sample.time - self._sample.time) * 1e-9
        self._steps = max(round(gap / self.period), 1)
        self.missed_states += self._steps - 1
        broken = self._break is not None or gap > self.settings.state_timeout
        long = broken or gap > self.terms.pd.harmless_gap + self.period / 2
        if long and self.time - self._gap_at > ISOLATED_GAP_SECONDS:
            # The arm has drifted, so the error must not be corrected all at once.
            self._limiter.start_from(self._limiter.command)
        else:
            self.terms.pd.allow_for_gap(min(self._steps * self.period, MAX_GAP_SECONDS))
        if broken:
            self._begin_break()
            self._steps, self.time = 1, self.time + self.period
            self._restart_time(sample)
            self._stopping.from_state(self.time, sample.state, self.terms.load)
            self._resume(sample.state, 0.0, keep_load=False)
        else:
            self._sample, self.time = sample, (sample.time - self._origin) * 1e-9
        self._gap_at = self.time if long else self._gap_at
        return sample.state

    def _blind_steps(self, now: float) -> int:
        """Return the periods to pass without a state: none until they are stale, or at rest."""
        done = self._break.blind_steps if self._break else 0
        if not self.states.stale(now) or (done and self.settled):
            return 0
        return max(int((now - self.states.heard_at) / self.period + 1e-6) - done, 0)

    def _advance_blind(self) -> JointState:
        """Let the time pass on the caller's clock, and return the estimate of the arm."""
        steps, gap = self._blind_steps(self._now), self._begin_break()
        gap.blind_steps += steps
        # After a long stall the estimate is worthless, and catching up would only take time.
        self._steps = min(steps, round(2 * self.settings.state_timeout / self.period))
        self.time += self._steps * self.period
        if gap.estimate is not None:
            return gap.estimate.advance(self.torque, self._steps, self.period)
        gap.estimate, state = self._stopping.blind(self.time, self.torque, self._steps)
        return state

    def _begin_break(self, reason: StopReason | None = None) -> _Break:
        if self._break is None:
            self._break = _Break(self._sample.time, self.mode is Mode.TRACKING)
            if self.mode is Mode.TRACKING:
                self.motions.suspend(self.time)
                why = self.states.problem and f"the last was skipped because {self.states.problem}"
                stale = f"stale states: {why or 'none came for too long'}"
                self.mode, self.reason = (
                    Mode.HOLDING,
                    reason or StopReason(Cause.STALE_STATES, stale),
                )
        return self._break

    def _resume(self, state: JointState, grace: float, keep_load: bool) -> None:
        """End a break. Go on with the path if the break was short and the arm is still near it."""
        gap, self._break = self._break, None
        if gap is None or not gap.resumable:
            return
        assert self.reason is not None
        seconds = (self._sample.time - gap.began) * 1e-9 - grace
        if seconds > MAX_BREAK_SECONDS:
            detail = f"The break of {seconds:.2g} s was too long to go on"
        elif not self.motions.resume(self.time, state, self.limits):
            detail = "The arm is too far from its path to go on"
        else:
            self.mode, self.reason = Mode.TRACKING, None
            self.breaks += 1
            if self.motions.running:
                self.terms.end_hold(keep_load)
            return
        self.reason = StopReason(self.reason.cause, f"{self.reason}. {detail}")
        self.motions.abort(self.reason)

    def _fail(self, fault: StopReason, state: JointState) -> None:
        """Brake from where the arm is, since it is no longer where the reference is."""
        self.terms.supervisor.roll_back()
        self._stopping.after_fault(self.time, state, fault.cause)
        if fault.cause is not Cause.DISPLACED or self.motions.running:
            self._halt(fault)

    def _halt(self, reason: StopReason) -> None:
        self.motions.abort(reason)
        if self.active or self.reason is None or self.reason.cause is Cause.REQUESTED:
            self.reason = reason
        if self.mode is Mode.TRACKING:
            self.mode = Mode.HOLDING
        if self._break is not None:
            self._break.resumable = False

    def _poll_motions(self) -> None:
        if self.motions.poll(self.time):
            self._stopping.note_departure()
            if self.terms.hold.active:
                self.terms.end_hold(keep_load=True)
                self._limiter.start_from(self._limiter.command)

    def _place_other_joints(self) -> None:
        self.model.place_other_joints(self.states.merger.other_positions())
        self._placed_at = self.time

    def _reference(self, state: JointState) -> Reference:
        """Return the reference that was prepared, corrected for a state that is early or late."""
        expected = self._expected
        if (
            expected is None
            or expected[1] is not self.motions.route
            or abs(self.time - expected[0]) > self.period / 2
        ):
            return self._prepare(state, self.time)
        jitter, reference = self.time - expected[0], expected[2]
        if abs(jitter) < 1e-8:
            return reference
        position, velocity, acceleration = reference
        return Reference(
            position + jitter * velocity, velocity + jitter * acceleration, acceleration
        )

    def _prepare(self, state: JointState, time: float) -> Reference:
        """Do all the work for a step at this time that does not need its state."""
        route, lead = self.motions.route, (0.5 + self.settings.delay) * self.period
        self._expected = time, route, route.at(time)
        if self.terms.pd.undersampled:
            # So soft a loop could not balance an upright link against gravity at the reference.
            lead += (self.terms.pd.expected_gap - self.period) / 2
            ahead = route.at(time + lead)._replace(position=state.position + lead * state.velocity)
        else:
            ahead = route.at(time + lead)
        self.terms.prepare(state, ahead)
        return self._expected[2]
