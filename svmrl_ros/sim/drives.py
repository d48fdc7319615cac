"""Sets of imperfections that resemble real drives, scaled to any arm."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import GRAVITY, ArmModel
from svmrl_ros.motion.paths import default_path
from svmrl_ros.sim.imperfections import Imperfections

# For each Nm of a joint's size, and between the values of a Franka FR3 and of a UR5: kg m² of
# rotor, Nm of Coulomb friction, Nm s/rad of viscous friction and Nm of cogging.
ROTOR, COULOMB, VISCOUS, COGGING = 0.006, 0.035, 0.025, 0.002
# A joint is sized for at most this many times the most that gravity can ask of it, or for this many
# rad/s² if that takes more. And it is sized for at least this share of the largest joint's torque.
OVERSIZE, MAX_ACCELERATION, SMALLEST = 8.0, 50.0, 0.12
# The lightest rotors have this share of the usual inertia. They cannot be left out of a simulation
# where one has this many times the inertia of its links: below that, every maker's arm that was
# tried runs without them. They add at most the last number of times a joint's own inertia.
LEAST_ROTOR_SHARE, OUTWEIGHED, MOST_ADDED = 0.2, 13.0, 5.0
# A joint's least inertia is looked for in this many poses.
_POSES = 32


@dataclass(frozen=True)
class Drive:
    """Motors with friction that sticks, wrong constants, cogging, an encoder and a late bus.

    Attributes:
        stiffness: Of the largest joint's gear, in Nm/rad for each Nm of its size. 0 is rigid.
        backlash: In rad.
        bits: Of the encoder, for a turn.
        velocity_filter: In Hz.
        late_periods: The delay beyond 1 to 4 ms.
    """

    stiffness: float = 0.0
    backlash: float = 0.0
    bits: int = 17
    velocity_filter: float = 100.0
    late_periods: int = 0

    def scaled(
        self, model: ArmModel, period: float, seed: int, given: Imperfections | None = None
    ) -> Imperfections:
        """Return this drive on an arm. What is `given` other than by default stays as it is."""
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(3,)))
        sizes, scales = joint_sizes(model), model.scales
        drive = Imperfections(
            rotor_inertia=tuple(ROTOR * sizes / scales**2),
            coulomb_friction=tuple(COULOMB * sizes / scales),
            viscous_friction=tuple(VISCOUS * sizes / scales**2),
            cogging=tuple(COGGING * sizes / scales),
            # Small gears are stiffer for their size.
            stiffness=tuple(self.stiffness * np.sqrt(sizes * sizes.max()) / scales**2),
            backlash=tuple(self.backlash * scales),
            breakaway=1.5,
            load_friction=0.05,
            torque_constant_error=tuple(rng.uniform(-0.08, 0.08, len(sizes))),
            mass_error=tuple(rng.uniform(-0.1, 0.1, len(sizes))),
            encoder_resolution=math.tau / 2**self.bits,
            velocity_filter=self.velocity_filter,
            command_delay=0.001 + self.late_periods * period,
            delay_jitter=0.003,
        )
        values = {field.name: getattr(given or drive, field.name) for field in fields(drive)}
        return replace(drive, **{n: v for n, v in values.items() if v != getattr(Imperfections, n)})


DRIVES = {
    "rough": Drive(),
    "geared": Drive(stiffness=125.0, backlash=0.0003),
    "belt": Drive(stiffness=12.5, backlash=0.003),
    "can": Drive(bits=14, velocity_filter=40.0, late_periods=1),
}


def least_rotors(model: ArmModel) -> Vector:
    """Return small rotors in kg m² for an arm that cannot be real without any, and else zeros.

    Such an arm has a joint whose links weigh next to nothing beside its friction, or where two axes
    line up. That joint would leap to many rad/s within a step.
    """
    scales = model.scales
    poses = scales * np.random.default_rng(0).uniform(-math.pi, math.pi, (_POSES, len(scales)))
    poses[0] = default_path(model.lower, model.upper, 0 * scales).at(0.0).position
    inertias = np.array([model.inertia(pose) for pose in poses])
    lightness = np.linalg.inv(inertias).diagonal(axis1=1, axis2=2).max(axis=0)
    per_size = LEAST_ROTOR_SHARE * ROTOR / scales**2
    # A flange that is merely light does no harm, and keeps near to what its URDF says.
    by_motor = np.minimum(per_size * joint_sizes(model), MOST_ADDED * inertias[0].diagonal())
    least = np.maximum(by_motor, per_size * model.friction * scales / COULOMB)
    return least * (least * lightness > OUTWEIGHED).any()


def joint_sizes(model: ArmModel) -> Vector:
    """Return the torque in Nm that each drive is built for: its effort limit, if that is plausible.

    Many a URDF gives every joint one huge limit. A prismatic joint's force counts times its scale.
    """
    description, poses = model.description, model.link_poses(np.zeros(len(model.joints)))
    # Each link's mass with all that it carries, and their moment with the arm stretched out.
    masses = {name: link.mass for name, link in description.links.items()}
    moments = {name: link.mass * math.hypot(*link.xyz) for name, link in description.links.items()}
    for joint in reversed(description.joints):
        length = math.dist(poses[joint.parent][:3, 3], poses[joint.child][:3, 3])
        masses[joint.parent] += masses[joint.child]
        moments[joint.parent] += moments[joint.child] + length * masses[joint.child]
    children = [description.movable[name].child for name in model.joints]
    weights = [np.array([table[child] for child in children]) for table in (masses, moments)]
    needed = OVERSIZE * GRAVITY * np.where(model.prismatic, weights[0] * model.scales, weights[1])
    inertia = model.inertia(np.zeros(len(needed))).diagonal() * model.scales**2
    needed = np.maximum(needed, MAX_ACCELERATION * inertia)
    limits = np.where(model.effort_limit > 0, model.effort_limit * model.scales, np.inf)
    return np.minimum(limits, np.maximum(needed, SMALLEST * np.minimum(limits, needed).max()))
