"""The two-link study of Shah and Gopal (2012), with every baseline."""

import argparse
from pathlib import Path

from svmrl_ros.bench.arm.report import write_report
from svmrl_ros.bench.arm.runs import TRAINING_EPISODES, Results, cases, run_case
from svmrl_ros.bench.sweep import add_sweep_arguments, count, sweep
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.sim.imperfect_plant import PLANTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "--seeds", type=count, default=10, metavar="N", help="runs of each kind (default: 10)"
    )
    parser.add_argument(
        "--episodes",
        type=count,
        default=TRAINING_EPISODES,
        metavar="N",
        help=f"episodes before the payload and the disturbance (default: {TRAINING_EPISODES})",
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
    print(f"Report: {out / REPORT_NAME}")
    return 0
