"""Sharing a core with a control loop."""

import os
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

ItemT = TypeVar("ItemT")

_STRIDE = 8
# On a machine that is busy anyway, giving way again and again would starve the recording.
_PATIENCE_SECONDS = 0.003


def giving_way(items: Iterable[ItemT]) -> Iterator[ItemT]:
    """Yield the items, and let waiting threads run after every few.

    Even at a low priority, Linux lets a thread finish a slice that is longer than a control period.
    """
    until = time.monotonic() + _PATIENCE_SECONDS
    for count, item in enumerate(items, 1):
        yield item
        if count % _STRIDE == 0 and time.monotonic() < until:
            os.sched_yield()
