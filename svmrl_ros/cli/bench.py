"""Repeat one of the studies behind the figures in the docs."""

import argparse
import importlib
from typing import Any

from threadpoolctl import threadpool_limits

from svmrl_ros.cli.main import Parser
from svmrl_ros.recording.run_folder import REPORT_NAME, output_folder

STUDIES = {
    "arm": "the two-link study of Shah and Gopal, with every baseline",
    "robustness": "every controller against noise, friction, delay and lag",
    "feedforward": "krls_ff on a new path, with a payload and with noisy sensors",
    "arms": "krls_ff on arms that differ from their URDF",
    "geared": "krls_ff beside a tuned observer and an adaptive controller, on geared arms",
    "contact": "collisions, false alarms, the force estimate, impedance control and hand guiding",
    "fit": "excite and fit on simulated arms: parameters, tracking with the result, long logs",
    "logs": "fit on the public logs of three real arms, beside least squares",
    "endurance": "error, step time and memory over a long run",
    "randomwalk": "the SVM-A2C study of An et al., and tasks with more actions",
    "agents": "krls_q and the SVM actors on continuous states, beside DQN, PPO and tile coding",
    "recording": "what a kill costs a recording, and a report on an hour at 1 kHz",
    "faults": "kills, freezes, lost states and clock steps at random, in simulated time",
    "stops": "kills, freezes and a faulty driver, with real processes on a moving arm",
    "speed": "latency over ROS, and the cost of a KRLS update",
    "streams": "the lag, smoothness and cost of streamed joint targets and poses",
}


class _Study(Parser):
    """Imports its study only once that is chosen, since all of them together take seconds."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Declare the study's options, and then read them."""
        module = importlib.import_module(f"svmrl_ros.bench.{self.prog.split()[-1]}")
        module.add_arguments(self)
        self.set_defaults(run_study=module.main)
        return super().parse_known_args(args, namespace)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare each study."""
    studies = parser.add_subparsers(
        required=True, metavar="STUDY", dest="study", parser_class=_Study
    )
    for name, summary in STUDIES.items():
        study = studies.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        study.add_argument(
            "--out", metavar="DIR", help=f"an empty folder (default: runs/{name}-<date-time>)"
        )


def main(arguments: argparse.Namespace) -> int:
    """Run the study."""
    out = output_folder(arguments.out, None, "files", prefix=f"{arguments.study}-")
    with threadpool_limits(1):
        status = arguments.run_study(arguments, out)
    print(f"Report: {out / REPORT_NAME}")
    return status
