"""The time that commands take to reach the motors."""

import math
from collections import deque

import numpy as np

from svmrl_ros.arrays import Vector


class CommandDelay:
    """Each command acts from its own arrival until the next one's. None overtakes another.

    Args:
        least, jitter: A command's delay is drawn evenly between `least` and their sum, in s.
    """

    def __init__(self, least: float, jitter: float, period: float) -> None:
        self._least, self._jitter = round(least / period, 9), jitter / period

    def reset(self, torque: Vector, rng: np.random.Generator) -> None:
        """Let this torque act until the first command arrives."""
        self._torque, self._rng, self._step = torque, rng, 0
        # Each command on its way, after the step in which it arrives and how late in that step.
        self._coming: deque[tuple[int, float, Vector]] = deque()

    def acting(self, command: Vector) -> Vector:
        """Send a command, and return the mean of those that act in the coming period."""
        delay = self._least + (self._jitter * self._rng.random() if self._jitter else 0.0)
        whole, late = self._step + math.floor(delay), delay % 1
        arrival = max((whole, late), self._coming[-1][:2]) if self._coming else (whole, late)
        self._coming.append((*arrival, command))
        early = 0 * command
        while self._coming and self._coming[0][0] == self._step:
            _, late, torque = self._coming.popleft()
            early, self._torque = early + late * (self._torque - torque), torque
        self._step += 1
        return self._torque + early
