"""`svm_a2c_gated` for any number of actions, and its controls.

They share one critic, which lets through only the actions that it rates best. They differ in
nothing but how they choose among those.
"""

from collections.abc import Sequence

import numpy as np

from svmrl_ros.agents.agent import Agent, Step, SurveySchedule, best, exported_table
from svmrl_ros.agents.replay_critic import ReplayCritic
from svmrl_ros.agents.settings import AgentSettings
from svmrl_ros.agents.spaces import Spaces
from svmrl_ros.arrays import Snapshot
from svmrl_ros.kernels.snapshot import nested
from svmrl_ros.kernels.svm import OnlineSvm


class ReplayQ(Agent):
    """Chooses at random among the actions that pass the gate.

    The first way to a reward is seldom the shortest, and single random steps seldom find a better
    one. So while any action is untried, episodes 2, 4, 7, 11, ... are surveys, which ignore Q and
    head for the untried actions.
    """

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        self.critic = ReplayCritic(spaces.actions, settings.gated.discount)
        self._passed: set[int] = set()
        self._surveys = SurveySchedule()

    def greedy(self, state: int) -> Sequence[int]:
        """Return the preferred ones of the actions that the critic rates best."""
        return self.preferred(state, self.gate(state))

    def exploit(self, state: int) -> int:
        """Return a greedy action, or in a survey one that leads towards an untried action."""
        record = self.critic.records.get(state)
        surveying = self.settings.gated.surveys and self._surveys.due and self.critic.untried
        if record and surveying:
            return self.one_of(self.preferred(state, best(record.novelties)))
        return super().exploit(state)

    def gate(self, state: int) -> Sequence[int]:
        """Return the actions with the best Q, less those that a fresher one should go before."""
        record = self.critic.records.get(state)
        if record is None:
            return self.actions
        actions = best(record.values)
        freshest = _best_of(actions, record.novelties)
        # A tried action may go before an untried one, but only once, or the walk could circle.
        if freshest[0] in record.outcomes or state in self._passed:
            return freshest
        return [action for action in actions if record.novelties[action] > 0]

    def preferred(self, state: int, actions: Sequence[int]) -> Sequence[int]:
        """Narrow down the actions that have passed the gate."""
        return actions

    def learn(self, step: Step) -> None:
        """Update the critic, and count down to the next survey."""
        self.critic.learn(step)
        self._passed.add(step.state)
        if step.last:
            self._passed.clear()
            self._surveys.end_episode()

    def label(self, step: Step) -> int:
        """Return +1 if a step led away from the start, −1 if not, and 0 if it ended the task."""
        if step.terminated:
            return 0
        records = self.critic.records
        return 1 if records[step.next_state].depth > records[step.state].depth else -1

    def export_state(self) -> Snapshot:
        """Return Q of the states seen."""
        table = {state: record.values for state, record in self.critic.records.items()}
        return exported_table("q", table, self.spaces)


class GatedSvmA2c(ReplayQ):
    """One classifier per action learns where that action leads away from the start.

    The critic's ties are the places where it has no experience. There the classifiers carry over
    what the neighbouring states have shown, and the action with the largest f(s) is taken.
    """

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        self.svm = OnlineSvm(spaces.actions, settings.gated.width, settings.gated.max_multiplier)

    def preferred(self, state: int, actions: Sequence[int]) -> Sequence[int]:
        """Return the actions with the largest f(s)."""
        if len(actions) == 1:
            return actions
        return _best_of(actions, self.svm.decision(divmod(state, self.spaces.columns)))

    def learn(self, step: Step) -> None:
        """Update the critic, then the classifier of the action taken."""
        super().learn(step)
        point = divmod(step.state, self.spaces.columns)
        self.svm.train(point, step.action, self.label(step), self.settings.gated.learning_rate)

    def export_state(self) -> Snapshot:
        """Return the critic's table and the classifiers."""
        return {**super().export_state(), **nested("svm", self.svm.export_state())}


class RepeatingReplayQ(ReplayQ):
    """A control that repeats its last deliberate action whenever the gate lets it."""

    _last_action = -1

    def exploit(self, state: int) -> int:
        """Return a greedy action, and remember it."""
        self._last_action = super().exploit(state)
        return self._last_action

    def preferred(self, state: int, actions: Sequence[int]) -> Sequence[int]:
        """Return the last action if it is among them."""
        return [self._last_action] if self._last_action in actions else actions


class TallyingReplayQ(ReplayQ):
    """A control that gets the classifiers' labels, and only adds them up for each action."""

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        self._labels: dict[tuple[int, int], int] = {}
        self._tally = [0] * spaces.actions

    def preferred(self, state: int, actions: Sequence[int]) -> Sequence[int]:
        """Return the actions with the largest sum of labels."""
        return _best_of(actions, self._tally)

    def learn(self, step: Step) -> None:
        """Update the critic, then the tally of the action taken."""
        super().learn(step)
        label, pair = self.label(step), (step.state, step.action)
        self._tally[step.action] += label - self._labels.get(pair, 0)
        self._labels[pair] = label


def _best_of(actions: Sequence[int], scores: Sequence[float]) -> Sequence[int]:
    if len(actions) == 1:
        return actions
    top = max([scores[action] for action in actions])
    return [action for action in actions if scores[action] == top]
