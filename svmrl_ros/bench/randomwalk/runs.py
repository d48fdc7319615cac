"""Which runs the study makes, and what each one measures."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from svmrl_ros.agents.settings import AgentSettings, SvmSettings, TrainingSettings
from svmrl_ros.agents.task import Task
from svmrl_ros.agents.training import Training
from svmrl_ros.bench.randomwalk import paper
from svmrl_ros.bench.randomwalk.convergence import CONFIRMING_EPISODES, MAX_EPISODES, converge
from svmrl_ros.bench.randomwalk.expected_return import ExpectedReturn
from svmrl_ros.bench.randomwalk.tasks import DETERMINISTIC, RANDOM, StudyTask, chain

LEARNING_RATES = (1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0)
STARTS = ("zero", "logistic")
# A failing run would take up to 500,000 steps, and half of those from a logistic start fail.
RATE_STUDY_STEPS = 20_000
RETURN_EPISODES = 300
RETURN_WINDOW = 100
_SEEDS_IN_A_CASE = 20


class Entrant(NamedTuple):
    """An algorithm with its settings, under the name that the tables give it."""

    name: str
    algo: str
    settings: AgentSettings = AgentSettings()


def plain(*algos: str) -> tuple[Entrant, ...]:
    """Return algorithms with their default settings."""
    return tuple(Entrant(algo, algo) for algo in algos)


def svm_entrant(start: str, rate: float) -> Entrant:
    """Return `svm_a2c` with this start and learning rate."""
    settings = AgentSettings(svm=SvmSettings(learning_rate=rate, start=start))
    return Entrant(f"{start} start, β = {rate:g}", "svm_a2c", settings)


# From Q = 0 plain Q-learning explores only by chance, so here it gets an optimistic start.
_DETERMINISTIC_Q = Entrant("q", "q", AgentSettings(first_value=0.01, critic_step=1, discount=0.95))
_SLIPPERY_Q = Entrant("q", "q", AgentSettings(first_value=0.01, critic_step=0.3, discount=0.99))
DETERMINISTIC_ENTRANTS = (
    *plain("svm_a2c_gated", "q_replay_repeat", "q_replay_tally", "q_replay"),
    _DETERMINISTIC_Q,
)
RANDOM_ALGORITHMS = ("svm_a2c_gated", "q_replay_repeat", "q")


class Case(NamedTuple):
    """Runs of one entrant on one task, which is a chain's size or the name of another."""

    study: str
    task: int | str
    entrant: Entrant
    seeds: range


class Run(NamedTuple):
    """One seed's result. What was not measured, or not reached, is NaN.

    Attributes:
        mean_return: Over the last episodes of the training, exploration included.
        greedy_return: The exact expected return of the final greedy policy.
    """

    study: str
    task: int | str
    entrant: str
    seed: int
    episodes: float = math.nan
    steps: float = math.nan
    accuracy: float = math.nan
    mean_return: float = math.nan
    greedy_return: float = math.nan


def cases(seeds: int) -> Iterator[Case]:
    """Yield the whole study, with its longest cases first. Its costly parts get fewer seeds."""
    few = math.ceil(seeds / 10)
    rates = tuple(svm_entrant(start, rate) for start in STARTS for rate in LEARNING_RATES)
    logistic = (svm_entrant("logistic", SvmSettings.learning_rate),)
    switching = [name for name in DETERMINISTIC if name.startswith("Switching")]
    slippery = [name for name in RANDOM if name.startswith("Slippery")]
    for study, tasks, entrants, count in (
        ("logistic", paper.SIZES, logistic, seeds // 40),
        ("return", RANDOM, plain(*RANDOM_ALGORITHMS[:-1]), seeds),
        ("return", slippery, (_SLIPPERY_Q,), seeds),
        ("return", ["Taxi"], (_DETERMINISTIC_Q,), seeds),
        ("rate", paper.SIZES, rates, few),
        ("switch", switching, plain("svm_a2c"), few),
        ("steps", DETERMINISTIC, DETERMINISTIC_ENTRANTS, seeds),
        ("chain", paper.SMALL_SIZES, plain("dqn", "a3c"), few),
        ("chain", paper.SIZES, plain(*paper.TABLE_3), seeds),
        ("mirrored", paper.SIZES, plain("svm_a2c"), seeds),
    ):
        for task in tasks:
            for entrant in entrants:
                for first in range(0, count, _SEEDS_IN_A_CASE):
                    yield Case(study, task, entrant, range(count)[first : first + _SEEDS_IN_A_CASE])


def run_case(case: Case) -> list[Run]:
    """Make the runs of one case."""
    if case.study == "return":
        return list(_returns(case))
    runs = []
    for number in case.seeds:
        if isinstance(case.task, int):
            # Each size has seeds of its own, so that the terms of a sum are independent.
            seed, task = 100 * number + case.task, chain(case.task, case.study == "mirrored")
        else:
            seed, task = number, DETERMINISTIC[case.task](number)
        assert task.paths is not None
        training = training_on(task, case.entrant, seed, MAX_EPISODES + CONFIRMING_EPISODES)
        budget = RATE_STUDY_STEPS if case.study in ("rate", "switch") else None
        result = converge(training, task.paths, budget)
        runs.append(Run(case.study, case.task, case.entrant.name, seed, *result))
    return runs


def training_on(task: StudyTask, entrant: Entrant, seed: int, episodes: int) -> Training:
    """Return the same training that `svmrl train` runs."""
    settings = TrainingSettings(
        shape=task.shape,
        max_steps=task.max_steps,
        algo=entrant.algo,
        episodes=episodes,
        seed=seed,
        agent=entrant.settings,
    )
    return Training(settings, lambda settings: Task(task.environment(), settings))


def _returns(case: Case) -> Iterator[Run]:
    task = RANDOM[str(case.task)](0)
    expected = ExpectedReturn(task)
    for seed in case.seeds:
        training = training_on(task, case.entrant, seed, RETURN_EPISODES)
        returns = [episode.total_reward for episode in training.run()]
        yield Run(
            case.study,
            case.task,
            case.entrant.name,
            seed,
            mean_return=fmean(returns[-RETURN_WINDOW:]),
            greedy_return=expected.of(training.agent.greedy),
        )
