"""A subscription that is reliable, and still hears publishers that are not."""

from collections import deque

from rclpy.node import Node

from svmrl_ros.nodes.runtime import Inbox, best_effort, reliable

DEPTH = 10


class MixedInbox:
    """Raw messages from both kinds of publisher, each once.

    A best-effort subscription alone would match both, and lose long messages. The reliable one is
    made first, so a publisher that waits for one subscriber has found that one.
    """

    def __init__(self, node: Node, kind: type, topic: str) -> None:
        self._inboxes = [
            Inbox(node, kind, topic, qos(DEPTH), raw=True) for qos in (reliable, best_effort)
        ]
        self._seen: deque[tuple[int, int]] = deque(maxlen=10 * DEPTH)

    def take_all(self) -> list[bytes]:
        """Return what has come, oldest first."""
        fresh = []
        for inbox in self._inboxes:
            for raw, times in iter(inbox.take_with_info, None):
                if (identity := (times["source_timestamp"], len(raw))) not in self._seen:
                    self._seen.append(identity)
                    fresh.append(raw)
        return fresh
