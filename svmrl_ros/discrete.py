"""The chains of An et al. (2018), section 4.1. Importing this registers them with Gymnasium."""

from typing import Any, ClassVar

import gymnasium
from gymnasium.spaces import Discrete

from svmrl_ros.errors import InputError

LEFT, RIGHT = 0, 1
REWARD = 10.0
MIN_STATES = 5
DEFAULT_STATES = 15


def chain_problem(states: int) -> str:
    """Return what is wrong with a chain of this size, or nothing."""
    if states < MIN_STATES:
        return f"a chain of {states} is too small. Use an odd number, at least {MIN_STATES}."
    if states % 2 == 0:
        return (
            f"a chain of {states} has no middle. Use an odd number: {states - 1} or {states + 1}."
        )
    return ""


class RandomWalk(gymnasium.Env):
    """A chain whose right end pays +10 and ends the episode. The walk starts in the middle.

    A step onto the left end pays −10, and so does a step against it. The episode goes on.

    Args:
        mirrored: The two ends change places.
        switched: The two actions change places halfway from the start to the goal, so the best
            action changes there.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(
        self, states: int = DEFAULT_STATES, mirrored: bool = False, switched: bool = False
    ) -> None:
        if problem := chain_problem(states):
            raise InputError(f"states: {problem}")
        self.observation_space = Discrete(states)
        self.action_space = Discrete(2)
        self.switched = switched
        self._last = states - 1
        self._start = self._state = states // 2
        self._goal = 0 if mirrored else self._last
        self._swapped_within = self._start // 2 if switched else -1

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Go to the middle."""
        super().reset(seed=seed)
        self._state = self._start
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Move one state to the left or right."""
        self._state, reward, terminated = self.move(self._state, action)
        return self._state, reward, terminated, False, {}

    def move(self, state: int, action: int) -> tuple[int, float, bool]:
        """Return where an action leads, what it pays, and whether that ends the episode."""
        rightward = (action == RIGHT) != (abs(state - self._goal) <= self._swapped_within)
        state += 1 if rightward else -1
        if 0 < state < self._last:
            return state, 0.0, False
        end = 0 if state <= 0 else self._last
        return (end, REWARD, True) if end == self._goal else (end, -REWARD, False)


# Each id, and what it changes in the paper's task.
CHAINS = {
    "RandomWalk-v0": {},
    "RandomWalkLeft-v0": {"mirrored": True},
    "RandomWalkSwitch-v0": {"switched": True},
}

for _name, _arguments in CHAINS.items():
    gymnasium.register(
        _name,
        entry_point="svmrl_ros.discrete:RandomWalk",
        max_episode_steps=1000,
        kwargs=_arguments,
    )
