"""Reading an MCAP file from front to back, as far as it goes.

The records are walked here because the `mcap` library builds an object for each message, which
takes ten times as long, and gives up a whole chunk whose end is cut off.
"""

import io
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Metadata, Schema
from mcap.writer import MCAP0_MAGIC

from svmrl_ros.recording.bag.contents import MAX_RECORD_BYTES, NOTES_RECORD, Findings, Message

_RECORD = struct.Struct("<BQ")
_MESSAGE = struct.Struct("<H4xqq")
_CHUNK = struct.Struct("<16xQII")
_NEEDED = {Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE, Opcode.CHUNK, Opcode.METADATA}
_DAMAGE = (struct.error, McapError, ValueError, RuntimeError, zstandard.ZstdError)


def read_mcap(path: Path, wanted: Callable[[str], bool], findings: Findings) -> Iterator[Message]:
    """Yield the messages of the wanted topics in the file's order."""
    parser = _Parser(wanted, findings)
    damaged = 0
    with path.open("rb") as stream:
        for opcode, body, whole in _records(stream, path, findings):
            findings.bytes_read += len(body)
            try:
                if opcode == Opcode.CHUNK:
                    yield from parser.messages(_unpacked(body, whole))
                elif whole:
                    yield from parser.messages(_RECORD.pack(opcode, len(body)) + body)
            except _DAMAGE:
                damaged += whole
    if damaged:
        findings.report(f"Damaged chunks of {path.name}, whose messages are missing: {damaged:,}.")


def _records(stream: BinaryIO, path: Path, findings: Findings) -> Iterator[tuple[int, bytes, bool]]:
    """Yield the opcode and body of each record that matters, and whether the body is whole."""
    size = path.stat().st_size
    if stream.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
        findings.report(f"{path.name} is {'not an MCAP file' if size else 'empty'}.")
        return
    while (start := stream.tell()) + _RECORD.size <= size:
        opcode, length = _RECORD.unpack(stream.read(_RECORD.size))
        whole = stream.tell() + length <= size
        if opcode in (Opcode.DATA_END, Opcode.FOOTER) and length <= 20:
            stream.seek(-len(MCAP0_MAGIC), io.SEEK_END)
            if stream.read() != MCAP0_MAGIC:
                findings.report(f"{path.name} is cut off in its index, after its last message.")
            return
        if opcode in _NEEDED and length <= MAX_RECORD_BYTES:
            yield opcode, stream.read(length), whole
        elif whole:
            if opcode in _NEEDED:
                findings.report(
                    f"{path.name} has records of over {MAX_RECORD_BYTES:,} bytes, "
                    "which are left out."
                )
            stream.seek(length, io.SEEK_CUR)
        # A power cut can leave zeros at the end of a file.
        if not whole or opcode == 0:
            break
    findings.report(
        f"{path.name} is cut off in the record at byte {start:,} of {size:,}. "
        "Whatever was recorded after that is missing."
    )


def _unpacked(chunk: bytes, whole: bool) -> bytes:
    """Return a chunk's records, or as many as a cut-off chunk still has."""
    size, checksum, name_length = _CHUNK.unpack_from(chunk)
    compression = chunk[_CHUNK.size : _CHUNK.size + name_length]
    data = chunk[_CHUNK.size + name_length + 8 :]
    if size > MAX_RECORD_BYTES or compression not in (b"", b"zstd", b"lz4"):
        raise ValueError
    if compression == b"zstd":
        data = zstandard.ZstdDecompressor().stream_reader(data).read(size)
    elif compression == b"lz4":
        data = lz4.frame.LZ4FrameDecompressor().decompress(data, size)
    if whole and (len(data) != size or checksum not in (0, zlib.crc32(data))):
        raise ValueError
    return data


class _Parser:
    """Turns records into messages, and remembers the schemas and channels among them."""

    def __init__(self, wanted: Callable[[str], bool], findings: Findings) -> None:
        self._wanted = wanted
        self._findings = findings
        self._schemas: dict[int, str] = {}
        self._topics: dict[int, str] = {}

    def messages(self, records: bytes) -> Iterator[Message]:
        record_at, message_at, topic_of = (
            _RECORD.unpack_from,
            _MESSAGE.unpack_from,
            self._topics.get,
        )
        record_head, message_head, message_code = _RECORD.size, _MESSAGE.size, int(Opcode.MESSAGE)
        end, size = 0, len(records)
        while end < size:
            opcode, length = record_at(records, end)
            start = end + record_head
            end = start + length
            if end > size or not opcode:
                raise ValueError
            if opcode == message_code:
                channel, received, sent = message_at(records, start)
                if topic := topic_of(channel):
                    yield topic, received, sent, records[start + message_head : end]
            else:
                self._note(opcode, ReadDataStream(io.BytesIO(records[start:end])))

    def _note(self, opcode: int, stream: ReadDataStream) -> None:
        if opcode == Opcode.SCHEMA:
            schema = Schema.read(stream)
            self._schemas[schema.id] = schema.name
        elif opcode == Opcode.CHANNEL:
            channel = Channel.read(stream)
            self._findings.types[channel.topic] = self._schemas.get(channel.schema_id, "")
            if self._wanted(channel.topic):
                self._topics[channel.id] = channel.topic
        elif opcode == Opcode.METADATA:
            metadata = Metadata.read(stream)
            if metadata.name == NOTES_RECORD:
                self._findings.notes.update(metadata.metadata)
