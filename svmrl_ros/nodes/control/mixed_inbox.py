"""A subscription that is reliable, and still hears publishers that are not."""

from collections import deque

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy

from svmrl_ros.nodes.runtime import Every, Inbox, best_effort, reliable

DEPTH = 10
# The graph is searched for a best-effort publisher this often, in s.
LOOK_SECONDS = 0.25


class MixedInbox:
    """Raw messages from both kinds of publisher, each once.

    A best-effort subscription would match both, and lose long messages. So one is only added when
    it is needed. Until then `ros2 topic pub -w` and others count one subscriber for this node.
    """

    def __init__(self, node: Node, kind: type, topic: str) -> None:
        self._node, self._kind, self._topic = node, kind, topic
        self._reliable = Inbox(node, kind, topic, reliable(DEPTH), raw=True)
        self._other: Inbox | None = None
        self._look = Every(LOOK_SECONDS)
        self._seen: deque[tuple[int, int]] = deque(maxlen=10 * DEPTH)

    def take_all(self) -> list[bytes]:
        """Return what has come, oldest first."""
        if self._other is None:
            if self._look.due() and self._has_best_effort_publisher():
                qos = best_effort(DEPTH)
                self._other = Inbox(self._node, self._kind, self._topic, qos, raw=True)
            return list(iter(self._reliable.take, None))
        fresh = []
        for inbox in (self._reliable, self._other):
            for raw, times in iter(inbox.take_with_info, None):
                if (identity := (times["source_timestamp"], len(raw))) not in self._seen:
                    self._seen.append(identity)
                    fresh.append(raw)
        return fresh

    def _has_best_effort_publisher(self) -> bool:
        publishers = self._node.get_publishers_info_by_topic(self._reliable.subscription.topic_name)
        return any(p.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for p in publishers)
