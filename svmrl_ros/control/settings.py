"""The settings of the controller, and which terms each controller's name selects."""

import re
from dataclasses import dataclass
from pathlib import Path

from svmrl_ros.checkpoint import read_checkpoint
from svmrl_ros.control.interface_settings import ConstraintSettings, SwitchingSettings
from svmrl_ros.control.terms.action.settings import ActionSettings
from svmrl_ros.control.terms.feedback import PdSettings
from svmrl_ros.control.terms.feedforward.settings import FeedForwardSettings
from svmrl_ros.control.terms.supervisor import SupervisorSettings
from svmrl_ros.control.touch.settings import ImpedanceSettings
from svmrl_ros.files import TWO_LINK_URDF
from svmrl_ros.model.arm_joints import arm_joints
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.description import Description, parse_description
from svmrl_ros.model.limits import LimitSettings
from svmrl_ros.model.urdf import read_urdf
from svmrl_ros.settings import MAX_SEED, SettingError, Settings, group, setting
from svmrl_ros.topics import COMMANDS, STATES

# The `joint_count` that stands for `arm_joints`.
ARM_JOINTS = -1


@dataclass(frozen=True)
class Recipe:
    """What a controller adds to the PD loop.

    Attributes:
        terms: Each term's name, and its factory in `terms` as "module:name".
        model: How much of the URDF it uses when the setting `model` is "auto".
        chooser: Who picks the discrete action, if there is one.
        learns: There is something to save in a checkpoint.
    """

    terms: dict[str, str]
    model: str = "gravity"
    chooser: str = ""
    learns: bool = False


_ACTION = {"action": "action.term:discrete_action"}
_FEEDFORWARD = {"feedforward": "feedforward.term:learned_feedforward"}
RECIPES = {
    "pd": Recipe({}),
    "pid": Recipe({"integral": "feedback:Integral"}),
    "pd_random": Recipe(_ACTION, chooser="random"),
    "pd_sign": Recipe(_ACTION, chooser="sign"),
    "computed_torque": Recipe(
        {"identified_friction": "model_torque:IdentifiedFriction"}, model="full"
    ),
    "observer": Recipe({"observer": "observer:DisturbanceObserver"}, model="full"),
    "adaptive": Recipe({"adaptive": "observer:AdaptiveObserver"}, model="full"),
    "krls_q": Recipe(_ACTION, chooser="krls", learns=True),
    "lssvm_q": Recipe(_ACTION, chooser="lssvm", learns=True),
    "krls_ff": Recipe(_FEEDFORWARD, model="full", learns=True),
    "krls_q_ff": Recipe(_FEEDFORWARD | _ACTION, model="full", chooser="krls", learns=True),
}


@dataclass(frozen=True)
class ControlSettings(Settings):
    """What the torque is made of."""

    controller: str = setting(
        "krls_ff",
        "Which terms are added up.",
        choices=tuple(RECIPES),
        option=("run", "control"),
        default_help="krls_ff, or krls_q for the simulated two-link arm",
    )
    model: str = setting(
        "auto",
        "How much of the URDF the torque may use. auto is full for krls_ff and krls_q_ff, "
        "and gravity for the others. computed_torque, observer and adaptive always use all of it.",
        choices=("auto", "none", "gravity", "full"),
    )
    driver_adds_gravity: bool = setting(
        False, "The driver compensates gravity itself.", option=("fit",)
    )
    pd: PdSettings = group(PdSettings)
    impedance: ImpedanceSettings = group(ImpedanceSettings)
    observer_bandwidth: float = setting(
        10.0,
        "g of the controllers observer and adaptive.",
        unit="rad/s",
        minimum=0.0,
        maximum=1000.0,
    )
    action: ActionSettings = group(ActionSettings)
    feedforward: FeedForwardSettings = group(FeedForwardSettings)
    supervisor: SupervisorSettings = group(SupervisorSettings)

    @property
    def recipe(self) -> Recipe:
        """The terms of the chosen controller."""
        return RECIPES[self.controller]

    @property
    def model_use(self) -> str:
        """How much of the URDF the chosen controller uses: "none", "gravity" or "full"."""
        if self.model == "auto" or (self.recipe.model == "full" and not self.recipe.learns):
            return self.recipe.model
        return self.model


@dataclass(frozen=True)
class LoopSettings(ControlSettings):
    """The controller, and the timing and limits of the loop around it."""

    rate: float = setting(
        500.0,
        "How often the driver sends a state.",
        unit="Hz",
        minimum=50.0,
        maximum=4000.0,
        option=("run", "control"),
        default_help="the driver's usual rate, or in simulation 500 (100 for the two-link arm)",
    )
    delay: float = setting(
        1.0,
        "From a state to the start of the torque that answers it.",
        unit="steps",
        minimum=0.0,
        maximum=20.0,
    )
    state_timeout: float = setting(
        0.1, "States are stale after a gap this long.", unit="s", minimum=0.03, maximum=1.0
    )
    limits: LimitSettings = group(LimitSettings)


@dataclass(frozen=True)
class ControllerSettings(LoopSettings):
    """The parameters of the `svmrl_controller` node. The defaults suit a real arm."""

    urdf: str = setting(
        "",
        "A URDF or xacro file. Empty: robot_description, or in simulation the two-link arm.",
        is_file=True,
        option=("run", "control", "fit", "excite"),
    )
    xacro_args: str = setting(
        "",
        "The arguments of a xacro file, such as ur_type:=ur5e name:=ur.",
        option=("run", "control", "fit", "excite"),
        metavar='"NAME:=VALUE ..."',
    )
    joints: tuple[str, ...] = setting(
        (),
        "The joints to control, in command order. Empty: the arm's, without a gripper or wheels.",
        option=("run", "control", "fit", "excite"),
    )
    joint_count: int = setting(
        ARM_JOINTS,
        "Without `joints`, control this many of the URDF's from the base. 0: all. -1: the arm's.",
        minimum=ARM_JOINTS,
    )
    tool: str = setting(
        "", "The link whose pose, force and stiffness are meant. Empty: the arm's last link."
    )
    rotor_inertia: tuple[float, ...] = setting(
        (),
        "Each motor's inertia at its joint. By default the URDF's, which few have, or else 0.",
        unit="kg m²",
        minimum=0.0,
        maximum=1e6,
    )
    trajectory: str = setting(
        "",
        "A CSV file or a bag to follow after the first activation.",
        is_file=True,
        option=("run", "control"),
    )
    repeats: int = setting(
        1, "How often a real arm follows that file.", minimum=1, option=("control",)
    )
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
    seed: int = setting(
        0, "The seed of everything random.", minimum=0, maximum=MAX_SEED, option=("run",)
    )
    load: str = setting(
        "", "A model.npz to carry on from.", is_file=True, option=("run", "control")
    )
    checkpoint_period: float = setting(
        10.0, "The time between two saves of model.npz.", unit="s", minimum=0.1
    )
    state_topic: str = setting(STATES.name, "Where the driver publishes its states.")
    command_topic: str = setting(COMMANDS.name, "Where it takes its commands.")
    guard: bool = setting(True, "Work with a guard, and refuse activation without one.")
    stall_timeout: float = setting(
        0.05,
        "The guard takes over when the controller is silent this long.",
        unit="s",
        minimum=0.03,
        maximum=5.0,
    )
    switching: SwitchingSettings = group(SwitchingSettings)
    constraints: ConstraintSettings = group(ConstraintSettings)
    activate: bool = setting(
        False, "Activate once states arrive.", per_run=True, option=("control",)
    )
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
        for name, value, kind in (
            ("state_topic", self.state_topic, "topic"),
            ("command_topic", self.command_topic, "topic"),
            ("switching.manager", self.switching.manager, "node"),
        ):
            if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", value, re.ASCII):
                raise SettingError(name, f"{value!r} is not a ROS {kind} name.")

    def require_limits(self) -> None:
        """Refuse to run a real arm without its limits."""
        if self.limits.torque_only and self.simulation == "none":
            raise SettingError(
                "limits.torque_only",
                "only a simulation may switch the limits off. "
                "The two-link settings suit no real arm.",
            )

    def build_model(self, published: str = "") -> ArmModel:
        """Return the arm of these settings, or the one whose description was published."""
        source = "robot_description" if published else self.urdf or str(TWO_LINK_URDF)
        urdf = published or read_urdf(source, self.xacro_args)
        joints = self.joints or self._default_joints(parse_description(urdf, source))
        return ArmModel(urdf, joints, self.rotor_inertia, source, self.tool)

    def _default_joints(self, description: Description) -> tuple[str, ...]:
        driven = description.driven
        if self.joint_count != ARM_JOINTS:
            return driven[: self.joint_count or None]
        arm = arm_joints(description, self.tool)
        # What was learned with the gripper goes on with it.
        learned = arm != driven and self.load and read_checkpoint(Path(self.load)).joints == driven
        return driven if learned else arm

    @property
    def remappings(self) -> dict[str, str]:
        """What points the other nodes at the driver's topics."""
        topics = {STATES.name: self.state_topic, COMMANDS.name: self.command_topic}
        return {ours: theirs for ours, theirs in topics.items() if ours != theirs}


@dataclass(frozen=True)
class GuardSettings(Settings):
    """The parameters of the `svmrl_guard` node, which gets all else from the controller."""

    out: str = setting("", "Obey the controller whose `out` is the same.", per_run=True)
