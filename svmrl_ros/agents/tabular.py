"""The paper's baselines that keep a table: Q-learning, Sarsa, Sarsa(λ) and A2C."""

from collections.abc import Sequence

import numpy as np

from svmrl_ros.agents.agent import Agent, RewardUnit, Step, best, exported_table, softmax
from svmrl_ros.agents.settings import AgentSettings
from svmrl_ros.agents.spaces import Spaces
from svmrl_ros.arrays import Snapshot
from svmrl_ros.discrete import REWARD


class QLearning(Agent):
    """Q(s, a) ← Q(s, a) + step · (r + γ max Q(s′, ·) − Q(s, a)) (An et al., eq. 10)."""

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        self.table: dict[int, list[float]] = {}

    def values(self, state: int) -> list[float]:
        """Return Q(s, ·), which can be changed in place."""
        if state not in self.table:
            self.table[state] = [self.settings.first_value] * self.spaces.actions
        return self.table[state]

    def greedy(self, state: int) -> Sequence[int]:
        """Return the actions with the largest Q."""
        return best(self.table[state]) if state in self.table else self.actions

    def learn(self, step: Step) -> None:
        """Move Q towards the reward and the best value that follows."""
        future = 0.0 if step.terminated else max(self.values(step.next_state))
        values = self.values(step.state)
        error = step.reward + self.settings.discount * future - values[step.action]
        values[step.action] += self.settings.critic_step * error

    def export_state(self) -> Snapshot:
        """Return Q of the states seen."""
        return exported_table("q", self.table, self.spaces)


class Sarsa(QLearning):
    """Q(s, a) ← Q(s, a) + step · (r + γ Q(s′, a′) − Q(s, a)), where a′ is the action taken next."""

    _next_action: int | None = None

    def act(self, state: int, worker: int = 0) -> int:
        """Return the action that the last update counted on."""
        return super().act(state) if self._next_action is None else self._next_action

    def learn(self, step: Step) -> None:
        """Choose the next action, and move Q towards the reward and that action's value."""
        future, following = 0.0, None
        if not step.terminated:
            following = super().act(step.next_state)
            future = self.values(step.next_state)[following]
        self._next_action = None if step.last else following
        error = step.reward + self.settings.discount * future - self.values(step.state)[step.action]
        self.credit(step, self.settings.critic_step * error)

    def credit(self, step: Step, change: float) -> None:
        """Add a change to the values that led to it."""
        self.table[step.state][step.action] += change


class SarsaLambda(Sarsa):
    """Sarsa with replacing traces: each state's latest action shares in an update by (γλ)^age."""

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        self._time = 0
        self._latest: dict[int, tuple[int, int]] = {}

    def credit(self, step: Step, change: float) -> None:
        """Add a change to all states of this episode."""
        self._time += 1
        self._latest[step.state] = step.action, self._time
        if change:
            decay = self.settings.discount * self.settings.trace_decay
            for state, (action, time) in self._latest.items():
                self.table[state][action] += change * decay ** (self._time - time)
        if step.last:
            self._latest.clear()


class A2c(Agent):
    """One-step advantage actor-critic: a table of state values, and a softmax over preferences.

    The advantage is the critic's error δ = r + γ V(s′) − V(s), and the preferences follow
    δ ∇ log π(a | s) (An et al., eq. 11).
    """

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        self._values: dict[int, float] = {}
        self._preferences: dict[int, list[float]] = {}
        self._probabilities: list[float] = []
        self._unit = RewardUnit()

    def act(self, state: int, worker: int = 0) -> int:
        """Draw an action from the policy."""
        if state not in self._preferences:
            self._preferences[state] = [0.0] * self.spaces.actions
            self._values[state] = 0.0
        self._probabilities = softmax(self._preferences[state])
        return self.sample(self._probabilities)

    def greedy(self, state: int) -> Sequence[int]:
        """Return the likeliest actions."""
        return best(self._preferences[state]) if state in self._preferences else self.actions

    def learn(self, step: Step) -> None:
        """Update the critic and the actor."""
        future = 0.0 if step.terminated else self._values.get(step.next_state, 0.0)
        error = step.reward + self.settings.discount * future - self._values[step.state]
        self._values[step.state] += self.settings.critic_step * error
        change = self.settings.actor_step * REWARD * (error / self._unit.note(step.reward))
        preferences = self._preferences[step.state]
        for action, probability in enumerate(self._probabilities):
            preferences[action] += change * ((action == step.action) - probability)

    def export_state(self) -> Snapshot:
        """Return the preferences and values of the states seen."""
        values = np.array([self._values[state] for state in sorted(self._values)])
        return {**exported_table("preferences", self._preferences, self.spaces), "values": values}
