"""SVM-A2C on discrete states with the actors that the paper leaves to future work."""

from collections.abc import Sequence

import numpy as np

from svmrl_ros.agents.actors import MAX_SAMPLES, fit_actor
from svmrl_ros.agents.agent import Step, best
from svmrl_ros.agents.kernel_policy import KernelPolicy, require_few_actions
from svmrl_ros.agents.settings import AgentSettings
from svmrl_ros.agents.spaces import Spaces
from svmrl_ros.agents.tabular import QLearning
from svmrl_ros.arrays import Snapshot
from svmrl_ros.kernels.batch_krls import Basis
from svmrl_ros.kernels.expansion import ScaledKernel
from svmrl_ros.kernels.snapshot import nested

# A fit costs in proportion to the states seen, so it comes once in a step for this many of them.
_STATES_PER_STEP = 8


class RefittedSvmA2c(QLearning):
    """The paper's Q-table, and a regression or a twin SVM that is refitted to it."""

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        require_few_actions(spaces)
        super().__init__(spaces, settings, rng)
        self._policy = KernelPolicy.undecided(spaces)
        self._since_fit = 0

    def greedy(self, state: int) -> Sequence[int]:
        """Return the actor's choice."""
        return best(self._policy.scores(self.spaces.point(state)[None])[0].tolist())

    def learn(self, step: Step) -> None:
        """Update the critic (eq. 12), and refit the actor if that is due."""
        super().learn(step)
        self._since_fit += 1
        if step.last or self._since_fit * _STATES_PER_STEP >= len(self.table):
            self._since_fit = 0
            self._fit()

    def export_state(self) -> Snapshot:
        """Return the critic's table and the actor."""
        return {**super().export_state(), **nested("greedy", self._policy.export_state())}

    def _fit(self) -> None:
        decided = [state for state, values in self.table.items() if max(values) > min(values)]
        if not decided:
            return
        states = self.rng.permutation(decided)[:MAX_SAMPLES].tolist()
        points = np.array([self.spaces.point(state) for state in states])
        values = np.array([self.table[state] for state in states])
        krls = self.settings.krls
        # A kernel tells inputs apart only within some thousand widths of its centre.
        centre = np.median(points, axis=0).round()
        kernel = ScaledKernel(centre, np.full(2, self.settings.svm.width), 0.0)
        basis = Basis(kernel, points, krls.threshold, krls.dictionary_size)
        self._policy = fit_actor(
            self.settings.actor, basis, points, values, self.spaces.first_action
        )
