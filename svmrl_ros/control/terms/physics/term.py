"""The feed-forward that learns physics first, and leaves only the rest to a kernel."""

from collections import deque
from collections.abc import Callable

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.gains.margin import INTEGRAL_SHARE
from svmrl_ros.control.terms.feedback import STABLE_INTEGRAL
from svmrl_ros.control.terms.feedforward.dynamics import DynamicsModel
from svmrl_ros.control.terms.physics.distillation import distil
from svmrl_ros.control.terms.physics.learner import PhysicsLearner, Sample
from svmrl_ros.control.terms.physics.model import SURE_SAMPLES
from svmrl_ros.control.terms.physics.ripple import Ripple
from svmrl_ros.control.terms.physics.stiction import Stiction
from svmrl_ros.control.terms.physics.validity import ValidityCheck
from svmrl_ros.control.terms.steady_load import SteadyLoad
from svmrl_ros.control.terms.term import Observation, Outcome, Term, TermContext
from svmrl_ros.kernels.snapshot import nested, part, saved_array
from svmrl_ros.model.state import JointState, Reference

# A loop whose period is below the first of these, in s, evaluates the models once in the second.
# Only the ripple and the damping change in between.
SHORT_PERIOD, TICK_SECONDS = 0.0019, 0.004
# The integral's rate is at least this many 1/s, where only a rotor is in doubt.
LEAST_LOAD_RATE = 2.5
# It counts on this share of the further damping that a capped joint has.
SLOW_DAMPING_SHARE = 0.4
# A joint whose friction is below this share of its torque limit is driven directly.
DIRECT_SHARE = 0.005
# The velocity's lag is fitted to about this many samples, and is at most this many s.
LAG_MEMORY, MAX_LAG = 1000, 0.02
# Its prior is worth this sum of squared accelerations, in rad²/s⁴.
LAG_PRIOR = 10.0
# One sample changes the torque by at most this share of its limit, since the next may refute it.
LARGEST_STEP = 0.04
# The kernel model is told of a sample's own noise as a share of this share of the torque limit.
TYPICAL_REST = 0.005


class PhysicalFeedForward(Term):
    """τ = Φθ + r + f + b + d − T Kv q̈_d. **Ours.**

    Φθ is the physical model, r the `Ripple`, and f a Gaussian process of what those leave. b is the
    integral of the PD torque, at a rate that suits each joint's gain and inertia, and d the damping
    of `Stiction`. T is the time by which the measured velocities lag, which the PD loop would take
    for an error whenever the arm speeds up.
    """

    def __init__(self, context: TermContext) -> None:
        super().__init__(context)
        self._context, self._pd, scales = context, context.pd, context.model.scales
        self._tick = round(TICK_SECONDS / context.period) if context.period < SHORT_PERIOD else 1
        self.physics = PhysicsLearner(context, steps=self._tick)
        self.ripple = Ripple(scales, context.max_torque)
        self.kernel = self.new_kernel()
        self._load = SteadyLoad(context, scales)
        self._stiction, self._validity = Stiction(context, self._load), ValidityCheck(context)
        self._lag_sums, self._lag = np.zeros(2), 0.0
        self._offset = self._cogging = self._learned = self._held = self._prepared = self.torque
        self.reset()

    def reset(self) -> None:
        """Forget the recent steps and the load, and keep what is learned."""
        for piece in (self.physics, self._stiction, self._validity):
            piece.reset()
        self._load.clear()
        self._ticks, self._was_sure, self._withheld = 0, False, 0 * self._load.torque
        # The steps since the last tick, each with its command beyond the URDF's, and our torques.
        self._steps: list[tuple[Outcome, tuple[Vector, Vector, Vector]]] = []
        self._pending_updates: deque[Callable[[], None]] = deque(maxlen=3)

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate the models on the reference, at the middle of the time for which they hold."""
        if not self._steps:
            lead, physics = (self._tick - 1) * self.joints.period / 2, self.physics
            position, velocity, acceleration = ahead
            middle = Reference(
                position + lead * velocity, velocity + lead * acceleration, acceleration
            )
            physics.prepare(middle)
            self._offset = self._pd.gain.dot(self._lag * acceleration)
            self._learned = physics.torque + self.kernel.predict(middle, physics.direction)
            self._held = self._learned + self._load.torque + self._validity.torque - self._offset
            self._held = self._held - self._withheld
            self._stiction.prepare(velocity, physics.direction)
        self._cogging = self.ripple.predict(ahead)
        self.torque = self._prepared = self._held + self._cogging

    def act(self, observation: Observation) -> Vector:
        """Add the damping of slow joints."""
        if self._stiction.slow:
            self.torque = self._prepared + self._stiction.damp(observation)
        return self.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Take in the step. The costly updates fall on different steps, where the rate allows."""
        surplus = outcome.command - self._context.model_torque.torque
        self._steps.append((outcome, (surplus, self._cogging, self.torque)))
        if len(self._steps) >= self._tick or outcome.steps > 1:
            self._end_tick(observation, outcome)
        if self._pending_updates and not outcome.hurried and (self._steps or self._tick == 1):
            self._pending_updates.popleft()()
        while self._pending_updates and self.physics.stride < 3:
            self._pending_updates.popleft()()

    def _end_tick(self, observation: Observation, last: Outcome) -> None:
        outcomes, torques = zip(*self._steps, strict=True)
        self._steps = []
        _, driven, _, steps, trusted, _ = zip(*outcomes, strict=True)
        outcome = Outcome(last.command, all(driven), last.hurried, sum(steps), all(trusted))
        surplus, cogging, ours = np.add.reduce(torques) / len(torques)
        if self._ticks % self.physics.stride == 0:
            self._review(observation)
        self._ticks += 1
        # This is the PD torque, unless some of ours was withheld. Then b must not wind up.
        missing = surplus - ours - self._offset
        self._stiction.integrate(len(torques) * self._load_step * missing, observation, outcome)
        if self._validity.refuted((surplus, self._learned), self._rotors, observation, outcome):
            self._was_sure = self.physics.model.samples >= SURE_SAMPLES
            self._forget_loads()
        if self._validity.undo(outcome.steps * self.joints.period) and self._was_sure:
            # The gears still ring from the refuted torque, which would be learned again.
            outcome = outcome._replace(driven=False)
        if observation.holding or not outcome.driven:
            self._withheld = self._withheld / 2
        if (sample := self.physics.learn(observation, outcome, surplus - cogging)) is not None:
            self._ease_in(sample.change)
            if sample.whole:
                self._pending_updates += (
                    lambda: self._follow_lag(sample),
                    lambda: self._teach_kernel(sample),
                    lambda: self.ripple.learn(sample, self._pd.felt_torque(sample.unplanned)),
                )

    def _ease_in(self, change: Vector) -> None:
        """Let the load give way to what a sample has taught, and withhold what would still jolt."""
        before, step = self._load.torque, LARGEST_STEP * self.joints.max_torque
        self._load.release(change)
        due = self._withheld + change + self._load.torque - before
        self._withheld = due - np.minimum(np.maximum(due, -step), step)

    def take_load(self, torque: Vector) -> Vector:
        """Leave the torque to the integral, if that is switched on."""
        on = self._context.settings.feedforward.observer_speed
        return self._load.carry(torque) if on else torque

    @property
    def dictionary_size(self) -> int:
        """The number of samples that the kernel model keeps."""
        return self.kernel.size

    def export_state(self) -> Snapshot:
        """Return a copy of all that outlasts `reset`."""
        physics = nested("physics", self.physics.model.export_state())
        physics |= nested("ripple", self.ripple.export_state()) | {"lag": self._lag_sums.copy()}
        return physics | nested("rest", self.kernel.export_state())

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        if kernel_alone := part("dynamics", snapshot):
            teacher = self.new_kernel()
            teacher.restore_state(kernel_alone)
            distil(teacher, self.physics.model, self.kernel, self._context)
        else:
            links_count = not self._context.settings.driver_adds_gravity
            self.physics.model.restore_state(part("physics", snapshot), links_count)
            self.kernel.restore_state(part("rest", snapshot))
            self.ripple.restore_state(part("ripple", snapshot))
            self._set_lag(saved_array(snapshot, "lag", (2,)).copy())
        self.reset()

    def _forget_loads(self) -> None:
        self.physics.model.forget_loads()
        self.kernel = self.new_kernel()
        self._load.release(-self._learned)
        # A joint with no friction has no gear, so what it was tuned to may have been that load.
        schedule, (friction, _) = self._pd.schedule, self.physics.friction()
        direct = friction < DIRECT_SHARE * self.joints.max_torque
        schedule.rotor_gains = schedule.rotor_gains * ~direct
        schedule.adopt(schedule.parameters * (~direct, np.ones(len(direct))))

    def new_kernel(self) -> DynamicsModel:
        """Return a kernel model that has learned nothing."""
        context = self._context
        return DynamicsModel(
            context.settings.feedforward, context.model.scales, self.physics.period
        )

    def _review(self, observation: Observation) -> None:
        """Suit the feedback to what is known of friction and rotors, give or take a deviation."""
        context, pd = self._context, self._pd
        least, self._rotors, most = self.physics.rotors(np.array([[-1.0], [0.0], [1.0]]))
        pd.allow_for_rotors(least)
        self.friction, breakaway = self.physics.friction()
        self._stiction.review(self.friction, breakaway)
        known = context.model.inertia(observation.state.position).diagonal()
        damping = pd.gain.diagonal() * (1 + SLOW_DAMPING_SHARE * pd.schedule.slow_shares)
        gain = STABLE_INTEGRAL * damping
        rate = np.minimum(gain / known, np.maximum(gain / (known + most), LEAST_LOAD_RATE))
        rate = np.minimum(rate, INTEGRAL_SHARE * pd.slope)
        self._load_step = context.settings.feedforward.observer_speed * context.period * rate

    def _follow_lag(self, sample: Sample) -> None:
        planned = sample.motion.acceleration
        evidence = np.array((planned.dot(sample.lagging), planned.dot(planned)))
        self._set_lag((1 - 1 / LAG_MEMORY) * self._lag_sums + evidence)

    def _set_lag(self, sums: Vector) -> None:
        self._lag_sums = sums
        self._lag = min(max(sums[0] / (abs(sums[1]) + LAG_PRIOR), 0.0), MAX_LAG)

    def _teach_kernel(self, sample: Sample) -> None:
        kernel = self.kernel
        kernel.forget()
        noise = sample.variance / (TYPICAL_REST * self.joints.max_torque) ** 2
        kernel.update(kernel.forecast(sample.motion, sample.direction), sample.rest, noise.mean())
