"""A simulated arm in a working pose, which the trials of the study move, touch and load."""

import copy
import math
from collections.abc import Iterator

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.bench.geared.arms import true_arm
from svmrl_ros.bench.geared.runs import (
    DWELL_SECONDS,
    MOVE_SECONDS,
    Case,
    Moves,
    controller_settings,
    poses_of,
)
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.motion.waypoints import Waypoints
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import SimulatedArm

# By the name of the first joint: bent, with the tool pointing down. Any other arm is bent by this
# many rad in every second joint, since a straight one cannot feel a force along itself.
WORKING_POSES = {
    "panda_joint1": (0.0, -0.3, 0.0, -2.1, 0.0, 1.8, 0.8),
    "shoulder_pan_joint": (0.0, -1.2, 1.6, -1.97, -1.57, 0.0),
}
BEND = 0.9
# These moves take 25 s.
LEARNING_MOVES = 12
# A straight move reaches its speed in this many s, and has a point for each of these.
RAMP_SECONDS, POINT_SECONDS = 0.2, 0.05


class Workcell:
    """A controller and its arm, on simulated time.

    Attributes:
        home: The working pose.
    """

    def __init__(self, case: Case) -> None:
        settings = controller_settings(case)
        self.case, self.arm = case, ArmController(settings)
        model = self.model = self.arm.model
        middle = poses_of(self.arm.limits, model.scales, case)[0]
        bent = middle + BEND * model.scales * np.resize((0, 1, 0, -1), len(middle))
        known = WORKING_POSES.get(model.joints[0], ())
        bounds = self.arm.limits.position_bounds(middle)
        self.home = np.clip(known if len(known) == len(middle) else bent, *bounds)
        self._simulated = SimulatedArm(
            SimulatorSettings(
                plant="mujoco",
                imperfections=true_arm(model, case.drive, self.arm.period, case.seed),
                urdf=case.urdf,
                joints=model.joints,
                rate=case.rate,
                seed=case.seed,
                start_position=tuple(self.home),
            )
        )
        self._simulated.begin_episode("nominal")
        self.plant = self._simulated.plant
        self.arm.activate(self._simulated.measurement)
        self.run(0.5)

    def copy(self) -> "Workcell":
        """Return one that carries on from here by itself."""
        return copy.deepcopy(self)

    def steps(self, seconds: float) -> Iterator[float]:
        """Run, and yield the time since the call after each step."""
        arm, simulated = self.arm, self._simulated
        for step in range(round(seconds / arm.period)):
            simulated.step(arm.command(simulated.measurement))
            arm.learn()
            yield (step + 1) * arm.period

    def run(self, seconds: float) -> None:
        """Run for this long."""
        for _ in self.steps(seconds):
            pass

    def poses(self, count: int, stream: int, share: float = 1.0) -> Matrix:
        """Return random poses about `home`, up to this share of the geared study's distance."""
        case = self.case._replace(moves=count, seed=1000 * stream + self.case.seed)
        poses = poses_of(self.arm.limits, self.model.scales, case)
        return np.clip(self.home + share * (poses[1:] - poses[0]), *self.arm.motions.bounds)

    def moves(self, poses: Matrix) -> Iterator[float]:
        """Visit these poses, with a dwell at each. See `steps`."""
        moves = Moves(np.vstack((self.arm.reference.position, poses)))
        self.arm.follow(moves)
        return self.steps(moves.duration)

    def visit(self, poses: Matrix) -> None:
        """Visit these poses, and come to rest at the last."""
        for _ in self.moves(poses):
            pass
        self.run(0.5)

    def learn(self) -> "Workcell":
        """Make random moves for 25 s, and end at home."""
        self.visit(np.vstack((self.poses(LEARNING_MOVES - 1, 0), self.home)))
        return self

    def move_straight(self, link: str, velocity: Vector, distance: float) -> None:
        """Start to move a link's origin at a velocity in m/s, for this many m."""
        speed = math.hypot(*velocity)
        times = np.arange(0.0, distance / speed + 2 * RAMP_SECONDS, POINT_SECONDS)
        paces = np.clip(np.minimum(times, times[-1] - times) / RAMP_SECONDS, 0.0, 1.0)
        positions = [self.arm.reference.position]
        for pace, following in zip(paces, (*paces[1:], 0.0), strict=True):
            rates = np.linalg.pinv(self.model.link_motion(link, positions[-1])[1][:3], 0.05)
            positions.append(
                positions[-1] + POINT_SECONDS * (pace + following) / 2 * rates.dot(velocity)
            )
        self.arm.follow(Waypoints(times, np.array(positions[:-1])))

    def motion_of(self, link: str = "") -> tuple[Vector, Vector]:
        """Return the true position in m and velocity in m/s of a link, by default the tool."""
        position, velocity = self.plant.link_state
        pose, jacobian = self.model.link_motion(link or self.model.tool, position)
        return pose.translation, jacobian[:3].dot(velocity)

    def tool_error(self, poses: Matrix) -> float:
        """Visit these poses, and return the tool's RMS error in mm, as the encoders show it."""
        arm = self.arm
        rows = [
            (arm.terms.observation.state.position, arm.reference.position)
            for _ in self.moves(poses)
        ]
        measured, wanted = (
            self.model.link_positions(self.model.tool, np.array(q)[::5])
            for q in zip(*rows, strict=True)
        )
        error = 1e3 * math.sqrt(np.square(measured - wanted).sum(axis=1).mean())
        return math.inf if arm.reason else error


def seconds_of(moves: int) -> float:
    """Return how long this many moves take."""
    return moves * (MOVE_SECONDS + DWELL_SECONDS)
