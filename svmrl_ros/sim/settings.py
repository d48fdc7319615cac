"""The settings of the simulator."""

from dataclasses import dataclass

from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.files import CONFIG
from svmrl_ros.parameter_files import node_values
from svmrl_ros.settings import MAX_SEED, Settings, group, setting
from svmrl_ros.sim.driver import HabitSettings
from svmrl_ros.sim.drives import DRIVES
from svmrl_ros.sim.imperfect_plant import PLANTS
from svmrl_ros.sim.imperfections import Imperfections
from svmrl_ros.sim.scenarios import SCENARIOS
from svmrl_ros.sim.surroundings import Surroundings

TWO_LINK_CONFIG = CONFIG / "two_link.yaml"


@dataclass(frozen=True)
class SimulatorSettings(Settings):
    """The parameters of the `arm_sim` node. A run takes the last ones from the controller's."""

    plant: str = setting("rk4", "The simulator.", choices=tuple(PLANTS), option=("run", "arm_sim"))
    drive: str = setting(
        "ideal",
        "A set of imperfections, scaled to the arm. All but ideal need MuJoCo, and choose it.",
        choices=("ideal", *DRIVES),
        option=("run", "arm_sim"),
    )
    plant_urdf: str = setting(
        "",
        "The arm that really moves. Empty: the one in `urdf`.",
        is_file=True,
        option=("run", "arm_sim"),
    )
    scenario: str = setting(
        "nominal", "What acts in the last episode.", choices=tuple(SCENARIOS), option=("run",)
    )
    episodes: int = setting(
        1, "The number of episodes.", minimum=1, maximum=1_000_000, option=("run",)
    )
    start_position: tuple[float, ...] = setting(
        (), "Start at rest here. Empty: start on the reference.", unit="rad"
    )
    realtime: bool = setting(
        False,
        "Keep the rate and hold the last torque, as a driver does.",
        option=("run", "arm_sim"),
    )
    real_time_factor: float = setting(
        0.0, "Simulated seconds per second in lockstep. 0: no limit.", minimum=0.0
    )
    gui: bool = setting(False, "Open PyBullet's window.", option=("run", "arm_sim"))
    silence_timeout: float = setting(
        30.0, "A run fails when a node is silent this long.", unit="s", minimum=0.1
    )
    imperfections: Imperfections = group(Imperfections)
    surroundings: Surroundings = group(Surroundings)
    habits: HabitSettings = group(HabitSettings)
    urdf: str = setting(
        "",
        "A URDF or xacro file. Empty: the two-link arm.",
        per_run=True,
        is_file=True,
        option=("arm_sim",),
    )
    xacro_args: str = setting(
        "",
        "The arguments of that xacro file, and of `plant_urdf`.",
        per_run=True,
        option=("arm_sim",),
        metavar='"NAME:=VALUE ..."',
    )
    joints: tuple[str, ...] = setting(
        (), "The joints in command order. Empty: the arm's.", per_run=True
    )
    rotor_inertia: tuple[float, ...] = setting(
        (), "The controller's, for an arm without imperfect ones.", unit="kg m²", per_run=True
    )
    driver_adds_gravity: bool = setting(False, "The controller expects that.", per_run=True)
    rate: float = setting(
        500.0,
        "States per second.",
        unit="Hz",
        minimum=50.0,
        maximum=4000.0,
        per_run=True,
        option=("arm_sim",),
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
