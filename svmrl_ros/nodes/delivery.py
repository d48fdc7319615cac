"""Publishing so that nothing is lost, for runs whose bag must hold every message."""

import time
from collections.abc import Collection
from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile

from svmrl_ros.errors import SvmrlError
from svmrl_ros.nodes.rclpy_internals import MiddlewareError

KEEP_ALL = QoSProfile(history=HistoryPolicy.KEEP_ALL)
PATIENCE_SECONDS = 30.0
FINAL_DELIVERY_SECONDS = 4.0


def heard_by(node: Node, publisher: Publisher, listeners: Collection[str]) -> bool:
    """Tell whether the named nodes of our namespace would get what is published now.

    A count of subscribers alone would be fooled by `ros2 topic echo`.
    """
    subscribers = [
        info
        for info in node.get_subscriptions_info_by_topic(publisher.topic_name)
        if info.qos_profile.durability != DurabilityPolicy.TRANSIENT_LOCAL
    ]
    names = {info.node_name for info in subscribers if info.node_namespace == node.get_namespace()}
    return names >= set(listeners) and publisher.get_subscription_count() >= len(subscribers)


def publish_surely(publisher: Publisher, message: Any) -> None:
    """Publish, and wait for a subscriber that has fallen far behind on a `KEEP_ALL` topic."""
    deadline = None
    while True:
        try:
            publisher.publish(message)
        except MiddlewareError:
            deadline = deadline or time.monotonic() + PATIENCE_SECONDS
            if time.monotonic() > deadline:
                raise SvmrlError(f"a subscriber of {publisher.topic_name} hangs.") from None
        else:
            return


def await_delivery(*publishers: Publisher) -> None:
    """Wait, for a bounded time, until the subscribers have all that was published."""
    deadline = time.monotonic() + FINAL_DELIVERY_SECONDS
    for publisher in publishers:
        publisher.wait_for_all_acked(Duration(seconds=max(deadline - time.monotonic(), 0.01)))
