"""The tasks of the study, each with its shortest paths if it has any."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from gymnasium.spaces import Discrete

from svmrl_ros.bench.randomwalk.convergence import ShortestPaths
from svmrl_ros.discrete import RandomWalk

# For each state and action: the probability, next state, reward and termination of each outcome.
Transitions = dict[int, dict[int, list[tuple[float, int, float, bool]]]]

ROOM_SIDE = 10
_PILLAR_SHARE = 0.15
_SHORTEST_ROOM_PATH = 7


class Tabulated(gymnasium.Env):
    """Draws from a table of transitions as Gymnasium's text tasks do, in a tenth of their time."""

    def __init__(self, transitions: Transitions, starts: list[int]) -> None:
        self.observation_space = Discrete(len(transitions))
        self.action_space = Discrete(len(transitions[0]))
        self.transitions = transitions
        self.starts = starts
        self._state = starts[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Go to one of the starts."""
        super().reset(seed=seed)
        self._state = self.starts[int(self.np_random.random() * len(self.starts))]
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Draw one of the action's outcomes."""
        left = self.np_random.random()
        for outcome in self.transitions[self._state][action]:
            left -= outcome[0]
            if left < 0:
                break
        _, self._state, reward, terminated = outcome
        return self._state, reward, terminated, False, {}


class StudyTask(NamedTuple):
    """How to make a task's environment, and what the study knows of it."""

    environment: Callable[[], gymnasium.Env]
    max_steps: int
    shape: str = ""
    paths: ShortestPaths | None = None


def chain(states: int, mirrored: bool = False, switched: bool = False) -> StudyTask:
    """Return a RandomWalk."""
    environment = partial(RandomWalk, states, mirrored, switched)
    walk = environment()
    moves = {state: [walk.move(state, action)[0] for action in (0, 1)] for state in range(states)}
    paths = ShortestPaths(moves, states // 2, 0 if mirrored else states - 1)
    return StudyTask(environment, 1000, paths=paths)


def tabulated(original: Any, max_steps: int, shape: str = "", solved: bool = True) -> StudyTask:
    """Return one of Gymnasium's text tasks. One that is `solved` has its goal in the last state."""
    transitions: Transitions = {
        state: {
            action: [(float(p), int(to), float(paid), bool(end)) for p, to, paid, end in outcomes]
            for action, outcomes in actions.items()
        }
        for state, actions in original.P.items()
    }
    starts = np.flatnonzero(original.initial_state_distrib).tolist()
    paths = _paths(transitions, starts[0], len(transitions) - 1) if solved else None
    return StudyTask(partial(Tabulated, transitions, starts), max_steps, shape, paths)


def random_lake(seed: int) -> StudyTask:
    """Return an 8×8 FrozenLake that does not slip, on one of Gymnasium's random maps."""
    lake = FrozenLakeEnv(desc=generate_random_map(8, seed=seed), is_slippery=False)
    return tabulated(lake, 200, "8x8")


def random_room(seed: int) -> StudyTask:
    """Return a room with pillars, a start and a goal anywhere, and 1 for reaching the goal."""
    rng = np.random.default_rng(seed)
    while True:
        free = np.flatnonzero(rng.random(ROOM_SIDE**2) > _PILLAR_SHARE).tolist()
        start, goal = rng.choice(free, 2, replace=False).tolist()
        transitions: Transitions = {}
        for state in range(ROOM_SIDE**2):
            targets = [target if target in free else state for target in _neighbours(state)]
            transitions[state] = {
                action: [(1.0, target, float(target == goal), target == goal)]
                for action, target in enumerate(targets)
            }
        paths = _paths(transitions, start, goal)
        if (paths.length or 0) >= _SHORTEST_ROOM_PATH:
            environment = partial(Tabulated, transitions, [start])
            return StudyTask(environment, 300, f"{ROOM_SIDE}x{ROOM_SIDE}", paths)


def _neighbours(state: int) -> list[int]:
    row, column = divmod(state, ROOM_SIDE)
    cells = ((row, column - 1), (row + 1, column), (row, column + 1), (row - 1, column))
    return [
        r * ROOM_SIDE + c if 0 <= min(r, c) <= max(r, c) < ROOM_SIDE else state for r, c in cells
    ]


def _paths(transitions: Transitions, start: int, goal: int) -> ShortestPaths:
    moves = {
        state: [outcomes[0][1] for outcomes in actions.values()]
        for state, actions in transitions.items()
    }
    return ShortestPaths(moves, start, goal)


def _fixed(make: Callable[[], StudyTask]) -> Callable[[int], StudyTask]:
    made = cache(make)
    return lambda seed: made()


def _lake(size: str, max_steps: int, slippery: bool) -> Callable[[int], StudyTask]:
    lake = partial(FrozenLakeEnv, map_name=size, is_slippery=slippery)
    return _fixed(lambda: tabulated(lake(), max_steps, size, solved=not slippery))


# Each gives the task for a seed. The step limits are those of Gymnasium's ids, or else 1,000.
DETERMINISTIC: dict[str, Callable[[int], StudyTask]] = {
    "FrozenLake 4×4": _lake("4x4", 100, slippery=False),
    "FrozenLake 8×8": _lake("8x8", 200, slippery=False),
    "CliffWalking": _fixed(lambda: tabulated(CliffWalkingEnv(), 1000, "4x12")),
    "Switching chain of 15": _fixed(lambda: chain(15, switched=True)),
    "Switching chain of 29": _fixed(lambda: chain(29, switched=True)),
    "Random 8×8 lakes": random_lake,
    "Random 10×10 rooms": random_room,
}
RANDOM: dict[str, Callable[[int], StudyTask]] = {
    "Slippery FrozenLake 4×4": _lake("4x4", 100, slippery=True),
    "Slippery FrozenLake 8×8": _lake("8x8", 200, slippery=True),
    "Taxi": _fixed(lambda: tabulated(TaxiEnv(), 200, solved=False)),
}
