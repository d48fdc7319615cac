"""The paper's baselines that train a network: DQN and A3C.

Both count rewards in units of the largest so far, since a network's outputs start near 1.
"""

from collections.abc import Sequence

import numpy as np

from svmrl_ros.agents.agent import Agent, RewardUnit, Step, best, softmax
from svmrl_ros.agents.network import Adam, Network
from svmrl_ros.agents.settings import AgentSettings
from svmrl_ros.agents.spaces import Spaces
from svmrl_ros.arrays import Matrix, Snapshot, Vector


class _NetworkAgent(Agent):
    """An agent whose network's first outputs rate the actions."""

    _further_outputs = 0

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        self.network = Network(settings.network.hidden, spaces.actions + self._further_outputs, rng)
        self._optimiser = Adam(settings.network.learning_rate)
        self._unit = RewardUnit()

    def greedy(self, state: int) -> Sequence[int]:
        return best(self.network.predict([state])[0, : self.spaces.actions].tolist())

    def export_state(self) -> Snapshot:
        return self.network.export_state(self.spaces.first_state)


class Dqn(_NetworkAgent):
    """Q-learning on batches of remembered steps, against a target network (Mnih et al., 2015)."""

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        self._target = self.network.copy()
        self._memory: list[Step] = []
        self._steps = 0

    def learn(self, step: Step) -> None:
        """Remember a step in place of the oldest, and descend the squared error of one batch."""
        settings = self.settings.network
        self.network.meet(step.state)
        unit = self._unit.note(step.reward)
        place = self._steps % settings.replay_size
        self._memory[place : place + 1] = [step]
        self._steps += 1
        drawn = self.rng.integers(len(self._memory), size=settings.batch_size).tolist()
        batch = [self._memory[index] for index in drawn]
        states, actions, rewards, next_states, terminated, _, _ = zip(*batch, strict=True)
        futures = np.where(terminated, 0.0, self._target.predict(next_states).max(axis=1))
        targets = np.divide(rewards, unit) + self.settings.discount * futures
        slopes = q_slopes(self.network.predict(states), actions, targets)
        self.network.move(self._optimiser.change(self.network.gradient(states, slopes)))
        if self._steps % settings.target_period == 0:
            self._target = self.network.copy()


class A3c(_NetworkAgent):
    """Workers act on copies of a network and send it their gradients (Mnih et al., 2016).

    The network's last output is the state's value.
    """

    _further_outputs = 1

    def __init__(self, spaces: Spaces, settings: AgentSettings, rng: np.random.Generator) -> None:
        super().__init__(spaces, settings, rng)
        self.workers = settings.network.workers
        self._copies = [self.network.copy() for _ in range(self.workers)]
        self._pending: list[list[Step]] = [[] for _ in range(self.workers)]

    def act(self, state: int, worker: int = 0) -> int:
        """Draw an action from the worker's copy of the policy."""
        return self.sample(softmax(self._copies[worker].predict([state])[0, :-1].tolist()))

    def learn(self, step: Step) -> None:
        """Collect a worker's step. Once it has enough, update the network and copy it anew."""
        settings = self.settings.network
        self.network.meet(step.state)
        unit = self._unit.note(step.reward)
        own, steps = self._copies[step.worker], self._pending[step.worker]
        steps.append(step)
        if len(steps) < settings.update_period and not step.last:
            return
        returns = [0.0 if step.terminated else own.predict([step.next_state])[0, -1]]
        for earlier in reversed(steps):
            returns.append(earlier.reward / unit + self.settings.discount * returns[-1])
        states, actions, *_ = zip(*steps, strict=True)
        slopes = actor_critic_slopes(
            own.predict(states), actions, np.array(returns[:0:-1]), settings.entropy
        )
        self.network.move(self._optimiser.change(own.gradient(states, slopes)))
        self._copies[step.worker] = self.network.copy()
        steps.clear()


def q_slopes(outputs: Matrix, actions: Sequence[int], targets: Vector) -> Matrix:
    """Return the derivative by the outputs of the mean of (Q(s, a) − target)² / 2."""
    taken = np.arange(len(actions)), np.array(actions)
    slopes = np.zeros_like(outputs)
    slopes[taken] = (outputs[taken] - targets) / len(actions)
    return slopes


def actor_critic_slopes(
    outputs: Matrix, actions: Sequence[int], returns: Vector, entropy_weight: float
) -> Matrix:
    """Return the derivative by the outputs of Σ −A log π(a | s) − weight · H(π) + (V − R)² / 2.

    The advantage A = R − V counts as a constant.
    """
    logits = outputs[:, :-1] - outputs[:, :-1].max(axis=1, keepdims=True)
    logs = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    policy = np.exp(logs)
    entropy = -(policy * logs).sum(axis=1, keepdims=True)
    advantages = returns - outputs[:, -1]
    actor = policy * (advantages[:, None] + entropy_weight * (logs + entropy))
    actor[np.arange(len(actions)), np.array(actions)] -= advantages
    return np.column_stack([actor, -advantages])
