"""Reading any rosbag2 bag in bounded memory, with or without its `metadata.yaml`."""

import os
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zstandard
from numpy.typing import NDArray

from svmrl_ros.errors import InputError
from svmrl_ros.files import MEGABYTE
from svmrl_ros.recording.bag.contents import CLOSED, END_NOTE, Findings, Message
from svmrl_ros.recording.bag.mcap_input import read_mcap
from svmrl_ros.recording.bag.metadata import METADATA_NAME, Listing, read_metadata
from svmrl_ros.recording.bag.notes import read_run_notes
from svmrl_ros.recording.bag.sqlite_input import read_sqlite
from svmrl_ros.recording.run_folder import BAG_NAME

MAX_BAG_GIGABYTES = 500
BLOCK_BYTES = 3 * MEGABYTE
_MAX_BAG_BYTES = MAX_BAG_GIGABYTES * 1000 * MEGABYTE
# What Python needs to hold a message, beside its bytes.
_MESSAGE_OVERHEAD = 200
_STORAGE_NAME = re.compile(r"(.*?)(\d*)\.(mcap|db3)(\.zstd)?", re.DOTALL)


class Batch(NamedTuple):
    """Consecutive serialized messages of one topic, and when each arrived in ns."""

    arrival: NDArray[np.int64]
    data: list[bytes]


class Bag:
    """A bag's folder, one of its files, or a run's folder.

    Attributes:
        findings: What is known of it. Its notes and problems are complete after `blocks`.
        run: What our recorder noted at its start, or None for the bag of another recorder.
    """

    def __init__(self, path: Path) -> None:
        self.findings = Findings()
        self._listing: Listing | None = None
        self._counts: Counter[str] | None = None
        if path.name == METADATA_NAME:
            path = path.parent
        self.path = path / BAG_NAME if os.path.isdir(path / BAG_NAME) else path  # noqa: PTH112
        try:
            self._files = self._find_files()
            size = sum(file.stat().st_size for file in self._files)
        except OSError as error:
            raise InputError(f"{self.path}: cannot read this bag: {error.strerror}.") from None
        if size > _MAX_BAG_BYTES:
            raise InputError(
                f"{self.path}: {size / 1e9:.0f} GB is past the limit of {MAX_BAG_GIGABYTES} GB "
                "for a bag. Give one of its files, or cut it with 'ros2 bag convert'."
            )
        # Our notes come before a file's first message.
        plain = [file for file in self._files if file.suffix == ".mcap"]
        next(self._messages(plain, lambda _: True), None)
        self.run = read_run_notes(self.findings.notes)

    def topic_counts(self) -> Counter[str]:
        """Return how many messages each topic has. `findings.types` then holds them all."""
        if self._listing and self._listing.counts.total():
            self.findings.types.update(self._listing.types)
            return +self._listing.counts
        if self._counts is None:
            messages = self._messages(self._files, lambda _: True)
            self._counts = Counter(message[0] for message in messages)
        return +self._counts

    def blocks(self, topics: Collection[str]) -> Iterator[dict[str, Batch]]:
        """Yield the messages of these topics, a few megabytes at a time."""
        # In lockstep all nodes share a clock, and the time of sending gives the true order even
        # where the recorder fell behind.
        clock = 2 if self.run and self.run.settings.lockstep else 1
        counts: Counter[str] = Counter()
        self.findings.bytes_read = 0
        messages = self._messages(self._files, topics.__contains__)
        while block := _next_block(messages):
            counts.update({topic: len(rows) for topic, rows in block.items()})
            yield {topic: _batch(rows, clock) for topic, rows in block.items()}
        for topic in topics:
            if self._listing and counts[topic] < self._listing.counts[topic]:
                self.findings.report(
                    f"{topic} has {counts[topic]:,} of the {self._listing.counts[topic]:,} "
                    f"messages that {METADATA_NAME} lists."
                )
        self._check_end()

    def _find_files(self) -> list[Path]:
        if self.path.is_file() and _STORAGE_NAME.fullmatch(self.path.name):
            return [self.path]
        if not self.path.is_dir():
            raise InputError(
                f"{self.path}: {'this is no bag' if self.path.exists() else 'no such bag'}. "
                "Give a rosbag2 folder, a run's folder, or an .mcap or .db3 file."
            )
        found = {}
        # Sorted so that a file wins over a half-written compressed copy of itself.
        for file in sorted(self.path.iterdir(), reverse=True):
            if (parts := _STORAGE_NAME.fullmatch(file.name)) and file.is_file():
                found[parts[1], int(parts[2] or 0), parts[3]] = file
        if not found:
            raise InputError(f"{self.path}: this folder holds no .mcap or .db3 file.")
        files = [found[key] for key in sorted(found)]
        self._check_listing(files, sorted(number for _, number, _ in found))
        # A file that is not listed was begun after the list was last written.
        listed = self._listing.files if self._listing else []
        places = {name.removesuffix(".zstd"): place for place, name in enumerate(listed)}
        return sorted(files, key=lambda f: places.get(f.name.removesuffix(".zstd"), len(listed)))

    def _check_listing(self, files: list[Path], numbers: list[int]) -> None:
        try:
            self._listing = read_metadata(self.path)
        except InputError:
            state = "damaged" if (self.path / METADATA_NAME).exists() else "missing"
            self.findings.report(f"{METADATA_NAME} is {state}, so the files were read without it.")
            if (lacking := numbers[-1] - numbers[0] + 1 - len(numbers)) > 0:
                self.findings.report(f"Their numbers skip {lacking:,} of the bag's files.")
            return
        if absent := sorted(set(self._listing.files) - {file.name for file in files}):
            self.findings.report(f"These files of the bag are missing: {', '.join(absent[:20])}.")

    def _check_end(self) -> None:
        if self.run is None or self.path.is_file():
            return
        listed = self._listing.end if self._listing else ""
        end = listed or self.findings.notes.get(END_NOTE)
        if not end:
            self.findings.report(
                "The recorder did not close this bag: it was killed, or is still running. "
                "What came after its last write is missing."
            )
        elif end != CLOSED:
            self.findings.report(f"Recording stopped early because {end}.")

    def _messages(self, files: list[Path], wanted: Callable[[str], bool]) -> Iterator[Message]:
        for file in files:
            try:
                with _unpacked(file) as plain:
                    read = read_mcap if plain.suffix == ".mcap" else read_sqlite
                    yield from read(plain, wanted, self.findings)
            except OSError as error:
                self.findings.report(f"{file.name} could not be read: {error.strerror}.")


def _next_block(messages: Iterator[Message]) -> dict[str, list[Message]]:
    block = defaultdict(list)
    size = 0
    for message in messages:
        if message[3].startswith(zstandard.FRAME_HEADER):
            message = (*message[:3], _unpacked_message(message[3]))
        block[message[0]].append(message)
        size += len(message[3]) + _MESSAGE_OVERHEAD
        if size >= BLOCK_BYTES:
            break
    return block


def _batch(messages: list[Message], clock: int) -> Batch:
    arrival = np.array([message[clock] for message in messages], dtype=np.int64)
    return Batch(arrival, [message[3] for message in messages])


def _unpacked_message(data: bytes) -> bytes:
    """Undo `--compression-mode message`. A damaged message comes back empty."""
    with suppress(zstandard.ZstdError):
        size = min(zstandard.frame_content_size(data), BLOCK_BYTES)
        return zstandard.ZstdDecompressor().stream_reader(data).read(max(size, 0) or BLOCK_BYTES)
    return b""


@contextmanager
def _unpacked(file: Path) -> Iterator[Path]:
    """Undo `--compression-mode file`. A damaged file comes back cut off."""
    if file.suffix != ".zstd":
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, file.stem)
        with file.open("rb") as source, plain.open("wb") as target, suppress(zstandard.ZstdError):
            for piece in zstandard.ZstdDecompressor().read_to_iter(source):
                target.write(piece)
                if target.tell() > _MAX_BAG_BYTES:
                    raise InputError(f"{file}: unpacks to over {MAX_BAG_GIGABYTES} GB.")
        yield plain
