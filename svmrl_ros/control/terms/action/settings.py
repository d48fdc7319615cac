"""The settings of the discrete action, and of the Q-learner that picks it."""

from dataclasses import dataclass

from svmrl_ros.control.terms.action.reward import REWARDS
from svmrl_ros.settings import SettingError, Settings, setting

# The Q-learners of seven joints with this many samples each still fit into a checkpoint.
MAX_SAMPLES = 2000


@dataclass(frozen=True)
class ActionSettings(Settings):
    """Each joint adds −1, 0 or 1 times its action to the PD torque."""

    torque: tuple[float, ...] = setting(
        (),
        "The size of an action. Without it, the size follows the load that the PD loop carries. "
        "In krls_q_ff it always does, up to this torque.",
        unit="Nm",
        above=0.0,
    )
    period: float = setting(0.01, "The time between decisions.", unit="s", above=0.0, maximum=1.0)
    error_limit: float = setting(
        1.0, "A joint's action is off while its error is larger.", unit="rad", above=0.0
    )
    input: str = setting(
        "error",
        "What a joint's learner sees: its own (Λe, ė), or the state (q, q̇) of the whole arm. "
        "krls_q_ff always uses error.",
        choices=("error", "state"),
    )
    reward: str = setting(
        "work",
        "work is how well an action pushed against c, progress is how much |c| shrank, "
        "and cost is −|c|. krls_q_ff always uses work.",
        choices=tuple(REWARDS),
    )
    learning_rate: float = setting(0.2, "η of Q-learning.", above=0.0, maximum=1.0)
    discount: float = setting(0.8, "γ of Q-learning.", minimum=0.0, maximum=0.99)
    exploration: float = setting(
        0.1, "ε at first. It shrinks by a tenth every 50 decisions.", minimum=0.0, maximum=1.0
    )
    min_exploration: float = setting(0.002, "The least ε.", minimum=0.0, maximum=1.0)
    variance: float = setting(0.1, "σ² of the Gaussian kernel.", minimum=1e-3, maximum=1e3)
    threshold: float = setting(
        0.1, "ν: KRLS keeps a sample that is this far from its span.", minimum=1e-6, maximum=0.99
    )
    dictionary_size: int = setting(
        500, "The most samples that KRLS keeps per joint.", minimum=1, maximum=MAX_SAMPLES
    )
    window: int = setting(
        350, "The newest samples that LS-SVM keeps per joint.", minimum=1, maximum=MAX_SAMPLES
    )
    penalty: float = setting(10.0, "C of LS-SVM.", minimum=1e-3, maximum=1e4)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.input == "state" and not self.torque:
            raise SettingError("input", "state needs actions of a fixed size. Set action.torque.")
        if self.min_exploration > self.exploration:
            raise SettingError(
                "min_exploration",
                f"{self.min_exploration} is not allowed. "
                f"It must be at most exploration, which is {self.exploration}.",
            )
