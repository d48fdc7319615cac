"""Serialized messages as arrays.

Messages of a topic nearly always share one layout. So one is parsed, and NumPy reads the numbers
of all that match it, which is what lets a report get through millions.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from rosbags.serde import SerdeError

from svmrl_ros.arrays import Matrix
from svmrl_ros.cdr import (
    HEADER_BYTES,
    NANOSECONDS,
    CommandLayout,
    JointStateLayout,
    Layout,
    WrenchLayout,
)
from svmrl_ros.errors import InputError
from svmrl_ros.recording.bag.mcap_output import TYPES
from svmrl_ros.recording.bag.reader import Batch

MAX_JOINTS = 256
# Larger numbers count as not finite, so that their squares and plots stay in range.
_LARGEST = 1e100
# Past this many layouts of one length, looking for matching messages costs more than it saves.
_COMMON_LAYOUTS = 16

Rows = NDArray[np.intp]
# The bytes of a message in each row.
Table = NDArray[np.uint8]
LayoutT = TypeVar("LayoutT", bound=Layout)


class JointSamples(NamedTuple):
    """JointState messages that name the same joints.

    Attributes:
        stamp, arrival: In ns.
        values: Position, velocity and effort, indexed by message, field and joint. NaN stands
            for a value that is absent or not finite.
    """

    names: tuple[str, ...]
    stamp: NDArray[np.int64]
    arrival: NDArray[np.int64]
    values: NDArray[np.float64]


def joint_samples(batch: Batch) -> list[JointSamples]:
    """Decode JointState messages, and leave out those that are damaged."""
    parts = defaultdict(list)
    columns: dict[frozenset[str], tuple[str, ...]] = {}
    for layout, rows, table in _by_layout(batch.data, JointStateLayout):
        joints = frozenset(layout.names)
        if not 0 < len(layout.names) == len(joints) <= MAX_JOINTS:
            continue
        names = columns.setdefault(joints, layout.names)
        order = [layout.names.index(name) for name in names]
        values = np.full((len(rows), 3, len(names)), np.nan)
        for field, (start, count) in enumerate(layout.arrays):
            if count == len(names):
                values[:, field] = _numbers(layout, table, start, count, "f8")[:, order]
        clock = _numbers(layout, table, HEADER_BYTES, 2, "i4").astype(np.int64)
        parts[names].append((rows, clock[:, 0] * NANOSECONDS + clock[:, 1], values))
    found = []
    for names, pieces in parts.items():
        rows, stamp, values = (np.concatenate(column) for column in zip(*pieces, strict=True))
        by_row = np.argsort(rows, kind="stable")
        arrival = batch.arrival[rows[by_row]]
        found.append(JointSamples(names, stamp[by_row], arrival, finite(values[by_row])))
    return sorted(found, key=lambda samples: samples.arrival[0])


def command_rows(batch: Batch, joints: int) -> Matrix:
    """Decode Float64MultiArray messages. One that is damaged or of another length gives NaN."""
    return _array_rows(batch, CommandLayout, joints)


def wrench_rows(batch: Batch) -> Matrix:
    """Decode WrenchStamped messages into force and moment. One that is damaged gives NaN."""
    return _array_rows(batch, WrenchLayout, 6)


def decoded(batch: Batch, message_type: str, containing: bytes = b"") -> Iterator[tuple[int, Any]]:
    """Yield the arrival and content of each whole message with these bytes. For slow topics."""
    for arrival, data in zip(batch.arrival.tolist(), batch.data, strict=True):
        if containing in data:
            try:
                yield arrival, TYPES.deserialize_cdr(data, message_type)
            except (SerdeError, struct.error, ValueError, IndexError, AssertionError):
                continue


def finite(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the values with NaN for each that is infinite or absurdly large."""
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(values) < _LARGEST, values, np.nan)


def _array_rows(batch: Batch, kind: type[Layout], length: int) -> Matrix:
    values = np.full((len(batch.data), length), np.nan)
    for layout, rows, table in _by_layout(batch.data, kind):
        start, count = layout.arrays[0]
        if count == length:
            values[rows] = _numbers(layout, table, start, count, "f8")
    return finite(values)


def _numbers(layout: Layout, table: Table, start: int, count: int, kind: str) -> NDArray[Any]:
    """Read `count` numbers from each message of a table."""
    number = np.dtype(layout.order + kind)
    return table[:, start : start + count * number.itemsize].copy().view(number)


def _by_layout(messages: list[bytes], kind: type[LayoutT]) -> Iterator[tuple[LayoutT, Rows, Table]]:
    """Yield each layout, which of the messages have it, and those as a table of bytes."""
    lengths = np.fromiter(map(len, messages), np.intp, len(messages))
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        joined = b"".join([messages[row] for row in rows.tolist()])
        table = np.frombuffer(joined, np.uint8).reshape(len(rows), length)
        tries = 0
        while len(rows):
            tries += 1
            first, first_row = table[:1], rows[:1]
            try:
                layout = kind(first.tobytes())
            except InputError:
                table, rows = table[1:], rows[1:]
                continue
            if tries > _COMMON_LAYOUTS:
                yield layout, first_row, first
                table, rows = table[1:], rows[1:]
            else:
                fixed = [place for span in layout.fixed for place in range(*span)]
                matching = (table[:, fixed] == first[:, fixed]).all(axis=1)
                yield layout, rows[matching], table[matching]
                table, rows = table[~matching], rows[~matching]
