"""What a command starts, as plain data."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from svmrl_ros.parameter_files import parameter_file
from svmrl_ros.recording.run_folder import CONFIG_NAME, writing_to
from svmrl_ros.settings import Settings


def ordinary_transports() -> dict[str, str]:
    """Return the variable with which our nodes keep the DDS transports that any other has."""
    return {"FASTDDS_BUILTIN_TRANSPORTS": os.environ.get("FASTDDS_BUILTIN_TRANSPORTS") or "DEFAULT"}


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
        lockstep: No node has a driver's pace to keep, so a pause harms nothing.
    """

    out: Path
    namespace: str
    nodes: tuple[NodePlan, ...]
    remappings: Mapping[str, str] = field(default_factory=dict)
    lockstep: bool = False

    def environment(self) -> dict[str, str]:
        """Return the nodes' own variables. Lockstep keeps shared memory, which is quicker."""
        return ordinary_transports() if self.lockstep else {}

    def write_config(self) -> None:
        """Write every setting to the run's folder, where the nodes read them."""
        text = parameter_file({node.name: node.settings for node in self.nodes})
        with writing_to(self.out):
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
