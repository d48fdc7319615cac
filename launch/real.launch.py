"""Start the controller, its guard and a recorder beside an arm's driver."""

from launch import LaunchDescription
from svmrl_ros.cli.bringup.hardware import OPTIONS, plan_control
from svmrl_ros.cli.bringup.launch import describe, hardware_nodes


def generate_launch_description() -> LaunchDescription:
    """Take the options of `svmrl control` as launch arguments."""
    return describe(OPTIONS, lambda given: hardware_nodes(plan_control(given)))
