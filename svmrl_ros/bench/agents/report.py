"""The study's page, and a CSV file of all checks."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from svmrl_ros.bench.agents.judge import CHECKS_PER_DOUBLING, EPISODES, THRESHOLDS, Check
from svmrl_ros.bench.agents.kernel_runs import CHAIN_AGENTS, CHAIN_STATES, COST_WINDOW, LATE_STEPS
from svmrl_ros.bench.agents.runs import CHAINS, PARTS, Results
from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.files import MEGABYTE
from svmrl_ros.recording.page import Page, new_figure
from svmrl_ros.recording.run_folder import REPORT_NAME

NAMES = {
    "krls_q": "krls_q",
    "online": "krls_q, online rule",
    "classifier": "svm_a2c, classifier",
    "svr": "svm_a2c, svr",
    "twin": "svm_a2c, twin",
    "tiles": "Tile-coded Sarsa(λ)",
    "dqn": "DQN",
    "ppo": "PPO",
}


class Outcome(NamedTuple):
    """When a run first met the threshold, which is infinite if it never did.

    Attributes:
        later: The return at twice those steps, if the run went on that long.
    """

    steps: float
    seconds: float
    later: float | None


def outcome(task: str, checks: Sequence[Check]) -> Outcome:
    """Return a run's outcome."""
    for index, check in enumerate(checks):
        if check.mean_return >= THRESHOLDS[task]:
            later = checks[index + CHECKS_PER_DOUBLING :]
            return Outcome(check.steps, check.seconds, later[0].mean_return if later else None)
    return Outcome(math.inf, math.inf, None)


def write_report(out: Path, results: Results) -> None:
    """Write report.html and checks.csv, with whichever parts the results hold."""
    page = Page("Kernel agents on continuous states")
    judged = {case: rows for case, rows in results.items() if PARTS[case.part].row is Check}
    write_csv(
        out / "checks.csv",
        ("agent", "task", "seed", *Check._fields),
        ((*case[1:], *check) for case, checks in judged.items() for check in checks),
    )
    if judged:
        page.figure(
            _steps_figure(judged),
            f"The steps until {EPISODES} greedy episodes first meet the threshold: each run, and "
            "the median. A cross at the right edge stands for runs that never did.",
        )
        for task, threshold in THRESHOLDS.items():
            page.heading(f"{task}: a mean return of {threshold:g}")
            header = ("Agent", "Reached", "Steps", "Range", "CPU, s", "Return at twice the steps")
            page.table((*header, "Still there"), _task_rows(judged, task), "Medians of the runs.")
    if rows := list(_late_rows(results)):
        page.heading("krls_q much later")
        page.table(("Task", "Steps", "Median return", "Worst", "At the threshold"), rows)
    if rows := list(_chain_rows(results)):
        page.heading(f"The actors on a RandomWalk of {CHAIN_STATES} states")
        header = ("Agent", "Task", "Converged", "Episodes", "Steps", "Steps an episode afterwards")
        page.table(header, rows, "Means of the runs that converged. q is the critic alone.")
    if rows := list(_cost_rows(results)):
        page.heading("The cost of a step")
        header = ("Agent", "From step", "Mean, µs", "Longest, ms", "Held, MB", "Peak, MB")
        page.table(header, rows, f"CPU time and allocated memory over {COST_WINDOW:,} steps.")
    page.save(out / REPORT_NAME)


def _outcomes(judged: Results, task: str) -> dict[str, list[Outcome]]:
    found = {
        name: [outcome(task, rows) for case, rows in judged.items() if case[1:3] == (agent, task)]
        for agent, name in NAMES.items()
    }
    return {name: outcomes for name, outcomes in found.items() if outcomes}


def _task_rows(judged: Results, task: str) -> Iterator[Sequence[Any]]:
    for name, outcomes in _outcomes(judged, task).items():
        reached = [run.steps for run in outcomes if math.isfinite(run.steps)]
        later = [run.later for run in outcomes if run.later is not None]
        steps = median(run.steps for run in outcomes)
        yield (
            name,
            f"{len(reached)} of {len(outcomes)}",
            round(steps) if math.isfinite(steps) else None,
            f"{min(reached):,} to {max(reached):,}" if reached else None,
            median(run.seconds for run in outcomes) if math.isfinite(steps) else None,
            median(later) if later else None,
            f"{sum(value >= THRESHOLDS[task] for value in later)} of {len(later)}"
            if later
            else None,
        )


def _late_rows(results: Results) -> Iterator[Sequence[Any]]:
    for task, threshold in THRESHOLDS.items():
        runs = [rows for case, rows in results.items() if (case.part, case.task) == ("late", task)]
        for steps, column in zip(LATE_STEPS, zip(*runs, strict=True), strict=False):
            returns = [row.mean_return for row in column]
            met = sum(value >= threshold for value in returns)
            yield task, steps, median(returns), min(returns), f"{met} of {len(returns)}"


def _chain_rows(results: Results) -> Iterator[Sequence[Any]]:
    for agent in CHAIN_AGENTS:
        for task in CHAINS:
            runs = [rows[0] for case, rows in results.items() if case[:3] == ("chain", agent, task)]
            converged = [run for run in runs if not math.isnan(run.steps)]
            means = [fmean(column) for column in zip(*converged, strict=True)] or [math.nan] * 3
            if runs:
                yield agent, task, f"{len(converged)} of {len(runs)}", *means


def _cost_rows(results: Results) -> Iterator[Sequence[Any]]:
    for case, costs in results.items():
        for steps, mean, longest, held, peak in costs if case.part == "cost" else ():
            name = f"{NAMES[case.agent]} on {case.task}"
            yield name, steps, mean * 1e6, longest * 1e3, held / MEGABYTE, peak / MEGABYTE


def _steps_figure(judged: Results) -> Figure:
    figure, axes = new_figure(1, len(THRESHOLDS), row_height=3.4, sharex=True, sharey=True)
    never = 1.5 * max(checks[-1].steps for checks in judged.values())
    for panel, (task, threshold) in zip(axes[0], THRESHOLDS.items(), strict=True):
        for name, outcomes in _outcomes(judged, task).items():
            colour = f"C{list(NAMES.values()).index(name)}"
            steps = np.array([run.steps for run in outcomes])
            panel.semilogx(steps, [name] * len(steps), "o", color=colour, alpha=0.35)
            panel.semilogx(np.median(steps), name, "k|", markersize=16, markeredgewidth=2)
            if np.isinf(steps).any():
                panel.semilogx(never, name, "x", color=colour)
        panel.set(title=f"{task}: {threshold:g}", xlabel="Steps to reach it")
    axes[0, 0].invert_yaxis()
    return figure
