"""The controller's side of its arrangement with the guard."""

import time
from dataclasses import replace
from pathlib import Path

from rclpy.node import Node
from rclpy.serialization import serialize_message
from std_msgs.msg import Bool, Empty, String

from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.nodes.delivery import await_delivery
from svmrl_ros.nodes.guard_orders import ENGAGED, HEARTBEAT, ORDERS, READY, Orders
from svmrl_ros.nodes.runtime import LATCHED, Inbox, best_effort, latched

HEARTBEAT_SECONDS = 0.01


class GuardLink:
    """Sends orders and a heartbeat, and hears when a guard has taken over.

    The guard watches the heartbeat, since watching every state and command would slow us down.
    """

    def __init__(self, node: Node, settings: ControllerSettings, model: ArmModel) -> None:
        self._wanted = settings.guard
        self._timeout = settings.stall_timeout
        resolved = replace(
            settings,
            joints=model.joints,
            state_topic=node.resolve_topic_name(settings.state_topic),
            command_topic=node.resolve_topic_name(settings.command_topic),
        )
        values = {name: value for name, value, _ in resolved.declared()}
        self._orders = Orders(settings.out, 0, False, values, model.urdf)
        self._order_publisher = node.create_publisher(String, ORDERS, LATCHED)
        self._heartbeat = node.create_publisher(Empty, HEARTBEAT, best_effort(1))
        self._beat = serialize_message(Empty())
        self._last_beat = 0.0
        # An earlier run's guard may still hold the arm, so these topics can have two publishers.
        self._ready_inbox = Inbox(node, String, READY, latched(10))
        self._engaged_inbox = Inbox(node, Bool, ENGAGED, latched(10))
        self._pid = 0
        self._alive = False
        self._engaged = False
        self._send(self._orders)

    @property
    def ready(self) -> bool:
        """Whether this run's guard could take over now, or none is wanted."""
        while (message := self._ready_inbox.take()) is not None:
            pid, _, run = message.data.partition(" ")
            self._pid = int(pid) if run == self._orders.run else self._pid
        # The graph takes 20 s to notice a death, so the guard's process is looked for.
        self._alive = self._pid > 0 and Path("/proc", str(self._pid)).exists()
        return not self._wanted or (self._alive and self._heartbeat.get_subscription_count() > 0)

    def leave_arm(self) -> bool:
        """Count on the guard after a stall, or return False if it was dead before that.

        No message is waited for, because after a stall they can take a second to come through. A
        guard that has ended since then has handed the arm on.
        """
        self._engaged |= self._alive
        return self.engaged

    @property
    def engaged(self) -> bool:
        """Whether a guard has taken the arm since we last did."""
        while (message := self._engaged_inbox.take()) is not None:
            self._engaged |= message.data
        return self._engaged

    def stalled(self, now: float) -> bool:
        """Tell whether we were silent for so long that the guard is taking over."""
        return self._wanted and now - self._last_beat > self._timeout

    def claim(self) -> None:
        """Tell any guard that holds the arm to stand down, and ours to watch."""
        self._send(replace(self._orders, activation=time.time_ns()))

    def start_beating(self) -> None:
        """Note that the arm is ours, and arm the guard."""
        self._engaged_inbox.newest()
        self._engaged = False
        self._last_beat = 0.0
        self.beat(time.monotonic())

    def beat(self, now: float) -> None:
        """Show that the loop is alive, if it is time to."""
        if now - self._last_beat >= HEARTBEAT_SECONDS:
            self._heartbeat.publish(self._beat)
            self._last_beat = now

    def release(self) -> None:
        """Tell the guard to end."""
        self._send(replace(self._orders, released=True))
        await_delivery(self._order_publisher)

    def _send(self, orders: Orders) -> None:
        self._orders = orders
        self._order_publisher.publish(String(data=orders.to_json()))
