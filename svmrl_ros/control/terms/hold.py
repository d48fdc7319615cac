"""The term that carries the arm's load through a stop, in place of all that learn or integrate."""

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.steady_load import SteadyLoad
from svmrl_ros.control.terms.term import Observation, Outcome, Term, TermContext

# A doubted torque is withdrawn over this time, in s.
WITHDRAW_SECONDS = 0.03
# It is all back once its joint has given way by this much, in rad.
GIVE_WAY = 0.02


class Hold(Term):
    """τ = a steady load + the integral of the PD torque. **Ours.**

    The torque that moved a joint is its load plus its friction, and one motion cannot tell them
    apart. Kept, the friction's share would drive a light wrist on. So that torque is doubted: it
    is withdrawn, and comes back in proportion as the joint gives way, which only a load makes it
    do. What has come back stays, so this adds no stiffness that could oscillate.

    Attributes:
        active: It stands in for the other terms.
    """

    supervised = False

    def __init__(self, context: TermContext) -> None:
        super().__init__(context)
        self._pd = context.pd
        # Feedback alone could not brake an arm whose gains are still low.
        self._model = context.model if context.settings.model_use == "gravity" else None
        self._rate = context.settings.pd.integral_rate
        self._give_way = GIVE_WAY * context.model.scales
        self._integral = SteadyLoad(context, context.model.scales)
        self.stop()

    def start(self, load: Vector, doubted: Vector, doubt_after: Vector | float = 0.0) -> None:
        """Carry a load in Nm, and withdraw its doubted part after this many seconds.

        It goes sooner from a joint that it drives past the reference.
        """
        self.active = True
        self.torque, self._certain, self._doubted = load, load - doubted, doubted
        self._direction = np.sign(doubted)
        self._until_withdrawn = doubt_after + WITHDRAW_SECONDS + 0 * load
        self._furthest = np.full(len(load), -np.inf)
        self._confirmed = 0 * load
        self._integral.clear()

    def stop(self) -> None:
        """Leave the load to the other terms."""
        self.start(*np.zeros((2, len(self.joints.names))))
        self.active = False

    def act(self, observation: Observation) -> Vector:
        """Add the torque that brakes the links, where the model's term has only their weight."""
        _, velocity, acceleration = observation.reference
        if self._model is None or not np.count_nonzero(acceleration):
            return self.torque
        position, model = observation.state.position, self._model
        braking = model.inverse_dynamics(position, velocity, acceleration) - model.gravity(position)
        return self.torque + braking

    def take_load(self, torque: Vector) -> Vector:
        """Carry this much more."""
        self._certain, self.torque = self._certain + torque, self.torque + torque
        return 0 * torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Withdraw what is doubted, restore what the joints give way to, and integrate."""
        behind = self._direction * observation.error
        left = self._until_withdrawn - outcome.steps * self.joints.period
        self._until_withdrawn = np.where(behind < -self._give_way, 0.0, left)
        place = self._direction * observation.state.position
        self._furthest = np.maximum(self._furthest, place)
        # Neither stopping short of the reference nor being pulled back to it is giving way.
        lost = np.minimum(self._furthest - place, behind)
        self._confirmed = np.maximum(self._confirmed, lost / self._give_way)
        share = np.maximum(self._until_withdrawn / WITHDRAW_SECONDS, self._confirmed)
        step = self._pd.integral_rate(self._rate) * self.joints.period
        self._integral.add(step * self._pd.torque, observation, outcome)
        self.torque = self._certain + np.minimum(share, 1.0) * self._doubted + self._integral.torque
