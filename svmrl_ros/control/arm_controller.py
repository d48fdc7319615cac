"""The control step, which the nodes, the guard, the simulation and a user's script all call."""

import math
from collections.abc import Mapping, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from svmrl_ros.control.lookahead import Lookahead
from svmrl_ros.control.motions import MotionHandle, MotionQueue, MotionSource
from svmrl_ros.control.safety.limiter import TorqueLimiter
from svmrl_ros.control.safety.monitor import Monitor
from svmrl_ros.control.safety.sensor_checks import plausible
from svmrl_ros.control.safety.state_stream import StateStream
from svmrl_ros.control.safety.stop_reason import IGNORED, Cause, StopReason
from svmrl_ros.control.safety.stopping import SETTLING_SECONDS, Stopping
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.control.terms.term import Outcome, TermFactory
from svmrl_ros.control.terms.torque_sum import TorqueSum
from svmrl_ros.control.timeline import Timeline
from svmrl_ros.control.touch.collision import CollisionStop
from svmrl_ros.control.touch.compliance import Compliance
from svmrl_ros.control.touch.sense import Touch
from svmrl_ros.errors import CallOrderError, InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Limits
from svmrl_ros.model.payload import announced
from svmrl_ros.model.state import JointState, Measurement, Motion, Reference
from svmrl_ros.motion.planner import Planner
from svmrl_ros.motion.route import Route
from svmrl_ros.settings import dotted

# The model follows the joints that are not ours this often, in s.
OTHER_JOINTS_SECONDS = 0.1
# The tuner's dither is withdrawn when no state has come for this many s.
DITHER_SECONDS = 0.008
_REQUESTED = StopReason(Cause.REQUESTED, "stop was called")


class Mode(Enum):
    """`INACTIVE` sends nothing, `TRACKING` follows motions, and `HOLDING` has braked."""

    INACTIVE = "inactive"
    TRACKING = "tracking"
    HOLDING = "holding"


class ArmController:
    """Gives one safe torque for each state of an arm. It knows no ROS, and no clock of its own.

    Call `activate` once. Then for each state call `command`, send its torque, and call `learn`.

    Args:
        model: The arm. By default the one that the settings name.
        terms: Terms of your own to add, each a `Term` class or a function that builds one.
        background_planning: Plan in a thread, so that `follow` never holds up a real-time loop.

    Attributes:
        reason: Why it is holding or silent.
        episodes: The simulated episodes that the learners have seen.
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
            self.model,
            self.period,
            settings.state_timeout,
            self.limits.enforced,
            settings.simulation == "lockstep",
        )
        self.planner = Planner(settings.limits, self.model, settings.driver_adds_gravity)
        self.motions = MotionQueue(self.planner, self.model, self.limits, background_planning)
        self.mode = Mode.INACTIVE
        self.reason: StopReason | None = None
        self.episodes = self.skipped_learning = self.breaks = 0
        self._limiter = TorqueLimiter(self.limits, self.period)
        self._monitor = Monitor(self.limits, self.model, self.terms, self.states)
        self._stopping = Stopping(self.limits, self.terms, self.motions, self._monitor)
        self.timeline = Timeline(
            self.states, self.terms, self._limiter, self._stopping, self.motions
        )
        self._lookahead = Lookahead(self.terms, self.motions)
        self.touch = Touch(self.terms.context, self.limits)
        parts = self.touch, self.limits, self.terms, self.motions
        self.compliance = Compliance(*parts, self._limiter, self._stopping)
        self._collision = CollisionStop(*parts, self._monitor, self._stopping)
        self._now = 0.0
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
        Planner.warm_up()
        return cls(given, None, terms, background_planning)

    def command(self, state: Measurement | None = None, now: float | None = None) -> Vector:
        """Return the torque in Nm for the newest state. This is the whole control step.

        Args:
            state: None if none has come, or if it has been given to `states` already. A state
                that cannot be trusted counts as none, and the last torque stays. Once states
                are stale, the arm is braked without feedback.
            now: Your own clock in s. By default each call counts as one period.
        """
        self._check_order()
        self._now = self._now + self.period if now is None else now
        if state is not None:
            self.states.push_measurement(state, self._now)
        sample = self.states.take()
        self._learn_due, self._measured = True, sample is not None
        timeline = self.timeline
        if sample is not None:
            present = sample.state
            if after_break := timeline.ends_break(sample):
                self._begin_break()
            timeline.advance(sample)
            if after_break:
                self._end_break(0.0, keep_load=False)
        elif timeline.blind_steps(self._now):
            self._begin_break()
            present = timeline.advance_blind(self._now)
        elif self._dither_stays_on(self._now):
            calm = self.terms.without_dither()
            return self._limiter.apply(calm, self.terms.model.torque, self.period, False)
        else:
            return self.torque
        reference = self._lookahead.reference(present, timeline.time)
        resting = self.mode is Mode.HOLDING or self.time >= self.motions.route.end
        torque = self.terms.act(present, reference, resting)
        if not math.isfinite(sum(torque.tolist())):
            self._halt(StopReason(Cause.NOT_FINITE, "the torque is not finite"))
            torque = self._stopping.after_bad_torque(self.time, present)
        seconds, sparse = self.timeline.steps * self.period, self.terms.pd.undersampled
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
            if self.states.partly_alive(self._now):
                self.terms.learn(Outcome(self.torque, driven=False, trusted=False))
            return
        self.states.catch_up()
        observation = self.terms.observation
        watched = self.mode is Mode.TRACKING or self.settled
        driven, fault = self._monitor.judge(self.time, observation, self._limiter, watched)
        felt = self.touch.follow(self.time, observation.state.position, self.torque)
        self.terms.carry(self.touch.payload.believed(soft=self.terms.soft is not None))
        if (fault := self._collision.follow(self.time, fault)) is None:
            steps, trusted = self.timeline.steps, self._monitor.trusted
            touched = self.touch.new_contact
            self.terms.learn(Outcome(self.torque, driven, hurried, steps, trusted, touched))
            self._stopping.note_rest(self.time)
            if felt and self.mode is Mode.TRACKING and not self.guiding:
                self._collision.look(self.time, learning=driven and not hurried)
        else:
            self._fail(fault, observation.state)
        if self.timeline.coasting:
            self.timeline.follow_coasting(self._monitor.braked(observation.state))
        self.skipped_learning += hurried
        if self.mode is Mode.TRACKING:
            self._poll_motions()
        if self.time >= self._placed_at + OTHER_JOINTS_SECONDS:
            self._place_other_joints()
        self._lookahead.prepare(observation.state, self.time + self.period)

    def activate(
        self,
        state: Measurement | None = None,
        acting: Vector | None = None,
        now: float | None = None,
    ) -> None:
        """Start to track, holding the pose that the arm is in. This also ends a stop.

        Args:
            state: By default the newest that `states` has.
            acting: The torque that the driver applies now, if somebody else has sent one.
            now: As for `command`.
        """
        if acting is not None and not plausible(acting := self.model.vector("acting", acting)):
            raise InputError(f"acting: {acting} is no torque. Give None if it is not known.")
        self._now = self._now if now is None else now
        if state is not None:
            self.states.push_measurement(state, self._now, afresh=True)
        elif self.mode is Mode.INACTIVE and self.states.latest and not self.states.waiting:
            raise CallOrderError("the last state is old. Give activate() a new one.")
        self._take_arm(acting, None)
        self.motions.abort(StopReason(Cause.CANCELLED, "the controller was activated anew"))
        self.mode, self.reason = Mode.TRACKING, None
        self.timeline.forget_break()
        self._collision.forget()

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
        if self.guiding:
            raise CallOrderError("the arm is being guided by hand. End that first.")
        if repeats < 1 or not math.isfinite(start or 0.0):
            raise InputError(
                f"repeats must be at least 1 and start a time, not {repeats} and {start}."
            )
        if start is not None:
            start += self.time - self.timeline.sample.stamp * 1e-9
        handle = self.motions.add(path, start, repeats, queue)
        if self.mode is Mode.TRACKING:
            self._poll_motions()
        if handle.reason is not None:
            raise InputError(handle.reason.message)
        return handle

    def cancel(self) -> None:
        """Abort every motion and brake. It goes on tracking, so it takes new ones."""
        self.motions.abort(StopReason(Cause.CANCELLED, "the motion was cancelled"))
        if self.mode is not Mode.TRACKING or self._collision.undecided:
            return
        if self.terms.soft:
            self._stopping.reference_alone(self.time)
        else:
            self._stopping.from_reference(self.time)

    def set_impedance(self, **settings: Any) -> None:
        """Change settings of the group `impedance`, as in `set_impedance(mode="tool")`."""
        self.compliance.change(settings)

    def set_payload(
        self,
        mass: float,
        centre: Sequence[float] = (0.0,) * 3,
        inertia: Sequence[float] = (0.0,) * 6,
    ) -> None:
        """Announce a part in kg, before it is picked up, and 0 before it is put down.

        Args:
            centre: Of its mass, in the tool's frame in m.
            inertia: Ixx, Ixy, Ixz, Iyy, Iyz and Izz about that centre, in kg m².
        """
        self.touch.announce(announced(self.model, mass, centre, inertia))

    def guide(self, on: bool = True) -> None:
        """Let an arm that stands still be guided by hand, or hold it where it has been put."""
        if on and not self.guiding:
            if self.mode is not Mode.TRACKING:
                raise CallOrderError(f"the controller is {self.mode.value}. Activate it.")
            if self.motions.running or not self.settled or self._collision.undecided:
                raise CallOrderError("the arm must stand still. Wait for it, or cancel its motion.")
            self.compliance.start_guiding()
            # A stream's last target is still held, and would pull the arm back afterwards.
            self.motions.abort(StopReason(Cause.CANCELLED, "the arm is guided by hand"))
        elif self.guiding and not on:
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
        self.mode, self.reason = Mode.INACTIVE, reason
        self.timeline.forget_break()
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
        self._end_break(grace, keep_load=True)

    def start_episode(
        self, state: Measurement, motion: Motion, end: float, now: float | None = None
    ) -> None:
        """Start on a motion with no approach, because a simulator has just put the arm there."""
        self.deactivate()
        self.activate(state, now=now)
        self._limiter.start_from(None)
        self.motions.route = Route(((0.0, motion),), end)
        self.episodes += 1

    def due(self, now: float) -> bool:
        """Tell whether `command` would give a new torque now."""
        return (
            self.states.waiting or self.timeline.blind_steps(now) > 0 or self._dither_stays_on(now)
        )

    @property
    def time(self) -> float:
        """Seconds since the activation, on which the reference runs."""
        return self.timeline.time

    @property
    def torque(self) -> Vector:
        """The last command, in Nm."""
        if self._limiter.command is None:
            raise CallOrderError("there is no torque before the first command().")
        return self._limiter.command

    @property
    def reference(self) -> Reference:
        """Where the arm should have been at the last command."""
        if not hasattr(self.terms, "observation"):
            raise CallOrderError("there is no reference before activate().")
        return self.terms.observation.reference

    @property
    def active(self) -> bool:
        """Whether it takes motions: it is tracking, or in a break that it may yet recover from."""
        return self.mode is Mode.TRACKING or self.timeline.resumable

    @property
    def settled(self) -> bool:
        """Whether the last stop is over, so that the command only carries the arm."""
        return self.time >= self._stopping.settled_at

    @property
    def braked(self) -> bool:
        """Whether it holds, and the reference has come to rest. The arm may still be settling."""
        return (
            self.mode is Mode.HOLDING and self.time + SETTLING_SECONDS >= self._stopping.settled_at
        )

    @property
    def guiding(self) -> bool:
        """Whether the arm floats, to be guided by hand."""
        return self.mode is Mode.TRACKING and self.compliance.guiding

    @property
    def external_torque(self) -> Vector:
        """What the world puts on the joints, in Nm. An announced payload does not count."""
        return self.touch.estimate.torque

    @property
    def external_wrench(self) -> Vector:
        """That as a force in N and a moment in Nm at the tool, along the root link's axes."""
        return self.touch.wrench()

    @property
    def oscillation(self) -> str:
        """Which joints have oscillated and at what frequency, if any. Their gains are now lower."""
        return self._monitor.oscillation.notice

    def checkpoint(self) -> Checkpoint:
        """Return a copy of all that has been learned."""
        arrays = self.terms.export_state() | self.touch.export_state()
        return Checkpoint(self.settings.controller, self.model.joints, self.episodes, arrays)

    def save(self, path: str | Path) -> None:
        """Write a model.npz, for the setting `load`."""
        save_checkpoint(Path(path), self.checkpoint())

    def _load(self, path: Path) -> None:
        checkpoint = load_checkpoint(path, self.settings.controller, self.model.joints)
        try:
            self.terms.restore_state(checkpoint.arrays)
            self.touch.restore_state(checkpoint.arrays, not self.settings.driver_adds_gravity)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        self.episodes = checkpoint.episodes

    def _dither_stays_on(self, now: float) -> bool:
        """Tell whether a random torque that was meant for one step would act until a timeout."""
        silent = now - self.states.heard_at > max(DITHER_SECONDS, 2.5 * self.period)
        return silent and bool(np.any(self.terms.dither))

    def _check_order(self) -> None:
        if self.mode is Mode.INACTIVE:
            raise CallOrderError("the controller is inactive. Call activate() before command().")
        if self._learn_due:
            raise CallOrderError("call learn() after each command(). It also checks the limits.")

    def _take_arm(self, acting: Vector | None, load: Vector | None) -> None:
        """Brake from the newest state, carrying on from the torque that acts."""
        if (sample := self.states.latest) is None or self.states.stale(self._now):
            raise InputError(f"it cannot take the arm: {self.states.refusal_reason(self._now)}.")
        if ours := self.mode is not Mode.INACTIVE and self._limiter.command is not None:
            acting, load = self.torque, self.terms.load
            self.timeline.carry_on_from(sample)
        else:
            self.timeline.start(sample)
        self._place_other_joints()
        self.touch.restart()
        if acting is not None:
            if load is None:
                load = acting - self.terms.model.predict(*sample.state, 0 * acting)
        elif self.settings.driver_adds_gravity:
            acting = np.zeros(len(self.model.joints))
        self._limiter.start_from(acting)
        self.terms.supervisor.confirm()
        self._stopping.from_state(self.time, sample.state, load, ours)
        self._learn_due = False
        self.states.put_back()

    def _begin_break(self, reason: StopReason | None = None) -> None:
        self.touch.restart()
        # The pose to go back to is where the hand has led it.
        self.guide(False)
        self.timeline.begin_break(self.mode is Mode.TRACKING)
        if self.mode is Mode.TRACKING:
            why = self.states.problem and f"the last was skipped because {self.states.problem}"
            stale = f"stale states: {why or 'none came for too long'}"
            self.mode, self.reason = Mode.HOLDING, reason or StopReason(Cause.STALE_STATES, stale)

    def _end_break(self, grace: float, keep_load: bool) -> None:
        """Go on with the motions if the break was short and the arm is still near their path."""
        if self.timeline.resumable and self.reason is not None:
            if refusal := self.timeline.resume(grace):
                self._halt(StopReason(self.reason.cause, f"{self.reason}. {refusal}"))
            else:
                self.mode, self.reason = Mode.TRACKING, None
                self.breaks += 1
                self._monitor.trust_again()
                if self.motions.running:
                    self.terms.end_hold(keep_load)
        self.timeline.forget_break()

    def _fail(self, fault: StopReason, state: JointState) -> None:
        """Brake from where the arm is, since it is no longer where the reference is."""
        if fault.cause is Cause.COLLISION:
            self._halt(fault)
            return
        # What looked like a contact was our own feedback, against an arm that moves on regardless.
        if self._monitor.coasting and self.reason and self.reason.cause is Cause.COLLISION:
            self.reason = fault
        self.terms.roll_back()
        self.touch.estimate.free.drop_recent()
        if self.mode is Mode.TRACKING and self.motions.running and self._monitor.coasting:
            self.timeline.begin_break(tracking=True, coasting=True)
            self.mode, self.reason = Mode.HOLDING, fault
        self._stopping.after_fault(self.time, state, fault.cause)
        if self.timeline.coasting and fault.cause in IGNORED:
            return
        if fault.cause is not Cause.DISPLACED or self.motions.running:
            self._halt(fault)

    def _halt(self, reason: StopReason) -> None:
        self.motions.abort(reason)
        self._limiter.shorten_blend()
        if self.active or self.reason is None or self.reason.cause is Cause.REQUESTED:
            self.reason = reason
        if self.mode is Mode.TRACKING:
            self.mode = Mode.HOLDING
        self.timeline.resumable = self.timeline.coasting = False

    def _poll_motions(self) -> None:
        if self._collision.undecided:
            return
        if fault := self.compliance.follow(self.time, self.settled or self.motions.running):
            self._halt(fault)
            return
        if self.motions.poll(self.time):
            self._stopping.note_departure()
            if self.terms.hold.active:
                self.terms.end_hold(keep_load=True)
                self._limiter.start_from(self._limiter.command)

    def _place_other_joints(self) -> None:
        self.model.place_other_joints(self.states.merger.other_positions())
        self._placed_at = self.time
