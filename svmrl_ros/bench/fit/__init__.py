"""`svmrl excite` and `svmrl fit` on simulated arms, whose true parameters are known."""

import argparse
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from svmrl_ros.bench.fit import long_log
from svmrl_ros.bench.fit.runs import KINDS, RIGID, Result, run
from svmrl_ros.bench.geared.runs import Case
from svmrl_ros.bench.mismatch import add_arms
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.recording.text import text_table
from svmrl_ros.sim.drives import DRIVES

RATE = 500.0
FOUND = ("Arm", *(f"{kind}: {what}" for kind in KINDS for what in ("median, %", "worst", "held")))
TRACKED = (
    "Arm",
    "computed_torque, mm",
    "identified",
    "First move, fresh",
    "loaded",
    "after a minute",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_arms(parser)
    parser.add_argument(
        "--drives", nargs="*", choices=(RIGID, *DRIVES), default=[RIGID, "rough", "geared"]
    )
    add_count(parser, "--seeds", 10, "fits of each arm and drive")
    add_count(parser, "--tracking-seeds", 5, "of which so many go on to track")
    parser.add_argument(
        "--minutes", nargs="*", type=int, default=[6, 60], metavar="N", help="lengths of long logs"
    )
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the study, and write its page."""
    cells = list(product(arguments.urdf, arguments.drives))
    jobs = [
        (Case(urdf, drive, RATE, seed, {}), seed < arguments.tracking_seeds)
        for (urdf, drive), seed in product(cells, range(arguments.seeds))
    ]
    results = iter(sweep(run, jobs, "fit", arguments.jobs, arguments.scheduler))
    groups = {
        f"{Path(urdf).stem}, {drive}": [next(results) for _ in range(arguments.seeds)]
        for urdf, drive in cells
    }
    tables: dict[tuple[str, ...], list[Any]] = {
        FOUND: [[name, *_found(group)] for name, group in groups.items()],
        TRACKED: [
            [name, *np.median([r.computed_torque + r.first_move for r in group if r.first_move], 0)]
            for name, group in groups.items()
        ],
        long_log.HEADER: [],
    }
    for minutes in arguments.minutes:
        with tempfile.TemporaryDirectory(dir=out) as folder:
            tables[long_log.HEADER] += long_log.costs(Path(folder), 60 * minutes)
    page = Page("Fits to simulated arms")
    for header, rows in tables.items():
        page.table(header, rows)
        print(text_table(header, rows))
    page.save(out / REPORT_NAME)
    return 0


def _found(results: list[Result]) -> list[float]:
    """Return for each kind the median and the worst error, and the intervals that hold, in %."""
    cells = []
    for kind in KINDS:
        errors = [result.errors[kind] for result in results]
        cells += [np.median(errors), np.max(errors), np.mean([r.held[kind] for r in results])]
    return [100 * float(cell) for cell in cells]
