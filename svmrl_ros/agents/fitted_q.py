"""Fitted Q iteration: Shah and Gopal's equation 1 on all remembered steps at once."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtbsv

from svmrl_ros.agents.memory import NO_ACTION, Memory
from svmrl_ros.agents.settings import KrlsSettings
from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.kernels.batch_krls import Basis, GroupedRidge
from svmrl_ros.kernels.expansion import Expansion, ScaledKernel

# These were chosen on Gymnasium's three tasks, a pendulum, a puddle world and docking together.
# λ: a target looks about three steps ahead, so errors of the fit pile up more slowly.
_TRACE_DECAY = 0.7
# The factor on λ at an action that is not greedy. At 0 (Watkins) the maximum over noisy values
# inflates Q, and at 1 (Peng) exploration depresses it.
_TRACE_PAST_OTHERS = 0.5
# The share of its gap to the best action that is taken off an action's target. It keeps the best
# action the same, and lifts the small gaps of a short time step above the errors of the fit.
_GAP_INCREASE = 0.3
# A good reward is this quantile of them. The largest may be a rare bonus, far above the rest.
_GOOD_QUANTILE = 0.9
# The ridges at 1,000 rows. They grow with the root of the rows, because steps are not independent.
_SHARED_RIDGE, _OWN_RIDGE, _RIDGE_ROWS = 0.025, 0.4, 1000


class Goal(NamedTuple):
    """What a Q-function is to predict.

    Attributes:
        prior: The value of a state that is unlike all remembered ones.
        low, high: The bounds of any state's value.
        usual: The value of the median reward for ever.
        trace_past_others: The factor on λ where the remembered action is not the greedy one.
    """

    rewards: Vector
    prior: float
    low: float
    high: float
    usual: float
    trace_past_others: float


def task_goal(memory: Memory, discount: float) -> Goal:
    """Return the goal of earning the task's rewards.

    An unknown state counts as the end of an episode. That draws the agent to it where ends are
    good, and keeps it away where they are bad. Until an episode has terminated, it counts as a
    good reward for ever. Where rewards vary, it is charged half of what they lack of a good one
    on average, or the agent would run off into an unbounded space.
    """
    rewards, terminated = memory["reward"], memory["terminated"]
    ends = rewards[terminated]
    endless = rewards[(memory["action"] != NO_ACTION) & ~terminated] / (1 - discount)
    extremes = np.concatenate([endless, ends])
    low, high = float(extremes.min()), float(extremes.max())
    if not len(endless):
        return Goal(rewards, float(ends.mean()), low, high, low, _TRACE_PAST_OTHERS)
    usual, good = np.quantile(endless, [0.5, _GOOD_QUANTILE]).tolist()
    prior = (ends.mean() if len(ends) else good) - np.maximum(good - endless, 0).mean() / 2
    return Goal(rewards, float(prior), low, high, usual, _TRACE_PAST_OTHERS)


def novelty_goal(memory: Memory) -> Goal:
    """Return the goal of reaching an unknown state soon: it is worth 1, and nothing else pays."""
    return Goal(np.zeros_like(memory["reward"]), 1.0, 0.0, 1.0, 0.0, 0.0)


class FittedQ:
    """The regression from the remembered states and actions to values, on a new dictionary."""

    def __init__(
        self, memory: Memory, actions: int, settings: KrlsSettings, rng: np.random.Generator
    ) -> None:
        self.states = memory["state"]
        kernel = ScaledKernel.of(self.states, settings.width, settings.detail)
        candidates = self.states[rng.permutation(len(self.states))]
        self.basis = Basis(kernel, candidates, settings.threshold, settings.dictionary_size)
        self._actions = memory["action"]
        self._acted = self._actions != NO_ACTION
        self._discounts = settings.discount * (self._acted & ~memory["terminated"])
        growth = (len(self.states) / _RIDGE_ROWS) ** 0.5
        members = self._actions == np.arange(actions)[:, None]
        self._ridge = GroupedRidge(
            self.basis.features(self.states), members, _SHARED_RIDGE * growth, _OWN_RIDGE * growth
        )

    def improved(self, q: Expansion, goal: Goal, sweeps: int) -> Expansion:
        """Return Q after some rounds of computing targets and fitting them."""
        # The regression is in single precision, and rewards may have any size.
        unit = goal.high - goal.low or 1.0
        values = q(self.states).T
        if not len(q.points):
            values += goal.prior
        for _ in range(sweeps):
            weights = self._ridge.weights((self._targets(values, goal) - goal.prior) / unit)
            values = goal.prior + unit * self._ridge.fitted(weights)
        return self.basis.expansion(unit * weights, goal.prior)

    def _targets(self, q: Matrix, goal: Goal) -> Vector:
        """Return the λ-return of each row's action, less a share of its gap to the best action.

        With δₜ = rₜ + γ V(sₜ₊₁) − V(sₜ), the return is V(sₜ) + eₜ, where eₜ = δₜ + γ λ eₜ₊₁.
        """
        best = q.max(axis=0)
        gaps = (best - q[self._actions, np.arange(len(best))]) * self._acted
        values = np.clip(best, goal.low, goal.high)
        errors = (goal.rewards + self._discounts * np.roll(values, -1) - values) * self._acted
        traces = _TRACE_DECAY * np.where(gaps > 0, goal.trace_past_others, 1.0)
        # The recursion for e is a triangular system with one band, which BLAS solves at once.
        band = np.ones((2, len(best)), order="F")
        band[0, 1:] = -self._discounts[:-1] * traces[1:]
        return values + dtbsv(1, band, errors, diag=1) - _GAP_INCREASE * gaps
