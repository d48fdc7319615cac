"""The settings of the controller and of the simulator, and what is built from them."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmrl_ros.arm.model import ArmModel, joint_names
from svmrl_ros.arm.paths import PERIOD, PaperPath, default_path
from svmrl_ros.arm.rig import PLANTS, PlantSettings
from svmrl_ros.arm.scenarios import SCENARIOS
from svmrl_ros.arm.state import Motion
from svmrl_ros.arm.trajectory import Waypoints
from svmrl_ros.arm.trajectory_csv import read_waypoints
from svmrl_ros.arm.urdf import read_urdf
from svmrl_ros.control.limits import Limits
from svmrl_ros.control.loop import Loop
from svmrl_ros.control.planner import Planner
from svmrl_ros.control.settings import LoopSettings
from svmrl_ros.errors import InputError
from svmrl_ros.experiment.checkpoint import Checkpoint, load_checkpoint
from svmrl_ros.experiment.recording import COMMANDS, STATES
from svmrl_ros.experiment.stand_in import HabitSettings
from svmrl_ros.files import CONFIG, TWO_LINK_URDF
from svmrl_ros.parameter_files import node_values
from svmrl_ros.settings import SettingError, Settings, group, setting

TWO_LINK_CONFIG = CONFIG / "two_link.yaml"
MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class ControllerSettings(LoopSettings):
    """The parameters of the `svmrl_controller` node. The defaults suit a real arm."""

    urdf: str = setting(
        "", "A URDF or xacro file. Empty: robot_description, or in simulation the two-link arm."
    )
    joints: tuple[str, ...] = setting(
        (), "The joints to control, in command order. Empty: the URDF's, from base to tip."
    )
    joint_count: int = setting(
        0, "Without `joints`, control only this many from the base. 0: all.", minimum=0
    )
    rotor_inertia: tuple[float, ...] = setting(
        (0.0,),
        "Each motor's inertia at its joint, which a URDF cannot hold.",
        unit="kg m²",
        minimum=0.0,
        maximum=1e6,
    )
    trajectory: str = setting("", "A CSV file to follow after the first activation.")
    repeats: int = setting(1, "How often a real arm follows that file.", minimum=1)
    path: str = setting(
        "default",
        "What a simulated arm follows without a trajectory.",
        choices=("default", "paper"),
    )
    episode_duration: float = setting(
        0.0,
        "The length of a simulated episode. 0: that of the trajectory, or else 10 s.",
        unit="s",
        minimum=0.0,
        maximum=86_400.0,
    )
    seed: int = setting(0, "The seed of everything random.", minimum=0, maximum=MAX_SEED)
    load: str = setting("", "A model.npz to carry on from.")
    checkpoint_period: float = setting(
        10.0, "The time between two saves of model.npz.", unit="s", minimum=0.1
    )
    state_topic: str = setting(STATES.name, "Where the driver publishes its states.")
    command_topic: str = setting(COMMANDS.name, "Where it takes its commands.")
    guard: bool = setting(True, "Work with a guard, and refuse activation without one.")
    stall_timeout: float = setting(
        0.07,
        "The guard takes over when the controller is silent this long.",
        unit="s",
        minimum=0.03,
        maximum=5.0,
    )
    activate: bool = setting(False, "Activate once states arrive.", per_run=True)
    simulation: str = setting(
        "none",
        "The mode of the simulator. Beside one, Ctrl-C ends the node at once.",
        choices=("none", "lockstep", "realtime"),
        per_run=True,
    )
    recorded: bool = setting(False, "Wait for the recorder before starting.", per_run=True)
    out: str = setting("", "The folder for model.npz. Empty: a new one in runs/.", per_run=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("state_topic", "command_topic"):
            if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", getattr(self, name), re.ASCII):
                raise SettingError(name, f"{getattr(self, name)!r} is not a ROS topic name.")

    @property
    def remappings(self) -> dict[str, str]:
        """What points the other nodes at the driver's topics."""
        topics = {STATES.name: self.state_topic, COMMANDS.name: self.command_topic}
        return {ours: theirs for ours, theirs in topics.items() if ours != theirs}


@dataclass(frozen=True)
class GuardSettings(Settings):
    """The parameters of the `svmrl_guard` node, which gets all else from the controller."""

    out: str = setting("", "Obey the controller whose `out` is the same.", per_run=True)


@dataclass(frozen=True)
class SimulatorSettings(Settings):
    """The parameters of the `arm_sim` node. A run takes the last ones from the controller's."""

    plant: str = setting("rk4", "The simulator.", choices=PLANTS)
    plant_urdf: str = setting("", "The arm that really moves. Empty: the one in `urdf`.")
    scenario: str = setting("nominal", "What acts in the last episode.", choices=tuple(SCENARIOS))
    episodes: int = setting(1, "The number of episodes.", minimum=1, maximum=1_000_000)
    start_position: tuple[float, ...] = setting(
        (), "Start at rest here. Empty: start on the reference.", unit="rad"
    )
    realtime: bool = setting(False, "Keep the rate and hold the last torque, as a driver does.")
    real_time_factor: float = setting(
        0.0, "Simulated seconds per second in lockstep. 0: no limit.", minimum=0.0
    )
    gui: bool = setting(False, "Open PyBullet's window.")
    silence_timeout: float = setting(
        30.0, "A run fails when a node is silent this long.", unit="s", minimum=0.1
    )
    imperfections: PlantSettings = group(PlantSettings)
    habits: HabitSettings = group(HabitSettings)
    urdf: str = setting("", "A URDF or xacro file. Empty: the two-link arm.", per_run=True)
    joints: tuple[str, ...] = setting((), "The joints in command order.", per_run=True)
    rate: float = setting(
        500.0, "States per second.", unit="Hz", minimum=50.0, maximum=4000.0, per_run=True
    )
    seed: int = setting(0, "The seed of the noise.", minimum=0, maximum=MAX_SEED, per_run=True)
    episode_duration: float = setting(
        0.0, "The length of an episode. 0: run until stopped.", unit="s", minimum=0.0, per_run=True
    )
    earlier_episodes: int = setting(
        0, "The episodes before this run, whose noise it does not repeat.", minimum=0, per_run=True
    )
    reference_position: tuple[float, ...] = setting(
        (), "Where the reference starts. Empty: mid-range.", unit="rad", per_run=True
    )
    reference_velocity: tuple[float, ...] = setting(
        (0.0,), "How fast it starts.", unit="rad/s", per_run=True
    )
    recorded: bool = setting(False, "Wait for the recorder before starting.", per_run=True)
    progress: bool = setting(False, "Show a progress bar.", per_run=True)


def two_link() -> tuple[SimulatorSettings, ControllerSettings]:
    """Return the settings of the paper's two-link study."""
    return (
        SimulatorSettings().updated(node_values(TWO_LINK_CONFIG, "arm_sim")),
        ControllerSettings().updated(node_values(TWO_LINK_CONFIG, "svmrl_controller")),
    )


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
            trajectory = Planner(settings, model).alone(waypoints)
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


def matched(
    simulator: SimulatorSettings, controller: ControllerSettings, loop: Loop, task: Task
) -> SimulatorSettings:
    """Return the simulator's settings with what it must share with this controller."""
    start = task.motion.at(0.0)
    return replace(
        simulator,
        urdf=controller.urdf,
        joints=loop.model.joints,
        rate=controller.rate,
        seed=controller.seed,
        episode_duration=task.steps / controller.rate,
        reference_position=tuple(start.position.tolist()),
        reference_velocity=tuple(start.velocity.tolist()),
    )
