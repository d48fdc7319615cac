"""What becomes of a moving arm when things fail, with real processes and default settings."""

import argparse
import math
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from svmrl_ros.bench import sweep
from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.faults.runs import MAX_GAP_SECONDS
from svmrl_ros.bench.mismatch import IIWA
from svmrl_ros.bench.stops.cell import Cell, CellSettings
from svmrl_ros.bench.stops.processes import TrialError
from svmrl_ros.bench.stops.rows import ROWS
from svmrl_ros.bench.stops.trial import Trial
from svmrl_ros.cli.bringup.processes import require_ros
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.recording.page import Page, new_figure
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.recording.text import cell_text

MEASURES = (
    "Longest gap, ms",
    "Furthest, rad",
    "Fastest, rad/s",
    "Largest torque step, Nm",
    "Driver late, ms",
)
HEADER = ("Arm", "Event", "Trials", "Failed", *MEASURES, "Also", "Problems")
TRIAL_HEADER = ("Arm", "Row", "Trial", *MEASURES, "Also", "Problems")
# Of these the row shows the sum, and of any other measure of its own the largest.
_COUNTED = ("activations", "paths given up")
_METHOD = (
    "The driver keeps wall time, applies the last torque for ever, and itself records the gaps "
    "between commands and the true motion. Its arm has friction, a payload, and links that are "
    "20 % heavier or lighter than the URDF says. Each figure is the worst of a row's trials."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the study's options."""
    parser.add_argument(
        "--urdf", nargs="+", default=[IIWA], metavar="FILE", help="the arms (default: a KUKA iiwa)"
    )
    parser.add_argument(
        "--rows",
        nargs="+",
        choices=ROWS,
        default=list(ROWS),
        metavar="ROW",
        help=f"any of {', '.join(ROWS)} (default: all, which takes about 2 hours)",
    )
    parser.add_argument(
        "--skip", nargs="+", choices=ROWS, default=[], metavar="ROW", help="rows to leave out"
    )
    parser.add_argument(
        "--trials",
        type=sweep.count,
        metavar="N",
        help="trials of each row but endurance (default: 10,000 of sigstop, 3 to 50 of the others)",
    )
    sweep.add_count(parser, "--minutes", 30, "the length of the row endurance")
    sweep.add_count(parser, "--seed", 1, "the seed of the arms' faults and the events")


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Make the trials one after another, and write a page. The status is 1 if any failed."""
    require_ros()
    # Nodes that hold an arm outlive a plain end of this process.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    results: dict[tuple[str, str], list[list[Any]]] = {}
    print("; ".join(HEADER))
    try:
        for urdf in arguments.urdf:
            for name in (
                name for name in ROWS if name in set(arguments.rows) - set(arguments.skip)
            ):
                found = results[urdf, name] = []
                found.extend(_trials(urdf, name, arguments, out))
                print("; ".join(map(cell_text, _summary(urdf, name, found))), flush=True)
    finally:
        # Also after Ctrl-C, since a row can take an hour.
        _report({key: found for key, found in results.items() if found}, out)
    return int(any(trial[-1] for found in results.values() for trial in found))


def _trials(urdf: str, name: str, arguments: argparse.Namespace, out: Path) -> Iterator[list[Any]]:
    """Yield each trial's measures and problems. A cell serves until one of them fails."""
    row, cell, seeds = ROWS[name], None, count(1000 * arguments.seed)
    trials = 1 if name == "endurance" else arguments.trials or row.trials
    settings = replace(CellSettings(str(Path(urdf).absolute())), **dict(row.cell))  # type: ignore[arg-type]
    with ExitStack() as stack:
        for number in tqdm(range(1, trials + 1), name, leave=False, unit="trial", disable=None):
            if cell is None:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=out)))
                cell = stack.enter_context(Cell(replace(settings, seed=next(seeds)), folder))
            rng = np.random.default_rng((arguments.seed, list(ROWS).index(name), number))
            trial = Trial(cell, rng, 60.0 * arguments.minutes, event=cell.driver.count)
            try:
                if not cell.commands:
                    cell.start_control()
                row.run(trial)
            except (TrialError, ProcessLookupError) as error:
                trial.problems.append(str(error))
            if trial.problems:
                _keep_evidence(trial, out / "failures" / f"{Path(urdf).stem}-{name}-{number}")
            if trial.problems or not trial.reusable:
                stack.close()
                cell = None
            measures = trial.gap * 1e3, trial.travel, trial.speed, trial.torque_step
            yield [*measures, trial.late * 1e3, trial.own, "; ".join(trial.problems)]


def _keep_evidence(trial: Trial, path: Path) -> None:
    """Write the log and the driver's record around the event, with times relative to it."""
    cell = trial.cell
    path.parent.mkdir(exist_ok=True)
    after = cell.driver.steps(trial.event)
    start = after["time"][0] if len(after) else time.monotonic()
    Path(f"{path}.log").write_text("\n".join([*trial.problems, cell.log(start)]), encoding="utf-8")
    steps = cell.driver.steps(max(trial.event - round(cell.settings.rate), 0))[:10_000]
    steps["time"] -= start
    names = steps.dtype.names or ()
    header = [
        f"{joint} {name}".strip()
        for name in names
        for joint in (cell.joints if steps[name].ndim > 1 else [""])
    ]
    write_csv(Path(f"{path}.csv"), header, np.column_stack([steps[n] for n in names]).tolist())


def _summary(urdf: str, name: str, trials: list[list[Any]]) -> list[Any]:
    row = ROWS[name]
    numbers = np.array([trial[:-1] for trial in trials], float)
    *worst, own = np.fmax.reduce(numbers)
    own = np.nansum(numbers[:, -1]) if row.own in _COUNTED else own
    also = "" if math.isnan(own) else f"{own:.3g} {row.own}"
    problems = Counter(trial[-1] for trial in trials if trial[-1])
    listed = ", ".join(f"{problem} ({times})" for problem, times in problems.items())
    return [Path(urdf).stem, row.event, len(trials), problems.total(), *worst, also, listed]


def _report(results: dict[tuple[str, str], list[list[Any]]], out: Path) -> None:
    if not results:
        return
    rows = [_summary(*key, trials) for key, trials in results.items()]
    page = Page("When things fail")
    page.paragraph(_METHOD)
    page.table(HEADER, rows)
    page.figure(_plot(results), "The longest time without a command in each trial.")
    page.save(out / REPORT_NAME)
    write_csv(out / "stops.csv", HEADER, rows)
    write_csv(
        out / "trials.csv",
        TRIAL_HEADER,
        (
            [Path(urdf).stem, name, number, *trial]
            for (urdf, name), trials in results.items()
            for number, trial in enumerate(trials, 1)
        ),
    )


def _plot(results: dict[tuple[str, str], list[list[Any]]]) -> Figure:
    names = list(dict.fromkeys(name for _, name in results))
    figure, ((axes,),) = new_figure(row_height=1.2 + 0.22 * len(names))
    for (_, name), trials in results.items():
        gaps = [trial[0] for trial in trials]
        axes.plot(gaps, [names.index(name)] * len(gaps), "o", color="C0", alpha=0.4)
    axes.axvline(1e3 * MAX_GAP_SECONDS, color="C3", label="the limit")
    timeout = 1e3 * ControllerSettings.stall_timeout
    axes.axvline(timeout, color="gray", linestyle=":", label="stall_timeout")
    axes.set_yticks(range(len(names)), [ROWS[name].event for name in names])
    axes.set(xscale="log", xlabel="Gap, ms", xlim=(1, None), ylim=(len(names) - 0.5, -0.5))
    axes.legend()
    return figure
