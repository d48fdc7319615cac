"""A command's settings: the defaults, then settings files, then options."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from svmrl_ros.errors import InputError
from svmrl_ros.parameter_files import EVERY_NODE, read_sections
from svmrl_ros.settings import SettingError, Settings, SettingsT, suggestion

NODE_NAMES = ["arm_sim", "svmrl_controller", "svmrl_guard", "recorder", "svm_a2c"]


def read_config(path: Path, nodes: Mapping[str, Settings]) -> dict[str, dict[str, Any]]:
    """Return the checked values that a settings file gives to each of these nodes."""
    rules = {
        node: {name: rule for name, _, rule in settings.declared()}
        for node, settings in nodes.items()
    }
    given: dict[str, dict[str, Any]] = {node: {} for node in nodes}
    for section in read_sections(path):
        if section.node == EVERY_NODE:
            for name, value in section.values.items():
                takers = [node for node in nodes if name in rules[node]]
                # The first node's own check then reports a name that no node knows.
                for node in takers or list(nodes)[:1]:
                    given[node][name] = value
        elif section.node in nodes:
            given[section.node].update(section.values)
        elif section.node in NODE_NAMES:
            print(f"{path}: this command starts no {section.node}.", file=sys.stderr)
        else:
            raise InputError(
                f"{path}: {section.node}: no such node. {suggestion(section.node, NODE_NAMES)}"
            )
    for node, values in given.items():
        for name in list(values):
            if not values[name] and any(known.startswith(f"{name}.") for known in rules[node]):
                # A group whose lines have all been commented out.
                del values[name]
            elif name not in rules[node]:
                hint = suggestion(name, list(rules[node]))
                owners = [other for other in nodes if name in rules[other]]
                hint = f"It belongs under {owners[0]}." if owners else hint
                raise InputError(f"{path}: {node}: {name}: no such setting. {hint}")
    return given


def with_file(settings: SettingsT, values: Mapping[str, Any], path: Path) -> SettingsT:
    """Apply one node's values from `read_config`, naming the file in any error."""
    try:
        for name, _, rule in settings.declared():
            if rule.per_run and name in values:
                raise SettingError(name, "the command sets this itself, so take it out.")
        return settings.updated(values)
    except SettingError as error:
        raise InputError(f"{path}: {error}") from None


def with_options(settings: SettingsT, options: Mapping[str, Any], *names: str) -> SettingsT:
    """Apply those of the named options that were given. Each has the name of its setting."""
    return settings.updated({name: options[name] for name in names if name in options})
