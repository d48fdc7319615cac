"""Start the controller, its guard and a recorder beside a torque-controlled arm's driver."""

import argparse
from functools import partial

from svmrl_ros.cli.bringup.hardware import OPTIONS, plan_control
from svmrl_ros.cli.bringup.processes import execute_on_arm, require_ros
from svmrl_ros.options import add_options, given_options

add_arguments = partial(add_options, options=OPTIONS)


def main(arguments: argparse.Namespace) -> int:
    """Control the arm until it is released."""
    require_ros()
    return execute_on_arm(plan_control(given_options(arguments)))
