"""What the controller and the guard hear of a driver: its states, and commands sent to it."""

import math
import time
from collections import deque
from collections.abc import Sequence
from itertools import compress

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.cdr import JointStateLayout, StateReader
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.errors import InputError
from svmrl_ros.nodes.runtime import Inbox, best_effort

# Enough for a few periods of several publishers. Older states would only delay the newest.
DEPTH = 12
IDLE_SECONDS = 0.005
# Messages that are kept for a look back: 0.2 s of two publishers at 1 kHz.
RECENT = 400


class DriverStates:
    """The subscription to a driver's states."""

    def __init__(self, node: Node, topic: str) -> None:
        self.inbox = Inbox(node, JointState, topic, best_effort(DEPTH), raw=True)
        self._reader = StateReader()
        self._recent: deque[tuple[float, bytes]] = deque(maxlen=RECENT)

    def pass_to(self, arm: ArmController) -> float:
        """Wait a few ms at most, give the arm all states that have come, and return the time."""
        stale = arm.states.stale(time.monotonic())
        self.inbox.wait(min(arm.period, IDLE_SECONDS) if stale else IDLE_SECONDS)
        now = time.monotonic()
        for _ in range(2 * DEPTH):
            if (raw := self.inbox.take()) is None:
                break
            try:
                arm.states.push_named(*self._reader.read(raw), now)
                self._recent.append((now, raw))
            except InputError as error:
                arm.states.skip(str(error))
        return now

    def recent(self, joints: Sequence[str], since: float) -> tuple[Matrix, Matrix]:
        """Return the positions and efforts of the last messages. What one lacks is NaN."""
        messages = [raw for heard_at, raw in self._recent if heard_at >= since]
        tables = np.full((3, len(messages), len(joints)), math.nan)
        for row, raw in enumerate(messages):
            layout = JointStateLayout(raw)
            ours = [name in layout.names for name in joints]
            columns = [layout.names.index(name) for name in compress(joints, ours)]
            for table, (offset, count) in zip(tables, layout.arrays, strict=True):
                if count == len(layout.names):
                    table[row, ours] = np.frombuffer(raw, layout.order + "f8", count, offset)[
                        columns
                    ]
        return tables[0], tables[2]


class HeardCommands:
    """The last command that anyone sent to the driver, which its motors still apply."""

    def __init__(self, node: Node, topic: str, joints: int) -> None:
        self._inbox = Inbox(node, Float64MultiArray, topic, best_effort(1))
        self._joints = joints
        self.last: Vector | None = None
        self.heard_at = -math.inf

    def listen(self) -> None:
        """Take in what has come."""
        if (message := self._inbox.newest()) is not None:
            command = np.array(message.data)
            usable = len(command) == self._joints and np.isfinite(command).all()
            self.last = command if usable else None
            self.heard_at = time.monotonic()
