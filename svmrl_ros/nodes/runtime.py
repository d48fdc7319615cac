"""What every node's process needs: its start and end, and a loop of its own."""

import gc
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import rclpy
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from threadpoolctl import threadpool_limits

from svmrl_ros.errors import InputError, exit_status_of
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


class Unattended(ReentrantCallbackGroup):
    """A callback group that executors pass over, for what a node serves by itself."""

    def can_execute(self, entity: Any) -> bool:
        """Never."""
        return False


class Inbox:
    """A subscription that a loop reads by itself, at a fraction of an executor's cost."""

    def __init__(
        self, node: Node, kind: type, topic: str, qos: QoSProfile, raw: bool = False
    ) -> None:
        self.subscription = node.create_subscription(
            kind, topic, lambda _: None, qos, callback_group=Unattended(), raw=raw
        )
        self._handle = self.subscription.handle
        self._kind = kind
        self._raw = raw
        self._wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    def wait(self, seconds: float) -> None:
        """Sleep until a message is there, or for this long."""
        self._wait_set.clear_entities()
        self._wait_set.add_subscription(self._handle)
        self._wait_set.wait(max(int(seconds * 1e9), 0))

    def take(self) -> Any:
        """Return the oldest message, or None."""
        taken = self._handle.take_message(self._kind, self._raw)
        return None if taken is None else taken[0]

    def take_with_info(self) -> tuple[Any, dict[str, Any]] | None:
        """Return the oldest message with the middleware's timestamps, or None."""
        return self._handle.take_message(self._kind, self._raw)

    def newest(self) -> Any:
        """Empty the inbox, and return the last message or None."""
        newest = None
        while (message := self.take()) is not None:
            newest = message
        return newest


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
        self._node = node
        self._size = (0, 0)
        self._wait_set: Any = None

    def serve_if_due(self) -> None:
        """Run at most one waiting callback, if a period has passed since the last look."""
        if self._every.due() and self._anything_waits():
            self.serve()

    def _anything_waits(self) -> bool:
        # An executor takes most of a millisecond to find that it has nothing to do.
        node = self._node
        services = [service.handle for service in node.services]
        subscriptions = [
            subscription.handle
            for subscription in node.subscriptions
            if not isinstance(subscription.callback_group, Unattended)
        ]
        if self._size != (size := (len(subscriptions), len(services))):
            self._size = size
            self._wait_set = rclpy_implementation.WaitSet(
                size[0], 0, 0, 0, size[1], 0, node.context.handle
            )
        wait_set = self._wait_set
        wait_set.clear_entities()
        for handle in services:
            wait_set.add_service(handle)
        for handle in subscriptions:
            wait_set.add_subscription(handle)
        wait_set.wait(0)
        return any(wait_set.get_ready_entities(kind) for kind in ("service", "subscription"))

    def serve(self, seconds: float = 0.0) -> None:
        """Run at most one callback, waiting this long for one."""
        self._executor.spin_once(timeout_sec=seconds)
