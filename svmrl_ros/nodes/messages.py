"""Arrays to messages and back, at the pace of a control loop."""

from array import array
from collections.abc import Sequence
from typing import Any

from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from svmrl_ros.arrays import Vector


def nanoseconds(time: Any) -> int:
    """Return a Time or Duration message as one number."""
    return time.sec * 1_000_000_000 + time.nanosec


def set_time(time: Any, stamp: int) -> None:
    """Write nanoseconds into a Time message."""
    time.sec, time.nanosec = divmod(stamp, 1_000_000_000)


def _doubles(values: Vector) -> "array[float]":
    # A message takes this type as it is. Any other it checks entry by entry.
    return array("d", values.tobytes())


class JointStates:
    """One JointState message, filled anew for each use."""

    def __init__(self, names: Sequence[str]) -> None:
        self._message = JointState(name=list(names))

    def filled(self, stamp: int, position: Vector, velocity: Vector, effort: Vector) -> JointState:
        """Return the message with these values."""
        message = self._message
        set_time(message.header.stamp, stamp)
        message.position = _doubles(position)
        message.velocity = _doubles(velocity)
        message.effort = _doubles(effort)
        return message


class Commands:
    """One command message, filled anew for each use."""

    def __init__(self) -> None:
        self._message = Float64MultiArray()

    def filled(self, torque: Vector) -> Float64MultiArray:
        """Return the message with this torque."""
        self._message.data = _doubles(torque)
        return self._message
