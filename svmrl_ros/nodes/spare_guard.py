"""A process that waits to replace a lost guard.

Python takes a second to start, and DDS up to three to discover a new process. This one has done
both. It reads no topic, and becomes the guard at a byte on its stdin, or ends when that closes.
"""

import ctypes
import sys
from pathlib import Path

from rclpy.node import Node

from svmrl_ros.nodes.runtime import run_node
from svmrl_ros.nodes.svmrl_guard import NAME, guard
from svmrl_ros.signals import Signals, ignore_ctrl_z

_OWN_NAME = "spare_guard"


def _work(hidden: Node, signals: Signals) -> int:
    ignore_ctrl_z()
    if not sys.stdin.buffer.read(1):
        return 0
    _rename_process()
    signals.forget()
    node = Node(NAME)
    hidden.destroy_node()
    return guard(node, signals)


def _rename_process() -> None:
    """Show `ps` and `svmrl control` the guard's command line. The two names are equally long."""
    line = Path("/proc/self/cmdline").read_bytes().replace(_OWN_NAME.encode(), NAME.encode(), 1)
    start = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "program_invocation_name")
    ctypes.memmove(start, line, len(line))


def _hidden_node() -> Node:
    return Node(f"_{_OWN_NAME}", enable_rosout=False, start_parameter_services=False)


if __name__ == "__main__":
    sys.exit(run_node(NAME, _work, _hidden_node, holds_arm=True))
