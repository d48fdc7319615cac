"""Differential inverse kinematics, with priorities: position, then orientation, then posture."""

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
# A direction is singular if the joints have less than this share of their lever in it.
SINGULAR_SHARE = 0.03
# The posture asks for this share of its error, so that it hardly disturbs the tool.
POSTURE_SHARE = 0.2
# A move of less than this many rad is not made, so that the reference comes to rest.
LEAST_MOVE = 1e-5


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
    """Each task gets Δq = V diag(σ / max(σ², λ²)) Uᵀe in the null space of those before it.

    With a lever of l, λ² is l|e|/2 and at least (`SINGULAR_SHARE` l)². So the solution is exact
    away from singularities, and an arm that reaches for a distant pose settles and does not shake.
    """

    def __init__(self, model: ArmModel, bounds: Bounds, posture: Vector) -> None:
        self._model, self._bounds, self._posture = model, bounds, posture
        jacobian = model.link_motion(model.tool, posture)[1] * model.scales
        # The tool's distance from the joints' axes, in m. It may sit right on them.
        self._lever = max(float(np.linalg.norm(jacobian[:3], 2)), 0.05)

    def towards(self, position: Vector, pose: Vector, rate: Vector) -> Move:
        """Return the move from joint positions to a pose, whose seven numbers change at a rate."""
        model, scales = self._model, self._model.scales
        tool, jacobian = model.link_motion(model.tool, position)
        now, then = _rotation(pose), _rotation(pose + TICK * rate)
        # One column for the error, and one for the velocity.
        wanted = np.empty((6, 2))
        wanted[:3, 0], wanted[:3, 1] = pose[:3] - tool.translation, rate[:3]
        wanted[3:, 0] = pinocchio.log3(now.dot(tool.rotation.T))
        wanted[3:, 1] = pinocchio.log3(then.dot(now.T)) / TICK
        tasks, shortened = [], 1.0
        for rows, lever in ((slice(3), self._lever), (slice(3, 6), 1.0)):
            error, trusted = math.hypot(*wanted[rows, 0].tolist()), TRUSTED_RADIANS * lever
            if error > trusted:
                wanted[rows] *= trusted / error
                shortened = max(shortened, error / trusted)
            tasks.append(_Task(jacobian[rows] * scales, wanted[rows], min(error, trusted), lever))
        lowest, highest = ((bound - position) / scales for bound in self._bounds)
        posture = POSTURE_SHARE * (self._posture - position) / scales
        posture /= max(largest(posture) / (POSTURE_SHARE * TRUSTED_RADIANS), 1.0)
        free, given = np.ones(len(position)), np.zeros((len(position), 2))
        while True:
            move = _solve(tasks, posture, free, given)
            inside = np.minimum(np.maximum(move[:, 0], lowest), highest)
            excess = np.abs(move[:, 0] - inside) * free
            if not excess[joint := excess.argmax()]:
                break
            # That joint goes as far as its limit, and the others make up for it.
            free[joint], given[joint, 0] = 0.0, inside[joint]
        moving = largest(inside) > LEAST_MOVE or largest(rate) > 0
        return Move(moving * scales * inside, scales * move[:, 1], shortened)


class _Task(NamedTuple):
    jacobian: Matrix
    wanted: Matrix
    error: float
    lever: float


def _solve(tasks: list[_Task], posture: Vector, free: Vector, given: Matrix) -> Matrix:
    move, null_space = given, np.diag(free)
    for jacobian, wanted, error, lever in tasks:
        usable = jacobian.dot(null_space)
        squares, directions = np.linalg.eigh(usable.dot(usable.T))
        singular = (SINGULAR_SHARE * lever) ** 2
        # Each row is σvᵀ.
        rows = directions.T.dot(usable)
        inverse = (rows.T / np.maximum(squares, max(singular, lever * error / 2))).dot(directions.T)
        move = move + null_space.dot(inverse.dot(wanted - jacobian.dot(move)))
        null_space = null_space - null_space.dot((rows.T / np.maximum(squares, singular)).dot(rows))
    move[:, 0] += null_space.dot(posture)
    return move


def _rotation(pose: Vector) -> Matrix:
    return pinocchio.Quaternion(pose[3:]).normalized().matrix()
