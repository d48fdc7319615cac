"""From trajectory messages to motions, and from rejected motions to notices."""

import math
import time
from collections.abc import Callable
from functools import partial

from rclpy.node import Node
from trajectory_msgs.msg import JointTrajectory

from svmrl_ros.cdr import TrajectoryMessage
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.motions import MotionHandle, MotionSource
from svmrl_ros.control.safety.stop_reason import Cause
from svmrl_ros.errors import CallOrderError, InputError
from svmrl_ros.files import MEGABYTE
from svmrl_ros.motion.target_signal import MAX_GAP_SECONDS
from svmrl_ros.motion.targets import is_window
from svmrl_ros.nodes.control.mixed_inbox import DEPTH, MixedInbox
from svmrl_ros.nodes.control.pose_output import PoseOutput
from svmrl_ros.nodes.control.target_input import TargetInput
from svmrl_ros.nodes.runtime import reliable

MAX_MEGABYTES = 20
# Servo's single point lies one period ahead, which is at most this, in s.
SERVO_SECONDS = 0.1


class TrajectoryInput:
    """The topic `~/joint_trajectory`, and beside it those of streams and poses.

    A short trajectory that closely follows another is part of a stream. Any other is planned.

    Args:
        notify: Is told why a trajectory was rejected, or nothing when one is accepted.
    """

    def __init__(self, node: Node, arm: ArmController, notify: Callable[[str], None]) -> None:
        self._inbox = MixedInbox(node, JointTrajectory, "~/joint_trajectory")
        self._copy = node.create_publisher(
            JointTrajectory, "~/received_trajectory", reliable(DEPTH)
        )
        self._targets, self._pose = TargetInput(node, arm, notify), PoseOutput(node, arm)
        self._window_at = -math.inf
        self._window: TrajectoryMessage | None = None
        self._arm, self._notify = arm, notify
        self._undecided: list[MotionHandle] = []

    def poll(self) -> None:
        """Take the messages that have come, and tell what has become of earlier ones."""
        for raw in self._inbox.take_all():
            try:
                self._receive(raw)
            except (InputError, CallOrderError) as error:
                self._notify(f"Trajectory rejected: {error}")
        if self._window is not None:
            self._targets.follow_window(self._window)
            self._window = None
        self._targets.poll()
        self._pose.poll()
        if self._undecided and (self._undecided[0].accepted or not self._undecided[0].running):
            handle = self._undecided.pop(0)
            if handle.accepted:
                self._notify("")
            elif handle.reason and handle.reason.cause not in (Cause.REPLACED, Cause.CANCELLED):
                self._notify(f"Trajectory rejected: {handle.reason}")

    def follow(self, path: MotionSource, start: float | None, repeats: int = 1) -> None:
        """Give the arm a motion, and watch whether it is accepted."""
        self._undecided.append(self._arm.follow(path, start, repeats))

    def _is_servo_point(self, message: TrajectoryMessage) -> bool:
        """Tell whether it is one point in motion just ahead, to which a path would be a jolt."""
        if message.points != 1:
            return False
        point = message.waypoints(self._arm.model.joints)
        moving = point.velocities is not None and point.velocities.any()
        return bool(moving and point.times[0] <= SERVO_SECONDS)

    def _receive(self, raw: bytes) -> None:
        if len(raw) > MAX_MEGABYTES * MEGABYTE:
            raise InputError(f"it is past the limit of {MAX_MEGABYTES} MB.")
        self._copy.publish(raw)
        message = TrajectoryMessage(raw)
        now, before, duration = time.monotonic(), self._window_at, message.duration()
        short = duration is not None and is_window(message.points, duration)
        self._window, self._window_at = None, now if short else -math.inf
        if short and (now - before <= MAX_GAP_SECONDS or self._is_servo_point(message)):
            self._window = message
        elif message.points:
            # The points are read where they are planned, since that takes long for many.
            points = partial(message.waypoints, self._arm.model.joints)
            self.follow(points, message.stamp * 1e-9 or None)
        else:
            self._arm.cancel()
