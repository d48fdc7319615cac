"""Sarsa(λ) over tile coding (Sutton and Barto, sections 9.5.4 and 12.7), tuned for each task."""

from collections import deque
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from svmrl_ros.bench.agents.judge import Check, Judge

MAX_STEPS = 128_000
DISCOUNT = 0.99
TILINGS = 16
# A trace that has decayed below this is dropped.
_LEAST_TRACE = 0.01
# CartPole declares no bounds for its speeds, and wider ones for the rest than an episode reaches.
_CARTPOLE_BOUNDS = np.array([2.4, 3.0, 0.21, 3.5])


class Tuning(NamedTuple):
    """The settings for one task.

    Attributes:
        tiles: Along each entry of the observation, in one tiling.
        step: Of the value, so each tile takes 1 / `TILINGS` of it.
    """

    tiles: int
    step: float
    trace_decay: float
    exploration: float
    first_value: float


# The best of 128 for each task, on other seeds. docs/agents_study.md gives the grid.
TUNINGS = {
    "CartPole-v1": Tuning(2, 0.03, 0.9, 0.1, 100.0),
    "MountainCar-v0": Tuning(6, 0.1, 0.9, 0.1, -50.0),
    "Acrobot-v1": Tuning(1, 0.03, 0.9, 0.0, 0.0),
}


class TileSarsa:
    """Q(s, a) is the sum of one weight from each tiling. Traces accumulate."""

    def __init__(self, low: Any, high: Any, actions: int, tuning: Tuning) -> None:
        self._low, self._range, self._tuning = low, high - low, tuning
        sides, tilings = tuning.tiles + 1, np.arange(TILINGS)
        self._offsets = np.outer(tilings, 2 * np.arange(len(low)) + 1) % TILINGS / TILINGS
        self._strides = sides ** np.arange(len(low))
        self._starts = tilings * sides ** len(low)
        self._weights = np.full(
            (TILINGS * sides ** len(low), actions), tuning.first_value / TILINGS
        )
        decays = (DISCOUNT * tuning.trace_decay) ** np.arange(1000)
        self._traces = np.repeat(decays[decays > _LEAST_TRACE], TILINGS)
        self._recent: deque[Any] = deque(maxlen=len(self._traces) // TILINGS)

    def tiles(self, observations: Any) -> Any:
        """Return the tile of each tiling, for one observation or for rows of them."""
        places = np.clip((observations - self._low) / self._range, 0, 1) * self._tuning.tiles
        return (places[..., None, :] + self._offsets).astype(int) @ self._strides + self._starts

    def values(self, tiles: Any) -> Any:
        """Return Q(s, ·)."""
        return self._weights[tiles].sum(axis=-2)

    def learn(self, tiles: Any, action: int, target: float, last: bool) -> None:
        """Move Q towards the target, at this step and the recent ones."""
        weights = self._weights.reshape(-1)
        self._recent.appendleft(tiles * self._weights.shape[1] + action)
        change = self._tuning.step / TILINGS * (target - weights[self._recent[0]].sum())
        places = np.concatenate(self._recent)
        np.add.at(weights, places, change * self._traces[: len(places)])
        if last:
            self._recent.clear()


def train_tiles(task: str, seed: int) -> list[Check]:
    """Train until the judge has seen enough."""
    environment, tuning = gymnasium.make(task, disable_env_checker=True), TUNINGS[task]
    box, actions = environment.observation_space, environment.action_space
    assert isinstance(box, Box) and isinstance(actions, Discrete)
    bounds = (-_CARTPOLE_BOUNDS, _CARTPOLE_BOUNDS) if task == "CartPole-v1" else (box.low, box.high)
    agent, rng = TileSarsa(*bounds, int(actions.n), tuning), np.random.default_rng([seed, 1])

    def choose(observation: Any) -> tuple[Any, int, float]:
        tiles = agent.tiles(observation)
        values = agent.values(tiles)
        explores = rng.random() < tuning.exploration
        action = int(rng.integers(len(values)) if explores else values.argmax())
        return tiles, action, values[action]

    judge = Judge(task, seed)
    tiles, action, _ = choose(environment.reset(seed=seed)[0])
    for steps in range(1, MAX_STEPS + 1):
        observation, reward, terminated, truncated, _ = environment.step(action)
        following = choose(observation)
        target = float(reward) + DISCOUNT * following[2] * (not terminated)
        agent.learn(tiles, action, target, terminated or truncated)
        tiles, action, _ = choose(environment.reset()[0]) if terminated or truncated else following
        if steps == judge.due:
            judge.check(lambda rows: agent.values(agent.tiles(rows)).argmax(axis=1).tolist())
            if judge.satisfied:
                break
    return judge.checks
