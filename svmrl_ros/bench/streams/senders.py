"""The forms in which a program may stream one and the same path."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svmrl_ros.model.state import Motion
from svmrl_ros.motion.targets import JointTarget, JointWindow, PoseTarget, Target
from svmrl_ros.motion.tool_frames import ToolFrames
from svmrl_ros.motion.waypoints import Waypoints

# MoveIt Servo's period, and the points of its window before and after now, in s.
SERVO_PERIOD = 0.01
_WINDOW = SERVO_PERIOD * np.arange(21)


class Sender(NamedTuple):
    """Sends at a rate in Hz. `message` gives the target for a time, and its start if it has one."""

    rate: float
    message: Callable[[Motion, float, ToolFrames], tuple[Target, float | None]]


def _bare(path: Motion, time: float, _: ToolFrames) -> tuple[Target, None]:
    return JointTarget(path.at(time).position), None


def _pose(path: Motion, time: float, frames: ToolFrames) -> tuple[Target, None]:
    pose = frames.tool_pose(path.at(time).position)
    return PoseTarget(pose[:3], pose[3:]), None


def _points(path: Motion, origin: float, times: np.ndarray) -> JointWindow:
    rows = np.array([path.at(max(origin + time, 0.0))[:2] for time in times.tolist()])
    return JointWindow(Waypoints(times, rows[:, 0], rows[:, 1]))


def _window(path: Motion, time: float, _: ToolFrames) -> tuple[Target, float]:
    start = time - _WINDOW[-1] / 2
    return _points(path, start, _WINDOW), start


def _point(path: Motion, time: float, _: ToolFrames) -> tuple[Target, None]:
    return _points(path, time, np.array([SERVO_PERIOD])), None


SENDERS = {
    **{f"positions at {rate} Hz": Sender(rate, _bare) for rate in (10, 30, 100, 500)},
    "Servo's windows": Sender(1 / SERVO_PERIOD, _window),
    "Servo's single points": Sender(1 / SERVO_PERIOD, _point),
    "poses at 100 Hz": Sender(100, _pose),
}
