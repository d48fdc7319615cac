"""The settings of a training on a Gymnasium task."""

import re
import reprlib
from dataclasses import dataclass
from typing import Any

import yaml

from svmrl_ros.discrete import CHAINS, DEFAULT_STATES, chain_problem
from svmrl_ros.settings import SettingError, Settings, group, setting

DISCRETE_ALGORITHMS = (
    "svm_a2c",
    "svm_a2c_gated",
    "q",
    "sarsa",
    "sarsa_lambda",
    "a2c",
    "dqn",
    "a3c",
    "q_replay",
    "q_replay_repeat",
    "q_replay_tally",
)
ALGORITHM_NAMES = (*DISCRETE_ALGORITHMS, "krls_q")
ACTORS = ("classifier", "svr", "twin")


@dataclass(frozen=True)
class SvmSettings(Settings):
    """The actor of `svm_a2c`."""

    learning_rate: float = setting(1e-4, "The step β of the multipliers", above=0, maximum=1e6)
    width: float = setting(2.0, "The kernel's width σ", unit="states", minimum=0.01, maximum=1e6)
    max_multiplier: float = setting(10.0, "The upper bound on each α", above=0, maximum=1e6)
    start: str = setting(
        "zero", "Q, α and b start at 0, or at logistic draws", choices=("zero", "logistic")
    )


@dataclass(frozen=True)
class GatedSettings(Settings):
    """`svm_a2c_gated` and its controls."""

    discount: float = setting(0.99, "The discount γ of their critic", above=0, maximum=0.9999)
    learning_rate: float = setting(1.0, "The step of the multipliers", above=0, maximum=1)
    width: float = setting(2.0, "The kernel's width σ", unit="states", minimum=0.01, maximum=1e6)
    max_multiplier: float = setting(1.0, "The upper bound on each α", above=0, maximum=1e6)
    surveys: bool = setting(True, "Spend some episodes on the actions that are still untried")


@dataclass(frozen=True)
class NetworkSettings(Settings):
    """`dqn` and `a3c`."""

    hidden: int = setting(16, "The units of the hidden layer", minimum=1, maximum=1024)
    learning_rate: float = setting(0.005, "The step of Adam", above=0, maximum=1)
    replay_size: int = setting(200, "The steps that dqn remembers", minimum=1, maximum=1_000_000)
    batch_size: int = setting(32, "The steps in one update of dqn", minimum=1, maximum=4096)
    target_period: int = setting(100, "The steps between two target networks of dqn", minimum=1)
    workers: int = setting(4, "The workers of a3c", minimum=1, maximum=64)
    update_period: int = setting(10, "The steps in one update of a3c", minimum=1, maximum=4096)
    entropy: float = setting(0.01, "The weight of a3c's entropy bonus", minimum=0, maximum=10)


@dataclass(frozen=True)
class KrlsSettings(Settings):
    """`krls_q`, which is also the critic of `svm_a2c` on continuous states."""

    rule: str = setting(
        "fitted",
        "krls_q refits to its memory, or makes the paper's update after each step",
        choices=("fitted", "online"),
    )
    discount: float = setting(0.99, "The discount γ", minimum=0, maximum=0.9999)
    exploration: float = setting(0.35, "The first share ε of random actions", minimum=0, maximum=1)
    width: float = setting(
        0.33,
        "The kernel's width, in standard deviations for each entry of a state",
        minimum=0.05,
        maximum=100,
    )
    detail: float = setting(
        0.07, "The share of a kernel of a third of that width", minimum=0, maximum=1
    )
    threshold: float = setting(1e-3, "The dictionary's threshold ν", minimum=1e-5, maximum=0.9)
    dictionary_size: int = setting(200, "The most entries", minimum=1, maximum=1000)
    memory: int = setting(10_000, "The most steps that it keeps", minimum=100, maximum=100_000)
    sweeps: int = setting(24, "The rounds of Q iteration in one fit", minimum=1, maximum=1000)
    learning_rate: float = setting(0.2, "The step η of the online rule", above=0, maximum=1)


@dataclass(frozen=True)
class AgentSettings(Settings):
    """What the agents may be told. Each reads its own part."""

    exploration: float = setting(0.1, "The share ε of random actions", minimum=0, maximum=1)
    discount: float = setting(0.9, "The discount γ of the paper's agents", minimum=0, maximum=1)
    critic_step: float = setting(0.5, "The step of a table of values", above=0, maximum=1)
    first_value: float = setting(
        0.0, "Where Q starts in q, sarsa, sarsa_lambda and svm_a2c", minimum=-1e100, maximum=1e100
    )
    trace_decay: float = setting(0.9, "λ of sarsa_lambda", minimum=0, maximum=1)
    actor_step: float = setting(1.0, "The step of a2c's preferences", above=0, maximum=1e6)
    actor: str = setting(
        "classifier",
        "The actor of svm_a2c: a classifier, a regression on the advantage, or a twin SVM",
        choices=ACTORS,
        option=("train",),
    )
    krls: KrlsSettings = group(KrlsSettings)
    svm: SvmSettings = group(SvmSettings)
    gated: GatedSettings = group(GatedSettings)
    network: NetworkSettings = group(NetworkSettings)


@dataclass(frozen=True)
class TrainingSettings(Settings):
    """Which agent trains on which task, and for how long."""

    env: str = setting(
        "RandomWalk-v0",
        "A Gymnasium id, or module:Name-v0 for your own",
        option=("train",),
        metavar="ID",
    )
    env_kwargs: str = setting(
        "",
        "The environment's arguments, as in '{is_slippery: false}'",
        option=("train",),
        metavar="YAML",
    )
    states: int = setting(
        DEFAULT_STATES, "The length of a RandomWalk chain: odd, at least 5", option=("train",)
    )
    shape: str = setting(
        "",
        "The rows and columns, as in 4x12, if the states number a grid",
        option=("train",),
        metavar="RxC",
    )
    max_steps: int = setting(
        0,
        "Cut an episode off after this many steps. 0 takes the task's own limit, or else 20 steps "
        "a state, at least 1,000 and at most 100,000",
        minimum=0,
        maximum=10_000_000,
        option=("train",),
    )
    algo: str = setting("svm_a2c", "The agent", choices=ALGORITHM_NAMES, option=("train",))
    episodes: int = setting(
        100, "The number of episodes", minimum=1, maximum=1_000_000, option=("train",)
    )
    greedy_episodes: int = setting(
        0,
        "Afterwards, judge the greedy policy by this many episodes without learning",
        minimum=0,
        maximum=10_000,
        option=("train",),
    )
    seed: int = setting(
        0, "The seed of the agent and the environment", minimum=0, option=("train",)
    )
    agent: AgentSettings = group(AgentSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.is_chain and (problem := chain_problem(self.states)):
            raise SettingError("states", problem)
        if not self.is_chain and self.states != DEFAULT_STATES:
            raise SettingError(
                "states",
                f"this sets the length of a RandomWalk, and the task is {self.env}. Leave it out, "
                "and give that task its own arguments with env_kwargs.",
            )
        if self.agent.actor != ACTORS[0] and self.algo != "svm_a2c":
            raise SettingError(
                "agent.actor",
                f"this chooses the actor of svm_a2c, and the agent is {self.algo}. Leave it out.",
            )
        if self.agent.krls.rule == "online" and self.algo != "krls_q":
            raise SettingError(
                "agent.krls.rule",
                f"only krls_q has an online rule, and the agent is {self.algo}. Leave it out.",
            )
        self.grid()
        self.environment_arguments()

    @property
    def is_chain(self) -> bool:
        """Whether the task is one of this package's chains."""
        name = self.env.removeprefix("svmrl_ros.discrete:")
        return name in CHAINS or f"{name}-v0" in CHAINS

    def grid(self) -> tuple[int, int] | None:
        """Return the rows and columns that `shape` gives, if it is set."""
        if not self.shape:
            return None
        match = re.fullmatch(r"([1-9][0-9]{0,17})[xX]([1-9][0-9]{0,17})", self.shape)
        if not match:
            raise SettingError(
                "shape", f"{reprlib.repr(self.shape)} is not a grid. Use ROWSxCOLUMNS, as in 4x12."
            )
        return int(match[1]), int(match[2])

    def environment_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments of the environment's constructor."""
        try:
            given = yaml.safe_load(self.env_kwargs or "{}")
        except (yaml.YAMLError, ValueError, RecursionError):
            given = None
        if not isinstance(given, dict) or not all(isinstance(name, str) for name in given):
            raise SettingError(
                "env_kwargs",
                f"{reprlib.repr(self.env_kwargs)} is not a YAML mapping. "
                "Write it as in '{is_slippery: false, map_name: 8x8}'.",
            )
        if not self.is_chain:
            return given
        if "states" in given:
            raise SettingError("env_kwargs", "set a chain's length with states instead.")
        return {"states": self.states, **given}
