"""A command's settings: the defaults, then settings files, then options."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError
from svmrl_ros.options import Option, with_options
from svmrl_ros.parameter_files import EVERY_NODE, node_values, read_sections, sections_in
from svmrl_ros.recording.settings import RecorderSettings
from svmrl_ros.settings import SettingError, Settings, SettingsT, suggestion
from svmrl_ros.topics import SIM_NAMESPACE

NODE_NAMES = ["arm_sim", "svmrl_controller", "svmrl_guard", "recorder", "svm_a2c"]
CONFIG = Option("config", "FILE", "A ROS parameter file, such as an earlier run's config.yaml.")
OUT = Option("out", "DIR", "Where the run's files go. Default: runs/<date-time>.")
NAMESPACE = Option("namespace", "NAME", "Whose sections of --config count, if it has several arms.")


def checked_namespace(name: str) -> str:
    """Return the option `namespace` as ROS spells it."""
    namespace = "/" + name.strip("/")
    if not re.fullmatch(r"/|(/[A-Za-z_]\w*)+", namespace, re.ASCII):
        raise InputError(f"namespace: {name!r} is not a ROS name, such as /left_arm.")
    return namespace


def read_config(
    path: Path, nodes: Mapping[str, Settings], namespace: str = SIM_NAMESPACE
) -> dict[str, dict[str, Any]]:
    """Return the checked values that a settings file gives to each of these nodes."""
    rules = {
        node: {name: rule for name, _, rule in settings.declared()}
        for node, settings in nodes.items()
    }
    given: dict[str, dict[str, Any]] = {node: {} for node in nodes}
    sections = read_sections(path)
    applying = sections_in(sections, namespace, next(iter(nodes)))
    if others := [section.pattern for section in sections if section not in applying]:
        print(
            f"{path}: not for {namespace}, and so left out: {', '.join(others)}.", file=sys.stderr
        )
    for section in applying:
        if section.node == EVERY_NODE:
            for name, value in section.values.items():
                takers = [node for node in nodes if name in rules[node]]
                takers = [node for node in takers if not rules[node][name].per_run] or takers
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


def with_config(
    node: str, settings: SettingsT, options: Mapping[str, str], namespace: str = "/"
) -> tuple[SettingsT, RecorderSettings]:
    """Return a node's settings and its recorder's, with the file of the option `config` applied."""
    recorder = RecorderSettings()
    if "config" not in options:
        return settings, recorder
    path = Path(options["config"])
    given = read_config(path, {node: settings, "recorder": recorder}, namespace)
    return with_file(settings, given[node], path), with_file(recorder, given["recorder"], path)


def controller_from(given: Mapping[str, str], options: Sequence[Option]) -> ControllerSettings:
    """Return the controller's settings for a command that starts no node."""
    settings = ControllerSettings()
    if "config" in given:
        path = Path(given["config"])
        namespace = checked_namespace(given["namespace"]) if "namespace" in given else None
        settings = with_file(settings, node_values(path, "svmrl_controller", namespace), path)
    return with_options(settings, options, given)


def with_full_paths(settings: SettingsT) -> SettingsT:
    """Spell out the paths of files, so that config.yaml repeats the run from any folder."""
    paths = {name: Path(path) for name, path, rule in settings.declared() if rule.is_file and path}
    return settings.updated({name: str(p.expanduser().absolute()) for name, p in paths.items()})
