"""Giving the guard its orders, and keeping a spare for when it is lost."""

import json
import math
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from rclpy.node import Node
from std_msgs.msg import String

from svmrl_ros.control.safety.handover import Handover
from svmrl_ros.nodes.guard_orders import ORDERS, Orders
from svmrl_ros.nodes.runtime import LATCHED
from svmrl_ros.signals import STOP_SIGNALS

# A spare that has not reported this long after it was called, in s, is given up.
START_SECONDS = 10.0
# Spares are started no more often than this, in s, in case they die at once.
RETRY_SECONDS = 1.0

_Process = Future["subprocess.Popen[bytes]"]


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
        manager = node.resolve_service_name(settings.switching.manager)
        values = {name: value for name, value, _ in resolved.declared()}
        values["switching.manager"] = manager
        self._orders = Orders(settings.out, handover.team, values, model.urdf)
        self._publisher = node.create_publisher(String, ORDERS, LATCHED)
        self._handover = handover
        self._give_orders()
        self._command = [sys.executable, "-m", "svmrl_ros.nodes.spare_guard", "--ros-args"]
        self._command += ["-r", f"__ns:={node.get_namespace()}"]
        self._command += ["-p", f"out:={json.dumps(settings.out, ensure_ascii=False)}"]
        # The new process inherits this mask, so no Ctrl-C can kill it while Python starts.
        self._thread = ThreadPoolExecutor(
            1, initializer=signal.pthread_sigmask, initargs=(signal.SIG_BLOCK, STOP_SIGNALS)
        )
        self._spare: _Process | None = None
        self._called: _Process | None = None
        self._started_at = self._called_at = -math.inf
        self._had_one = False
        self.pid = 0

    @property
    def missing(self) -> bool:
        """Whether a guard is wanted, and none could take over."""
        return self._handover.arm.settings.guard and not self.pid

    def hand_back_to(self, previous: tuple[str, ...]) -> None:
        """Tell the guard which of the driver's controllers last had the arm."""
        if previous != self._orders.previous:
            self._orders = replace(self._orders, previous=previous)
            self._give_orders()

    def look(self, now: float, replace_lost: bool) -> None:
        """Look for the guard, and call the spare if it is dead or frozen.

        A frozen one is left alone. It ends by itself, if it ever wakes.
        """
        guards = self._handover.guards(now)
        ready = [guard for guard in guards if guard.connected]
        self.pid = max(ready, key=lambda guard: guard.started).pid if ready else 0
        if guards:
            self._had_one, self._called = True, None
        if not (self._had_one and replace_lost) or (guards and not ready):
            return
        if _may_run(self._called) and now - self._called_at < START_SECONDS:
            return
        if not _may_run(self._spare):
            self._start_spare(now)
        elif not guards and (spare := _running(self._spare)) and spare.stdin:
            self._called, self._called_at, self._spare = self._spare, now, None
            with suppress(BrokenPipeError), spare.stdin:
                spare.stdin.write(b"!")

    def close(self) -> None:
        """End the spare, unless it has been called."""
        if spare := _running(self._spare):
            spare.kill()
            spare.wait()

    def _give_orders(self) -> None:
        if self._handover.arm.settings.guard:
            self._publisher.publish(String(data=self._orders.to_json()))

    def _start_spare(self, now: float) -> None:
        if now - self._started_at >= RETRY_SECONDS:
            self._started_at = now
            self._spare = self._thread.submit(
                subprocess.Popen, self._command, stdin=subprocess.PIPE
            )


def _may_run(process: _Process | None) -> bool:
    return process is not None and (not process.done() or _running(process) is not None)


def _running(process: _Process | None) -> "subprocess.Popen[bytes] | None":
    if process is None or not process.done() or process.exception():
        return None
    return process.result() if process.result().poll() is None else None
