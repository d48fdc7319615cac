"""The true arms of the study."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.sim.drives import DRIVES
from svmrl_ros.sim.imperfections import Imperfections

LINK_ENCODER, RANDOM = "link_encoder", "random"
STUDIED_DRIVES = (*DRIVES, LINK_ENCODER)
BELT_STIFFNESS, COGGING = 1000.0, 0.2


class KnownArm(NamedTuple):
    """Values that stand in for those of a scaled drive, in the units of `Imperfections`.

    Attributes:
        shares: Each joint's share of the stiffness and of the cogging.
    """

    rotor_inertia: tuple[float, ...]
    coulomb_friction: tuple[float, ...]
    viscous_friction: tuple[float, ...]
    shares: tuple[float, ...]
    stiffness: float


# By the name of the first joint. The Panda has the values of MuJoCo Menagerie's FR3, and the UR5
# has estimates.
KNOWN_ARMS = {
    "panda_joint1": KnownArm(
        (*[0.195] * 4, *[0.074] * 3),
        (*[1.137] * 4, 0.763, 0.44, 0.248),
        (0.21,) * 7,
        (*[1.0] * 4, *[0.5] * 3),
        10_000.0,
    ),
    "shoulder_pan_joint": KnownArm(
        (*[2.0] * 3, *[0.25] * 3),
        (8.0, 8.0, 7.0, 2.0, 2.0, 2.0),
        (8.0, 8.0, 6.0, 2.0, 2.0, 2.0),
        (*[1.0] * 3, *[0.3] * 3),
        20_000.0,
    ),
}


def true_arm(model: ArmModel, drive: str, period: float, seed: int) -> Imperfections:
    """Return how an arm with this drive differs from its URDF."""
    base = "geared" if drive in (LINK_ENCODER, RANDOM) else drive
    arm = DRIVES[base].scaled(model, period, seed)
    known = KNOWN_ARMS.get(model.joints[0])
    if known and len(known.shares) == len(model.joints):
        shares = np.array(known.shares)
        stiffness = {"geared": known.stiffness, "belt": BELT_STIFFNESS}.get(base, 0.0)
        arm = replace(
            arm,
            rotor_inertia=known.rotor_inertia,
            coulomb_friction=known.coulomb_friction,
            viscous_friction=known.viscous_friction,
            stiffness=tuple(stiffness * shares),
            cogging=tuple(COGGING * shares),
        )
    return (
        _drawn(arm, seed) if drive == RANDOM else replace(arm, link_encoder=drive == LINK_ENCODER)
    )


def _drawn(arm: Imperfections, seed: int) -> Imperfections:
    """Draw the stiffness from 300 to 100,000 Nm/rad, and rotors, friction and delay as well."""
    rng = np.random.default_rng((seed, 4))

    def spread(values: tuple[float, ...], low: float, high: float) -> tuple[float, ...]:
        factor = low * (high / low) ** rng.random()
        return tuple(factor * rng.uniform(0.8, 1.25, len(values)) * values)

    return replace(
        arm,
        stiffness=spread(tuple(np.divide(arm.stiffness, max(arm.stiffness))), 300.0, 1e5),
        rotor_inertia=spread(arm.rotor_inertia, 1 / 3, 3.0),
        coulomb_friction=spread(arm.coulomb_friction, 1 / 3, 2.0),
        viscous_friction=spread(arm.viscous_friction, 1 / 3, 2.0),
        command_delay=rng.uniform(0.0, 0.004),
        delay_jitter=rng.uniform(0.0, 0.003),
    )
