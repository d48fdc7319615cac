"""A node that starts as the controller does, and runs each line of its input as Python."""

import os
import subprocess
import sys
from contextlib import contextmanager

from support.ros import PATIENCE

_SOURCE = """
import os, sys, time
import rclpy
from svmrl_ros.nodes.runtime import *
from svmrl_ros.nodes.status import Log

answers = open(int(os.environ["ANSWERS"]), "w", buffering=1)

def work(node, signals):
    names = globals() | {"node": node, "log": Log(node)}
    for line in sys.stdin:
        exec(eval(line), names)
        print(repr(names.pop("answer", None)), file=answers)
    return 0

if os.environ.get("ORDINARY"):
    rclpy.init()
    work(rclpy.create_node("ordinary"), None)
else:
    sys.exit(run_node("small", work, holds_arm=True))
"""


class SmallNode:
    def __init__(self, popen, answers):
        self.popen, self._answers = popen, answers

    def send(self, code):
        self.popen.stdin.write(f"{code!r}\n".encode())
        self.popen.stdin.flush()

    def run(self, code):
        """Run statements in the node, and return what they assigned to `answer`."""
        self.send(f"import signal; signal.alarm({PATIENCE:.0f})\n{code}")
        line = self._answers.readline()
        assert line, "the node died or hung"
        return eval(line)

    def value(self, expression):
        return self.run(f"answer = {expression}")


@contextmanager
def small_node(environment, prefix=(), **options):
    """Yield a `SmallNode`. With ORDINARY in its environment, it is a plain rclpy node."""
    read, write = os.pipe()
    with (
        subprocess.Popen(
            [*prefix, sys.executable, "-c", _SOURCE],
            stdin=subprocess.PIPE,
            env=environment | {"ANSWERS": str(write)},
            pass_fds=[write],
            **options,
        ) as popen,
        os.fdopen(read) as answers,
    ):
        os.close(write)
        try:
            yield SmallNode(popen, answers)
        finally:
            popen.kill()
