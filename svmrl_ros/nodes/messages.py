"""The times in messages, as numbers."""

from typing import Any


def nanoseconds(time: Any) -> int:
    """Return a Time or Duration message as one number."""
    return time.sec * 1_000_000_000 + time.nanosec


def set_time(time: Any, stamp: int) -> None:
    """Write nanoseconds into a Time message."""
    time.sec, time.nanosec = divmod(stamp, 1_000_000_000)
