"""The exact expected return of an episode on a task with random transitions."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import coo_matrix

from svmrl_ros.bench.randomwalk.tasks import StudyTask, Tabulated


class ExpectedReturn:
    """Dynamic programming over the steps of an episode, without discount."""

    def __init__(self, task: StudyTask) -> None:
        environment = task.environment()
        assert isinstance(environment, Tabulated)
        table = environment.transitions
        states, actions = len(table), len(table[0])
        self._starts = environment.starts
        self._max_steps = task.max_steps
        self._rewards = np.zeros((states, actions))
        entries = []
        for state, action in np.ndindex(states, actions):
            for probability, target, reward, terminated in table[state][action]:
                self._rewards[state, action] += probability * reward
                if not terminated:
                    entries.append((probability, state * actions + action, target))
        probabilities, pairs, targets = zip(*entries, strict=True)
        shape = (states * actions, states)
        self._onward = coo_matrix((probabilities, (pairs, targets)), shape=shape).tocsr()

    def of(self, greedy: Callable[[int], Sequence[int]]) -> float:
        """Return that of a policy which breaks its ties at random."""
        shares = np.zeros_like(self._rewards)
        for state, row in enumerate(shares):
            actions = list(greedy(state))
            row[actions] = 1 / len(actions)
        return self._solve(lambda values: (shares * values).sum(axis=1))

    def best(self) -> float:
        """Return the most that any agent can expect."""
        return self._solve(lambda values: values.max(axis=1))

    def _solve(self, choose: Callable[[np.ndarray], np.ndarray]) -> float:
        values = np.zeros(len(self._rewards))
        for _ in range(self._max_steps):
            values = choose(self._rewards + (self._onward @ values).reshape(self._rewards.shape))
        return float(values[self._starts].mean())
