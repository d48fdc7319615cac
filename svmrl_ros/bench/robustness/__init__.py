"""Every controller on the two-link arm, against rising levels of each imperfection."""

import argparse
from pathlib import Path

from svmrl_ros.bench.robustness.levels import IMPERFECTIONS
from svmrl_ros.bench.robustness.report import write_report
from svmrl_ros.bench.robustness.runs import EPISODES, Results, cases, run_case
from svmrl_ros.bench.sweep import add_sweep_arguments, count, sweep
from svmrl_ros.control.settings import RECIPES
from svmrl_ros.recording.run_folder import REPORT_NAME


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "--seeds", type=count, default=10, metavar="N", help="runs in each cell (default: 10)"
    )
    parser.add_argument(
        "--episodes",
        type=count,
        default=EPISODES,
        metavar="N",
        help=f"episodes of a learner, of which the plots show the last (default: {EPISODES})",
    )
    for option, names in (("--controllers", RECIPES), ("--imperfections", IMPERFECTIONS)):
        parser.add_argument(
            option,
            nargs="+",
            choices=list(names),
            default=list(names),
            metavar="NAME",
            help=f"some of {', '.join(names)} (default: all)",
        )
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the study, and write its page and its numbers."""
    study = cases(
        arguments.imperfections, arguments.controllers, arguments.seeds, arguments.episodes
    )
    metrics = sweep(run_case, study, "robustness", arguments.jobs, arguments.scheduler)
    write_report(out, Results(study, metrics, arguments.imperfections))
    print(f"Report: {out / REPORT_NAME}")
    return 0
