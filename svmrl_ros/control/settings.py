"""Which terms each controller's name selects, and the settings of those terms."""

from dataclasses import dataclass

from svmrl_ros.control.discrete_action import ActionSettings
from svmrl_ros.control.feedback import PdSettings
from svmrl_ros.control.feedforward import FeedForwardSettings
from svmrl_ros.control.limits import LimitSettings
from svmrl_ros.control.supervisor import SupervisorSettings
from svmrl_ros.settings import Settings, group, setting


@dataclass(frozen=True)
class Recipe:
    """The terms that a controller adds to the PD loop.

    Attributes:
        model: How much of the URDF it uses when the setting `model` is "auto".
        action: Who picks the discrete action: "random", "sign", "krls", "lssvm" or nobody.
    """

    model: str = "gravity"
    integral: bool = False
    feedforward: bool = False
    action: str = ""

    @property
    def learns(self) -> bool:
        """Whether there is anything to save in a checkpoint."""
        return self.feedforward or self.action in ("krls", "lssvm")


RECIPES = {
    "pd": Recipe(),
    "pid": Recipe(integral=True),
    "pd_random": Recipe(action="random"),
    "pd_sign": Recipe(action="sign"),
    "computed_torque": Recipe(model="full"),
    "krls_q": Recipe(action="krls"),
    "lssvm_q": Recipe(action="lssvm"),
    "krls_ff": Recipe(model="full", feedforward=True),
    "krls_q_ff": Recipe(model="full", feedforward=True, action="krls"),
}


@dataclass(frozen=True)
class ControlSettings(Settings):
    """What the torque is made of."""

    controller: str = setting("krls_ff", "Which terms are added up.", choices=tuple(RECIPES))
    model: str = setting(
        "auto",
        "How much of the URDF the torque may use. auto is full for krls_ff and krls_q_ff, "
        "and gravity for the others. computed_torque always uses all of it.",
        choices=("auto", "none", "gravity", "full"),
    )
    driver_adds_gravity: bool = setting(False, "The driver compensates gravity itself.")
    pd: PdSettings = group(PdSettings)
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
        if self.model == "auto" or self.controller == "computed_torque":
            return self.recipe.model
        return self.model


@dataclass(frozen=True)
class LoopSettings(ControlSettings):
    """The controller, and the timing and limits of the loop around it."""

    rate: float = setting(
        500.0, "How often the driver sends a state.", unit="Hz", minimum=50.0, maximum=4000.0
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
