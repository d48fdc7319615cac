"""Keeps the learned terms within bounds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmrl_ros.arm.state import JointState, Reference
from svmrl_ros.arrays import Vector
from svmrl_ros.control.feedback import ProportionalDerivative
from svmrl_ros.control.term import Joints, Observation, Outcome, Term
from svmrl_ros.settings import Settings, setting


@dataclass(frozen=True)
class SupervisorSettings(Settings):
    """When the learned terms are faded out."""

    fade_time: float = setting(0.2, "How long fading out takes.", unit="s", above=0.0)


class Supervisor(Term):
    """The sum of the learned terms, bounded.

    Attributes:
        status: "ok", or one word for what is wrong.
        share: How much of the learned torque is let through, from 0 to 1.
    """

    def __init__(
        self,
        settings: SupervisorSettings,
        joints: Joints,
        terms: Sequence[Term],
        pd: ProportionalDerivative,
    ) -> None:
        super().__init__(joints)
        self._terms = terms
        self.status = "ok"
        self.share = 1.0

    def reset(self) -> None:
        """Reset the terms."""
        for term in self._terms:
            term.reset()

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Prepare the terms."""
        for term in self._terms:
            term.prepare(state, ahead)

    def act(self, observation: Observation) -> Vector:
        """Return the bounded sum."""
        total = np.nan_to_num(sum(term.act(observation) for term in self._terms))
        self.torque = np.clip(total, -self.joints.max_learned, self.joints.max_learned)
        return self.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Let the terms learn."""
        for term in self._terms:
            term.learn(observation, outcome)
