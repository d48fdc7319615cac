"""What a command starts, as plain data."""

import argparse
import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from svmrl_ros.errors import InputError
from svmrl_ros.parameter_files import parameter_file
from svmrl_ros.settings import Settings

CONFIG_NAME = "config.yaml"
_RUN_FILES = (CONFIG_NAME, "bag", "metrics.json", "report.html", "model.npz")


@dataclass(frozen=True)
class Option:
    """An option of `svmrl`, which is also a launch argument of the same name.

    A planner gets the options that were given, as text, and its settings check them.

    Attributes:
        metavar: What stands for the value in the help. A switch has none, and gives "true".
    """

    name: str
    metavar: str
    help: str


CONFIG = Option("config", "FILE", "a ROS parameter file, such as an earlier run's config.yaml")
OUT = Option("out", "DIR", "where the run's files go (default: runs/<date-time>)")
SEED = Option("seed", "N", "the seed of everything random")


def add_options(parser: argparse.ArgumentParser, options: Sequence[Option]) -> None:
    """Add options to a subcommand."""
    for option in options:
        flag = "--" + option.name.replace("_", "-")
        if option.metavar:
            parser.add_argument(flag, metavar=option.metavar, help=option.help)
        else:
            parser.add_argument(flag, action="store_const", const="true", help=option.help)


def given_options(arguments: argparse.Namespace, options: Sequence[Option]) -> dict[str, str]:
    """Return the options that the command line holds."""
    values = {option.name: getattr(arguments, option.name) for option in options}
    return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class NodePlan:
    """One node. Its name is also that of its executable and of its module in `nodes`."""

    name: str
    settings: Settings


@dataclass(frozen=True)
class Plan:
    """The nodes of one run.

    Attributes:
        out: The run's folder, from `claim_folder`. Nodes with a setting `out` are given it.
        nodes: The first one leads: its end ends the run. The others are stopped in order.
        remappings: The real name of each topic that has another than ours.
    """

    out: Path
    namespace: str
    nodes: tuple[NodePlan, ...]
    remappings: Mapping[str, str] = field(default_factory=dict)

    def write_config(self) -> None:
        """Write every setting to the run's folder, where the nodes read them."""
        text = parameter_file({node.name: node.settings for node in self.nodes})
        (self.out / CONFIG_NAME).write_text(text, encoding="utf-8")

    def ros_arguments(self, node: NodePlan) -> list[str]:
        """Return a node's command line."""
        arguments = ["--ros-args", "-r", f"__ns:={self.namespace}"]
        for ours, theirs in self.remappings.items():
            arguments += ["-r", f"{ours}:={theirs}"]
        arguments += ["--params-file", str(self.out / CONFIG_NAME)]
        for name, value, rule in node.settings.declared():
            given: Any = str(self.out) if name == "out" else value
            if rule.per_run and given != ():
                arguments += ["-p", f"{name}:={json.dumps(given, ensure_ascii=False)}"]
        return arguments


def claim_folder(out: str | None) -> Path:
    """Return a folder that holds no run, and mark it as taken. Call it after all other checks."""
    try:
        folder = Path(out).expanduser().absolute() if out else dated_folder()
        folder.mkdir(parents=True, exist_ok=True)
        for name in _RUN_FILES:
            if os.path.lexists(folder / name):
                raise InputError(f"{out}: already holds a run ({name}). Give --out a new folder.")
        (folder / CONFIG_NAME).touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"{out or 'runs'}: cannot write a run there: {error.strerror}.") from None
    return folder


def dated_folder(prefix: str = "") -> Path:
    """Make and return `runs/<prefix><date-time>`, numbered if that second is taken."""
    name = prefix + time.strftime("%Y-%m-%d-%H%M%S")
    Path("runs").mkdir(exist_ok=True)
    numbers = count(2)
    folder = Path("runs", name)
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = Path("runs", f"{name}-{next(numbers)}")
        else:
            return folder.absolute()
