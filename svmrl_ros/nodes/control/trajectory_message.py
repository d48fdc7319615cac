"""Reading a serialized `JointTrajectory`.

rclpy decodes a message in one call, during which no other thread runs. For a long trajectory that
would stall the control loop until its guard takes over.
"""

import struct
from collections.abc import Sequence

from svmrl_ros.errors import InputError
from svmrl_ros.motion.trajectory import Waypoints

_LITTLE_ENDIAN_CDR = b"\0\1"
_HEADER_BYTES = 4
_NO_VALUES: Sequence[float] = ()


class TrajectoryMessage:
    """A message whose points have not been read yet.

    Attributes:
        stamp: In nanoseconds.
        points: How many it has.

    Raises:
        InputError: The bytes are no such message.
    """

    def __init__(self, raw: bytes) -> None:
        if not raw.startswith(_LITTLE_ENDIAN_CDR):
            raise InputError("it is not encoded as little-endian CDR.")
        self._data = memoryview(raw)[_HEADER_BYTES:]
        self._place = 0
        self.stamp = self._time()
        self._text()
        self._names = [self._text() for _ in range(self._count())]
        self.points = self._count()

    def waypoints(self, joints: Sequence[str]) -> Waypoints:
        """Read and check the points. Call it once."""
        times, positions, velocities, accelerations = [], [], [], []
        for _ in range(self.points):
            positions.append(self._doubles())
            velocities.append(self._doubles())
            accelerations.append(self._doubles())
            self._doubles()
            times.append(self._time() * 1e-9)
        return Waypoints.from_named(
            joints, self._names, times, positions, velocities, accelerations
        )

    def _take(self, size: int, alignment: int) -> memoryview:
        start = self._place + -self._place % alignment
        self._place = start + size
        if self._place > len(self._data):
            raise InputError("it is cut off.")
        return self._data[start : self._place]

    def _count(self) -> int:
        return int.from_bytes(self._take(4, 4), "little")

    def _time(self) -> int:
        seconds, nanoseconds = struct.unpack("<iI", self._take(8, 4))
        return seconds * 1_000_000_000 + nanoseconds

    def _text(self) -> str:
        return bytes(self._take(self._count(), 1)[:-1]).decode(errors="replace")

    def _doubles(self) -> Sequence[float]:
        count = self._count()
        return self._take(8 * count, 8).cast("d") if count else _NO_VALUES
