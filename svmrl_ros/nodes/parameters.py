"""A node's settings as ROS parameters."""

import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from svmrl_ros.nodes.rclpy_internals import parameter_overrides
from svmrl_ros.parameter_files import Section, read_sections, values_of
from svmrl_ros.settings import Settings, SettingsT


def read_settings(node: Node, defaults: SettingsT) -> SettingsT:
    """Return the defaults with the node's parameter files and `-p` arguments applied.

    ROS matches a section to a node's full name, and would pass over `svmrl_controller:` for a
    node in `/sim` without a word. So the files are read here.
    """
    sections: list[Section] = []
    single = set()
    for flag, argument in pairwise(sys.argv):
        if flag == "--params-file":
            sections += read_sections(Path(argument))
        elif flag in ("-p", "--param"):
            single.add(argument.partition(":=")[0].rpartition(":")[2])
    values = values_of(sections, node.get_name(), node.get_namespace())
    for name, parameter in parameter_overrides(node).items():
        if name in single or name not in values:
            values[name] = plain_value(parameter)
    for name in list(values):
        if node.has_parameter(name) or name.startswith("qos_overrides."):
            del values[name]
    return defaults.updated(values)


def plain_value(parameter: Parameter) -> Any:
    """Return a parameter's value as a setting takes it."""
    value = parameter.value
    return value if isinstance(value, bool | int | float | str) else list(value or ())


def declare_settings(
    node: Node, settings: Settings, writable: bool = False, changeable: tuple[str, ...] = ()
) -> None:
    """Show the settings as parameters with their units and ranges, read-only unless `writable`.

    Args:
        changeable: The groups that are writable all the same, with values of any type. The node
            checks those itself, so that 500 will do for [500.0].
    """
    for name, value, rule in settings.declared():
        checked_by_node = name.startswith(changeable)
        descriptor = ParameterDescriptor(
            description=rule.description + (f" In {rule.unit}." if rule.unit else ""),
            additional_constraints=rule.allowed,
            read_only=rule.per_run or not (writable or checked_by_node),
            dynamic_typing=value == () or checked_by_node,
        )
        plain = (list(value) or None) if isinstance(value, tuple) else value
        node.declare_parameter(name, plain, descriptor, ignore_override=True)
