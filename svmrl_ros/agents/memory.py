"""A bounded store of transitions, in the order in which they happened."""

import numpy as np

from svmrl_ros.agents.agent import Step
from svmrl_ros.arrays import Vector

NO_ACTION = -1
# Steps are kept or dropped in stretches of this many, so that returns can run along them.
_STRETCH = 50


class Memory:
    """Rows of state, action and reward. An action leads to the state of the next row.

    The row that ends an episode or a stretch has `NO_ACTION`. A stretch is kept with a chance that
    falls with the time at which it came, so the early, varied steps are never crowded out by those
    of a policy that no longer fails.

    Args:
        capacity: The most steps that `trim` leaves.
        spare: The most steps that may be added between two calls of `trim`.
    """

    def __init__(self, inputs: int, capacity: int, spare: int, rng: np.random.Generator) -> None:
        self._capacity = capacity
        self._rng = rng
        fields = [
            ("state", float, (inputs,)),
            ("action", int),
            ("reward", float),
            ("terminated", bool),
            ("rank", float),
        ]
        # An episode of one step takes two rows.
        self._rows = np.zeros(2 * (capacity + spare), np.dtype(fields, align=True))
        self._size = 0
        self._steps = 0
        self._rank = 0.0
        self._within_episode = False

    def __getitem__(self, field: str) -> np.ndarray:
        """Return a copy of one column."""
        return self._rows[field][: self._size].copy()

    def add(self, state: Vector, next_state: Vector, step: Step) -> None:
        """Keep a step, whose states are given as vectors."""
        if self._steps % _STRETCH == 0:
            self._rank = self._rng.exponential(self._steps + _STRETCH)
        row = self._size - self._within_episode
        self._rows[row] = state, step.action, step.reward, step.terminated, self._rank
        self._rows[row + 1] = next_state, NO_ACTION, 0.0, False, np.inf
        self._size = row + 2
        self._steps += 1
        self._within_episode = not step.last

    def trim(self) -> None:
        """Drop the steps of the highest ranks until at most `capacity` are left."""
        rows = self._rows[: self._size]
        dropped = np.zeros(len(rows), bool)
        dropped[np.argsort(rows["rank"], kind="stable")[self._capacity :]] = True
        dropped |= rows["action"] == NO_ACTION
        rows[["action", "reward", "terminated", "rank"]][dropped] = NO_ACTION, 0.0, False, np.inf
        kept = rows[~dropped | ~np.roll(dropped, 1)]
        self._within_episode &= not dropped[-2]
        self._size = len(kept)
        self._rows[: self._size] = kept
