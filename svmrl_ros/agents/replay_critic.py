"""A critic that remembers where each action has led, and replays that."""

from collections import deque

from svmrl_ros.agents.agent import Step


class StateRecord:
    """What the critic knows of one state.

    Attributes:
        values: Q of each action. An untried one has 0.
        novelties: 1 for an untried action, and otherwise γ times the novelty that follows it.
            It leads to the nearest untried action as Q leads to the reward.
        depth: The fewest steps in which the state is known to be reached from a start.
    """

    __slots__ = ("depth", "novelties", "novelty", "outcomes", "value", "values")

    def __init__(self, actions: int, depth: int) -> None:
        self.values = [0.0] * actions
        self.novelties = [1.0] * actions
        self.value = 0.0
        self.novelty = 1.0
        self.depth = depth
        self.outcomes: dict[int, _Outcomes] = {}


class _Outcomes:
    """All that one action has done in one state. A step that terminates has no successor."""

    __slots__ = ("mean_reward", "successors", "tries")

    def __init__(self) -> None:
        self.tries = 0
        self.mean_reward = 0.0
        self.successors: dict[StateRecord, int] = {}


class ReplayCritic:
    """Q(s, a) is the mean of r + γ max Q(s′, ·) over all tries of a in s, with the latest Q.

    On a deterministic task that is Q-learning with a step of 1, and on a slippery one it averages,
    so there is no step to choose. Each episode is replayed backwards once it is over.

    Attributes:
        untried: The number of untried actions in the states seen.
    """

    def __init__(self, actions: int, discount: float) -> None:
        self.records: dict[int, StateRecord] = {}
        self.untried = 0
        self._actions = actions
        self._discount = discount
        self._episode: list[StateRecord] = []
        self._rota: deque[StateRecord] = deque()

    def learn(self, step: Step) -> None:
        """Remember a step and update its state."""
        record = self._episode_record(step.state)
        if step.action not in record.outcomes:
            record.outcomes[step.action] = _Outcomes()
            self.untried -= 1
        outcomes = record.outcomes[step.action]
        outcomes.tries += 1
        outcomes.mean_reward += (step.reward - outcomes.mean_reward) / outcomes.tries
        if not step.terminated:
            successor = self._reached(step.next_state, record.depth + 1)
            outcomes.successors[successor] = outcomes.successors.get(successor, 0) + 1
        self._update(record)
        if step.last:
            self._replay()

    def _episode_record(self, state: int) -> StateRecord:
        record = self.records[state] if self._episode else self._reached(state, 0)
        self._episode.append(record)
        return record

    def _reached(self, state: int, depth: int) -> StateRecord:
        if state not in self.records:
            self.records[state] = StateRecord(self._actions, depth)
            self._rota.append(self.records[state])
            self.untried += self._actions
        record = self.records[state]
        if depth < record.depth:
            record.depth = depth
        return record

    def _replay(self) -> None:
        # States beside the path take turns too, or a short cut through them would stay unnoticed.
        for _ in self._episode[: len(self._rota)]:
            self._rota.rotate()
            self._update(self._rota[0])
        for record in reversed(self._episode):
            self._update(record)
        self._episode.clear()

    def _update(self, record: StateRecord) -> None:
        for action, outcomes in record.outcomes.items():
            value = novelty = 0.0
            for successor, count in outcomes.successors.items():
                share = count / outcomes.tries
                value += share * successor.value
                novelty += share * successor.novelty
            record.values[action] = outcomes.mean_reward + self._discount * value
            record.novelties[action] = self._discount * novelty
        record.value = max(record.values)
        record.novelty = max(record.novelties)
