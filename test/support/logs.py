"""Logs of a made-up arm, whose torques come from Pinocchio and from a friction law of their own."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pinocchio
from support.arms import COBOT, joint, link

from svmrl_ros.model.arm_model import GRAVITY

JOINTS = "pan", "lift", "elbow", "pitch", "yaw", "roll"
COULOMB, VISCOUS = np.array((6, 7, 5, 1.5, 1.2, 1.0)), np.array((5, 6, 4, 1.0, 1.5, 0.8))
ROTOR, PAYLOAD = np.array((1.0, 1.0, 0.8, 0.1, 0.1, 0.1)), 2.0
# The payload lies 7 cm from what the URDF shows as its tip.
TRUE_URDF = COBOT.replace(
    "</robot>",
    link("part", PAYLOAD, "0 0 0", 0.002)
    + joint("grip", "flange", "part", "fixed", xyz="0.02 0.1 0")
    + "</robot>",
)


class Rows(NamedTuple):
    time: np.ndarray
    position: np.ndarray
    effort: np.ndarray

    def where(self, kept):
        return Rows(*(column[kept] for column in self))

    def save(self, path, ends=("", "_effort"), separator=",", time="time"):
        titles = [time, *(name + end for end in ends for name in JOINTS)]
        table = np.column_stack(self)[:, : len(titles)]
        np.savetxt(path, table, "%.7f", separator, header=separator.join(titles), comments="")
        return path


def rigid_torque(urdf, position, velocity, acceleration):
    model = pinocchio.buildModelFromXML(urdf)
    model.gravity.linear, data = np.array([0.0, 0.0, -GRAVITY]), model.createData()
    motions = zip(position, velocity, acceleration, strict=True)
    return np.array([pinocchio.rnea(model, data, *motion).copy() for motion in motions])


def motion(time, seed):
    """Return the positions, velocities and accelerations of four sines a joint."""
    rng = np.random.default_rng(seed)
    rates = rng.uniform(0.7, 1.3, (4, 6)) * [[0.4], [0.9], [1.7], [3.0]]
    angles, sizes = rates * time[:, None, None] + rng.uniform(0, 7, (4, 6)), 0.3 / rates
    return [(sizes * rates**n * np.sin(angles + n * np.pi / 2)).sum(axis=1) for n in range(3)]


@cache
def recorded(seed=0, seconds=20.0, rate=200, noise=0.02):
    """Return a log with uneven times, a 17-bit encoder and noisy efforts."""
    rng = np.random.default_rng((seed, 1))
    time = (np.arange(round(seconds * rate)) + rng.uniform(0, 0.3, round(seconds * rate))) / rate
    position, velocity, acceleration = motion(time, seed)
    effort = rigid_torque(TRUE_URDF, position, velocity, acceleration) + ROTOR * acceleration
    effort += COULOMB * (np.sign(velocity) + noise * rng.normal(size=effort.shape))
    step = 2 * np.pi / 2**17
    return Rows(time, np.round(position / step) * step, effort + VISCOUS * velocity)


def values(found, name):
    """Return a kind of parameter's values and margins."""
    return np.transpose([(p.value, p.margin) for p in found.parameters if p.name == name])
