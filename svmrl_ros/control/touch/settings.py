"""The settings of impedance control."""

from dataclasses import dataclass

from svmrl_ros.settings import SettingError, Settings, setting


@dataclass(frozen=True)
class ImpedanceSettings(Settings):
    """How the arm yields. They may be changed while it runs."""

    mode: str = setting(
        "stiff",
        "Where the arm is a spring. stiff: it tracks as closely as it can.",
        choices=("stiff", "joint", "tool"),
    )
    stiffness: tuple[float, ...] = setting(
        (500.0,),
        "Of the tool: one value, or one each for x, y and z of the root link.",
        unit="N/m",
        minimum=0.0,
        maximum=1e6,
    )
    rotational_stiffness: tuple[float, ...] = setting(
        (30.0,), "The same about those axes.", unit="Nm/rad", minimum=0.0, maximum=1e6
    )
    joint_stiffness: tuple[float, ...] = setting(
        (),
        "Of the joints in mode joint, and of the null-space posture in mode tool. By default the "
        "torque limit per rad, and a quarter of that for the posture.",
        unit="Nm/rad",
        minimum=0.0,
        maximum=1e6,
    )
    damping_ratio: float = setting(1.0, "1 is critical damping.", minimum=0.1, maximum=10.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("stiffness", "rotational_stiffness"):
            if (count := len(getattr(self, name))) not in (1, 3):
                raise SettingError(name, f"give one value, or one for each axis, not {count}.")
