"""Start the svm_a2c node and a recorder. They stay up, so the training can be restarted."""

from launch import LaunchDescription
from svmrl_ros.cli.bringup.launch import describe, simulation_nodes
from svmrl_ros.cli.bringup.training import OPTIONS, plan_training


def generate_launch_description() -> LaunchDescription:
    """Take the options of `svmrl train` as launch arguments."""
    return describe(OPTIONS, lambda given: simulation_nodes(plan_training(given, launched=True)))
