"""Reading and writing serialized ROS messages (CDR) without ROS.

rclpy and rosbags build a Python object for every field. That is several times too slow for a joint
state at 1 kHz or for the millions in a bag, and rclpy lets no other thread run meanwhile.
"""

import struct
import sys
from collections import deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.errors import InputError
from svmrl_ros.motion.waypoints import Waypoints, column_order

NANOSECONDS = 1_000_000_000
# The encapsulation header gives the byte order. Fields are aligned relative to its end.
HEADER_BYTES = 4
_BYTE_ORDERS = {b"\0\1": "<", b"\0\0": ">"}
_OWN_HEADER = bytes((0, sys.byteorder == "little", 0, 0))
# Enough for the publishers of one topic.
_MAX_LAYOUTS = 6
_FIELDS = ("positions", "velocities", "accelerations", "effort")


class _Cursor:
    """Reads a message's fields in order, and raises `InputError` if it is damaged.

    Attributes:
        order: The byte order, as `struct` and NumPy write it.
        end: The offset after the last field that was read.
    """

    def __init__(self, raw: bytes) -> None:
        if raw[:2] not in _BYTE_ORDERS:
            raise InputError("it is not encoded as CDR.")
        self.order = _BYTE_ORDERS[raw[:2]]
        self.end = HEADER_BYTES
        self._raw = memoryview(raw)
        self._uint32 = struct.Struct(self.order + "I").unpack_from

    def _skip(self, size: int, alignment: int = 1) -> int:
        """Pass over a field, and return its offset."""
        start = self.end + (HEADER_BYTES - self.end) % alignment
        self.end = start + size
        if self.end > len(self._raw):
            raise InputError("it is cut off.")
        return start

    def _count(self) -> int:
        return self._uint32(self._raw, self._skip(4, 4))[0]

    def _time(self) -> int:
        seconds, nanoseconds = struct.unpack_from(self.order + "iI", self._raw, self._skip(8, 4))
        return seconds * NANOSECONDS + nanoseconds

    def _text(self) -> str:
        start = self._skip(self._count())
        return bytes(self._raw[start : self.end - 1]).decode(errors="replace")

    def _array(self) -> tuple[int, int]:
        """Pass over a float64 array, and return its offset and length."""
        count = self._count()
        return self._skip(8 * count, 8 if count else 1), count


class Layout(_Cursor):
    """Where things are in one message, and so in all that differ from it only in their numbers.

    Attributes:
        fixed: The start and end of each run of bytes that such messages have in common.
        arrays: The offset and length of each float64 array.
    """

    def __init__(self, raw: bytes) -> None:
        super().__init__(raw)
        self.fixed = [(0, 2)]
        self.arrays: list[tuple[int, int]] = []

    def _count(self) -> int:
        count = super()._count()
        # A run that ends right here goes on, since fewer runs are quicker to compare.
        start = self.fixed.pop()[0] if self.fixed[-1][1] == self.end - 4 else self.end - 4
        self.fixed.append((start, self.end))
        return count

    def _text(self) -> str:
        text = super()._text()
        self.fixed[-1] = self.fixed[-1][0], self.end
        return text


class JointStateLayout(Layout):
    """A `JointState`, whose arrays are position, velocity and effort."""

    def __init__(self, raw: bytes) -> None:
        super().__init__(raw)
        self._time()
        self._text()
        self.names = tuple(self._text() for _ in range(self._count()))
        self.arrays = [self._array() for _ in range(3)]


class CommandLayout(Layout):
    """A `Float64MultiArray`."""

    def __init__(self, raw: bytes) -> None:
        super().__init__(raw)
        for _ in range(self._count()):
            self._text()
            self._skip(8, 4)
        self._skip(4, 4)
        self.arrays = [self._array()]


class WrenchLayout(Layout):
    """A `WrenchStamped`."""

    def __init__(self, raw: bytes) -> None:
        super().__init__(raw)
        self._time()
        self._text()
        self.arrays = [(self._skip(48, 8), 6)]


class StateFields(NamedTuple):
    """What a controller needs of a `JointState`. The stamp is in nanoseconds."""

    stamp: int
    names: tuple[str, ...]
    position: Sequence[float]
    velocity: Sequence[float]


class _StateFormat(JointStateLayout):
    """A layout as two `struct` formats: one recognises a message, the other takes its numbers."""

    def __init__(self, raw: bytes) -> None:
        super().__init__(raw)
        self._fixed_of = self._unpacker([(start, f"{end - start}s") for start, end in self.fixed])
        arrays = [(start, f"{count}d") for start, count in self.arrays[:2]]
        self._numbers_of = self._unpacker([(HEADER_BYTES, "iI"), *arrays])
        self._expected = self._fixed_of(raw)
        self._split = 2 + self.arrays[0][1]

    def read(self, raw: bytes) -> StateFields | None:
        """Return a message's fields, or None if it has another layout."""
        if len(raw) < self.end or self._fixed_of(raw) != self._expected:
            return None
        numbers, split = self._numbers_of(raw), self._split
        stamp = numbers[0] * NANOSECONDS + numbers[1]
        return StateFields(stamp, self.names, numbers[2:split], numbers[split:])

    def _unpacker(self, fields: list[tuple[int, str]]) -> Callable[[bytes], tuple[Any, ...]]:
        """Return a function that takes each code at its offset, and skips the bytes between."""
        codes, end = [self.order], 0
        for start, code in fields:
            codes.append(f"{start - end}x{code}")
            end = start + struct.calcsize(self.order + code)
        return struct.Struct("".join(codes)).unpack_from


class StateReader:
    """Parses a publisher's first `JointState`, and reads the later ones at the same offsets."""

    def __init__(self) -> None:
        self._formats: deque[_StateFormat] = deque(maxlen=_MAX_LAYOUTS)

    def read(self, raw: bytes) -> StateFields:
        """Return the fields of a message, or raise `InputError` if it is damaged."""
        for known in self._formats:
            if (fields := known.read(raw)) is not None:
                return fields
        try:
            self._formats.appendleft(_StateFormat(raw))
        except InputError as error:
            raise InputError(f"a joint state cannot be read: {error}") from None
        return self.read(raw)


class StateWriter:
    """Serializes the `JointState`s of these joints. A publisher takes the bytes as a message."""

    def __init__(self, names: Sequence[str]) -> None:
        self._texts = _text_bytes("") + struct.pack("=I", len(names))
        self._texts += b"".join(map(_text_bytes, names))

    def write(self, stamp: int, *arrays: Vector) -> bytes:
        """Return the message with this stamp in ns, and position, velocity and effort."""
        raw = _stamp_bytes(stamp) + self._texts
        for values in arrays:
            raw = _with_array(raw, values)
        return raw


def command_bytes(torque: Vector) -> bytes:
    """Serialize a `Float64MultiArray` without a layout."""
    return _with_array(_OWN_HEADER + bytes(8), torque)


def stamped_bytes(stamp: int, frame: str, numbers: Vector) -> bytes:
    """Serialize a `PoseStamped` or a `WrenchStamped`, with a stamp in ns and all its numbers."""
    raw = _stamp_bytes(stamp) + _text_bytes(frame)
    return raw + bytes((HEADER_BYTES - len(raw)) % 8) + numbers.tobytes()


def read_pose(raw: bytes) -> tuple[str, Sequence[float]]:
    """Return the frame and the seven numbers of a `PoseStamped`, or raise `InputError`."""
    cursor = _Cursor(raw)
    cursor._time()
    return cursor._text(), struct.unpack_from(cursor.order + "7d", raw, cursor._skip(56, 8))


def _stamp_bytes(stamp: int) -> bytes:
    return _OWN_HEADER + struct.pack("=iI", *divmod(stamp, NANOSECONDS))


def _text_bytes(text: str) -> bytes:
    data = text.encode() + b"\0"
    return struct.pack("=I", len(data)) + data + bytes(-len(data) % 4)


def _with_array(raw: bytes, values: Vector) -> bytes:
    padding = bytes(len(raw) % 8 if len(values) else 0)
    return raw + struct.pack("=I", len(values)) + padding + values.tobytes()


class TrajectoryMessage(_Cursor):
    """A `JointTrajectory` whose points have not been read yet.

    Attributes:
        stamp: In nanoseconds.
        points: How many it has.
    """

    def __init__(self, raw: bytes) -> None:
        super().__init__(raw)
        if self.order != "<":
            raise InputError("it is not encoded as little-endian CDR.")
        self.stamp = self._time()
        self._text()
        self._names = [self._text() for _ in range(self._count())]
        self.points = self._count()
        self._first = self.end

    def duration(self) -> float | None:
        """Return the last point's time in s, on the assumption that all points are alike."""
        table = self._table()
        return None if table is None else float(_seconds(table[-1:])[0])

    def waypoints(self, joints: Sequence[str]) -> Waypoints:
        """Read and check the points, while other threads go on running."""
        table = self._table()
        if table is None or not self._all_alike(table):
            return self._read_each(joints)
        order = column_order(joints, self._names)
        positions, velocities, accelerations = (
            table[field][:, order] if table[field].size else None for field in _FIELDS[:3]
        )
        assert positions is not None
        return Waypoints(_seconds(table), positions, velocities, accelerations).checked(joints)

    def _table(self) -> Any:
        """Return the points as an array of records, if the first one's layout fits the message.

        Counted from their positions, all such points are equally far apart.
        """
        self.end, joints = self._first, len(self._names)
        if not (self.points and joints):
            return None
        arrays = [self._array() for _ in _FIELDS]
        origin, counts = arrays[0][0], tuple(count for _, count in arrays)
        if counts[0] != joints or not set(counts) <= {0, joints}:
            return None
        self._time()
        size = self.end - origin
        # Then come the next point's count of positions, and padding.
        stride = (size + 4 + 7) // 8 * 8
        if origin + (self.points - 1) * stride + size > len(self._raw):
            return None
        offsets = tuple(start - origin for start, _ in arrays)
        return np.ndarray(self.points, _record(offsets, counts, size), self._raw, origin, (stride,))

    def _all_alike(self, table: Any) -> bool:
        """Tell whether each point has as many numbers of each kind as the first."""
        counts = np.ndarray(self.points - 1, "<u4", self._raw, self.end, table.strides)
        return bool((counts == len(self._names)).all()) and all(
            (table[f"{field} count"] == table[field].shape[1]).all() for field in _FIELDS[1:]
        )

    def _read_each(self, joints: Sequence[str]) -> Waypoints:
        self.end = self._first
        times, positions, velocities, accelerations = [], [], [], []
        for _ in range(self.points):
            positions.append(self._doubles())
            velocities.append(self._doubles())
            accelerations.append(self._doubles())
            self._array()
            times.append(self._time() * 1e-9)
        return Waypoints.from_named(
            joints, self._names, times, positions, velocities, accelerations
        )

    def _doubles(self) -> Sequence[float]:
        start, count = self._array()
        return self._raw[start : self.end].cast("d") if count else ()


@lru_cache(_MAX_LAYOUTS)
def _record(offsets: tuple[int, ...], counts: tuple[int, ...], size: int) -> np.dtype:
    """Return the layout of a trajectory's point, from its positions on."""
    fields: Any = {"sec": ("<i4", size - 8), "nanosec": ("<u4", size - 4)}
    end = 0
    for field, offset, count in zip(_FIELDS, offsets, counts, strict=True):
        fields[field] = ("<f8", (count,)), offset
        if end:
            fields[f"{field} count"] = "<u4", end
        end = offset + 8 * count
    return np.dtype(fields)


def _seconds(points: Any) -> Vector:
    return (points["sec"].astype(np.int64) * NANOSECONDS + points["nanosec"]) * 1e-9
