"""The feed-forward that learns physics first, and leaves only the rest to a kernel."""

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.gains.margin import INTEGRAL_SHARE
from svmrl_ros.control.terms.feedback import STABLE_INTEGRAL
from svmrl_ros.control.terms.feedforward.dynamics import DynamicsModel
from svmrl_ros.control.terms.physics.learner import PhysicsLearner, Sample
from svmrl_ros.control.terms.physics.ripple import Ripple
from svmrl_ros.control.terms.physics.stiction import Stiction
from svmrl_ros.control.terms.steady_load import SteadyLoad
from svmrl_ros.control.terms.term import Observation, Outcome, Term, TermContext
from svmrl_ros.kernels.snapshot import nested, part, saved_array
from svmrl_ros.model.state import JointState, Reference

# The integral's rate is at least this many 1/s, where only a rotor is in doubt.
LEAST_LOAD_RATE = 2.5
SLOWK = 0.4
# The velocity's lag is fitted to about this many samples, and is at most this many s.
LAG_MEMORY, MAX_LAG = 1000, 0.02
# Its prior is worth this sum of squared accelerations, in rad²/s⁴.
LAG_PRIOR = 10.0
# The kernel model is told of a sample's own noise as a share of this share of the torque limit.
TYPICAL_REST = 0.005


class PhysicalFeedForward(Term):
    """τ = Φθ + f + b − T Kv q̈_d. **Ours.**

    Φθ is the physical model, and f a Gaussian process of what that leaves. b is the integral of the
    PD torque, at a rate that suits each joint's gain and inertia. T is the time by which the
    measured velocities lag, which the PD loop would take for an error whenever the arm speeds up.
    """

    def __init__(self, context: TermContext) -> None:
        super().__init__(context)
        settings, scales = context.settings.feedforward, context.model.scales
        self._context, self._pd = context, context.pd
        self.physics = PhysicsLearner(context)
        self._kernel = DynamicsModel(settings, scales, self.physics.period)
        self._load = SteadyLoad(context, scales)
        self.ripple, self._stiction = Ripple(scales), Stiction(context, self._load)
        self._lag_sums = np.zeros(2)
        self._lag = 0.0
        self._offset = self._cogging = self._prepared = self.torque
        self.reset()

    def reset(self) -> None:
        """Forget the recent steps and the load, and keep what is learned."""
        self.physics.reset()
        self._load.clear()
        self._stiction.reset()
        self._steps = 0
        self._unlearned: Sample | None = None

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate both models on the reference."""
        physics = self.physics
        physics.prepare(ahead)
        self._offset = self._pd.gain.dot(self._lag * ahead.acceleration)
        self._cogging = self.ripple.predict(ahead)
        learned = physics.torque + self._cogging + self._kernel.predict(ahead, physics.direction)
        self.torque = self._prepared = learned + self._load.torque - self._offset

    def act(self, observation: Observation) -> Vector:
        """Add the damping of slow joints."""
        self.torque = self._prepared + self._stiction.damp(observation, self.physics.direction)
        return self.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Take in the step. The models learn in different steps, where the rate allows."""
        pd = self._pd
        if self._steps % self.physics.stride == 0:
            self._set_load_rate(observation)
            pd.allow_for_rotors(self.physics.rotors(-1.0))
            self._stiction.review(*self.physics.friction())
        self._steps += 1
        self._stiction.integrate(self._load_step * (pd.torque - self._offset), observation, outcome)
        if self._unlearned is not None and not outcome.hurried:
            self._teach_kernel(self._unlearned)
            self.ripple.learn(self._unlearned, pd.felt_torque(self._unlearned.unplanned))
            self._unlearned = None
        smooth = outcome._replace(command=outcome.command - self._cogging)
        if (sample := self.physics.learn(observation, smooth)) is not None:
            self._load.release(sample.change)
            if sample.whole:
                self._follow_lag(sample)
                self._unlearned = sample

    def take_load(self, torque: Vector) -> Vector:
        """Leave the torque to the integral, if that is switched on."""
        on = self._context.settings.feedforward.observer_speed
        return self._load.take(torque) if on else torque

    @property
    def dictionary_size(self) -> int:
        """The number of samples that the kernel model keeps."""
        return self._kernel.size

    def export_state(self) -> Snapshot:
        """Return a copy of all that outlasts `reset`."""
        physics = nested("physics", self.physics.model.export_state())
        physics |= nested("ripple", self.ripple.export_state()) | {"lag": self._lag_sums.copy()}
        return physics | nested("rest", self._kernel.export_state())

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        if kernel_alone := part("dynamics", snapshot):
            self._learn_from(kernel_alone)
        else:
            self.physics.model.restore_state(part("physics", snapshot))
            self._kernel.restore_state(part("rest", snapshot))
            self.ripple.restore_state(part("ripple", snapshot))
            self._set_lag(saved_array(snapshot, "lag", (2,)).copy())
        self.reset()

    def _learn_from(self, snapshot: Snapshot) -> None:
        """Take over what a kernel learned without physics, from its answers at its entries."""
        context, model = self._context, self.physics.model
        settings, scales = context.settings.feedforward, context.model.scales
        teacher = DynamicsModel(settings, scales, self.physics.period)
        teacher.restore_state(snapshot)
        samples = []
        for motion in teacher.motions():
            direction = np.tanh(motion.velocity / (settings.friction_velocity * scales))
            features = np.zeros((len(scales), len(model.fit.mean)))
            model.features.fill(
                features, motion, direction, context.model_torque.torques(motion)[1]
            )
            samples.append((motion, direction, features, teacher.predict(motion, direction)))
            model.update(features, samples[-1][-1], 0 * scales)
        for motion, direction, features, torque in samples:
            rest = torque - features.dot(model.fit.mean)
            self._kernel.update(self._kernel.forecast(motion, direction), rest, 0.0)

    def _set_load_rate(self, observation: Observation) -> None:
        """Allow for rotors that are a standard deviation heavier than the model has them."""
        context, likely = self._context, self.physics.rotors(1.0)
        known = context.model.inertia(observation.state.position).diagonal()
        gain = (
            STABLE_INTEGRAL * self._pd.gain.diagonal() * (1 + SLOWK * self._pd.schedule.slow_shares)
        )
        rate = np.minimum(gain / known, np.maximum(gain / (known + likely), LEAST_LOAD_RATE))
        rate = np.minimum(rate, INTEGRAL_SHARE * self._pd.slope)
        self._load_step = context.settings.feedforward.observer_speed * context.period * rate

    def _follow_lag(self, sample: Sample) -> None:
        planned = sample.motion.acceleration
        evidence = np.array((planned.dot(sample.lagging), planned.dot(planned)))
        self._set_lag((1 - 1 / LAG_MEMORY) * self._lag_sums + evidence)

    def _set_lag(self, sums: Vector) -> None:
        self._lag_sums = sums
        self._lag = min(max(sums[0] / (abs(sums[1]) + LAG_PRIOR), 0.0), MAX_LAG)

    def _teach_kernel(self, sample: Sample) -> None:
        kernel = self._kernel
        kernel.forget()
        noise = sample.variance / (TYPICAL_REST * self.joints.max_torque) ** 2
        kernel.update(kernel.forecast(sample.motion, sample.direction), sample.rest, noise.mean())
