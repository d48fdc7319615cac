"""What an arm follows by itself: the trajectory file, or a built-in path."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.safety.stuck_joints import BREAKAWAY_SHARE
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.missing_limits import ample_torque, listed
from svmrl_ros.model.state import Motion
from svmrl_ros.motion.near_limit import marked
from svmrl_ros.motion.paths import PERIOD, HarmonicPath, PaperPath, default_path
from svmrl_ros.motion.trajectory_csv import read_waypoints
from svmrl_ros.motion.waypoints import Waypoints
from svmrl_ros.settings import SettingError

# The built-in path leaves the rest of a torque limit to the feedback. For that it may shrink to
# these shares of itself. Its torque is looked at this many times in a period.
TORQUE_SHARE, PATH_SHARES, TORQUE_CHECKS = 0.9, (1.0, 0.5, 0.25), 101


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
        motion = marked(trajectory, np.asarray(waypoints.positions), limits)
        return Task(motion, duration, steps(duration or PERIOD), waypoints)
    if settings.path == "default":
        path = default_path(limits.lower, limits.upper, limits.velocity)
        if settings.simulation != "none" and limits.enforced:
            path = _within_torque(path, arm)
        return Task(path, math.inf, steps(PERIOD))
    if len(joints) != 2:
        raise SettingError("path", f"the paper's path has 2 joints, not {len(joints)}.")
    return Task(PaperPath(), math.inf, steps(PERIOD))


def _within_torque(path: HarmonicPath, arm: ArmController) -> HarmonicPath:
    """Return as much of the built-in path as the motors can follow, or name the weakest."""
    model, limit = arm.model, arm.limits.torque
    sticking = model.friction > BREAKAWAY_SHARE * limit
    for share in PATH_SHARES:
        needed = _peak_torque(path.scaled(share), model, arm.settings.driver_adds_gravity)
        if not (sticking | (needed > TORQUE_SHARE * limit)).any():
            return path.scaled(share)
    if sticking.any():
        joint, cause = int(sticking.argmax()), "friction"
        problem = (
            f"has a friction of {model.friction[joint]:g}, and counts as blocked from "
            f"{BREAKAWAY_SHARE:.0%}"
        )
    else:
        joint, cause = int((needed / limit).argmax()), "masses"
        problem = (
            f"needs a torque of {needed[joint]:.3g} to hold and move the arm in the middle of its "
            f"range, and may use {TORQUE_SHARE:.0%}"
        )
    weak = sticking | (_peak_torque(path, model, False) > TORQUE_SHARE * limit)
    raise SettingError(
        "limits.torque",
        f"{model.joints[joint]} {problem} of its limit of {limit[joint]:g}. Correct the URDF's "
        f"{cause} or its <limit effort>. To rehearse with stronger motors, give --torque "
        + listed(np.maximum(limit, weak * ample_torque(model))),
    )


def _peak_torque(path: Motion, model: ArmModel, driver_adds_gravity: bool) -> Vector:
    peak = np.zeros(len(model.joints))
    for time in np.linspace(0.0, PERIOD, TORQUE_CHECKS).tolist():
        position, velocity, acceleration = path.at(time)
        torque = model.inverse_dynamics(position, velocity, acceleration)
        torque = torque + model.damping * velocity + model.friction * np.sign(velocity)
        peak = np.maximum(peak, abs(torque - driver_adds_gravity * model.gravity(position)))
    return peak
