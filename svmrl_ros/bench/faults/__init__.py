"""Kills, freezes, lost states and clock steps, at random and in pairs, on simulated time."""

import argparse
from functools import partial
from pathlib import Path

from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.faults.runs import FAULTS, MAX_TRAVEL, Result, load_model, run
from svmrl_ros.bench.mismatch import add_arms
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.recording.text import cell_text

HEADER = (
    "Fault",
    "Runs",
    "Longest gap, ms",
    *(f"Furthest from {speed} rad/s, rad" for speed in MAX_TRAVEL),
    "Paths finished",
    "Runs that failed",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_arms(parser)
    add_count(parser, "--runs", 10_000, "runs, each with a seed of its own")
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the campaign, write its page and its runs, and fail if any run did."""
    for urdf in arguments.urdf:
        load_model(urdf)
    work = partial(run, urdfs=arguments.urdf)
    results = sweep(work, range(arguments.runs), "faults", arguments.jobs, arguments.scheduler)
    groups = {name: [r for r in results if [f.name for f in r.faults] == [name]] for name in FAULTS}
    groups["two faults"] = [result for result in results if len(result.faults) > 1]
    rows = [_row(name, group) for name, group in groups.items() if group]
    page = Page("Faults in simulated time")
    page.table(
        HEADER, rows, "The furthest that a joint went while the controller was not tracking."
    )
    page.save(out / REPORT_NAME)
    write_csv(out / "runs.csv", Result._fields, results)
    for row in (HEADER, *rows):
        print("; ".join(map(cell_text, row)))
    failed = [result for result in results if result.problems]
    for result in failed:
        print(f"Seed {result.seed} on {result.arm}: {'; '.join(result.problems)}")
    return int(bool(failed))


def _row(name: str, results: list[Result]) -> tuple[str | float, ...]:
    travels = (max([0.0, *(r.travel for r in results if r.speed == speed)]) for speed in MAX_TRAVEL)
    return (
        name,
        len(results),
        1000 * max(result.gap for result in results),
        *travels,
        sum(result.finished for result in results),
        sum(bool(result.problems) for result in results),
    )
