"""A Gymnasium environment as the agents see it, with all that it returns checked."""

import math
import operator
import reprlib
import sys
import traceback
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

from svmrl_ros.agents.settings import TrainingSettings
from svmrl_ros.agents.spaces import SUITABLE_TASKS, State, spaces_of
from svmrl_ros.arrays import Vector
from svmrl_ros.discrete import RandomWalk
from svmrl_ros.errors import InputError, SvmrlError

# Sums and squares of rewards and observations must not overflow.
MAX_VALUE = 1e100


class Task:
    """One environment. Whatever goes wrong inside it becomes an error that says where.

    Attributes:
        max_steps: The length at which an episode is cut off.
        arrows: An arrow for each action, if this is a task whose directions we know.
    """

    def __init__(self, environment: gymnasium.Env, settings: TrainingSettings) -> None:
        self._environment = environment
        self._name = settings.env
        self.spaces, self.arrows = spaces_of(environment, self._name), ""
        count = self.spaces.states
        if count:
            grid, self.arrows = _known_layout(environment.unwrapped, count, self.spaces.actions)
            columns = _columns(settings.grid() or grid, count, settings)
            self.spaces = replace(self.spaces, columns=columns)
        elif settings.shape:
            raise InputError(
                f"shape: this lays out discrete states, and those of {self._name} are continuous. "
                "Leave it out."
            )
        own_limit = environment.spec.max_episode_steps if environment.spec else None
        self.max_steps = settings.max_steps or own_limit or min(max(20 * count, 1000), 100_000)

    def reset(self, seed: int | None) -> State:
        """Start an episode and return its first state."""
        try:
            observation, _ = self._environment.reset(seed=seed)
        except (Exception, SystemExit) as error:
            raise SvmrlError(f"{self._name} failed in reset: {_described(error)}") from None
        return self._state(observation)

    def step(self, action: int) -> tuple[State, float, bool, bool]:
        """Return the next state, the reward, and whether the episode terminated or was cut off."""
        try:
            result = self._environment.step(action + self.spaces.first_action)
            observation, reward, terminated, truncated, _ = result
            paid, terminated, truncated = float(reward), bool(terminated), bool(truncated)
        except (Exception, SystemExit) as error:
            raise SvmrlError(f"{self._name} failed in step: {_described(error)}") from None
        if not -MAX_VALUE <= paid <= MAX_VALUE:
            raise SvmrlError(
                f"{self._name} gave the reward {paid}. It must be a number within ±{MAX_VALUE}."
            )
        return self._state(observation), paid, terminated, truncated

    def close(self) -> None:
        """Release the environment."""
        try:
            self._environment.close()
        except (Exception, SystemExit) as error:
            raise SvmrlError(f"{self._name} failed in close: {_described(error)}") from None

    def _state(self, observation: Any) -> State:
        if self.spaces.observed:
            return self._vector(observation)
        try:
            state = operator.index(observation) - self.spaces.first_state
        except TypeError:
            state = -1
        if not 0 <= state < self.spaces.states:
            raise self._outside(observation)
        return state

    def _vector(self, observation: Any) -> Vector:
        """Return a copy, because an environment may reuse its array. Its bounds are not used."""
        try:
            vector = np.array(observation, float).reshape(self.spaces.observed)
        except (TypeError, ValueError, OverflowError):
            raise self._outside(observation) from None
        if not np.abs(vector).max() <= MAX_VALUE:
            place = int(np.argmin(np.abs(vector) <= MAX_VALUE))
            value = "NaN" if math.isnan(vector[place]) else vector[place]
            raise SvmrlError(
                f"{self._name} gave an observation that holds {value} at index {place}. "
                f"Each entry must be a finite number within ±{MAX_VALUE}."
            )
        return vector

    def _outside(self, observation: Any) -> SvmrlError:
        return SvmrlError(
            f"{self._name} gave the state {reprlib.repr(observation)}, which is not in its "
            f"observation_space, {self._environment.observation_space}."
        )


def make_task(settings: TrainingSettings) -> Task:
    """Construct the environment that the settings name, once."""
    if ":" in settings.env and str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    arguments = settings.environment_arguments()
    if settings.max_steps:
        arguments["max_episode_steps"] = settings.max_steps
    try:
        # Gymnasium warns of an old version before it refuses it, in the same words.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            environment = gymnasium.make(settings.env, disable_env_checker=True, **arguments)
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        cause = str(error).strip().rstrip(".")
        raise InputError(
            f"env: {settings.env!r} cannot be made: {cause}. {SUITABLE_TASKS}"
        ) from None
    except (Exception, SystemExit) as error:
        raise InputError(
            f"env: {settings.env!r} cannot be made: {_described(error)} Check env and env_kwargs."
        ) from None
    return Task(environment, settings)


def _columns(grid: tuple[int, int], states: int, settings: TrainingSettings) -> int:
    """Return the width of the task's grid. A grid of one row is a chain."""
    rows, columns = grid
    if rows * columns != states:
        sides = range(min(math.isqrt(states), 10_000), 1, -1)
        side = next((side for side in sides if states % side == 0), 1)
        raise InputError(
            f"shape: {settings.shape} has {rows * columns} cells, and {settings.env} has {states} "
            f"states. Use a shape with that many, such as {side}x{states // side}, or leave it out."
        )
    return columns if rows > 1 else 1


def _known_layout(inner: gymnasium.Env, states: int, actions: int) -> tuple[tuple[int, int], str]:
    """Return the grid and the arrows of Gymnasium's own tasks and of ours. Others are chains."""
    if type(inner) is FrozenLakeEnv and (inner.nrow * inner.ncol, 4) == (states, actions):
        return (inner.nrow, inner.ncol), "←↓→↑"
    if type(inner) is CliffWalkingEnv and (math.prod(inner.shape), 4) == (states, actions):
        return inner.shape, "↑→↓←"
    plain_chain = type(inner) is RandomWalk and not inner.switched and actions == 2
    return (states, 1), "←→" if plain_chain else ""


def _described(error: BaseException) -> str:
    """Return an error as one sentence, with the place in the environment's code that raised it."""
    ours = (__file__, str(Path(gymnasium.__file__).parent), "<")
    frames = traceback.extract_tb(error.__traceback__)
    places = [
        f" ({at.filename}, line {at.lineno})" for at in frames if not at.filename.startswith(ours)
    ]
    return f"{type(error).__name__}: {str(error).rstrip('.')}{places[-1] if places else ''}."
