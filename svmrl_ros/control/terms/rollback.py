"""Earlier copies of what is being learned, to go back to."""

from collections import deque
from typing import Generic, TypeVar

CopyT = TypeVar("CopyT")


class Rollback(Generic[CopyT]):
    """The last two copies of a learner, taken `interval` updates apart.

    Attributes:
        copies: Oldest first. The first is one to two intervals old, once there are two.
    """

    def __init__(self, interval: int) -> None:
        self.copies: deque[CopyT] = deque(maxlen=2)
        self._interval = interval
        self._updates = 0

    def due(self) -> bool:
        """Count an update, and tell whether to add a copy before it."""
        self._updates += 1
        return (self._updates - 1) % self._interval == 0

    def clear(self) -> None:
        """Drop the copies."""
        self.copies.clear()
        self._updates = 0
