"""The paper's term: one of three torques on each joint, on top of the PD loop."""

from dataclasses import replace

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.terms.action.policy import (
    ActionPolicy,
    QPolicy,
    RandomPolicy,
    SignPolicy,
    Situation,
)
from svmrl_ros.control.terms.action.settings import ActionSettings
from svmrl_ros.control.terms.action.size import FixedSize, FollowingSize, within
from svmrl_ros.control.terms.term import Joints, Observation, Outcome, Term, TermContext
from svmrl_ros.kernels.krls import Krls
from svmrl_ros.kernels.lssvm import LsSvm
from svmrl_ros.kernels.regressor import Regressor
from svmrl_ros.model.state import per_joint

# The rest of the torque-rate limit is left to the other terms.
RATE_SHARE = 0.5
# Beside a feed-forward the error is mostly noise, and larger actions would only amplify it.
LOAD_RATIO = 2.0
FADING_LOAD_RATIO = 1.0


class DiscreteAction(Term):
    """Decides at its own pace, and ramps to each action within the torque-rate limit.

    While the arm is held or not driven, it ramps to zero and neither decides nor learns.
    """

    def __init__(
        self, settings: ActionSettings, joints: Joints, policy: ActionPolicy, size: FixedSize
    ) -> None:
        super().__init__(joints)
        self._policy = policy
        self._size = size
        self._error_limit = settings.error_limit
        self._period = max(settings.period, joints.period)
        self._max_step = RATE_SHARE * joints.max_torque_rate * joints.period
        self._ramped = bool(np.isfinite(self._max_step).any())
        self._nothing = np.zeros(len(joints.names))
        self.reset()

    def reset(self) -> None:
        """Start from no action."""
        self._rest()
        self._driven = True
        self.torque = self._nothing

    def _rest(self) -> None:
        self._policy.reset()
        self._size.reset()
        self._goal = self._nothing
        self._wait = 0.0
        self._decided = False

    def act(self, observation: Observation) -> Vector:
        """Decide if it is time to, and return the torque on its way to the action."""
        if observation.holding or not self._driven:
            self._rest()
        elif self._wait < self.joints.period / 2:
            allowed = [abs(error) <= self._error_limit for error in observation.error.tolist()]
            levels = self._policy.choose(Situation(observation, allowed, self._size.unit.tolist()))
            self._goal = self._size.decide(levels, observation.sliding_error)
            self._wait = max(self._wait, -self.joints.period / 2) + self._period
            self._decided = True
        if self._ramped:
            self.torque = self.torque + within(self._goal - self.torque, self._max_step)
        else:
            self.torque = self._goal
        return self.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Learn from the action before the one that has just been chosen."""
        seconds = outcome.steps * self.joints.period
        self._wait -= seconds
        self._driven = outcome.driven
        if not outcome.driven or seconds > 1.5 * self._period:
            # What the arm did since the last decision says nothing about that action.
            self._policy.reset()
        elif self._decided:
            self._size.follow(observation.sliding_error, self._period)
            if not outcome.hurried:
                self._policy.learn()
        self._decided = False

    @property
    def dictionary_size(self) -> int:
        """The number of samples that the largest Q-function keeps."""
        return self._policy.dictionary_size

    def export_state(self) -> Snapshot:
        """Return a copy of the policy's state."""
        return self._policy.export_state()

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        self._policy.restore_state(snapshot)


def discrete_action(context: TermContext) -> DiscreteAction:
    """Build the term for the controller's chooser: "random", "sign", "krls" or "lssvm".

    Beside a learned feed-forward, even actions of a given torque shrink with the error. The
    learners then see the error, since the arm's state no longer tells which way to push.
    """
    settings, recipe = context.settings.action, context.settings.recipe
    chooser, pd, rng = recipe.chooser, context.pd, context.rng
    if fading := "feedforward" in recipe.terms:
        settings = replace(settings, input="error", reward="work")

    def regressor(inputs: int) -> Regressor:
        if chooser == "lssvm":
            return LsSvm(inputs, settings.variance, settings.penalty, settings.window)
        return Krls(inputs, settings.variance, settings.threshold, settings.dictionary_size)

    policy: ActionPolicy
    if chooser == "random":
        policy = RandomPolicy(rng)
    elif chooser == "sign":
        policy = SignPolicy()
    else:
        policy = QPolicy(settings, pd.slope, regressor, rng)
    largest = context.max_learned
    if settings.torque:
        largest = per_joint("action.torque", settings.torque, context.names)
    if settings.torque and not fading:
        return DiscreteAction(settings, context, policy, FixedSize(largest))
    size = FollowingSize(largest, pd, FADING_LOAD_RATIO if fading else LOAD_RATIO)
    return DiscreteAction(settings, context, policy, size)
