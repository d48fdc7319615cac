"""Every controller on the two-link arm, against rising levels of each imperfection."""

import argparse
from pathlib import Path

from svmrl_ros.bench.robustness.levels import IMPERFECTIONS
from svmrl_ros.bench.robustness.report import write_report
from svmrl_ros.bench.robustness.runs import EPISODES, Results, cases, run_case
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep
from svmrl_ros.bench.tracking import CONTROLLERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_count(parser, "--seeds", 10, "runs in each cell")
    add_count(parser, "--episodes", EPISODES, "episodes of a learner; the plots show the last")
    for option, names in (("--controllers", CONTROLLERS), ("--imperfections", IMPERFECTIONS)):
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
    return 0
