"""What every node's process needs: its start and end, and a loop of its own."""

import gc
import sys
import time
from collections.abc import Callable, Sequence

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from threadpoolctl import threadpool_limits

from svmrl_ros.errors import InputError, exit_status_of
from svmrl_ros.nodes.rclpy_internals import Inbox as Inbox
from svmrl_ros.nodes.rclpy_internals import PendingCallbacks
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
    name: str, work: Callable[[Signals], int], arguments: Sequence[str] | None = None
) -> int:
    """Start ROS, call `work`, and return the process's exit status.

    ROS's own signal handlers stay off: they would drop whatever is published while shutting down.
    """
    signals = Signals()

    def session() -> int:
        try:
            rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        except RuntimeError as error:
            raise InputError(f"ROS refused the command line: {error}") from None
        try:
            with threadpool_limits(1):
                return work(signals)
        finally:
            signals.ignore_more()
            rclpy.shutdown()

    return exit_status_of(name, session)


def shield_loop() -> None:
    """Keep the garbage collector and other threads from holding up a control loop.

    The loop then calls `gc.collect` itself now and then, which finds next to nothing to look at.
    """
    gc.collect()
    gc.freeze()
    gc.disable()
    sys.setswitchinterval(1e-4)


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
    """Serves a node's services and ordinary subscriptions, when its loop has a moment."""

    def __init__(self, node: Node, period: float = 0.02) -> None:
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._every = Every(period)
        self._pending = PendingCallbacks(node)

    def serve_if_due(self) -> None:
        """Run at most one waiting callback, if a period has passed since the last look."""
        if self._every.due() and self._pending.exist():
            self.serve()

    def serve(self, seconds: float = 0.0) -> None:
        """Run at most one callback, waiting this long for one."""
        self._executor.spin_once(timeout_sec=seconds)
