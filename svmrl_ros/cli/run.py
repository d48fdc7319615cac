"""Start a simulated arm, a controller and a recorder, and leave a bag and a report."""

import argparse
from functools import partial

from svmrl_ros.cli.bringup.processes import execute, require_ros
from svmrl_ros.cli.bringup.simulation import OPTIONS, plan_simulation
from svmrl_ros.options import add_options, given_options
from svmrl_ros.recording.result import result_text

add_arguments = partial(add_options, options=OPTIONS)


def main(arguments: argparse.Namespace) -> int:
    """Run the simulation, and print its error beside PD's."""
    require_ros()
    plan = plan_simulation(given_options(arguments), launched=False)
    status = execute(plan)
    if result := result_text(plan.out):
        print(result)
    return status
