"""Yielding the CPU to a control loop that runs on the same core."""

import os
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

ItemT = TypeVar("ItemT")

_ITEMS_PER_YIELD = 8
# On a machine that is busy anyway, yielding again and again would starve the recording.
_MAX_YIELDING_SECONDS = 0.003


def yielding_cpu(items: Iterable[ItemT]) -> Iterator[ItemT]:
    """Yield the items, and let waiting threads run after every few.

    Even at a low priority, Linux lets a thread finish a slice that is longer than a control period.
    """
    until = time.monotonic() + _MAX_YIELDING_SECONDS
    for count, item in enumerate(items, 1):
        yield item
        if count % _ITEMS_PER_YIELD == 0 and time.monotonic() < until:
            os.sched_yield()
