"""The control loop: one safe command for each state, whatever happens."""

import math
from enum import Enum

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.safety.dead_reckoning import DeadReckoning
from svmrl_ros.control.safety.monitor import Monitor
from svmrl_ros.control.settings import LoopSettings
from svmrl_ros.control.terms.feedback import Integral
from svmrl_ros.control.terms.rollback import Undo
from svmrl_ros.control.terms.term import Joints, Outcome
from svmrl_ros.control.terms.torque_sum import Controller
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Limits, TorqueLimiter
from svmrl_ros.model.state import JointState, Motion, Reference
from svmrl_ros.motion.route import Braking, Route

# The time over which a torque that we inherit gives way to our own.
BRIDGE_SECONDS = 0.1
# How long the arm takes to come to rest after its reference has.
SETTLING_SECONDS = 0.3
STALE = "stale states: none came for too long"


class Mode(Enum):
    """What the loop does with a state."""

    INACTIVE = "inactive"
    TRACKING = "tracking"
    HOLDING = "holding"


class Loop:
    """Keeps the mode and the reference, calls the controller, and applies the limits last.

    For each state, call `step`, send its command, then call `finish`. Stamps are in nanoseconds.

    Attributes:
        reason: Why the loop is holding or has fallen silent.
        time: The loop's own clock at the last step, in seconds. Routes use it.
        reference: The reference of the last step.
        steps: Periods between the last two states: more than 1 when some were missed.
    """

    def __init__(self, settings: LoopSettings, model: ArmModel, rng: np.random.Generator) -> None:
        self.model = model
        self.limits = Limits(settings.limits, model)
        self.period = 1 / settings.rate
        self._settings = settings
        self._lead = (0.5 + settings.delay) * self.period
        joints = Joints(
            model.joints,
            self.period,
            settings.delay,
            self.limits.torque,
            self.limits.torque_rate,
            self.limits.learned,
        )
        self.controller = Controller(settings, model, joints, rng)
        self.limiter = TorqueLimiter(self.limits, self.period)
        self.mode = Mode.INACTIVE
        self.reason = ""
        self.time = 0.0
        self.route: Route
        self.monitor: Monitor
        self.reference: Reference
        self._reckoning = DeadReckoning(model, self.period, settings.driver_adds_gravity)
        self._undo = Undo(self.controller.learned, self.period)
        self._origin = 0
        self._rest_at = 0.0
        self.steps = 1
        self._blind = False
        self._expected: tuple[float, Reference] | None = None
        self._bridge: Vector | None = None
        self._bridge_start = 0.0
        self._bridge_wanted = False

    def activate(self, stamp: int, state: JointState, acting: Vector | None = None) -> None:
        """Start to hold the pose that the arm is in.

        Args:
            acting: The command that the driver is applying now, if anyone sent one.
        """
        if acting is None and self._settings.driver_adds_gravity:
            acting = np.zeros(len(state.position))
        self.limiter.start_from(acting)
        self._origin, self.time = stamp, 0.0
        self.mode, self.reason = Mode.TRACKING, ""
        self._blind = False
        self._undo.forget()
        self._restart(state)
        self._bridge, self._bridge_wanted = None, acting is not None
        self._prepare(state, 0.0)

    def take_over(self, stamp: int, state: JointState, acting: Vector | None, reason: str) -> None:
        """Brake and hold an arm that another controller has left. Call `step` next."""
        self.activate(stamp, state, acting)
        self.mode, self.reason = Mode.HOLDING, reason
        integral = self.controller.terms.get("integral")
        if acting is not None and isinstance(integral, Integral):
            # What the other sent beyond the model carried a load, which must not drop now.
            integral.stored = acting - self.controller.model.torque

    def start_episode(self, stamp: int, state: JointState, motion: Motion, end: float) -> None:
        """Start on a motion with no approach, because a simulator has just put the arm there."""
        self.activate(stamp, state)
        self.limiter.start_from(None)
        self._bridge_wanted = False
        self.route = Route(((0.0, motion),), end)
        self._prepare(state, 0.0)

    def deactivate(self, reason: str) -> None:
        """Fall silent, because something else has the arm."""
        self.mode, self.reason = Mode.INACTIVE, reason
        self.controller.reset()

    def follow(self, route: Route) -> None:
        """Switch to a route from `Planner`, which starts on the present one."""
        self.route = self.route.switched_to(route, self.time)
        self._expected = None

    def stop(self, reason: str) -> None:
        """Brake from the present reference, and hold until the next activation."""
        if self.mode is Mode.TRACKING:
            self.mode, self.reason = Mode.HOLDING, reason
            self.cancel()

    def cancel(self) -> None:
        """Leave the route: brake from the present reference, and stay there."""
        self._brake(JointState(*self.route.at(self.time)[:2]))

    def step(self, stamp: int, state: JointState) -> Vector:
        """Return the command for a state, in Nm. The loop must not be inactive."""
        time = self.stamp_time(stamp)
        if self._blind or not 0 <= time - self.time <= self._settings.state_timeout:
            time = self._after_silence(stamp, state)
        self.steps = max(round((time - self.time) / self.period), 1)
        self.controller.pd.allow_for_gap(self.steps * self.period)
        self.time = time
        return self._command(state, self._reference(state))

    def finish(self, hurried: bool = False) -> None:
        """Check the limits, learn, and get ready for the next state.

        Args:
            hurried: The next state is due, so learning should be left out.
        """
        observation = self.controller.observation
        state = observation.state
        self._reckoning.observe(state, self.reference, self.command)
        driven, problem = True, ""
        if self.limits.enforced:
            driven = self.monitor.driven(self.time, state.position, self.controller.pd.torque)
            driven = driven and not self.controller.pd.undersampled
            if driven and not observation.holding:
                self._undo.before_learning()
            self.controller.pd.keep_within_rate(self.limiter.backlog)
            problem = self.monitor.stuck(self.time, self.limiter.saturated)
            if self.mode is Mode.TRACKING:
                problem = self.monitor.violation(self.time, observation) or problem
        if problem:
            self._undo.roll_back()
            self._fail(problem, state)
        else:
            self.controller.learn(Outcome(self.command, driven, hurried, self.steps))
        self._prepare(state, self.time + self.period)

    def step_blind(self, steps: int = 1) -> Vector:
        """Return the command for stale states, this many periods after the last one.

        The driver would go on applying the last torque. Instead, an estimate of the arm is braked.
        """
        # After a long stall the estimate is worthless, and catching up would only take time.
        steps = min(steps, round(2 * self._settings.state_timeout / self.period))
        self.time += steps * self.period
        state = self._reckoning.advance(self.command, steps)
        if not self._blind:
            self._blind = True
            self._lose_track(state)
        self._prepare(state, self.time)
        return self._command(state, self.route.at(self.time))

    @property
    def settled(self) -> bool:
        """Whether the last stop is over, so that the command only carries the arm."""
        return self.time >= self._rest_at

    def stamp_time(self, stamp: int) -> float:
        """Return a stamp on the loop's own clock."""
        return (stamp - self._origin) * 1e-9

    @property
    def command(self) -> Vector:
        """The last command."""
        assert self.limiter.command is not None
        return self.limiter.command

    def _reference(self, state: JointState) -> Reference:
        if self._expected is None or abs(self.time - self._expected[0]) > self.period / 2:
            self._prepare(state, self.time)
        assert self._expected is not None
        expected, reference = self._expected
        jitter = self.time - expected
        if abs(jitter) < 1e-8:
            return reference
        position, velocity, acceleration = reference
        return Reference(
            position + jitter * velocity, velocity + jitter * acceleration, acceleration
        )

    def _prepare(self, state: JointState, time: float) -> None:
        self._expected = (time, self.route.at(time))
        ahead = self.route.at(time + self._lead)
        if self.controller.pd.undersampled:
            # So soft a loop could not balance an upright link against gravity at the reference.
            lead = self._lead + (self.steps - 1) * self.period / 2
            ahead = self.route.at(time + lead)
            ahead = ahead._replace(position=state.position + lead * state.velocity)
        self.controller.prepare(state, ahead)

    def _command(self, state: JointState, reference: Reference) -> Vector:
        self.reference = reference
        holding = self.mode is Mode.HOLDING or self.time >= self.route.end
        torque = self.controller.act(state, reference, holding)
        if not math.isfinite(sum(torque.tolist())):
            self.stop("the torque is not finite")
            self.controller.reset()
            torque = self.limiter.command if self.limiter.command is not None else 0 * state[0]
        if self._bridge_wanted and self.limiter.command is not None:
            self._bridge, self._bridge_start = self.limiter.command - torque, self.time
        self._bridge_wanted = False
        if self._bridge is not None:
            share = 1 - (self.time - self._bridge_start) / BRIDGE_SECONDS
            torque = torque + max(share, 0.0) * self._bridge
            self._bridge = self._bridge if share > 0 else None
        return self.limiter.apply(torque, self.controller.model.torque)

    def _after_silence(self, stamp: int, state: JointState) -> float:
        """Take hold of the arm wherever it has got to, and return the time of this step."""
        self.time += self.period
        self._origin = stamp - round(self.time * 1e9)
        self._blind = False
        self._lose_track(state)
        return self.time

    def _lose_track(self, state: JointState) -> None:
        # The error carries the load that the model lacks. Without it the arm would sag anew.
        error = np.clip(self.controller.observation.error, -self.limits.error, self.limits.error)
        self._fail(STALE, JointState(state.position + error, state.velocity))
        self._bridge_wanted = True

    def _fail(self, reason: str, state: JointState) -> None:
        """Brake from where the arm is, since it is no longer where the reference is."""
        if self.mode is Mode.TRACKING:
            self.mode, self.reason = Mode.HOLDING, reason
        self._restart(state)

    def _restart(self, state: JointState) -> None:
        self.controller.reset()
        self.monitor = Monitor(self.limits, self.time, state.position)
        self._brake(state)

    def _brake(self, start: JointState) -> None:
        # A wild velocity sample must not send the reference far away.
        speed = (np.abs(start.velocity) / (2 * self.limits.velocity)).max()
        start = JointState(start.position, start.velocity / max(speed, 1.0))
        braking = Braking(start, self.limits.braking_time(start))
        # The route counts as ended at once, so that nothing explores or learns during a stop.
        self.route = Route(((self.time, braking),), self.time)
        self._rest_at = self.time + braking.duration + SETTLING_SECONDS
        self._expected = None
