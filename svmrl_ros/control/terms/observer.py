"""The textbook's disturbance observer, and the adaptive controller that is built on it."""

import math
from collections import deque

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.physics.learner import PhysicsLearner
from svmrl_ros.control.terms.steady_load import SteadyLoad
from svmrl_ros.control.terms.term import Observation, Outcome, Term, TermContext
from svmrl_ros.model.state import JointState, Reference


class DisturbanceObserver(Term):
    """τ = b, with ḃ = g (u − M(q)(q̈ − q̈_d) − b), for the command u beyond the model's torque."""

    supervised = False

    def __init__(self, context: TermContext) -> None:
        super().__init__(context)
        self._context = context
        self._load = SteadyLoad(context, context.model.scales)
        self._predicted = self.torque
        self.reset()

    def reset(self) -> None:
        """Start from zero."""
        self._load.clear()
        # The oldest acted between the last two states.
        self._sent: deque[Vector] = deque(maxlen=round(self.joints.delay) + 2)
        self._deviation: Vector | None = None

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Give the load as it is known so far."""
        self.torque = self._predicted + self._load.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Take in the step."""
        context, (position, velocity) = self._context, observation.state
        self._sent.append(outcome.command - context.model_torque.torque - self._predicted)
        before, self._deviation = self._deviation, velocity - observation.reference.velocity
        if before is not None:
            seconds = outcome.steps * context.period
            unplanned = context.model.inertia(position).dot(self._deviation - before) / seconds
            weight = -math.expm1(-context.settings.observer_bandwidth * seconds)
            change = weight * (self._sent[0] - unplanned - self._load.torque)
            self._load.add(change, observation, outcome)

    def take_load(self, torque: Vector) -> Vector:
        """Add the torque to the load."""
        return self._load.carry(torque)


class AdaptiveObserver(DisturbanceObserver):
    """Adds recursive least squares on the regressor, with friction, rotors and offsets."""

    def __init__(self, context: TermContext) -> None:
        self._physics = PhysicsLearner(context, textbook=True)
        super().__init__(context)

    def reset(self) -> None:
        """Forget the load, and keep the parameters."""
        super().reset()
        self._physics.reset()

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate the regressor on the reference."""
        self._physics.prepare(ahead)
        self._predicted = self._physics.torque
        super().prepare(state, ahead)

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Take in the step."""
        super().learn(observation, outcome)
        surplus = outcome.command - self._context.model_torque.torque
        if (sample := self._physics.learn(observation, outcome, surplus)) is not None:
            self._load.release(sample.change)
