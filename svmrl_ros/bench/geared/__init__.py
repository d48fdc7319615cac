"""krls_ff with only the URDF, beside the best tuned observer and adaptive controller."""

import argparse
from pathlib import Path

import numpy as np

from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.geared.animation import animate, judged_frames
from svmrl_ros.bench.geared.arms import RANDOM, STUDIED_DRIVES
from svmrl_ros.bench.geared.rivals import RIVALS, best_gains, with_gains
from svmrl_ros.bench.geared.runs import MOVES, Case, Result, build, run
from svmrl_ros.bench.mismatch import add_arms
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.recording.text import cell_text

OURS = {"controller": "krls_ff"}
CONTROLLERS = ("krls_ff", *RIVALS)
# A CAN bus carries no more, in Hz.
CAN_RATE = 250.0
# The rivals' gains are searched for on this seed, on which nothing is measured.
SEARCH_SEED = 1000
HEADER = (
    "Arm",
    "Drive",
    *(f"{name}, mm" for name in CONTROLLERS),
    *(f"{name} / krls_ff" for name in RIVALS),
    "Torque noise, % of the limit",
    "Runs that oscillated or stopped",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_arms(parser)
    parser.add_argument(
        "--drives",
        nargs="+",
        choices=(*STUDIED_DRIVES, RANDOM),
        default=STUDIED_DRIVES,
        metavar="DRIVE",
        help=f"any of {', '.join(STUDIED_DRIVES)} (the default), or {RANDOM} for one a seed",
    )
    parser.add_argument("--rate", type=float, default=500.0, metavar="HZ", help="default: 500")
    parser.add_argument("--repeated", action="store_true", help="repeat the first four moves")
    parser.add_argument("--no-rivals", action="store_true", help="run krls_ff alone")
    parser.add_argument("--animate", action="store_true", help="write the first row as arm.gif")
    add_count(parser, "--seeds", 5, "true arms and paths for each drive")
    add_count(parser, "--moves", MOVES, "moves of a run, of which the last four count")
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the study, and write its page and its runs."""
    cells = [
        Case(
            urdf,
            drive,
            min(arguments.rate, CAN_RATE) if drive == "can" else arguments.rate,
            SEARCH_SEED,
            OURS,
            arguments.repeated,
            arguments.moves,
        )
        for urdf in arguments.urdf
        for drive in arguments.drives
    ]
    for cell in cells:
        build(cell).close()
    where = arguments.jobs, arguments.scheduler
    # No gains suit arms that are drawn anew for each seed.
    jobs = [(c, name) for c in cells for name in RIVALS if c.drive != RANDOM]
    jobs = [] if arguments.no_rivals else jobs
    found = sweep(best_gains, jobs, "gains", *where) if jobs else []
    tuned = [with_gains(*job, gains) for job, gains in zip(jobs, found, strict=True)]
    cases = [c._replace(seed=seed) for c in (*cells, *tuned) for seed in range(arguments.seeds)]
    runs = list(zip(cases, sweep(run, cases, "geared", *where), strict=True))
    rows = [_row(cell, runs) for cell in cells]
    if arguments.animate:
        shown = [case for case in cases if case[:2] == cells[0][:2] and case.seed == 0]
        animate(shown, sweep(judged_frames, shown, "animation", *where), out / "arm.gif")
    page = Page("Geared arms")
    page.table(
        HEADER,
        rows,
        f"The tool's RMS error over the last four of {arguments.moves} moves, as the median of "
        f"{arguments.seeds} seeds. The last two columns list {', '.join(CONTROLLERS)}.",
    )
    page.save(out / REPORT_NAME)
    write_csv(out / "runs.csv", (*Case._fields, *Result._fields), ((*c, *r) for c, r in runs))
    for row in (HEADER, *rows):
        print("; ".join(map(cell_text, row)))
    return 0


def _row(cell: Case, runs: list[tuple[Case, Result]]) -> list[object]:
    groups = [
        [r for c, r in runs if c[:2] == cell[:2] and c.settings["controller"] == name]
        for name in CONTROLLERS
    ]
    medians = [np.median([r[:2] for r in group] or [(np.nan, np.nan)], axis=0) for group in groups]
    errors, noises = np.transpose(medians)
    return [
        Path(cell.urdf).stem,
        cell.drive,
        *errors,
        *(errors[1:] / errors[0]),
        " / ".join(f"{noise:.2g}" for noise in noises[~np.isnan(noises)]),
        " / ".join(str(sum(bool(r.trouble) for r in group)) for group in groups if group),
    ]
