"""The states and actions of a task, as the agents see them."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from svmrl_ros.arrays import Vector
from svmrl_ros.errors import InputError

MAX_ACTIONS = 10_000
# A Gaussian kernel weighs all numbers alike, so with more than this it tells no states apart.
MAX_OBSERVED = 128

SUITABLE_TASKS = (
    "Use RandomWalk-v0, CartPole-v1 or another Gymnasium id whose actions are Discrete and whose "
    "observations are Discrete or a Box, or module:Name-v0 for your own, with the module in this "
    "folder or on PYTHONPATH."
)

# A discrete state's number, which counts from 0, or a continuous state's `Vector`.
State: TypeAlias = Any


@dataclass(frozen=True)
class Spaces:
    """All that an agent knows of a task beforehand.

    Attributes:
        states: The number of discrete states, or 0 if they are continuous.
        columns: The width of the grid that the states number row by row. A chain has 1.
        first_state, first_action: The environment's own numbers for state 0 and action 0.
        observed: The length of a continuous state, or 0 if they are discrete.
    """

    states: int
    actions: int
    columns: int = 1
    first_state: int = 0
    first_action: int = 0
    observed: int = 0

    @property
    def inputs(self) -> int:
        """The length of a `point`."""
        return self.observed or 2

    def point(self, state: State) -> Vector:
        """Return a state as a kernel takes it: as it is, or as its row and column."""
        return state if self.observed else np.array(divmod(state, self.columns), float)


def spaces_of(environment: gymnasium.Env, name: str) -> Spaces:
    """Return an environment's spaces, or raise `InputError` if no agent takes them."""
    states = getattr(environment, "observation_space", None)
    actions = getattr(environment, "action_space", None)
    if isinstance(actions, Box):
        raise InputError(
            f"env: {name} has continuous actions: its action_space is a Box, not Discrete. Wrap it "
            "in a gymnasium.ActionWrapper that offers a few fixed actions, and register that."
        )
    if not isinstance(states, Discrete | Box):
        raise _unsuitable(name, "observation_space", states, "Discrete or a Box")
    if not isinstance(actions, Discrete):
        raise _unsuitable(name, "action_space", actions, "Discrete")
    if actions.n > MAX_ACTIONS:
        raise InputError(
            f"env: {name} has {actions.n} actions, past the limit of {MAX_ACTIONS}. "
            "Use a task with fewer."
        )
    count, first_action = int(actions.n), int(actions.start)
    if isinstance(states, Box):
        return Spaces(0, count, first_action=first_action, observed=_observed(states, name))
    return Spaces(int(states.n), count, first_state=int(states.start), first_action=first_action)


def _observed(box: Box, name: str) -> int:
    size = math.prod(box.shape)
    image = len(box.shape) > 2 or (len(box.shape) == 2 and box.dtype == np.uint8)
    if image or not 1 <= size <= MAX_OBSERVED:
        kind = "images" if image else f"{size:,} numbers"
        raise InputError(
            f"env: the observations of {name} are {kind}, of shape {box.shape}. The agents take 1 "
            f"to {MAX_OBSERVED} measurements, such as positions and speeds, and no images. Wrap it "
            "in a gymnasium.ObservationWrapper that gives those, and register that."
        )
    return size


def _unsuitable(name: str, which: str, space: Any, wanted: str) -> InputError:
    kind = "missing" if space is None else f"a {type(space).__name__}"
    return InputError(f"env: the {which} of {name} is {kind}, not {wanted}. {SUITABLE_TASKS}")
