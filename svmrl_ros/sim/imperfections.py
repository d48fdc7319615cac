"""The ways in which a simulated arm can differ from its URDF."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.model.state import per_joint
from svmrl_ros.settings import Settings, setting


@dataclass(frozen=True)
class Imperfections(Settings):
    """How the simulated arm falls short. A list holds one value for all joints, or one for each."""

    torque_noise: float = setting(
        0.0,
        "The share by which a joint's torque is too high or too low in a third of the steps.",
        minimum=0.0,
        maximum=1.0,
    )
    position_noise: float = setting(
        0.0, "Standard deviation of a measured position.", unit="rad", minimum=0.0, maximum=1.0
    )
    velocity_noise: float = setting(
        0.0, "Standard deviation of a measured velocity.", unit="rad/s", minimum=0.0, maximum=100.0
    )
    encoder_resolution: float = setting(
        0.0, "The step of a measured position. 0 is exact.", unit="rad", minimum=0.0, maximum=1.0
    )
    velocity_resolution: float = setting(
        0.0, "The step of a measured velocity. 0 is exact.", unit="rad/s", minimum=0.0, maximum=10.0
    )
    viscous_friction: tuple[float, ...] = setting(
        (0.0,), "Added to the URDF's damping.", unit="Nm s/rad", minimum=0.0, maximum=1e6
    )
    coulomb_friction: tuple[float, ...] = setting(
        (0.0,),
        "Added to the URDF's friction. A joint sticks under a smaller load.",
        unit="Nm",
        minimum=0.0,
        maximum=1e6,
    )
    command_delay: float = setting(
        0.0, "The time before a command starts to act.", unit="s", minimum=0.0, maximum=1.0
    )
    delay_jitter: float = setting(
        0.0, "Each command is later by up to this much more.", unit="s", minimum=0.0, maximum=1.0
    )
    torque_lag: float = setting(
        0.0, "The time constant with which the motors follow.", unit="s", minimum=0.0, maximum=1.0
    )
    mass_error: tuple[float, ...] = setting(
        (0.0,),
        "The share by which the body on each joint is heavier than the URDF says.",
        above=-1.0,
        maximum=100.0,
    )
    payload: float = setting(
        0.0, "A point mass at the tip, at all times.", unit="kg", minimum=0.0, maximum=1e4
    )
    rotor_inertia: tuple[float, ...] = setting(
        (0.0,), "Each motor's inertia at its joint.", unit="kg m²", minimum=0.0, maximum=1e6
    )
    gravity_compensation: bool = setting(
        False,
        "Add the gravity torque of the nominal URDF to each command, as some drivers do.",
        option=("arm_sim",),
    )
    torque_constant_error: tuple[float, ...] = setting(
        (0.0,),
        "The share by which a motor gives more than it is told to.",
        above=-1.0,
        maximum=10.0,
    )
    cogging: tuple[float, ...] = setting(
        (0.0,), "The amplitude of a ripple that depends on the position.", unit="Nm", minimum=0.0
    )
    cogging_cycles: float = setting(200.0, "How often that ripple repeats in a turn.", above=0.0)
    velocity_filter: float = setting(
        0.0,
        "Velocities are the positions' differences, through a low-pass filter of this frequency.",
        unit="Hz",
        minimum=0.0,
    )
    stiffness: tuple[float, ...] = setting(
        (0.0,),
        "Of the gear between rotor and link. 0 is rigid.",
        unit="Nm/rad",
        minimum=0.0,
        maximum=1e9,
    )
    damping_ratio: float = setting(0.05, "Of that gear's resonance.", minimum=0.0, maximum=2.0)
    backlash: tuple[float, ...] = setting(
        (0.0,), "The whole play of that gear.", unit="rad", minimum=0.0, maximum=0.5
    )
    link_encoder: bool = setting(False, "The states are the links', and not the rotors'.")
    breakaway: float = setting(
        1.0, "Friction at rest is this many times the Coulomb friction.", minimum=1.0, maximum=10.0
    )
    breakaway_velocity: float = setting(
        0.02, "The speed over which that excess fades.", unit="rad/s", above=0.0
    )
    load_friction: float = setting(
        0.0, "Friction grows by this share of the motor's torque.", minimum=0.0, maximum=0.9
    )

    def per_joint(self, name: str, joints: Sequence[str]) -> Vector:
        """Return a list setting with one value for each joint."""
        return per_joint(f"imperfections.{name}", getattr(self, name), joints)

    @property
    def gear_faults(self) -> list[str]:
        """The settings in use that need a rotor of its own or friction that varies."""
        names = ("stiffness", "backlash", "breakaway", "load_friction")
        return [
            n for n in names if np.any(np.not_equal(getattr(self, n), getattr(Imperfections, n)))
        ]
