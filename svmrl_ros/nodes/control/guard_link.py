"""Giving the guard its orders, and starting another when it is lost."""

import json
import math
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from rclpy.node import Node
from std_msgs.msg import String

from svmrl_ros.control.safety.handover import Handover
from svmrl_ros.nodes.guard_orders import ORDERS, Orders
from svmrl_ros.nodes.runtime import LATCHED
from svmrl_ros.signals import STOP_SIGNALS

# A new guard that has not reported after this long, in s, is given up. It needs a few.
START_SECONDS = 10.0
# Guards that die as they start are tried no more often than this, in s.
RETRY_SECONDS = 1.0


class GuardLink:
    """Knows whether a guard stands ready.

    Attributes:
        pid: That guard's process, or 0.
    """

    def __init__(self, node: Node, handover: Handover) -> None:
        settings, model = handover.arm.settings, handover.arm.model
        resolved = replace(
            settings,
            joints=model.joints,
            state_topic=node.resolve_topic_name(settings.state_topic),
            command_topic=node.resolve_topic_name(settings.command_topic),
        )
        values = {name: value for name, value, _ in resolved.declared()}
        orders = Orders(settings.out, handover.team, values, model.urdf)
        if settings.guard:
            node.create_publisher(String, ORDERS, LATCHED).publish(String(data=orders.to_json()))
        self._command = [sys.executable, "-m", "svmrl_ros.nodes.svmrl_guard", "--ros-args"]
        self._command += ["-r", f"__ns:={node.get_namespace()}"]
        self._command += ["-p", f"out:={json.dumps(settings.out, ensure_ascii=False)}"]
        self._handover = handover
        # The new process inherits this mask, so no Ctrl-C can kill it while Python starts.
        self._thread = ThreadPoolExecutor(
            1, initializer=signal.pthread_sigmask, initargs=(signal.SIG_BLOCK, STOP_SIGNALS)
        )
        self._starting: Future[subprocess.Popen[bytes]] | None = None
        self._started_at = -math.inf
        self._had_one = False
        self.pid = 0

    @property
    def missing(self) -> bool:
        """Whether a guard is wanted, and none could take over."""
        return self._handover.arm.settings.guard and not self.pid

    def look(self, now: float, replace_lost: bool) -> None:
        """Look for the guard, and start another if it is dead or frozen.

        A frozen one is left alone. It ends by itself, if it ever wakes.
        """
        guards = self._handover.guards(now)
        ready = [guard for guard in guards if guard.connected]
        self.pid = max(ready, key=lambda guard: guard.started).pid if ready else 0
        if guards:
            self._had_one, self._starting = True, None
        elif self._had_one and replace_lost and not self._still_starting(now):
            self._started_at = now
            self._starting = self._thread.submit(
                subprocess.Popen, self._command, stdin=subprocess.DEVNULL
            )

    def _still_starting(self, now: float) -> bool:
        starting, waited = self._starting, now - self._started_at
        if starting is None:
            return False
        died = starting.done() and (starting.exception() or starting.result().poll() is not None)
        return waited < (RETRY_SECONDS if died else START_SECONDS)
