"""Notices that what was learned belongs to another payload, or to another gravity setting."""

import math

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.term import Observation, Outcome, TermContext

# Evidence is weighed over the first time in s, and during the second of motion after a start. At
# rest it always is.
EVIDENCE_SECONDS, WATCHED_SECONDS = 0.1, 3.0
# Over less than the first time in s, a rotor may run ahead of its link. The impulse of a refuted
# model is taken back as quickly, and that ends after the second.
LEAST_SECONDS, UNDO_SECONDS = 0.025, 0.2
# The URDF alone must leave less than this share of the error that the learned model leaves.
BETTER = 0.6
# That error must be above this share of the torque limit, and this many rad/s of the arm's speed.
LEAST_SHARE, LEAST_SPEED = 0.03, 0.01


class ValidityCheck:
    """Holds the learned torque against the one that the arm's momentum shows it to need. **Ours.**

    A model that is sure of itself takes seconds to unlearn a load, and throws the arm meanwhile.

    Attributes:
        torque: Takes back the impulse that a refuted model has given, in Nm.
    """

    def __init__(self, context: TermContext) -> None:
        self._context = context
        self.reset()

    def reset(self) -> None:
        """Watch anew, since anything may have been done to the arm."""
        self._left, self.torque = WATCHED_SECONDS, 0 * self._context.max_torque
        self._deviation: Vector | None = None
        self._undoing = 0.0

    def undo(self, seconds: float) -> bool:
        """Let `torque` fade, and tell whether a model has just been refuted."""
        if self._undoing <= 0:
            return False
        if self._undoing < UNDO_SECONDS:
            self.torque = math.exp(-seconds / LEAST_SECONDS) * self.torque
        self._undoing -= seconds
        self.torque = self.torque * (self._undoing > 0)
        return True

    def refuted(
        self,
        torques: tuple[Vector, Vector],
        rotors: Vector,
        observation: Observation,
        outcome: Outcome,
    ) -> bool:
        """Take in a step.

        Args:
            torques: The command beyond the URDF's torque, and what the model asked for, in Nm.
            rotors: As learned, in kg m².
        """
        seconds = outcome.steps * self._context.period
        watching = self._left > 0 or observation.holding
        if self._undoing > 0 or not (watching and outcome.trusted):
            self._deviation = None
            return False
        deviation = observation.state.velocity - observation.reference.velocity
        if self._deviation is None:
            self._deviation, self._span = deviation, 0.0
            self._impulses = np.zeros((2, len(rotors)))
        self._left = max(self._left - seconds * outcome.driven, 0.0)
        kept = math.exp(-seconds / EVIDENCE_SECONDS)
        self._deviation = deviation + kept * (self._deviation - deviation)
        self._impulses = kept * self._impulses + seconds * np.array(torques)
        self._span = kept * self._span + seconds
        if self._span < LEAST_SECONDS or not np.count_nonzero(deviation):
            return False
        inertia = self._context.model.inertia(observation.state.position) + np.diag(rotors)
        if refuted := self._urdf_is_better(inertia, deviation - self._deviation):
            # Friction has taken the impulse on a joint that sticks.
            moving = np.abs(observation.state.velocity) > LEAST_SPEED * self._context.model.scales
            self._undoing, self.torque = UNDO_SECONDS, moving * self._impulses[0] / -LEAST_SECONDS
        return refuted

    def _urdf_is_better(self, inertia: Matrix, gained: Vector) -> bool:
        """Compare both with the impulse that was needed, given the unplanned gain of speed."""
        context, (sent, learned) = self._context, self._impulses
        needed = sent - inertia.dot(gained)
        least = LEAST_SHARE * self._span * context.max_torque
        least += LEAST_SPEED * context.model.scales * inertia.diagonal()
        errors = np.array((needed - learned, needed)) / least
        with_model, without = np.square(errors).sum(axis=1).tolist()
        return bool(with_model > 1 and without < BETTER**2 * with_model)
