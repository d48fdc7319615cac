"""When an agent has converged. Only the benchmark knows a task's shortest paths."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from svmrl_ros.agents.training import Training

MAX_EPISODES = 500
CONFIRMING_EPISODES = 10


class ShortestPaths:
    """The shortest paths of a deterministic task.

    Args:
        moves: For each state in which the agent can act, where each action leads.
    """

    def __init__(self, moves: Mapping[int, Sequence[int]], start: int, goal: int) -> None:
        self._moves = moves
        self._start = start
        sources = defaultdict(list)
        for state, targets in moves.items():
            for target in targets:
                sources[target].append(state)
        self._distances = {goal: 0}
        queue = deque([goal])
        while queue:
            target = queue.popleft()
            for state in sources[target]:
                if state not in self._distances:
                    self._distances[state] = self._distances[target] + 1
                    queue.append(state)

    @property
    def length(self) -> int | None:
        """The steps from the start to the goal, or None if there is no way."""
        return self._distances.get(self._start)

    def followed_by(self, greedy: Callable[[int], Sequence[int]]) -> bool:
        """Tell whether a policy takes a shortest path however its ties are broken."""
        states = {self._start}
        for distance in reversed(range(self._distances[self._start])):
            states = {self._moves[state][action] for state in states for action in greedy(state)}
            if any(self._distances.get(state) != distance for state in states):
                return False
        return True


class Convergence(NamedTuple):
    """The episodes and steps until convergence, and the mean length of the next 10 episodes."""

    episodes: float
    steps: float
    accuracy: float


FAILED = Convergence(float("nan"), float("nan"), float("nan"))


def converge(training: Training, paths: ShortestPaths, max_steps: int | None = None) -> Convergence:
    """Train until the greedy policy is right after one episode and after each of the next 10.

    A run fails if no such episode comes within `MAX_EPISODES`, or within `max_steps` if given.
    """
    episodes = steps = 0
    for number, _ in enumerate(training.run(), start=1):
        if not paths.followed_by(training.agent.greedy):
            episodes = 0
            if number >= MAX_EPISODES or (max_steps and training.steps >= max_steps):
                break
        elif not episodes:
            episodes, steps = number, training.steps
        elif number == episodes + CONFIRMING_EPISODES:
            lengths = [episode.steps for episode in training.episodes[episodes:]]
            return Convergence(episodes, steps, sum(lengths) / CONFIRMING_EPISODES)
    return FAILED
