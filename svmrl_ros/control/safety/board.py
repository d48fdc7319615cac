"""Shared memory in which the processes of one arm show who commands it, and that they are alive.

Once a process has joined, it never waits. So one that is frozen or killed holds up no other.
"""

import fcntl
import glob
import mmap
import os
import secrets
import struct
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.errors import SvmrlError
from svmrl_ros.model.description import MAX_MOVABLE_JOINTS

SLOTS = 16
_ATTEMPTS = 5
_OWNER = struct.Struct("Q")
_CHECKSUM = struct.Struct("I4x")
_HEAD = struct.Struct("QQQddi???xH2x")
_ROWS = 4
_COPY_BYTES = _CHECKSUM.size + _HEAD.size + _ROWS * 8 * MAX_MOVABLE_JOINTS
_FILE_LOCK = struct.Struct("hhqqi4x")


class Record(NamedTuple):
    """What a process last said about itself. Times are seconds on the machine's monotonic clock.

    Attributes:
        token: Names the process.
        team: The token of its controller, which may be its own.
        connected: It hears the driver, and the driver would hear it.
        released: The user has let go of the arm, so the whole team ends.
        torques: Its last command, the load in it, and the two rows of `GainSchedule.parameters`.
            Nothing before the first command.
    """

    token: int
    team: int
    started: float
    heartbeat: float
    pid: int
    is_guard: bool
    connected: bool
    released: bool
    torques: tuple[Vector, ...]


class Board:
    """One slot for each process, and one word that names the process that may send commands.

    A process writes its slot's two copies in turn, each with a checksum, so one is always whole.
    It holds a file lock on its slot, which nobody waits for and which ends with the process.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._writes = path, 0
        # The last process of an earlier run may be removing the file just now.
        slot = next((slot for _ in range(_ATTEMPTS) if (slot := self._join()) is not None), None)
        if slot is None:
            raise SvmrlError(f"{SLOTS} controllers and guards run for this arm. End the old ones.")
        self.token = (1 + secrets.randbits(48)) * SLOTS + slot
        self._memory[_offset(slot, 0) : _offset(slot + 1, 0)] = bytes(2 * _COPY_BYTES)

    @property
    def owner(self) -> int:
        """The token of the process that took the arm last, or 0."""
        return _OWNER.unpack_from(self._memory)[0]

    def claim(self) -> None:
        """Become the owner. Of two that do so at once, one wins and the other sees that."""
        self._memory[: _OWNER.size] = _OWNER.pack(self.token)

    def write(self, record: Record) -> None:
        """Replace this process's record."""
        self._writes += 1
        count = len(record.torques[0]) if record.torques else 0
        data = _HEAD.pack(self._writes, *record[:-1], count)
        data += b"".join([torque.tobytes() for torque in record.torques])
        start = _offset(self.token % SLOTS, self._writes % 2)
        data = _CHECKSUM.pack(zlib.crc32(data)) + data
        self._memory[start : start + len(data)] = data

    def read(self, token: int) -> Record | None:
        """Return a process's newest record, also after its death, unless its slot was reused."""
        record = self._read_slot(token % SLOTS)
        return record if record is not None and record.token == token else None

    def alive(self, token: int) -> bool:
        """Tell whether another process still exists. It may be frozen."""
        return self._locked(token % SLOTS) and self.read(token) is not None

    def others(self) -> list[Record]:
        """Return the records of all other processes that exist."""
        records = (self._read_slot(slot) for slot in range(SLOTS) if self._locked(slot))
        return [record for record in records if record is not None]

    def close(self) -> None:
        """Leave, as death would."""
        self._memory.close()
        os.close(self._file)

    def leave(self) -> None:
        """Close the board, and remove its file if no other process is on it."""
        if all(map(self._lock, range(SLOTS))):
            self._path.unlink(missing_ok=True)
        self.close()

    def _join(self) -> int | None:
        size = _offset(SLOTS, 0)
        try:
            self._file = self._open()
            os.posix_fallocate(self._file, 0, size)
            self._memory = mmap.mmap(self._file, size)
        except OSError as error:
            message = f"{self._path}: no memory to share with the guard: {error.strerror}."
            raise SvmrlError(message) from None
        # The owner's slot comes last, since its guard may have yet to read it.
        slots = sorted(range(SLOTS), key=lambda slot: slot == self.owner % SLOTS)
        slot = next(filter(self._lock, slots), None)
        if slot is not None:
            return slot
        self.close()
        time.sleep(0.01)
        return None

    def _open(self) -> int:
        """Open the file, also if it was deleted while in use, as systemd does at a logout."""
        with suppress(FileNotFoundError):
            return os.open(self._path, os.O_RDWR | os.O_NOFOLLOW)
        for link in map(Path, glob.iglob("/proc/[0-9]*/fd/*")):
            with suppress(OSError):
                if str(link.readlink()) == f"{self._path} (deleted)":
                    return os.open(link, os.O_RDWR)
        return os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)

    def _read_slot(self, slot: int) -> Record | None:
        # A reader that was frozen in between could find both copies torn, but not twice running.
        for _ in range(2):
            copies = [self._memory[_offset(slot, i) : _offset(slot, i + 1)] for i in (0, 1)]
            heads = [(_HEAD.unpack_from(copy, _CHECKSUM.size), copy) for copy in copies]
            for (_, *fields, count), copy in sorted(heads, reverse=True):
                data = copy[_CHECKSUM.size : _CHECKSUM.size + _HEAD.size + 8 * _ROWS * count]
                if (zlib.crc32(data),) == _CHECKSUM.unpack_from(copy):
                    torques = np.frombuffer(data[_HEAD.size :]).reshape(_ROWS, count)
                    return Record._make((*fields, tuple(torques) if count else ()))
        return None

    def _lock(self, slot: int) -> bool:
        try:
            fcntl.fcntl(self._file, fcntl.F_OFD_SETLK, _lock_request(slot))
        except (BlockingIOError, PermissionError):
            return False
        return True

    def _locked(self, slot: int) -> bool:
        answer = fcntl.fcntl(self._file, fcntl.F_OFD_GETLK, _lock_request(slot))
        return _FILE_LOCK.unpack(answer)[0] != fcntl.F_UNLCK


def board_path(domain: int, command_topic: str) -> Path:
    """Return the board of the arm that takes its commands on this topic, for this user."""
    network = Path("/proc/self/ns/net").stat().st_ino
    return Path(
        "/dev/shm", f"svmrl-{os.getuid()}-{network}-{domain}{command_topic.replace('/', '.')}"
    )


def _offset(slot: int, copy: int) -> int:
    return _OWNER.size + (2 * slot + copy) * _COPY_BYTES


def _lock_request(slot: int) -> bytes:
    return _FILE_LOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, slot, 1, 0)
