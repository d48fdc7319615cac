"""A node's settings as ROS parameters."""

import difflib
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from svmrl_ros.bringup.configuration import NODE_NAMES
from svmrl_ros.bringup.parameter_files import EVERY_NODE, read_sections
from svmrl_ros.errors import InputError
from svmrl_ros.settings import Settings, SettingsT


def read_settings(node: Node, defaults: SettingsT) -> SettingsT:
    """Return the defaults with the node's parameter files and `-p` arguments applied.

    ROS matches a section to a node's full name, and would pass over `svmrl_controller:` for a
    node in `/sim` without a word. So the files are read here.
    """
    values: dict[str, Any] = {}
    single = set()
    for flag, argument in pairwise(sys.argv):
        if flag == "--params-file":
            values |= _file_values(Path(argument), node.get_name())
        elif flag in ("-p", "--param"):
            single.add(argument.partition(":=")[0].rpartition(":")[2])
    for name, parameter in node._parameter_overrides.items():
        if name in single or name not in values:
            value = parameter.value
            values[name] = value if isinstance(value, bool | int | float | str) else [*value or ()]
    for name in list(values):
        if node.has_parameter(name) or name.startswith("qos_overrides."):
            del values[name]
    return defaults.updated(values)


def _file_values(path: Path, node: str) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for section in read_sections(path):
        if section.node in (node, EVERY_NODE):
            values |= section.values
        elif section.node not in NODE_NAMES and difflib.get_close_matches(
            section.node, [node], cutoff=0.85
        ):
            raise InputError(f"{path}: {section.node}: no such node. Did you mean {node}?")
    return values


def declare_settings(node: Node, settings: Settings) -> None:
    """Show the settings as read-only parameters, with their units and ranges."""
    for name, value, rule in settings.declared():
        descriptor = ParameterDescriptor(
            description=rule.description + (f" In {rule.unit}." if rule.unit else ""),
            additional_constraints=rule.allowed,
            read_only=True,
            dynamic_typing=value == (),
        )
        plain = (list(value) or None) if isinstance(value, tuple) else value
        node.declare_parameter(name, plain, descriptor, ignore_override=True)
