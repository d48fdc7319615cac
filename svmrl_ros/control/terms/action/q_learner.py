"""Q-learning over a kernel regressor (Shah and Gopal, sections II and III)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmrl_ros.kernels.regressor import Regressor

LEVELS = (-1.0, 0.0, 1.0)
_NO_ACTION = LEVELS.index(0.0)


@dataclass(frozen=True)
class Exploration:
    """ε, which is multiplied by `decay` every `interval` decisions until it reaches `floor`."""

    start: float
    floor: float
    decay: float = 0.9
    interval: int = 50

    def at(self, decisions: int) -> float:
        """Return the chance of a random action after this many decisions."""
        return max(self.floor, self.start * self.decay ** (decisions // self.interval))


class QLearner:
    """Q(s, a) ← Q(s, a) + η (r + γ max Q(s′, ·) − Q(s, a)) (equation 1), for three actions.

    The regressor's input is the state followed by the action's level. `choose` only predicts, and
    leaves the costly update of the step before to `learn`.
    """

    def __init__(
        self, regressor: Regressor, states: int, learning_rate: float, discount: float
    ) -> None:
        self.regressor = regressor
        self._learning_rate = learning_rate
        self._discount = discount
        self._pairs = np.zeros((len(LEVELS), states + 1))
        self._pairs[:, -1] = LEVELS
        self._sample = np.zeros(states + 1)
        self._target: float | None = None
        self._taken: tuple[int, float] | None = None

    def reset(self) -> None:
        """Forget the last action, because the next state will not be its result."""
        self._taken = self._target = None

    def choose(self, state: Sequence[float], reward: float, forced: int | None = None) -> float:
        """Return the level of the best action, or of the one with the index `forced`.

        Args:
            reward: What the last action earned on the way to this state.
        """
        if self._taken is not None:
            self._sample[...] = self._pairs[self._taken[0]]
        self._pairs[:, :-1] = state
        values = self.regressor.predict(self._pairs).ravel().tolist()
        best = max(values)
        if self._taken is not None:
            value = self._taken[1]
            self._target = value + self._learning_rate * (reward + self._discount * best - value)
        greedy = values.index(best) if best > values[_NO_ACTION] else _NO_ACTION
        action = greedy if forced is None else forced
        self._taken = action, values[action]
        return LEVELS[action]

    def learn(self) -> None:
        """Update Q for the action whose result the last `choose` saw."""
        if self._target is not None:
            self.regressor.update(self._sample, self._target)
            self._target = None
