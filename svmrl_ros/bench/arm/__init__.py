"""The two-link study of Shah and Gopal (2012), with every baseline."""

import argparse
from pathlib import Path

from svmrl_ros.bench.arm.report import write_report
from svmrl_ros.bench.arm.runs import TRAINING_EPISODES, Results, cases, run_case
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep
from svmrl_ros.sim.imperfect_plant import PLANTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_count(parser, "--seeds", 10, "runs of each kind")
    add_count(
        parser, "--episodes", TRAINING_EPISODES, "episodes before the payload and disturbance"
    )
    parser.add_argument(
        "--plant", choices=PLANTS, default="rk4", help="the simulator (default: rk4)"
    )
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the study, and write its page and its numbers."""
    study = cases(arguments.seeds, arguments.episodes, arguments.plant)
    runs = sweep(run_case, study, "arm", arguments.jobs, arguments.scheduler)
    write_report(out, Results(runs))
    return 0
