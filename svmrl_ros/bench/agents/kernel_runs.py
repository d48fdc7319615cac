"""The kernel agents' runs, which are the trainings that `svmrl train` makes."""

import time
import tracemalloc
from typing import Any, NamedTuple

from svmrl_ros.agents.krls_q import KernelAgent
from svmrl_ros.agents.settings import ACTORS, TrainingSettings
from svmrl_ros.agents.training import Training
from svmrl_ros.bench.agents.judge import STEP_LIMIT, Check, Judge, Policy
from svmrl_ros.bench.randomwalk.convergence import Convergence, converge
from svmrl_ros.bench.randomwalk.runs import Entrant, training_on
from svmrl_ros.bench.randomwalk.tasks import chain

KERNEL_AGENTS: dict[str, dict[str, Any]] = {
    "krls_q": {"algo": "krls_q"},
    "online": {"algo": "krls_q", "agent.krls.rule": "online"},
    **{actor: {"algo": "svm_a2c", "agent.actor": actor} for actor in ACTORS},
}
CHAIN_AGENTS = {"q": {"algo": "q"}, **{actor: KERNEL_AGENTS[actor] for actor in ACTORS}}
CHAIN_STATES = 29
LATE_STEPS = (STEP_LIMIT, 2 * STEP_LIMIT)
COST_STEPS = (10_000, 100_000)
# Steps over which a cost is averaged, which hold a few fits.
COST_WINDOW = 3000
_ENDLESS = 1_000_000


class StepCost(NamedTuple):
    """What a training costs from some step on.

    Attributes:
        mean, longest: The CPU time of a step in seconds, with the environment's.
        held, peak: The bytes that the training holds between steps, and at most within one.
    """

    steps: int
    mean: float
    longest: float
    held: int
    peak: int


class LateReturn(NamedTuple):
    """The greedy policy's mean return long after it first met the threshold."""

    steps: int
    mean_return: float


def train_kernel_agent(agent: str, task: str, seed: int) -> list[Check]:
    """Train until the judge has seen enough, or without success for `STEP_LIMIT` steps."""
    judge = Judge(task, seed)
    training = Training(_settings(KERNEL_AGENTS[agent], task, seed))
    while not judge.satisfied and (judge.reached is not None or judge.due <= STEP_LIMIT):
        judge.check(_policy_after(training, judge.due))
    return judge.checks


def late_returns(agent: str, task: str, seed: int) -> list[LateReturn]:
    """Return the result at each of `LATE_STEPS`."""
    judge = Judge(task, seed)
    training = Training(_settings(KERNEL_AGENTS[agent], task, seed))
    return [
        LateReturn(steps, judge.mean_return(_policy_after(training, steps))) for steps in LATE_STEPS
    ]


def converge_on_chain(agent: str, task: str, seed: int) -> Convergence:
    """Train on a chain as the RandomWalk study does."""
    settings = TrainingSettings().updated(CHAIN_AGENTS[agent])
    walk = chain(CHAIN_STATES, task == "RandomWalkLeft-v0")
    assert walk.paths is not None
    entrant = Entrant(agent, settings.algo, settings.agent)
    return converge(training_on(walk, entrant, seed, _ENDLESS), walk.paths)


def step_costs(agent: str, task: str, seed: int) -> list[StepCost]:
    """Return the cost at each of `COST_STEPS`. Tracing memory is slow, so it has its own run."""
    settings = _settings(KERNEL_AGENTS[agent], task, seed)
    timed = Training(settings)
    times = [_window(timed, steps) for steps in COST_STEPS]
    tracemalloc.start()
    try:
        traced, costs = Training(settings), []
        for steps, (mean, longest) in zip(COST_STEPS, times, strict=True):
            _window(traced, steps)
            costs.append(StepCost(steps, mean, longest, *tracemalloc.get_traced_memory()))
    finally:
        tracemalloc.stop()
    return costs


def _policy_after(training: Training, steps: int) -> Policy:
    while training.steps < steps:
        training.step()
    assert isinstance(training.agent, KernelAgent)
    return training.agent.policy.actions


def _window(training: Training, first: int) -> tuple[float, float]:
    _policy_after(training, first)
    tracemalloc.reset_peak()
    longest = 0.0
    start = now = time.process_time()
    for _ in range(COST_WINDOW):
        training.step()
        before, now = now, time.process_time()
        longest = max(longest, now - before)
    return (now - start) / COST_WINDOW, longest


def _settings(values: dict[str, Any], task: str, seed: int) -> TrainingSettings:
    return TrainingSettings(env=task, seed=seed, episodes=_ENDLESS).updated(values)
