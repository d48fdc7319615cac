"""Reading serialized `JointState` messages, several times quicker than rclpy builds them."""

import struct
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState

from svmrl_ros.nodes.messages import nanoseconds

_LITTLE_ENDIAN_CDR = b"\0\1"
# Enough for the publishers of one topic.
_MAX_LAYOUTS = 6


class StateFields(NamedTuple):
    """What a controller needs of a message. The stamp is in nanoseconds."""

    stamp: int
    names: tuple[str, ...]
    position: Sequence[float]
    velocity: Sequence[float]


class _Layout:
    """The byte offsets in all messages with the frame, names and lengths of one."""

    def __init__(self, message: JointState) -> None:
        self._names = tuple(message.name)
        self._fixed: tuple[object, ...] = (_LITTLE_ENDIAN_CDR,)
        # Two formats over the same bytes: one takes what must not change, the other the numbers.
        self._shape, self._numbers, self._size = "<2s10x", "<4xiI", 8
        self._text(message.header.frame_id)
        self._count(len(self._names))
        for name in self._names:
            self._text(name)
        for values in (message.position, message.velocity):
            self._count(len(values))
            self._skip(-self._size % 8 if values else 0)
            self._add(f"{8 * len(values)}x", f"{len(values)}d", 8 * len(values))
        self._split = 2 + len(message.position)
        self._shape_of = struct.Struct(self._shape).unpack_from
        self._numbers_of = struct.Struct(self._numbers).unpack_from

    def read(self, raw: bytes) -> StateFields | None:
        """Return a message's fields, or None if it has another layout."""
        if len(raw) < self._size + 4 or self._shape_of(raw) != self._fixed:
            return None
        numbers, split = self._numbers_of(raw), self._split
        stamp = numbers[0] * 1_000_000_000 + numbers[1]
        return StateFields(stamp, self._names, numbers[2:split], numbers[split:])

    def _text(self, text: str) -> None:
        data = text.encode() + b"\0"
        self._count(len(data))
        self._add(f"{len(data)}s", f"{len(data)}x", len(data))
        self._fixed += (data,)

    def _count(self, count: int) -> None:
        self._skip(-self._size % 4)
        self._add("I", "4x", 4)
        self._fixed += (count,)

    def _skip(self, padding: int) -> None:
        self._add(f"{padding}x", f"{padding}x", padding)

    def _add(self, shape: str, numbers: str, size: int) -> None:
        self._shape += shape
        self._numbers += numbers
        self._size += size


class StateReader:
    """Lets rclpy decode a publisher's first message, and reads the like ones by their offsets."""

    def __init__(self) -> None:
        self._layouts: deque[_Layout] = deque(maxlen=_MAX_LAYOUTS)

    def read(self, raw: bytes) -> StateFields:
        """Return the fields of a serialized message."""
        for layout in self._layouts:
            if (fields := layout.read(raw)) is not None:
                return fields
        message = deserialize_message(raw, JointState)
        self._layouts.appendleft(_Layout(message))
        stamp = nanoseconds(message.header.stamp)
        return StateFields(stamp, tuple(message.name), message.position, message.velocity)
