"""A user's own environments. Tests also copy this file into the folder of a run."""

from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

FIRST_STATE, FIRST_ACTION = -7, 3
LEFT, DOWN, RIGHT, UP = range(FIRST_ACTION, FIRST_ACTION + 4)


class Room(gymnasium.Env):
    """A square without a time limit, from one corner to a goal. It logs each call to a file."""

    def __init__(self, side=5, goal=13, pay=1.0, toll=0.0, states=None, fail_at=None, log=None):
        self.observation_space = Discrete(states or side * side, start=FIRST_STATE)
        self.action_space = Discrete(4, start=FIRST_ACTION)
        self.side, self.goal, self.pay, self.toll = side, goal, pay, toll
        self.fail_at, self.log = fail_at, log
        self.resets = self.cell = 0
        self.note("make")

    def note(self, call):
        if self.log:
            with Path(self.log).open("a") as stream:
                print(call, file=stream)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.note("reset")
        self.resets += 1
        self.cell = 0
        return FIRST_STATE, {}

    def step(self, action):
        if self.resets == self.fail_at:
            raise RuntimeError("the door is stuck")
        self.note("step")
        down, right = {LEFT: (0, -1), DOWN: (1, 0), RIGHT: (0, 1), UP: (-1, 0)}[action]
        row, column = divmod(self.cell, self.side)
        if 0 <= row + down < self.side and 0 <= column + right < self.side:
            self.cell += down * self.side + right
        arrived = self.cell == self.goal
        return FIRST_STATE + self.cell, self.pay if arrived else self.toll, arrived, False, {}

    def close(self):
        self.note("close")


def steps_under(policy, room):
    """Return how long a mapping from states to actions takes to the goal, if it gets there."""
    state, _ = room.reset()
    for steps in range(1, room.side**2):
        state, _, arrived, _, _ = room.step(policy[state])
        if arrived:
            return steps
    return None


class Slider(gymnasium.Env):
    """A mass that must be pushed to the origin and slowed there, at a cost for each step away.

    It reports its place and speed in any unit, and a reading that never changes.
    """

    def __init__(self, unit=1.0, offset=0.0, pay=1.0, shape=(3,), actions=3, nan_at=None):
        self.observation_space = Box(-np.inf, np.inf, tuple(shape), np.float64)
        self.action_space = Discrete(actions, start=-1)
        self.unit, self.offset, self.pay, self.nan_at = unit, offset, pay, nan_at
        self.readings = np.full(3, 7.3)
        self.resets = 0

    def observe(self):
        self.readings[:2] = self.offset + self.unit * self.place, self.speed / self.unit
        if self.resets == self.nan_at:
            self.readings[2] = np.nan
        return self.readings

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets += 1
        self.place = self.np_random.choice([-1, 1]) * self.np_random.uniform(1, 2)
        self.speed = 0.0
        return self.observe(), {}

    def step(self, action):
        self.speed = 0.9 * self.speed + 0.05 * action
        self.place += self.speed
        stopped = abs(self.place) < 0.25 and abs(self.speed) < 0.15
        return self.observe(), -self.pay * (1 + abs(self.place)), stopped, False, {}


gymnasium.register("Room-v0", entry_point=Room)
gymnasium.register("Slider-v0", entry_point=Slider, max_episode_steps=50)
