"""Refusing an arm whose URDF lacks limits, with options that are ready to use."""

import math
from itertools import compress

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.settings import SettingError

# A motor is taken to have this many times the torque that it needs, for feedback and for stops.
RESERVE = 2.0
# It needs to hold the arm in this many poses, and to add this many rad/s².
POSES, ACCELERATION = 100, 10.0
# A joint that carries nothing has a motor of this share of the largest.
SMALLEST_SHARE = 0.1
# The range that is suggested either side of zero, in rad.
REACH = 1.5


def require_limits(model: ArmModel, torque: Vector, lower: Vector, upper: Vector) -> None:
    """Raise one `SettingError` for all joints that have no torque limit, or no range at all."""
    weak, stuck = torque <= 0, (model.lower == model.upper) & (lower == upper)
    lacks, options = [], []
    if weak.any():
        ample = ample_torque(model)
        lacks.append(f"no effort limit for {', '.join(compress(model.joints, weak))}")
        options.append(
            f"--torque {listed(np.where(weak | (torque < ample / RESERVE), ample, torque))}"
        )
    if stuck.any():
        lacks.append(f"no range for {', '.join(compress(model.joints, stuck))}")
        # Far enough out to leave the other joints their own range, also a continuous one.
        ends = np.nan_to_num((lower, upper), posinf=1e9, neginf=-1e9)
        ends += np.outer((-REACH, REACH), stuck * model.scales)
        options.append(f"--lower={listed(ends[0])} --upper={listed(ends[1])}")
    if lacks:
        raise SettingError(
            "limits.torque" if weak.any() else "limits.lower",
            f"the URDF gives {' and '.join(lacks)}. Correct its <limit>, or give the real arm's "
            f"values. To rehearse, these will do: {' '.join(options)}",
        )


def ample_torque(model: ArmModel) -> Vector:
    """Return torque limits in Nm with which the arm can move in any pose, to two digits."""
    rng, needed = np.random.default_rng(0), np.zeros(len(model.joints))
    for pose in model.scales * rng.uniform(-math.pi, math.pi, (POSES, len(needed))):
        moving = ACCELERATION * model.scales * model.inertia(pose).diagonal()
        needed = np.maximum(needed, np.abs(model.gravity(pose)) + moving)
    # A joint that turns round has its friction to undo, and then to overcome.
    sizes = (needed + 2 * model.friction) * model.scales + model.damping * model.scales**2
    sizes = np.maximum(sizes, SMALLEST_SHARE * sizes.max())
    return np.array([float(f"{size:.2g}") for size in RESERVE * sizes / model.scales])


def listed(values: Vector) -> str:
    """Return one number for each joint, as an option takes them."""
    return ",".join(f"{value:g}" for value in values)
