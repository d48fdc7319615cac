"""Simulate an arm under a controller at real speed, and record it."""

from launch import LaunchDescription
from svmrl_ros.cli.bringup.launch import describe
from svmrl_ros.cli.bringup.simulation import OPTIONS
from svmrl_ros.cli.bringup.viewers import RVIZ, viewed_simulation


def generate_launch_description() -> LaunchDescription:
    """Take the options of `svmrl run` as launch arguments, and `rviz`."""
    return describe((*OPTIONS, RVIZ), viewed_simulation)
