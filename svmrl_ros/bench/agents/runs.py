"""The parts of the study, and the file that keeps their results."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from svmrl_ros.agents.settings import ACTORS
from svmrl_ros.bench.agents import kernel_runs
from svmrl_ros.bench.agents.deep import train_deep
from svmrl_ros.bench.agents.judge import THRESHOLDS, Check
from svmrl_ros.bench.agents.tiles import train_tiles
from svmrl_ros.bench.randomwalk.convergence import Convergence
from svmrl_ros.errors import InputError
from svmrl_ros.files import save_output

RESULTS_NAME = "results.json"
CHAINS = ("RandomWalk-v0", "RandomWalkLeft-v0")


class Case(NamedTuple):
    """One run."""

    part: str
    agent: str
    task: str
    seed: int


class Part(NamedTuple):
    """Runs that are made alike.

    Attributes:
        run: Takes an agent, a task and a seed, and returns rows of the type `row`.
    """

    agents: Sequence[str]
    tasks: Sequence[str]
    run: Callable[[str, str, int], Sequence[Any]]
    row: type


_TASKS = tuple(THRESHOLDS)
PARTS = {
    "krls_q": Part(["krls_q"], _TASKS, kernel_runs.train_kernel_agent, Check),
    "late": Part(["krls_q"], _TASKS, kernel_runs.late_returns, kernel_runs.LateReturn),
    "online": Part(["online"], _TASKS, kernel_runs.train_kernel_agent, Check),
    "actors": Part(ACTORS, _TASKS, kernel_runs.train_kernel_agent, Check),
    "tiles": Part(["tiles"], _TASKS, lambda _, task, seed: train_tiles(task, seed), Check),
    "deep": Part(["dqn", "ppo"], _TASKS, train_deep, Check),
    "chain": Part(
        tuple(kernel_runs.CHAIN_AGENTS),
        CHAINS,
        lambda *run: [kernel_runs.converge_on_chain(*run)],
        Convergence,
    ),
    "cost": Part(["krls_q", ACTORS[0]], _TASKS[:1], kernel_runs.step_costs, kernel_runs.StepCost),
}

Results = dict[Case, Sequence[Any]]


def cases(part: str, seeds: range, deep_seeds: int) -> Iterator[Case]:
    """Yield the runs of one part."""
    count = {"deep": deep_seeds, "online": deep_seeds, "cost": 1}.get(part, len(seeds))
    for agent in PARTS[part].agents:
        for task in PARTS[part].tasks:
            for seed in range(seeds.start, seeds.start + count):
                yield Case(part, agent, task, seed)


def run_case(case: Case) -> Sequence[Any]:
    """Make one run."""
    return PARTS[case.part].run(case.agent, case.task, case.seed)


def save_results(folder: Path, results: Results) -> None:
    """Write every run's rows, with null for what was not reached."""
    runs = [
        {
            **case._asdict(),
            "rows": [
                {
                    name: None if math.isnan(value) else value
                    for name, value in row._asdict().items()
                }
                for row in rows
            ],
        }
        for case, rows in results.items()
    ]
    save_output(folder / RESULTS_NAME, json.dumps(runs) + "\n")


def load_results(folder: Path) -> Results:
    """Return the runs that an earlier study has saved."""
    path = folder / RESULTS_NAME
    try:
        return dict(map(_loaded, json.loads(path.read_text(encoding="utf-8"))))
    except OSError as error:
        problem = error.strerror
    except (ValueError, KeyError, TypeError, AttributeError):
        problem = "it does not hold this study's runs"
    raise InputError(f"--reuse: {path}: {problem}. Give the folder of an earlier `bench agents`.")


def _loaded(run: dict[str, Any]) -> tuple[Case, Sequence[Any]]:
    case, part = Case(*(run[name] for name in Case._fields)), PARTS[run["part"]]
    if case.agent not in part.agents or case.task not in part.tasks or not run["rows"]:
        raise ValueError(case)
    return case, [
        part.row(**{name: math.nan if value is None else value + 0 for name, value in row.items()})
        for row in run["rows"]
    ]
