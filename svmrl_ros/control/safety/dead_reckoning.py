"""Where the arm should be while no state says so."""

from collections import deque

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState, Reference

# The load is the mean over this long, which evens out the noise in the feedback.
LOAD_SECONDS = 0.1
# Keeps the estimate finite when it starts from a wild state.
_MAX_SPEED = 100.0


class DeadReckoning:
    """Runs the model on from the last state, under the commands that were sent.

    The load that the model lacks is taken to stay as it was. Nothing corrects the estimate, so it
    is good for a stop and no longer.

    Attributes:
        state: The estimate, or the last real state.
    """

    def __init__(self, model: ArmModel, period: float, driver_adds_gravity: bool) -> None:
        self._model, self._period = model, period
        self._driver_adds_gravity = driver_adds_gravity
        self._steps: deque[tuple[Vector, Reference]] = deque(
            maxlen=max(round(LOAD_SECONDS / period), 1)
        )
        self._load: Vector | None = None
        self.state: JointState

    def observe(self, state: JointState, reference: Reference, command: Vector) -> None:
        """Take in a step that had a real state."""
        self.state, self._load = state, None
        self._steps.append((command, reference))

    def advance(self, command: Vector, steps: int) -> JointState:
        """Return the state after a command has acted for this many periods."""
        model = self._model
        position, velocity = self.state
        if self._load is None:
            self._load = np.mean(
                [
                    self._with_gravity(sent, reference.position)
                    - model.inverse_dynamics(*reference)
                    for sent, reference in self._steps
                ],
                axis=0,
            )
        for _ in range(steps):
            net = (
                self._with_gravity(command, position) - self._load - model.bias(position, velocity)
            )
            change = self._period * np.linalg.solve(model.inertia(position), net)
            after = np.clip(velocity + change, -_MAX_SPEED, _MAX_SPEED)
            position, velocity = position + self._period * (velocity + after) / 2, after
        self.state = JointState(position, velocity)
        return self.state

    def _with_gravity(self, command: Vector, position: Vector) -> Vector:
        return command + self._model.gravity(position) if self._driver_adds_gravity else command
