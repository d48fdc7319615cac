"""Writing a rosbag2 folder that can be opened at any moment."""

import errno
import os
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

from svmrl_ros.errors import SvmrlError
from svmrl_ros.files import MEGABYTE
from svmrl_ros.recording.bag.contents import CLOSED, END_NOTE, Message, Topic
from svmrl_ros.recording.bag.mcap_output import McapOutput
from svmrl_ros.recording.bag.metadata import FileSummary, write_metadata

SYNC_SECONDS = 5.0
# A file's index stays in memory, and writing it holds up the next batch.
MAX_BATCHES_PER_FILE = 6000
# Left free for the report and two default checkpoints, or on a small disk this share of its room.
RESERVE_BYTES = 50 * MEGABYTE
RESERVE_SHARE = 0.75


class RecordingStoppedError(SvmrlError):
    """The disk took no more. The bag has been closed, and holds all earlier batches."""


class BagWriter:
    """Writes batches of serialized messages into a new folder.

    Args:
        notes: Text that every file starts with, so that each can be read alone.
        split_bytes: The size at which the next file is begun.

    Attributes:
        reserve: Recording stops when the disk has fewer bytes free.
    """

    def __init__(
        self, folder: Path, topics: Sequence[Topic], notes: Mapping[str, str], split_bytes: int
    ) -> None:
        folder.mkdir()
        self._folder = folder
        self._topics = topics
        self._first_notes = dict(notes)
        self._notes = dict(notes)
        self._split_bytes = split_bytes
        self.reserve = min(RESERVE_BYTES, round(RESERVE_SHARE * shutil.disk_usage(folder).free))
        self._finished: list[FileSummary] = []
        self._file = self._new_file(0)
        self._batches = 0
        self._newest = 0
        self.closed = False
        write_metadata(folder, topics, self._summaries(), {})
        # Waiting for the disk can take seconds, which the batches do not have.
        self._syncer = ThreadPoolExecutor(1)
        self._sync = self._syncer.submit(_sync_file, folder)
        self._next_sync = 0.0

    def write(self, messages: Iterable[Message], notes: Mapping[str, str] | None = None) -> None:
        """Hand a batch and further notes to the kernel, from where no kill can take them.

        Raises:
            RecordingStoppedError: The disk is full, or failed.
        """
        ordered = self._in_order(messages)
        if not ordered and not notes:
            return
        if shutil.disk_usage(self._folder).free < self.reserve:
            raise self._stop(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), intact=True)
        try:
            full = self._file.size >= self._split_bytes or self._batches >= MAX_BATCHES_PER_FILE
            if ordered and full and self._file.summary.counts:
                self._split()
            self._file.write(ordered, notes or {})
        except OSError as error:
            raise self._stop(error, intact=False) from None
        self._notes.update(notes or {})
        self._batches += 1
        if time.monotonic() >= self._next_sync and self._sync.done():
            self._start_sync()

    def close(self) -> None:
        """Write the index and the final `metadata.yaml`.

        Raises:
            RecordingStoppedError: The disk had no room for them.
        """
        try:
            self._end(CLOSED, intact=True)
        except OSError as error:
            raise self._stopped(error) from None

    def _in_order(self, messages: Iterable[Message]) -> list[Message]:
        """Sort a batch, and keep times increasing across batches, as an unindexed file needs."""
        ordered = sorted(messages, key=itemgetter(1))
        for index, (topic, received, sent, data) in enumerate(ordered):
            if received <= self._newest:
                received = self._newest + 1
                ordered[index] = topic, received, sent, data
            self._newest = received
        return ordered

    def _new_file(self, number: int) -> McapOutput:
        path = self._folder / f"{self._folder.name}_{number}.mcap"
        return McapOutput(path, self._topics, self._first_notes)

    def _split(self) -> None:
        self._file.write_index()
        old, self._file = self._file, self._new_file(len(self._finished) + 1)
        old.close()
        self._finished.append(old.summary)
        self._batches = 0
        self._start_sync()
        self._syncer.submit(_sync_file, old.path)

    def _summaries(self) -> list[FileSummary]:
        return [*self._finished, self._file.summary]

    def _start_sync(self) -> None:
        """Failures here pass unnoticed: the next batch or the closing meets them too."""
        self._next_sync = time.monotonic() + SYNC_SECONDS
        self._syncer.submit(write_metadata, self._folder, self._topics, self._summaries(), {})
        self._sync = self._syncer.submit(_sync_file, self._file.path)

    def _end(self, reason: str, intact: bool) -> None:
        self.closed = True
        self._notes[END_NOTE] = reason
        self._syncer.shutdown()
        try:
            if intact:
                self._file.write((), {END_NOTE: reason})
                self._file.write_index()
            _sync_file(self._file.path)
        finally:
            self._file.close()
            write_metadata(self._folder, self._topics, self._summaries(), self._notes)

    def _stop(self, error: OSError, intact: bool) -> RecordingStoppedError:
        with suppress(OSError):
            self._end(_cause(error), intact)
        return self._stopped(error)

    def _stopped(self, error: OSError) -> RecordingStoppedError:
        count = sum(summary.counts.total() for summary in self._summaries())
        return RecordingStoppedError(
            f"recording stopped because {_cause(error)}. "
            f"{self._folder} is readable, and holds the first {count:,} messages."
        )


def _cause(error: OSError) -> str:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return f"the disk {'is full' if full else 'failed'} ({error.strerror})"


def _sync_file(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
