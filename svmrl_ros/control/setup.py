"""What is built from the controller's settings."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmrl_ros.checkpoint import Checkpoint, load_checkpoint
from svmrl_ros.control.loop import Loop
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError
from svmrl_ros.files import TWO_LINK_URDF
from svmrl_ros.model.arm_model import ArmModel, joint_names
from svmrl_ros.model.limits import Limits
from svmrl_ros.model.state import Motion
from svmrl_ros.model.urdf import read_urdf
from svmrl_ros.motion.paths import PERIOD, PaperPath, default_path
from svmrl_ros.motion.planner import Planner
from svmrl_ros.motion.trajectory import Waypoints
from svmrl_ros.motion.trajectory_csv import read_waypoints
from svmrl_ros.settings import SettingError


def require_limits(settings: ControllerSettings) -> None:
    """Refuse to run a real arm without its limits."""
    if settings.limits.torque_only and settings.simulation == "none":
        raise SettingError(
            "limits.torque_only",
            "only a simulation may switch the limits off. The two-link settings suit no real arm.",
        )


def urdf_path(name: str) -> Path:
    """Return the file that the setting `urdf` names in a simulation."""
    return Path(name) if name else TWO_LINK_URDF


def build_model(settings: ControllerSettings, published: str = "") -> ArmModel:
    """Return the arm of the settings, or the one whose description was published."""
    source = "robot_description" if published else str(urdf_path(settings.urdf))
    urdf = published or read_urdf(Path(source))
    joints = settings.joints or joint_names(urdf, source)[: settings.joint_count or None]
    return ArmModel(urdf, joints, settings.rotor_inertia, source)


def build_loop(settings: ControllerSettings, model: ArmModel) -> tuple[Loop, int]:
    """Return the loop with what `load` holds restored, and the episodes that this has seen."""
    # The plant draws from (1, episode), so neither side's draws depend on the other's.
    rng = np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(0,)))
    loop = Loop(settings, model, rng)
    if not settings.load:
        return loop, 0
    checkpoint = load_checkpoint(Path(settings.load), settings.controller, model.joints)
    try:
        loop.controller.restore_state(checkpoint.arrays)
    except InputError as error:
        raise InputError(f"{settings.load}: {error}") from None
    return loop, checkpoint.episodes


def take_checkpoint(settings: ControllerSettings, loop: Loop, episodes: int) -> Checkpoint:
    """Return a copy of what the loop has learned."""
    return Checkpoint(
        settings.controller, loop.model.joints, episodes, loop.controller.export_state()
    )


class Task(NamedTuple):
    """What an arm follows by itself.

    Attributes:
        end: When the motion comes to rest, in s. A built-in path never does.
        steps: The number of states in an episode.
        waypoints: The trajectory file's points, if there is one.
    """

    motion: Motion
    end: float
    steps: int
    waypoints: Waypoints | None = None


def build_task(settings: ControllerSettings, model: ArmModel) -> Task:
    """Return the trajectory or the built-in path, or raise `InputError` if it passes a limit."""
    limits = Limits(settings.limits, model)

    def steps(duration: float) -> int:
        return max(math.ceil((settings.episode_duration or duration) * settings.rate - 1e-6), 1)

    if settings.trajectory:
        waypoints = read_waypoints(Path(settings.trajectory), model.joints)
        try:
            trajectory = Planner(settings.limits, model, settings.driver_adds_gravity).alone(
                waypoints
            )
        except InputError as error:
            raise InputError(f"{settings.trajectory}: {error}") from None
        duration = trajectory.duration
        return Task(trajectory, duration, steps(duration or PERIOD), waypoints)
    if settings.path == "default":
        path = default_path(limits.lower, limits.upper, limits.velocity)
        return Task(path, math.inf, steps(PERIOD))
    if len(model.joints) != 2:
        raise SettingError("path", f"the paper's path has 2 joints, not {len(model.joints)}.")
    return Task(PaperPath(), math.inf, steps(PERIOD))
