"""What every node's process needs: its start and end, and a loop of its own."""

import gc
import inspect
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import LoggingSeverity
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from threadpoolctl import threadpool_limits

from svmrl_ros.console import unblock_output
from svmrl_ros.errors import InputError, exit_status_of
from svmrl_ros.nodes.rclpy_internals import Inbox as Inbox
from svmrl_ros.nodes.rclpy_internals import PendingCallbacks, write_log
from svmrl_ros.nodes.transport import udp_only, uses_shared_memory
from svmrl_ros.priority import ADVICE, Priority, take_priority
from svmrl_ros.signals import Signals


def latched(depth: int) -> QoSProfile:
    """Return a profile that keeps the last messages for subscribers that come later."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


LATCHED = latched(1)


def reliable(depth: int) -> QoSProfile:
    """Return a reliable, volatile profile."""
    return QoSProfile(depth=depth)


def best_effort(depth: int) -> QoSProfile:
    """Return a profile with which a subscriber matches either kind of publisher."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def run_node(
    name: str,
    work: Callable[[Any, Signals], int],
    make_node: Callable[[], Node] | None = None,
    holds_arm: bool = False,
) -> int:
    """Start ROS, call `work` with the node, and return the process's exit status.

    ROS's own signal handlers stay off: they would drop whatever is published while shutting down.

    Args:
        make_node: Makes the node, if it is more than a plain one of that name.
        holds_arm: Nothing that the process logs or prints may ever make it wait.
    """
    signals = Signals()
    arguments = sys.argv
    if holds_arm:
        unblock_output()
        # That is rcl's log file.
        arguments = [
            *arguments[:1],
            "--ros-args",
            "--disable-external-lib-logs",
            "--",
            *arguments[1:],
        ]

    def session() -> int:
        with udp_only():
            try:
                rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
            except RuntimeError as error:
                raise InputError(f"ROS refused the command line: {error}") from None
            node = make_node() if make_node else Node(name)
        try:
            with threadpool_limits(1):
                return work(node, signals)
        finally:
            signals.ignore_more()
            rclpy.shutdown()
            # Python's exit would search every module's objects for cycles, for up to 0.1 s.
            gc.freeze()

    return exit_status_of(name, session)


def shield_loop(node: Node, priority: Priority | None = None) -> None:
    """Keep the garbage collector, other threads and other programs from holding up this thread.

    The loop then calls `gc.collect` itself now and then, which finds next to nothing to look at.

    Args:
        priority: For a loop that must keep a driver's pace, and so not in lockstep.
    """
    if priority is not None:
        # rclpy's own first log message makes `inspect` index every module, which takes 0.1 s.
        inspect.stack()
    gc.collect()
    gc.freeze()
    gc.disable()
    sys.setswitchinterval(1e-4)
    if priority is None:
        return
    if not take_priority(priority):
        text = f"No real-time priority is allowed, so a busy computer can stop the arm. {ADVICE}."
        write_log(node, LoggingSeverity.WARN, text)
    if uses_shared_memory():
        text = (
            "Your DDS settings use shared memory, through which any stopped or starved node can "
            "hold this one up for seconds. Give it UDP alone."
        )
        write_log(node, LoggingSeverity.WARN, text)


class Every:
    """Says when a period has passed, on the wall clock or on any other."""

    def __init__(self, period: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._period = period
        self._clock = clock
        self._last = -float("inf")

    def due(self) -> bool:
        """Return True at first, and then once a period."""
        now = self._clock()
        if 0 <= now - self._last < self._period:
            return False
        self._last = now
        return True


class Callbacks:
    """Serves a node's services and ordinary subscriptions, when its loop has a moment.

    No request ends the node. rclpy's own services raise on some, such as a parameter of an unknown
    type, and on Humble so does an answer to a client that is not connected yet.
    """

    def __init__(self, node: Node, period: float = 0.02) -> None:
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._every = Every(period)
        self._pending = PendingCallbacks(node)
        self._node = node
        self._protected: set[Any] = set()

    def serve_if_due(self) -> None:
        """Run at most one waiting callback, if a period has passed since the last look."""
        if self._every.due() and self._pending.exist():
            self.serve()

    def serve(self, seconds: float = 0.0) -> None:
        """Run at most one callback, waiting this long for one."""
        for service in set(self._node.services) - self._protected:
            self._protected.add(service)
            service.callback = partial(self._attempt, service.callback)
            service.send_response = partial(self._attempt, service.send_response)
        self._executor.spin_once(timeout_sec=seconds)

    def _attempt(self, step: Callable[[Any, Any], Any], first: Any, response: Any) -> Any:
        try:
            return step(first, response)
        except Exception as error:
            write_log(self._node, LoggingSeverity.WARN, f"A service call failed: {error!r}")
            return response
