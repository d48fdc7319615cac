"""Differential inverse kinematics: the tool's pose first, and a posture with what is left."""

import math
from typing import NamedTuple

import numpy as np
import pinocchio

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Bounds
from svmrl_ros.motion.generator import TICK, largest

# An error closes with this time constant in s. Five ticks keep the loop stable where J is curved.
CLOSING_SECONDS = 5 * TICK
# The Jacobian is trusted for a move of this many rad, so a larger error counts as this one.
TRUSTED_RADIANS = 0.1
# A direction is singular if 1 rad of the joints gives less than this many rad in it.
SINGULAR_GAIN = 0.03
# The posture asks for this share of its error, so that it hardly disturbs the tool.
POSTURE_SHARE = 0.2
# A move of less than this many rad is not made, so that the reference comes to rest.
LEAST_MOVE = 1e-5
# An error that has fallen by this many rad, or to half, shows that the arm is still getting closer.
PROGRESS_RADIANS = 0.002


class Move(NamedTuple):
    """What takes the tool towards a pose.

    Attributes:
        offset, velocity: For `Generator.step`.
        shortened: By how many times the error was more than can be trusted, and at least 1.
    """

    offset: Vector
    velocity: Vector
    shortened: float


class InverseKinematics:
    """Δq = V diag(σ / max(σ², λ²)) Uᵀe, where J = U diag(σ) Vᵀ and λ² = |e|/2.

    Lengths count in units of the arm's lever, and so as angles. The solution is exact away from
    singularities, and the damping λ lets an arm that reaches for a distant pose settle. With fewer
    than six joints, the orientation gets only the null space of the position.

    Args:
        patience: An arm that gets no closer to a fixed pose for this many s rests where it is.
    """

    def __init__(self, model: ArmModel, bounds: Bounds, posture: Vector, patience: float) -> None:
        self._model, self._bounds, self._posture = model, bounds, posture
        jacobian = model.link_motion(model.tool, posture)[1] * model.scales
        # The tool's distance from the joints' axes, in m. It may sit right on them.
        self._lever = max(float(np.linalg.norm(jacobian[:3], 2)), 0.05)
        self._units = np.repeat((1 / self._lever, 1.0), 3)[:, None] * model.scales
        self._tasks = [slice(6)] if len(posture) >= 6 else [slice(3), slice(3, 6)]
        self._patience, self._in_vain_for = patience, 0.0
        self._least: list[float]
        self.try_again()

    def try_again(self) -> None:
        """Forget that a pose was given up, because the arm is now somewhere else."""
        self._pose: list[float] = []

    def towards(self, position: Vector, pose: Vector, rate: Vector) -> Move:
        """Return this tick's move towards a pose, whose seven numbers change at a rate."""
        model, scales = self._model, self._model.scales
        tool, jacobian = model.link_motion(model.tool, position)
        now, then = _rotation(pose), _rotation(pose + TICK * rate)
        # One column for the error, and one for the velocity.
        wanted = np.empty((6, 2))
        wanted[:3, 0], wanted[:3, 1] = pose[:3] - tool.translation, rate[:3]
        wanted[:3] /= self._lever
        wanted[3:, 0] = pinocchio.log3(now.dot(tool.rotation.T))
        wanted[3:, 1] = pinocchio.log3(then.dot(now.T)) / TICK
        posture = (self._posture - position) / scales
        errors = [_length(part) for part in (wanted[:3, 0], wanted[3:, 0], posture)]
        excesses = [max(error / TRUSTED_RADIANS, 1.0) for error in errors]
        if self._in_vain(pose.tolist(), errors):
            return Move(0 * position, 0 * position, 1.0)
        wanted[:3] /= excesses[0]
        wanted[3:] /= excesses[1]
        room = [(bound - position) / scales for bound in self._bounds]
        posture *= POSTURE_SHARE / excesses[2]
        offset, velocity = self._within(room, jacobian * self._units, wanted, posture)
        moving = largest(offset) > LEAST_MOVE or largest(rate) > 0
        return Move(moving * scales * offset, scales * velocity, max(excesses[:2]))

    def _in_vain(self, pose: list[float], errors: list[float]) -> bool:
        if pose != self._pose:
            self._pose, self._least, self._in_vain_for = pose, errors, 0.0
        elif self._in_vain_for < self._patience:
            self._in_vain_for += TICK
            for index, (error, least) in enumerate(zip(errors, self._least, strict=True)):
                if error < max(least - PROGRESS_RADIANS, least / 2):
                    self._least[index], self._in_vain_for = error, 0.0
        return self._in_vain_for >= self._patience

    def _within(
        self, room: list[Vector], jacobian: Matrix, wanted: Matrix, posture: Vector
    ) -> tuple[Vector, Vector]:
        """Solve, and let a joint that would pass a limit go up to it while the others make up."""
        free, given = np.ones(len(posture)), np.zeros((len(posture), 2))
        while True:
            move, null_space = given, np.diag(free)
            for rows in self._tasks:
                usable = jacobian[rows].dot(null_space)
                squares, directions = np.linalg.eigh(usable.dot(usable.T))
                gains = 1 / np.maximum(squares, max(SINGULAR_GAIN**2, _length(wanted[rows, 0]) / 2))
                inverse = null_space.dot(usable.T.dot(directions * gains).dot(directions.T))
                move = move + inverse.dot(wanted[rows] - jacobian[rows].dot(move))
                null_space = null_space - inverse.dot(usable)
            offset = move[:, 0] + null_space.dot(posture)
            inside = np.minimum(np.maximum(offset, room[0]), room[1])
            excess = np.abs(offset - inside) * free
            if not excess[joint := excess.argmax()]:
                return inside, move[:, 1]
            free[joint], given[joint, 0] = 0.0, inside[joint]


def _length(vector: Vector) -> float:
    return math.hypot(*vector.tolist())


def _rotation(pose: Vector) -> Matrix:
    return pinocchio.Quaternion(pose[3:]).normalized().matrix()
