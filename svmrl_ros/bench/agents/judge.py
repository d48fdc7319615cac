"""How every agent is judged: by greedy episodes, after the same numbers of training steps."""

import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gymnasium
import numpy as np

# The mean return that counts as solved.
THRESHOLDS = {"CartPole-v1": 475.0, "MountainCar-v0": -120.0, "Acrobot-v1": -100.0}
EPISODES = 20
FIRST_CHECK = 250
# Checks are 19 % apart, and every fourth comes after twice the steps.
CHECKS_PER_DOUBLING = 4
# A run that meets the threshold within this many steps must show that it is still there later.
STEP_LIMIT = 20_000

# Gives an action for each row of observations.
Policy = Callable[[Any], Iterable[int]]


class Check(NamedTuple):
    """The greedy policy's mean return after some steps, and the CPU seconds that those took."""

    steps: int
    seconds: float
    mean_return: float


class Judge:
    """Checks one training. Its own episodes count neither as steps nor as CPU time.

    Attributes:
        reached: The index of the first check that met the threshold, if any has.
    """

    def __init__(self, task: str, seed: int) -> None:
        self._threshold = THRESHOLDS[task]
        self._environments = [
            gymnasium.make(task, disable_env_checker=True) for _ in range(EPISODES)
        ]
        seeds = np.random.SeedSequence([seed, EPISODES]).generate_state(EPISODES).tolist()
        for environment, own_seed in zip(self._environments, seeds, strict=True):
            environment.reset(seed=own_seed)
        self.checks: list[Check] = []
        self.reached: int | None = None
        self._seconds = 0.0
        self._resumed = time.process_time()

    @property
    def due(self) -> int:
        """The number of training steps after which the next check comes."""
        return round(FIRST_CHECK * 2 ** (len(self.checks) / CHECKS_PER_DOUBLING))

    @property
    def satisfied(self) -> bool:
        """Whether the threshold was met, and checked at twice the steps if that is asked for."""
        return self.reached is not None and (
            self.checks[self.reached].steps > STEP_LIMIT
            or len(self.checks) > self.reached + CHECKS_PER_DOUBLING
        )

    def check(self, policy: Policy) -> None:
        """Add the policy's result to `checks`."""
        self._seconds += time.process_time() - self._resumed
        mean_return = self.mean_return(policy)
        if self.reached is None and mean_return >= self._threshold:
            self.reached = len(self.checks)
        self.checks.append(Check(self.due, self._seconds, mean_return))
        self._resumed = time.process_time()

    def mean_return(self, policy: Policy) -> float:
        """Return the mean of `EPISODES` episodes from new starts."""
        running = {environment: environment.reset()[0] for environment in self._environments}
        total = 0.0
        while running:
            actions = policy(np.array(list(running.values())))
            for environment, action in zip(list(running), actions, strict=True):
                running[environment], reward, terminated, truncated, _ = environment.step(action)
                total += float(reward)
                if terminated or truncated:
                    del running[environment]
        return total / EPISODES
