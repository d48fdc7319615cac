"""What the controller costs beside the middleware, and KRLS beside dlib's, in one run."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from svmrl_ros.arrays import Vector
from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.krls_speed import time_updates
from svmrl_ros.bench.speed import ros_timing
from svmrl_ros.bench.speed.start import start_seconds
from svmrl_ros.bench.sweep import add_count
from svmrl_ros.cli.bringup.processes import require_ros
from svmrl_ros.recording.page import Page, new_figure, png
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.recording.text import cell_text
from svmrl_ros.sim.settings import two_link

HEADER = ("What", "Ours", "Baseline", "Which baseline", "Ours / baseline")
OURS = "krls_ff, with guard and recorder"
# Our nodes and the echoes take turns, so that a machine whose pace drifts favours neither.
ROUNDS = 3

Row = tuple[str, float, float | None, str, float | None]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the study's options."""
    add_count(parser, "--seconds", 60, "time at 1 kHz for each node")
    parser.add_argument("--no-krls", action="store_true", help="leave out the rows against dlib")


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Measure, print the table, and write it as a page and as CSV."""
    require_ros()
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        rows = _lockstep_rows(Path(scratch), arguments.seconds)
        ours, imports = start_seconds(Path(scratch), max(arguments.seconds // 12, 1))
        rows += [_row("A one-episode run, s", ours, took, name) for name, took in imports.items()]
        waits = _latencies(Path(scratch), arguments.seconds)
    rows += _latency_rows(waits)
    for size, ours, block, dlib in () if arguments.no_krls else time_updates():
        theirs = None if dlib is None else 1e6 * dlib
        rows.append(_row(f"KRLS update at {size} entries, µs", 1e6 * ours, theirs, "dlib"))
        rows.append(_row("The same through update_many, µs", 1e6 * block, theirs, "dlib"))

    figure = _plot(waits)
    (out / "latency.png").write_bytes(png(figure))
    page = Page("Speed")
    page.table(HEADER, rows)
    page.figure(figure, "From sending a state to receiving a command, at 1 kHz on 7 joints.")
    page.save(out / REPORT_NAME)
    write_csv(out / "speed.csv", HEADER, rows)
    for row in (HEADER, *rows):
        cells: list[Any] = [cell_text(cell) for cell in row]
        print("{:<44} {:>9} {:>9}  {:<26} {}".format(*cells))
    return 0


def _row(what: str, ours: float, theirs: float | None, baseline: str) -> Row:
    return what, ours, theirs, baseline, ours / theirs if theirs else None


def _echo_name(executor: str) -> str:
    return f"echo, {executor} executor"


def _lockstep_rows(folder: Path, seconds: int) -> list[Row]:
    what = "Lockstep steps a second with krls_q"
    ours = ros_timing.lockstep_steps_per_second(folder / "lockstep", max(seconds // 3, 1))
    rows = [
        _row("Peak memory of a lockstep process, MB", ros_timing.peak_child_megabytes(), None, ""),
        _row(what, ours, two_link()[1].rate, "real time"),
    ]
    for executor in ros_timing.executors():
        echo = ros_timing.echo_steps_per_second(folder, seconds / 10, executor)
        rows.append(_row(what, ours, echo, _echo_name(executor)))
    return rows


def _latencies(folder: Path, seconds: int) -> dict[str, Vector]:
    echoes = {_echo_name(executor): executor for executor in ros_timing.executors()}
    waits: dict[str, list[Vector]] = {name: [] for name in (OURS, *echoes)}
    for number in range(ROUNDS):
        plan = ros_timing.latency_plan(folder / f"round_{number}")
        for name, found in waits.items():
            found.append(ros_timing.latencies(plan, seconds / ROUNDS, echoes.get(name, "")))
    return {name: np.concatenate(found) for name, found in waits.items()}


def _latency_rows(waits: dict[str, Vector]) -> list[Row]:
    measures = {
        "State to command, median, µs": lambda wait: 1e6 * np.median(wait),
        "State to command, 99th percentile, µs": lambda wait: 1e6 * np.percentile(wait, 99),
        "State to command, longest, µs": lambda wait: 1e6 * wait.max(),
        "States not answered before the next, %": lambda wait: (
            100 * np.mean(wait > 1 / ros_timing.RATE)
        ),
    }
    return [
        _row(what, float(measure(waits[OURS])), float(measure(wait)), name)
        for what, measure in measures.items()
        for name, wait in waits.items()
        if name != OURS
    ]


def _plot(waits: dict[str, Vector]) -> Figure:
    figure, ((axes,),) = new_figure(row_height=3.6)
    for name, wait in waits.items():
        axes.loglog(1e6 * np.sort(wait), np.arange(len(wait), 0, -1) / len(wait), label=name)
    axes.axvline(1e6 / ros_timing.RATE, color="gray", linestyle=":", label="the next state")
    axes.set(xlabel="State to command, µs", ylabel="Share of states that waited longer")
    axes.legend()
    return figure
