"""Where the arm should be while no state says so."""

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState

# Keeps the estimate finite when it starts from a wild state, in rad/s.
_MAX_SPEED = 100.0


class DeadReckoning:
    """Runs the model on from the last state, under the commands that are sent.

    The load that the model lacks is taken to stay as it was. Nothing corrects the estimate, so it
    is good for a stop and no longer.

    Args:
        balance: The command that would hold the arm still in this state, in Nm.
    """

    def __init__(
        self, model: ArmModel, driver_adds_gravity: bool, state: JointState, balance: Vector
    ) -> None:
        self._model, self._driver_adds_gravity = model, driver_adds_gravity
        self._state = state
        self._load = self._net(balance, state.position, 0 * state.velocity)

    def advance(self, command: Vector, steps: int, period: float) -> JointState:
        """Return the state after a command has acted for this many periods."""
        position, velocity = self._state
        for _ in range(steps):
            net = self._net(command, position, velocity) - self._load
            change = period * np.linalg.solve(self._model.inertia(position), net)
            after = np.clip(velocity + change, -_MAX_SPEED, _MAX_SPEED)
            position, velocity = position + period * (velocity + after) / 2, after
        self._state = JointState(position, velocity)
        return self._state

    def _net(self, command: Vector, position: Vector, velocity: Vector) -> Vector:
        net = command - self._model.bias(position, velocity)
        return net + self._model.gravity(position) if self._driver_adds_gravity else net
