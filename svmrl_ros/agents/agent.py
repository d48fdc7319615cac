"""What the training loop asks of an agent, and what all agents share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svmrl_ros.agents.settings import AgentSettings
from svmrl_ros.agents.spaces import Spaces, State
from svmrl_ros.arrays import Snapshot


class Step(NamedTuple):
    """One transition.

    Attributes:
        terminated: Nothing follows `next_state`, so its value is 0.
        last: The episode is over. If it was only cut off, `next_state` keeps its value.
        worker: Which of the agent's environments it comes from.
    """

    state: State
    action: int
    reward: float
    next_state: State
    terminated: bool
    last: bool
    worker: int = 0


class Agent(ABC):
    """A learner. Its memory grows with the states that it has seen, not with those that exist.

    Attributes:
        workers: The number of environments that it acts in.
    """

    workers = 1

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        self.spaces = spaces
        self.settings = settings
        self.rng = rng
        self.actions = range(spaces.actions)

    def act(self, state: State, worker: int = 0) -> int:
        """Return an ε-greedy action (An et al., eq. 19)."""
        if self.rng.random() < self.exploration():
            return self.one_of(self.actions)
        return self.exploit(state)

    def exploration(self) -> float:
        """Return ε."""
        return self.settings.exploration

    def exploit(self, state: State) -> int:
        """Return the action to take when not exploring."""
        return self.one_of(self.greedy(state))

    @abstractmethod
    def greedy(self, state: State) -> Sequence[int]:
        """Return all actions that tie for best. Asking changes nothing that is learned or done."""

    @abstractmethod
    def learn(self, step: Step) -> None:
        """Take in the outcome of the last action."""

    @abstractmethod
    def export_state(self) -> Snapshot:
        """Return a copy of what has been learned."""

    def one_of(self, actions: Sequence[int]) -> int:
        """Draw one of the actions. Always taking the first would favour one direction."""
        return actions[0] if len(actions) == 1 else actions[int(self.rng.random() * len(actions))]

    def sample(self, probabilities: Sequence[float]) -> int:
        """Draw an action with these probabilities."""
        left = self.rng.random()
        for action, probability in enumerate(probabilities):
            left -= probability
            if left < 0:
                return action
        return len(probabilities) - 1


class RewardUnit:
    """The largest reward so far in size. Dividing by it makes a step size fit any task."""

    def __init__(self) -> None:
        self._largest = 0.0

    def note(self, reward: float) -> float:
        """Take in a reward and return the unit."""
        if abs(reward) > self._largest:
            self._largest = abs(reward)
        return self._largest or 1.0


class SurveySchedule:
    """Marks episodes 2, 4, 7, 11, ... as surveys, which look for the unknown, not for rewards."""

    def __init__(self) -> None:
        self._gap = 1
        self._until = 1

    @property
    def due(self) -> bool:
        """Whether the episode that is running, or about to, is a survey."""
        return not self._until

    def end_episode(self) -> None:
        """Move on to the next episode."""
        if self.due:
            self._gap += 1
            self._until = self._gap
        self._until -= 1


def best(values: Sequence[float]) -> list[int]:
    """Return the places of the largest value."""
    top = max(values)
    if values.count(top) == 1:
        return [values.index(top)]
    return [place for place, value in enumerate(values) if value == top]


def softmax(preferences: Sequence[float]) -> list[float]:
    """Return probabilities in proportion to exp(preference)."""
    top = max(preferences)
    weights = [math.exp(preference - top) for preference in preferences]
    total = sum(weights)
    return [weight / total for weight in weights]


def exported_table(name: str, table: Mapping[int, Sequence[float]], spaces: Spaces) -> Snapshot:
    """Return the environment's numbers for a table's states, and its rows in that order."""
    states = sorted(table)
    return {
        "states": np.array(states, dtype=np.int64) + spaces.first_state,
        name: np.array([table[state] for state in states]).reshape(-1, spaces.actions),
    }
