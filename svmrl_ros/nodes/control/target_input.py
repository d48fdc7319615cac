"""From the messages of streams to targets, and from rejected targets to notices."""

from collections.abc import Callable, Sequence
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState

from svmrl_ros.cdr import StateReader, TrajectoryMessage, read_pose
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.motions import MotionHandle
from svmrl_ros.errors import CallOrderError, InputError
from svmrl_ros.motion.targets import JointTarget, JointWindow, PoseTarget, Target
from svmrl_ros.motion.waypoints import column_order
from svmrl_ros.nodes.runtime import Every, Inbox, best_effort

# A bad stream gives at most one new notice in this time, in s, since each is also logged.
NOTICE_SECONDS = 0.25


class TargetInput:
    """The topics `~/target_joint` and `~/target_pose`, and the windows on `~/joint_trajectory`.

    Args:
        notify: Is told why a target was rejected, or nothing when a stream is accepted.
    """

    def __init__(self, node: Node, arm: ArmController, notify: Callable[[str], None]) -> None:
        self._arm, self._notify = arm, notify
        self._inputs = (
            (Inbox(node, JointState, "~/target_joint", best_effort(1), raw=True), self._joints),
            (Inbox(node, PoseStamped, "~/target_pose", best_effort(1), raw=True), _pose),
        )
        self._reader = StateReader()
        self._names: Sequence[str] = ()
        self._columns: Sequence[int] = ()
        self._handle: MotionHandle | None = None
        self._notice = self._told = ""
        self._tell = Every(NOTICE_SECONDS)

    def poll(self) -> None:
        """Follow the newest targets, if any have come."""
        for inbox, read in self._inputs:
            if (raw := inbox.take()) is not None:
                self._follow(read, raw)
        if self._notice != self._told and self._tell.due():
            self._told = self._notice
            self._notify(self._notice)

    def follow_window(self, message: TrajectoryMessage) -> None:
        """Follow a short trajectory as part of a stream."""
        self._follow(self._window, message, message.stamp * 1e-9 or None)

    def _follow(
        self, read: Callable[[Any], Target], message: object, start: float | None = None
    ) -> None:
        try:
            handle = self._arm.follow(read(message), start)
        except (InputError, CallOrderError) as error:
            self._notice = f"Target rejected: {error}"
            return
        if handle is not self._handle and not self._told:
            self._notify("")
        self._handle, self._notice = handle, ""

    def _window(self, message: TrajectoryMessage) -> JointWindow:
        return JointWindow(message.waypoints(self._arm.model.joints))

    def _joints(self, raw: bytes) -> JointTarget:
        """Read the positions of our joints. Without names, they are in our order."""
        _, names, position, _ = self._reader.read(raw)
        if not names:
            return JointTarget(position)
        if len(position) != len(names):
            raise InputError(f"it has {len(position)} positions for {len(names)} names.")
        if names != self._names:
            joints = self._arm.model.joints
            ours = [column for column, name in enumerate(names) if name in joints]
            order = column_order(joints, [names[column] for column in ours])
            self._names, self._columns = names, [ours[index] for index in order]
        return JointTarget([position[column] for column in self._columns])


def _pose(raw: bytes) -> PoseTarget:
    frame, numbers = read_pose(raw)
    return PoseTarget(numbers[:3], numbers[3:], frame)
