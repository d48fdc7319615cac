"""What the controller and the guard hear of a driver: its states, and commands sent to it."""

import time

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from svmrl_ros.arrays import Vector
from svmrl_ros.cdr import StateReader
from svmrl_ros.control.loop import Loop
from svmrl_ros.control.safety.state_stream import Sample, StateStream
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.nodes.runtime import Inbox, best_effort

# Room for a few periods of several publishers. Older states would only delay the newest.
DEPTH = 12
IDLE_SECONDS = 0.005


class DriverStates:
    """The newest whole state, and the pace of a loop that goes on without one.

    Attributes:
        behind: The last `newest` passed over at least one whole state.
    """

    def __init__(self, node: Node, settings: ControllerSettings, model: ArmModel) -> None:
        self.stream = StateStream(model, 1 / settings.rate)
        self.behind = False
        self.inbox = Inbox(node, JointState, settings.state_topic, best_effort(DEPTH), raw=True)
        self._reader = StateReader()
        self._period = 1 / settings.rate
        self._timeout = settings.state_timeout
        self._heard_at = -float("inf")
        self._restarted_at = 0.0
        self._blind_steps = 0

    @property
    def stale(self) -> bool:
        """Whether no whole state has come for too long."""
        return time.monotonic() - self._heard_at > self._timeout

    def wait(self) -> None:
        """Sleep until a message comes, or for a few ms."""
        self.inbox.wait(min(self._period, IDLE_SECONDS) if self.stale else IDLE_SECONDS)

    def newest(self) -> Sample | None:
        """Take in what has come, and return the newest whole state of it."""
        newest, self.behind = None, False
        for _ in range(2 * DEPTH):
            raw = self.inbox.take()
            if raw is None:
                break
            sample = self.stream.push(*self._reader.read(raw))
            if sample is not None:
                newest, self.behind = sample, newest is not None
        now = time.monotonic()
        if newest is not None:
            self._heard_at, self._blind_steps = now, 0
        elif self._restarted_at < self._heard_at < now - self._timeout:
            self._restarted_at = now
            self.stream.restart()
        return newest

    def blind_command(self, loop: Loop) -> Vector | None:
        """Return one command a period while states are stale, until the stop is complete."""
        # The estimate keeps to the wall clock, or late commands would brake too hard.
        steps = int((time.monotonic() - self._heard_at) / self._period) - self._blind_steps
        if not self.stale or steps < 1 or (self._blind_steps and loop.settled):
            return None
        self._blind_steps += steps
        return loop.step_blind(steps)


class HeardCommands:
    """The last command that anyone sent to the driver, which its motors still apply."""

    def __init__(self, node: Node, topic: str, joints: int) -> None:
        self.inbox = Inbox(node, Float64MultiArray, topic, best_effort(1))
        self._joints = joints
        self.last: Vector | None = None
        self.heard_at = -float("inf")

    def listen(self) -> None:
        """Take in what has come."""
        if (message := self.inbox.newest()) is not None:
            command = np.array(message.data)
            usable = len(command) == self._joints and np.isfinite(command).all()
            self.last = command if usable else None
            self.heard_at = time.monotonic()
