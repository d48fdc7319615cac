"""What an arm follows by itself: the trajectory file, or a built-in path."""

import math
from pathlib import Path
from typing import NamedTuple

from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.errors import InputError
from svmrl_ros.model.state import Motion
from svmrl_ros.motion.paths import PERIOD, PaperPath, default_path
from svmrl_ros.motion.trajectory_csv import read_waypoints
from svmrl_ros.motion.waypoints import Waypoints
from svmrl_ros.settings import SettingError


class Task(NamedTuple):
    """A motion, and the length of an episode on it.

    Attributes:
        end: When the motion comes to rest, in s. A built-in path never does.
        steps: The number of states in an episode.
        waypoints: The trajectory file's points, if there is one.
    """

    motion: Motion
    end: float
    steps: int
    waypoints: Waypoints | None = None


def build_task(arm: ArmController) -> Task:
    """Return the task of a controller's settings, or raise `InputError` if it passes a limit."""
    settings, limits, joints = arm.settings, arm.limits, arm.model.joints

    def steps(duration: float) -> int:
        return max(math.ceil((settings.episode_duration or duration) * settings.rate - 1e-6), 1)

    if settings.trajectory:
        waypoints = read_waypoints(Path(settings.trajectory), arm.model)
        try:
            trajectory = arm.planner.plan_from_start(waypoints)
        except InputError as error:
            raise InputError(f"{settings.trajectory}: {error}") from None
        duration = trajectory.duration
        return Task(trajectory, duration, steps(duration or PERIOD), waypoints)
    if settings.path == "default":
        path = default_path(limits.lower, limits.upper, limits.velocity)
        return Task(path, math.inf, steps(PERIOD))
    if len(joints) != 2:
        raise SettingError("path", f"the paper's path has 2 joints, not {len(joints)}.")
    return Task(PaperPath(), math.inf, steps(PERIOD))
