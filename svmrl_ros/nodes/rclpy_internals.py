"""Every use of rclpy's private API. Check this module first on a new ROS release.

An executor takes most of a millisecond to find that it has nothing to do, which a loop at 1 kHz
cannot spare. So these classes poll the middleware's handles directly.
"""

import ctypes
from collections.abc import Mapping
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.logging import LoggingSeverity
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile

MiddlewareError = rclpy_implementation.RCLError


def parameter_overrides(node: Node) -> Mapping[str, Parameter]:
    """Return the parameters on a node's command line, also those that it has not declared."""
    return node._parameter_overrides


def rcl_has(function: str) -> bool:
    """Tell whether this distribution's rcl has a function. Wheels do not name the distribution."""
    return hasattr(ctypes.CDLL(rclpy_implementation.__file__), function)


def write_log(node: Node, severity: LoggingSeverity, text: str) -> None:
    """Log as rclpy's logger does, without its search of the disk for the caller's source."""
    rclpy_implementation.rclpy_logging_rcutils_log(
        severity, node.get_logger().name, text, "", "", 0
    )


class CheckedLifecycleNode(LifecycleNode):
    """Refuses a transition that its state does not have, where Humble and Jazzy raise."""

    def _LifecycleNodeMixin__change_state(self, transition: int) -> TransitionCallbackReturn:
        if all(transition != known for known, *_ in self._state_machine.available_transitions):
            state = self._state_machine.current_state[1]
            text = f"Lifecycle transition {transition} refused: the state {state} has none such."
            write_log(self, LoggingSeverity.WARN, text)
            return TransitionCallbackReturn.FAILURE
        return super()._LifecycleNodeMixin__change_state(transition)


class _PolledGroup(ReentrantCallbackGroup):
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
            kind, topic, lambda _: None, qos, callback_group=_PolledGroup(), raw=raw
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

    def await_answer(self, seconds: float) -> Any:
        """Return the next message of a partner in lockstep, or None after this long."""
        if (message := self.take()) is not None:
            return message
        self.wait(seconds)
        return self.take()

    def take_with_info(self) -> tuple[Any, dict[str, Any]] | None:
        """Return the oldest message with the middleware's timestamps, or None."""
        return self._handle.take_message(self._kind, self._raw)

    def newest(self) -> Any:
        """Empty the inbox, and return the last message or None."""
        newest = None
        while (message := self.take()) is not None:
            newest = message
        return newest


class PolledClient:
    """A service client that needs no executor, so it also works inside a service's callback."""

    def __init__(self, node: Node, kind: Any, service: str) -> None:
        self._client = node.create_client(kind, service, callback_group=_PolledGroup())
        self._response = kind.Response
        self._sent = self._forgotten = -1

    @property
    def ready(self) -> bool:
        """Whether the service has been discovered."""
        return bool(self._client.service_is_ready())

    def forget(self) -> None:
        """Let the responses to all requests so far no longer count."""
        self._forgotten = self._sent

    def send(self, request: Any) -> None:
        """Send a request."""
        self._sent = self._client.handle.send_request(request)

    def response(self) -> Any:
        """Return the oldest response that has come, or None."""
        while (taken := self._client.handle.take_response(self._response))[1] is not None:
            if taken[0].request_id.sequence_number > self._forgotten:
                return taken[1]
        return None


class PendingCallbacks:
    """Tells whether an executor would find work in a node's services and subscriptions."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._size = (0, 0)
        self._wait_set: Any = None

    def exist(self) -> bool:
        """Look once, without waiting."""
        node = self._node
        services = [service.handle for service in node.services]
        subscriptions = [
            subscription.handle
            for subscription in node.subscriptions
            if not isinstance(subscription.callback_group, _PolledGroup)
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
