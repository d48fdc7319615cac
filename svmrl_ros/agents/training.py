"""The one training loop, which serves every agent."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmrl_ros.agents.agent import Agent, Step
from svmrl_ros.agents.gated import GatedSvmA2c, RepeatingReplayQ, ReplayQ, TallyingReplayQ
from svmrl_ros.agents.neural import A3c, Dqn
from svmrl_ros.agents.settings import TrainingSettings
from svmrl_ros.agents.svm_a2c import SvmA2c
from svmrl_ros.agents.tabular import A2c, QLearning, Sarsa, SarsaLambda
from svmrl_ros.agents.task import Task, make_task

MAX_RATED_STATES = 2000

ALGORITHMS: dict[str, type[Agent]] = {
    "svm_a2c": SvmA2c,
    "svm_a2c_gated": GatedSvmA2c,
    "q": QLearning,
    "sarsa": Sarsa,
    "sarsa_lambda": SarsaLambda,
    "a2c": A2c,
    "dqn": Dqn,
    "a3c": A3c,
    "q_replay": ReplayQ,
    "q_replay_repeat": RepeatingReplayQ,
    "q_replay_tally": TallyingReplayQ,
}


class Episode(NamedTuple):
    """A finished episode. One that has not terminated was cut off."""

    steps: int
    total_reward: float
    terminated: bool


@dataclass(slots=True)
class _Worker:
    """One environment, and its episode so far. `state` is None between episodes."""

    number: int
    task: Task
    seed: int | None
    state: int | None = None
    steps: int = 0
    total_reward: float = 0.0


class Training:
    """An agent and its environments, one for each worker, which take turns as the seed says.

    Every episode that is begun is finished, so there is exactly one reset for each.

    Attributes:
        steps: The steps of all workers so far.
        visited: The states in which the agent has acted.
    """

    def __init__(
        self, settings: TrainingSettings, make: Callable[[TrainingSettings], Task] = make_task
    ) -> None:
        self.settings = settings
        agent_seed, turn_seed, task_seed = np.random.SeedSequence(settings.seed).spawn(3)
        self.task = make(settings)
        self.agent = ALGORITHMS[settings.algo](
            self.task.spaces, settings.agent, np.random.default_rng(agent_seed)
        )
        self._tasks = [self.task, *(make(settings) for _ in range(1, self.agent.workers))]
        seeds = task_seed.generate_state(len(self._tasks)).tolist()
        self._workers = [
            _Worker(number, task, seeds[number])
            for number, task in enumerate(self._tasks[: settings.episodes])
        ]
        self._turns = np.random.default_rng(turn_seed)
        self._unclaimed = settings.episodes - len(self._workers)
        self.episodes: list[Episode] = []
        self.steps = 0
        self.visited: set[int] = set()

    @property
    def finished(self) -> bool:
        """Whether all episodes have been run."""
        return not self._workers

    def step(self) -> Episode | None:
        """Act once and learn from it. Return the episode that this ends, if any."""
        workers = self._workers
        worker = workers[int(self._turns.random() * len(workers)) if len(workers) > 1 else 0]
        state = worker.state
        if state is None:
            state, worker.seed = worker.task.reset(worker.seed), None
        self.visited.add(state)
        action = self.agent.act(state, worker.number)
        next_state, reward, terminated, truncated = worker.task.step(action)
        self.steps += 1
        worker.steps += 1
        worker.total_reward += reward
        worker.state = next_state
        last = terminated or truncated or worker.steps >= worker.task.max_steps
        self.agent.learn(Step(state, action, reward, next_state, terminated, last, worker.number))
        return self._end_episode(worker, terminated) if last else None

    def run(self) -> Iterator[Episode]:
        """Train to the end, and yield each episode as it is finished."""
        while self._workers:
            if episode := self.step():
                yield episode

    def policy(self) -> dict[int, Sequence[int]]:
        """Return the greedy actions of every state, or on a large task of every visited state."""
        count = self.task.spaces.states
        states = range(count) if count <= MAX_RATED_STATES else sorted(self.visited)
        return {state: self.agent.greedy(state) for state in states}

    def close(self) -> None:
        """Release the environments."""
        with ExitStack() as stack:
            for task in self._tasks:
                stack.callback(task.close)

    def _end_episode(self, worker: _Worker, terminated: bool) -> Episode:
        self.episodes.append(Episode(worker.steps, worker.total_reward, terminated))
        worker.state, worker.steps, worker.total_reward = None, 0, 0.0
        if self._unclaimed:
            self._unclaimed -= 1
        else:
            self._workers.remove(worker)
        return self.episodes[-1]
