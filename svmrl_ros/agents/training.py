"""The one training loop, which serves every agent."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmrl_ros.agents.agent import Agent, Step
from svmrl_ros.agents.gated import GatedSvmA2c, RepeatingReplayQ, ReplayQ, TallyingReplayQ
from svmrl_ros.agents.krls_q import KernelAgent, KernelSvmA2c, KrlsQ
from svmrl_ros.agents.neural import A3c, Dqn
from svmrl_ros.agents.online_krls_q import OnlineKrlsQ
from svmrl_ros.agents.refitted_svm_a2c import RefittedSvmA2c
from svmrl_ros.agents.settings import TrainingSettings
from svmrl_ros.agents.spaces import Spaces, State
from svmrl_ros.agents.svm_a2c import SvmA2c
from svmrl_ros.agents.tabular import A2c, QLearning, Sarsa, SarsaLambda
from svmrl_ros.agents.task import Task, make_task
from svmrl_ros.arrays import Vector
from svmrl_ros.errors import InputError

MAX_RATED_STATES = 2000
# Of continuous states, one in this many is kept to show the policy in, up to `MAX_RATED_STATES`.
SAMPLING_STEPS = 10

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
    "krls_q": KrlsQ,
}


def agent_type(settings: TrainingSettings, spaces: Spaces) -> type[Agent]:
    """Return the form of the algorithm that suits the settings and the task's states."""
    if settings.algo == "svm_a2c" and spaces.observed:
        return KernelSvmA2c
    if settings.algo == "svm_a2c" and settings.agent.actor != "classifier":
        return RefittedSvmA2c
    if settings.algo == "krls_q" and settings.agent.krls.rule == "online":
        return OnlineKrlsQ
    if settings.algo != "krls_q" and spaces.observed:
        raise InputError(
            f"algo: {settings.algo} needs Discrete states, and those of {settings.env} are "
            "continuous. Use krls_q or svm_a2c."
        )
    return ALGORITHMS[settings.algo]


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
    state: State | None = None
    steps: int = 0
    total_reward: float = 0.0

    def current(self) -> State:
        """Return the state to act in, which between episodes is the start of the next."""
        if self.state is None:
            self.state, self.seed = self.task.reset(self.seed), None
        return self.state

    def take(self, action: int) -> Step:
        """Act in the current state."""
        state = self.state
        self.state, reward, terminated, truncated = self.task.step(action)
        self.steps += 1
        self.total_reward += reward
        last = terminated or truncated or self.steps >= self.task.max_steps
        return Step(state, action, reward, self.state, terminated, last, self.number)

    def end_episode(self, terminated: bool) -> Episode:
        """Return the episode that the last step ended."""
        episode = Episode(self.steps, self.total_reward, terminated)
        self.state, self.steps, self.total_reward = None, 0, 0.0
        return episode


class Training:
    """An agent and its environments, one for each worker, which take turns as the seed says.

    Every episode that is begun is finished, so there is exactly one reset for each.

    Attributes:
        steps: The steps of all workers so far, without those of the greedy episodes.
        greedy_episodes: Those that follow the training, with neither exploration nor learning.
        visited: The discrete states in which the agent has acted.
        sampled: Some of the continuous states in which it has. The list only grows.
    """

    def __init__(
        self, settings: TrainingSettings, make: Callable[[TrainingSettings], Task] = make_task
    ) -> None:
        self.settings = settings
        agent_seed, turn_seed, task_seed = np.random.SeedSequence(settings.seed).spawn(3)
        self.task = make(settings)
        self.agent = agent_type(settings, self.task.spaces)(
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
        self.greedy_episodes: list[Episode] = []
        self._greedy_worker = _Worker(0, self.task, None)
        self.steps = 0
        self.visited: set[int] = set()
        self.sampled: list[Vector] = []

    @property
    def finished(self) -> bool:
        """Whether all episodes have been run."""
        return not self._workers and len(self.greedy_episodes) == self.settings.greedy_episodes

    def step(self) -> Episode | None:
        """Act once. Return the training episode that this ends, if any."""
        workers = self._workers
        if not workers:
            self._greedy_step()
            return None
        worker = workers[int(self._turns.random() * len(workers)) if len(workers) > 1 else 0]
        state = worker.current()
        if not self.task.spaces.observed:
            self.visited.add(state)
        elif self.steps % SAMPLING_STEPS == 0 and len(self.sampled) < MAX_RATED_STATES:
            self.sampled.append(state)
        step = worker.take(self.agent.act(state, worker.number))
        self.steps += 1
        self.agent.learn(step)
        return self._end_episode(worker, step.terminated) if step.last else None

    def run(self) -> Iterator[Episode]:
        """Train to the end, and yield each episode as it is finished."""
        while not self.finished:
            if episode := self.step():
                yield episode

    def policy(self) -> dict[int, Sequence[int]]:
        """Return the greedy actions of every state, or on a large task of every visited state."""
        count = self.task.spaces.states
        states = range(count) if count <= MAX_RATED_STATES else sorted(self.visited)
        return {state: self.agent.greedy(state) for state in states}

    def sampled_actions(self) -> list[int]:
        """Return the environment's number for the greedy action in each state of `sampled`."""
        assert isinstance(self.agent, KernelAgent)
        return self.agent.policy.actions(np.array(self.sampled))

    def close(self) -> None:
        """Release the environments."""
        with ExitStack() as stack:
            for task in self._tasks:
                stack.callback(task.close)

    def _greedy_step(self) -> None:
        worker = self._greedy_worker
        step = worker.take(self.agent.greedy(worker.current())[0])
        if step.last:
            self.greedy_episodes.append(worker.end_episode(step.terminated))

    def _end_episode(self, worker: _Worker, terminated: bool) -> Episode:
        self.episodes.append(worker.end_episode(terminated))
        if self._unclaimed:
            self._unclaimed -= 1
        else:
            self._workers.remove(worker)
        return self.episodes[-1]
