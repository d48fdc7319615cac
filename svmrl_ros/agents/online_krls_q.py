"""`krls_q` by the paper's rule: one update of the arm's `Krls` after each step."""

import math

import numpy as np

from svmrl_ros.agents.agent import Step
from svmrl_ros.agents.kernel_policy import KernelPolicy
from svmrl_ros.agents.krls_q import KernelAgent
from svmrl_ros.agents.settings import AgentSettings
from svmrl_ros.agents.spaces import Spaces, State
from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.kernels.expansion import Expansion, ScaledKernel
from svmrl_ros.kernels.krls import Krls

# The dictionary cannot be rescaled, so the scale comes from this many random steps beforehand.
SCALING_STEPS = 500
# Shah and Gopal, sections II and IV-A: ν, and ε from 0.5 down by a tenth at a time to 0.002.
_THRESHOLD = 0.1
_FIRST_EXPLORATION, _LEAST_EXPLORATION, _DECAY, _DECAY_STEPS = 0.5, 0.002, 0.9, 50
# The kernel between two different actions in the same state.
_ACTION_LIKENESS = math.exp(-1.0)


class OnlineKrlsQ(KernelAgent):
    """Q(s, a) ← Q(s, a) + η (r + γ max Q(s′, ·) − Q(s, a)) (Shah and Gopal, equation 1).

    The regressor's input is the scaled state, followed by the action as a unit vector.
    """

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        inputs = spaces.inputs + spaces.actions
        self.krls = Krls(inputs, 1.0, _THRESHOLD, settings.krls.dictionary_size)
        self._kernel: ScaledKernel | None = None
        self._first_points: list[Vector] = []
        self._updates = 0

    @property
    def policy(self) -> KernelPolicy:
        """The regressor as one function of the state for each action."""
        if self._kernel is None:
            return super().policy
        saved, inputs = self.krls.export_state(), self.spaces.inputs
        points = saved["points"][:, :inputs] * self._kernel.widths + self._kernel.centre
        likeness = np.where(saved["points"][:, inputs:], 1.0, _ACTION_LIKENESS)
        q = Expansion(
            self._kernel, points, saved["weights"].T * likeness, np.zeros(self.spaces.actions)
        )
        return KernelPolicy(q, self.spaces.first_action)

    def scores(self, state: State) -> Vector:
        """Return Q(s, ·)."""
        if self._kernel is None:
            return np.zeros(self.spaces.actions)
        return self.krls.predict(self._pairs(self._kernel, state)).ravel()

    def exploration(self) -> float:
        """Return ε."""
        decayed = _FIRST_EXPLORATION * _DECAY ** (self._updates // _DECAY_STEPS)
        return max(decayed, _LEAST_EXPLORATION)

    def learn(self, step: Step) -> None:
        """Give the regressor the new value of the action taken, once the scale is known."""
        settings = self.settings.krls
        if self._kernel is None:
            self._first_points.append(self.spaces.point(step.state))
            if len(self._first_points) == SCALING_STEPS:
                self._kernel = ScaledKernel.of(np.array(self._first_points), settings.width, 0.0)
            return
        future = 0.0 if step.terminated else self.scores(step.next_state).max()
        pair = self._pairs(self._kernel, step.state)[step.action]
        value = self.krls.predict(pair).item()
        error = step.reward + settings.discount * future - value
        self.krls.update(pair, value + settings.learning_rate * error)
        self._updates += 1

    def _pairs(self, kernel: ScaledKernel, state: State) -> Matrix:
        inputs, actions = self.spaces.inputs, self.spaces.actions
        pairs = np.eye(actions, inputs + actions, inputs)
        pairs[:, :inputs] = kernel.scaled(self.spaces.point(state))
        return pairs
