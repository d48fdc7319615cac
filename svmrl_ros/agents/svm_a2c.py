"""SVM-A2C: An, Ding, Shi and Li (2018), algorithm 1."""

from collections.abc import Sequence

import numpy as np

from svmrl_ros.agents.agent import RewardUnit, Step
from svmrl_ros.agents.settings import AgentSettings
from svmrl_ros.agents.spaces import Spaces
from svmrl_ros.agents.tabular import QLearning
from svmrl_ros.arrays import Snapshot
from svmrl_ros.discrete import REWARD
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import nested
from svmrl_ros.kernels.svm import OnlineSvm

MAX_LOGISTIC_STATES = 10_000
_ACTIONS_OF_SIDE = {-1: (0,), 0: (0, 1), 1: (1,)}


class SvmA2c(QLearning):
    """A Q-table labels each state with its best action, and a classifier spreads the labels."""

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        if spaces.actions != 2:
            raise InputError(
                f"algo: svm_a2c chooses between two actions, and this task has {spaces.actions}. "
                "Use svm_a2c_gated instead."
            )
        super().__init__(spaces, settings, rng)
        self.svm = OnlineSvm(1, settings.svm.width, settings.svm.max_multiplier)
        self._bias = 0.0
        self._unit = RewardUnit()
        if settings.svm.start == "logistic":
            self._draw_start()

    def greedy(self, state: int) -> Sequence[int]:
        """Return the action on the classifier's side (eq. 19), or both where f = 0."""
        return _ACTIONS_OF_SIDE[self.svm.side(divmod(state, self.spaces.columns), self._bias)]

    def learn(self, step: Step) -> None:
        """Update the critic (eq. 12), relabel the state, and move its multiplier (eq. 18)."""
        super().learn(step)
        first, second = self.table[step.state]
        # Eq. 13, with rewards scaled to the paper's ±10 so that β means the same on every task.
        advantage = abs(second - first) / 2 / self._unit.note(step.reward) * REWARD
        self._train(step.state, self.settings.svm.learning_rate * advantage)

    def export_state(self) -> Snapshot:
        """Return the critic's table and the classifier."""
        svm = {**self.svm.export_state(), "bias": np.array(self._bias)}
        return {**super().export_state(), **nested("svm", svm)}

    def _train(self, state: int, step: float) -> None:
        first, second = self.table[state]
        label = (second > first) - (second < first)
        self.svm.train(divmod(state, self.spaces.columns), 0, label, step, self._bias)

    def _draw_start(self) -> None:
        """Draw b, and Q and α of every state, as the paper says (section 4.2)."""
        if self.spaces.states > MAX_LOGISTIC_STATES:
            raise InputError(
                f"agent.svm.start: logistic takes at most {MAX_LOGISTIC_STATES} states, and this "
                f"task has {self.spaces.states}. Use zero."
            )
        self._bias = self.rng.logistic()
        for state in range(self.spaces.states):
            multiplier, *self.table[state] = self.rng.logistic(size=3).tolist()
            self.svm.add(divmod(state, self.spaces.columns), [multiplier])
            self._train(state, 0.0)
