"""An arm that differs from its URDF, and the long runs that the studies of krls_ff make on it."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pybullet_data

from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import MAX_DEFAULT_BANDWIDTH, Limits
from svmrl_ros.model.state import Reference
from svmrl_ros.motion.paths import PERIOD, default_path
from svmrl_ros.sim.imperfections import Imperfections
from svmrl_ros.sim.simulation import Simulation

IIWA = str(Path(pybullet_data.getDataPath()) / "kuka_iiwa" / "model.urdf")
# In a `LapSequence`, a lap in which the arm stands still.
REST = -1


def mismatch(controller: ControllerSettings, model: ArmModel | None = None) -> Imperfections:
    """Return faults in proportion to the arm. The seed picks the heavy links and the delay.

    Each link is 20 % heavier or lighter, and the payload is 5 % of the moving mass. Friction is
    1.5 % of the effort limit, but no more than the default gains give at an error of 0.1 rad, and
    half as much again at 1 rad/s. A rotor has 0.002 kg m² for each Nm of that limit, and at most 20
    times the inertia that its joint feels. Commands are 2, 1 or 0 steps late.
    """
    model = model or controller.build_model()
    limits = Limits(controller.limits, model)
    middle = default_path(limits.lower, limits.upper, limits.velocity).at(0.0).position
    felt = 1 / np.linalg.inv(model.inertia(middle)).diagonal()
    friction = np.minimum(0.015 * limits.torque, 0.1 * MAX_DEFAULT_BANDWIDTH**2 * felt)
    links = model.description.links
    return Imperfections(
        mass_error=tuple(np.random.default_rng(controller.seed).choice((-0.2, 0.2), len(felt))),
        payload=0.05 * sum(links[name].mass for name in model.description.carriers()),
        rotor_inertia=tuple(np.minimum(0.002 * limits.torque, 20 * felt)),
        coulomb_friction=tuple(friction),
        viscous_friction=tuple(friction / 2),
        position_noise=1e-4,
        velocity_noise=0.01,
        command_delay=(2 - controller.seed % 3) / controller.rate,
    )


class LapSequence:
    """Laps of the default paths, one after another. Each ends at rest where the next starts.

    Args:
        laps: For each lap, a variant of `default_path`, or `REST`.
    """

    def __init__(self, limits: Limits, laps: Sequence[int]) -> None:
        self._laps = laps
        self._paths = {
            lap: default_path(limits.lower, limits.upper, limits.velocity * (lap != REST), lap)
            for lap in set(laps)
        }

    def at(self, time: float) -> Reference:
        """Return the reference at a time in s. After the last lap comes the first."""
        number, within = divmod(time, PERIOD)
        return self._paths[self._laps[int(number) % len(self._laps)]].at(within)


def follow(simulation: Simulation, laps: Sequence[int]) -> int:
    """Make these laps the simulation's next episode, and return the steps of a lap."""
    steps = round(PERIOD / simulation.controller.period)
    motion = LapSequence(simulation.controller.limits, laps)
    simulation.task = simulation.task._replace(motion=motion, steps=steps * len(laps))
    return steps


def add_arms(parser: argparse.ArgumentParser) -> None:
    """Add `--urdf`, the arms that a study runs on."""
    parser.add_argument(
        "--urdf", nargs="+", default=[IIWA], metavar="F", help="default: PyBullet's KUKA iiwa"
    )
