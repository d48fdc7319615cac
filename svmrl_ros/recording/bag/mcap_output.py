"""An MCAP file that is complete on disk after every batch."""

import os
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC, Writer
from rosbags.typesys import Stores, get_typestore

from svmrl_ros.recording.bag.contents import NOTES_RECORD, Message, Topic
from svmrl_ros.recording.bag.metadata import FileSummary, offered_qos
from svmrl_ros.recording.bag.yielding import yielding_cpu

# The end of the data, a footer that points to no summary, and the closing magic.
_FILE_ENDING = (
    struct.pack("<BQI", Opcode.DATA_END, 4, 0)
    + struct.pack("<BQQQI", Opcode.FOOTER, 20, 0, 0, 0)
    + MCAP0_MAGIC
)
# The standard messages that we record are the same in every ROS 2 distribution.
TYPES = get_typestore(Stores.ROS2_HUMBLE)


class McapOutput:
    """One file of a bag.

    Each batch goes to the kernel in one write together with the file's ending, which the next
    batch overwrites. So the file that a kill leaves behind lacks only its index, and a write that
    fails is undone. Every method raises `OSError` if the disk refuses.
    """

    def __init__(self, path: Path, topics: Sequence[Topic], notes: Mapping[str, str]) -> None:
        self.path = path
        self.summary = FileSummary(path.name)
        self._stream = _CommittedStream(path)
        self._writer = Writer(cast(Any, self._stream))
        self._writer.start(profile="ros2")
        self._writer.add_metadata(NOTES_RECORD, dict(notes))
        schemas = {
            kind: self._writer.register_schema(kind, "ros2msg", _definition(kind))
            for kind in dict.fromkeys(topic.message_type for topic in topics)
        }
        self._channels = {
            topic.name: self._writer.register_channel(
                topic.name,
                "cdr",
                schemas[topic.message_type],
                {"offered_qos_profiles": offered_qos(topic)},
            )
            for topic in topics
        }
        try:
            self._stream.commit(_FILE_ENDING)
        except OSError:
            self.close()
            path.unlink()
            raise

    @property
    def size(self) -> int:
        """The file's length in bytes."""
        return self._stream.tell()

    def write(self, messages: Sequence[Message], notes: Mapping[str, str]) -> None:
        """Append messages in the order of their arrival, and notes: all of them or none."""
        add, channels = self._writer.add_message, self._channels
        for topic, received, sent, data in yielding_cpu(messages):
            add(channels[topic], received, data, sent)
        if notes:
            self._writer.add_metadata(NOTES_RECORD, dict(notes))
        self._writer.flush()
        self._stream.commit(_FILE_ENDING)
        if messages:
            counts = Counter(message[0] for message in messages)
            self.summary = self.summary.extended(messages[0][1], messages[-1][1], counts)

    def write_index(self) -> None:
        """End the file with its index. No write may have failed before."""
        self._writer.finish()
        self._stream.commit(b"")

    def close(self) -> None:
        """Let go of the file, which stays as the last good write left it."""
        self._stream.close()


class _CommittedStream:
    """Collects what the MCAP writer writes, until it is committed."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        self._committed = 0
        self._pending = bytearray()

    def write(self, data: bytes) -> None:
        self._pending += data

    def tell(self) -> int:
        return self._committed + len(self._pending)

    def flush(self) -> None:
        """Do nothing: only `commit` knows how the file must end."""

    def commit(self, ending: bytes) -> None:
        data, self._pending = self._pending, bytearray()
        try:
            self._write_at_end(data + ending)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self._committed + len(_FILE_ENDING))
                self._write_at_end(_FILE_ENDING)
            raise
        self._committed += len(data)

    def close(self) -> None:
        os.close(self._descriptor)

    def _write_at_end(self, data: bytes | bytearray) -> None:
        written = 0
        while written < len(data):
            written += os.pwrite(self._descriptor, data[written:], self._committed + written)


@cache
def _definition(message_type: str) -> bytes:
    return TYPES.generate_msgdef(message_type, ros_version=2)[0].encode()
