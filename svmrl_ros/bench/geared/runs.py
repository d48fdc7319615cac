"""One run of the study: moves between random poses, with a dwell at each."""

import math
from collections.abc import Mapping
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import butter, sosfilt

from svmrl_ros.arrays import Matrix
from svmrl_ros.bench.geared.arms import true_arm
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.model.limits import Limits
from svmrl_ros.model.payload import Tool
from svmrl_ros.model.state import Reference
from svmrl_ros.motion.paths import default_path
from svmrl_ros.sim.plant import DivergedError
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import Episode, Simulation

MOVE_SECONDS, DWELL_SECONDS = 1.8, 0.3
# Poses lie within this many rad of home, and the last moves are the ones that count.
REACH, MOVES, JUDGED_MOVES = 0.5, 16, 4
# Torque above this many Hz counts as noise. The moves ask for none there.
NOISE_FREQUENCY = 8.0


class Moves:
    """Quintic moves from pose to pose, each followed by a dwell."""

    def __init__(self, poses: Matrix) -> None:
        self._poses, self._steps = poses, np.diff(poses, axis=0)
        self.duration = len(self._steps) * (MOVE_SECONDS + DWELL_SECONDS)

    def at(self, time: float) -> Reference:
        """Return the reference at a time in s."""
        number = min(int(time / (MOVE_SECONDS + DWELL_SECONDS)), len(self._steps) - 1)
        s = min((time - number * (MOVE_SECONDS + DWELL_SECONDS)) / MOVE_SECONDS, 1.0)
        step = self._steps[number]
        return Reference(
            self._poses[number] + s**3 * (10 - 15 * s + 6 * s * s) * step,
            30 * (s * (1 - s)) ** 2 / MOVE_SECONDS * step,
            60 * s * (1 - s) * (1 - 2 * s) / MOVE_SECONDS**2 * step,
        )


class Case(NamedTuple):
    """One controller on one arm.

    Attributes:
        settings: The controller's, beyond its URDF, rate and seed.
        repeated: The first four moves come again and again.
    """

    urdf: str
    drive: str
    rate: float
    seed: int
    settings: Mapping[str, Any]
    repeated: bool = False
    moves: int = MOVES


class Result(NamedTuple):
    """The RMS over the judged moves. Both are infinite if the arm was stopped.

    Attributes:
        error: Of the tool, as the encoders show it, in mm.
        noise: Of the torque, as a share of its limit in %, over all joints.
        trouble: Why the arm was stopped, or where it oscillated.
    """

    error: float
    noise: float
    trouble: str = ""


def controller_settings(case: Case) -> ControllerSettings:
    """Return the settings for at most seven joints, which leaves a gripper out."""
    given = {"urdf": case.urdf, "rate": case.rate, "seed": case.seed, "joint_count": 7}
    return ControllerSettings().updated({**given, **case.settings})


def build(case: Case) -> Simulation:
    """Return the simulation of a case, or raise `InputError` if the arm cannot be controlled."""
    controller = controller_settings(case)
    model = controller.build_model()
    flaws = true_arm(model, case.drive, 1 / case.rate, case.seed)
    simulation = Simulation(SimulatorSettings(plant="mujoco", imperfections=flaws), controller)
    poses = poses_of(simulation.controller.limits, model.scales, case)
    steps = round(case.moves * (MOVE_SECONDS + DWELL_SECONDS) * case.rate)
    simulation.task = simulation.task._replace(motion=Moves(poses), steps=steps)
    return simulation


def poses_of(limits: Limits, scales: Matrix, case: Case) -> Matrix:
    """Return the poses between which a case moves, from home on."""
    home = default_path(limits.lower, limits.upper, limits.velocity).at(0.0).position
    # A quintic peaks at 1.875 times its mean speed.
    reach = np.minimum(REACH * scales, 0.98 * limits.velocity * MOVE_SECONDS / 1.875 / 2)
    reach = np.minimum(reach, (limits.upper - limits.lower) / 3)
    offsets = np.random.default_rng((case.seed, 5)).uniform(-1, 1, (case.moves + 1, len(home)))
    offsets[0] = 0.0
    return (
        home
        + reach
        * offsets[np.arange(len(offsets)) % (JUDGED_MOVES if case.repeated else len(offsets))]
    )


def judge(simulation: Simulation, episode: Episode) -> Result:
    """Return the figures of an episode's last moves."""
    arm = simulation.controller
    if arm.reason:
        return Result(math.inf, math.inf, str(arm.reason))
    last = slice(-round(JUDGED_MOVES * (MOVE_SECONDS + DWELL_SECONDS) / arm.period), None)
    errors = Tool(arm.model).errors(episode.position[last], episode.reference[last])
    high_pass = butter(4, NOISE_FREQUENCY, "highpass", fs=1 / arm.period, output="sos")
    noise = sosfilt(high_pass, episode.torque - episode.torque[0], axis=0)[last] / arm.limits.torque
    return Result(
        1e3 * math.sqrt(np.mean(errors**2)), 100 * math.sqrt(np.mean(noise**2)), arm.oscillation
    )


def run(case: Case) -> Result:
    """Make the run of a case."""
    with closing(build(case)) as simulation:
        try:
            return judge(simulation, simulation.run_episode())
        except DivergedError:
            return Result(math.inf, math.inf, "the simulation diverged")
