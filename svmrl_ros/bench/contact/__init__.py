"""Collisions, false alarms, the force estimate, impedance control and hand guiding."""

import argparse
from pathlib import Path

import numpy as np

from svmrl_ros.bench import logs
from svmrl_ros.bench.contact import collisions, softness, thresholds
from svmrl_ros.bench.contact.collisions import BRISK, HAND, SLOW, TABLE, hit
from svmrl_ros.bench.contact.workcell import Workcell
from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.geared import OURS
from svmrl_ros.bench.geared.arms import STUDIED_DRIVES
from svmrl_ros.bench.geared.runs import Case
from svmrl_ros.bench.mismatch import add_arms
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.recording.text import cell_text, text_table

RATE = 500.0
THRESHOLD_MOVES = 12
# In m/s. Pressing this slowly outlasts what a stop takes back of the learning.
CREEPING = 0.01
Figures = dict[str, float]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_arms(parser)
    parser.add_argument(
        "--drives",
        nargs="+",
        choices=STUDIED_DRIVES,
        default=("rough", "geared"),
        metavar="DRIVE",
        help=f"any of {', '.join(STUDIED_DRIVES)} (default: rough and geared)",
    )
    parser.add_argument(
        "--trials",
        nargs="+",
        choices=TRIALS,
        default=tuple(TRIALS),
        metavar="TRIAL",
        help=f"any of {', '.join(TRIALS)} (default: all)",
    )
    parser.add_argument("--logs", type=Path, metavar="DIR", help="also the logs of `bench logs`")
    add_count(parser, "--seeds", 5, "true arms and paths for each drive")
    add_count(parser, "--minutes", 6, "of random moves for each seed, to count false alarms")
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the study, and write its page and its figures."""
    cells = [(urdf, drive) for urdf in arguments.urdf for drive in arguments.drives]
    for cell in cells:
        Workcell(Case(*cell, RATE, 0, OURS))
    seeds = range(arguments.seeds)
    cases = [Case(*cell, RATE, seed, OURS) for cell in cells for seed in seeds]
    jobs = [(case, arguments.trials, arguments.minutes) for case in cases]
    found = sweep(_run, jobs, "contact", arguments.jobs, arguments.scheduler)
    names = list(found[0])
    table = np.array([[figures[name] for name in names] for figures in found])
    write_csv(
        out / "runs.csv",
        ("urdf", "drive", "seed", *names),
        ((*c[:2], c.seed, *row) for c, row in zip(cases, table, strict=True)),
    )
    page = Page("Contact")
    columns = table.T.reshape(len(names), len(cells), len(seeds))
    header = ("Median (least to most)", *(f"{Path(urdf).stem}, {drive}" for urdf, drive in cells))
    tables = [
        (header, [(name, *map(_spread, row)) for name, row in zip(names, columns, strict=True)])
    ]
    if arguments.logs:
        peaks = {name: thresholds.on_log(case, arguments.logs) for name, case in logs.CASES.items()}
        rows = [(name, *map(cell_text, (*pair, pair[0] / pair[1]))) for name, pair in peaks.items()]
        tables.append((("Least force, N", "Learned", "URDF", "Ratio"), rows))
    for header, rows in tables:
        page.table(header, rows)
        print(text_table(header, rows))
    page.save(out / REPORT_NAME)
    return 0


def _spread(values: np.ndarray) -> str:
    return f"{np.median(values):.3g} ({values.min():.3g} to {values.max():.3g})"


def _run(job: tuple[Case, list[str], int]) -> Figures:
    case, trials, minutes = job
    learned = Workcell(case).learn()
    figures: Figures = {}
    for name in trials:
        figures |= TRIALS[name](learned, minutes)
    return figures


def _hits(learned: Workcell, _: int) -> Figures:
    hits = {
        "hand": hit(learned.copy(), HAND),
        "table": hit(learned.copy(), TABLE),
        "hand at the elbow": hit(learned.copy(), HAND, elbow=True),
        "hand, slowly": hit(learned.copy(), HAND, SLOW),
        "table, slowly": hit(learned.copy(), TABLE, SLOW),
        "hand, fresh start": hit(Workcell(learned.case), HAND),
    }
    figures = {f"Peak on a {name}, N": found.peak for name, found in hits.items()}
    figures["Longest of those from the peak to under 20 N, s"] = max(
        h.seconds for h in hits.values()
    )
    figures["Highest speed when freed, m/s"] = max(found.speed for found in hits.values())
    for name, speed in (("a hit", BRISK), ("slow pressing", CREEPING)):
        figures[f"Error after {name}, over that without"] = collisions.next_pass(learned, speed)
    return figures


def _estimate(learned: Workcell, _: int) -> Figures:
    median, high = collisions.push_errors(learned.copy())
    ours, urdf = thresholds.in_simulation(learned.copy(), THRESHOLD_MOVES)
    return {
        "Error under 20 N, median, N": median,
        "The same, 95th percentile, N": high,
        "Least force, N": ours,
        "The same on the URDF, N": urdf,
        "Their ratio": ours / urdf,
    }


def _alarms(learned: Workcell, minutes: int) -> Figures:
    return {"False alarms": len(collisions.false_alarms(Workcell(learned.case), minutes))}


def _impedance(learned: Workcell, _: int) -> Figures:
    ours, *rivals = (softness.soft_error(learned.copy(), model) for model in softness.MODELS)
    figures = {"Error at 500 N/m, mm": ours}
    for model, error in zip(softness.MODELS[1:], rivals, strict=True):
        figures[f"Times better than on {model}"] = error / ours
    shares = zip(
        softness.deflections(learned.copy()), softness.friction_shares(learned), strict=True
    )
    for axis, (deflection, friction) in zip("xyz", shares, strict=True):
        figures[f"Deflection along {axis}, over F/k"] = deflection
        figures[f"Friction along {axis}, over F"] = friction
    return figures


def _guiding(learned: Workcell, _: int) -> Figures:
    empty, loaded = (softness.guided(learned.copy(), with_part) for with_part in (False, True))
    plain = softness.guided(learned.copy(), gravity_alone=True)
    return {
        "Guiding force, N": empty.force,
        "That over gravity compensation's": empty.force / plain.force,
        "The same for the force that starts it": empty.first / plain.first,
        "Drift in 10 s, mm": max(empty.drift, loaded.drift),
        "Coasting from 80 mm/s, mm": max(empty.coasting, loaded.coasting),
    }


TRIALS = {
    "hits": _hits,
    "estimate": _estimate,
    "alarms": _alarms,
    "impedance": _impedance,
    "guiding": _guiding,
}
