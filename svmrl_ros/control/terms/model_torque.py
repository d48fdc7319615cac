"""The torque that the URDF predicts."""

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.term import Joints, Term
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState, Reference


class ModelTorque(Term):
    """Inverse dynamics on the reference, less what the driver adds itself.

    Args:
        use: How much of the URDF counts: "none", "gravity" or "full".
        driver_adds_gravity: The driver compensates gravity, so the command must leave it out.

    Attributes:
        model: The arm, or None where a controller may not use it.
    """

    def __init__(
        self, joints: Joints, model: ArmModel, use: str, driver_adds_gravity: bool
    ) -> None:
        super().__init__(joints)
        self.model = None if use == "none" else model
        self._full = use == "full"
        self._driver_adds_gravity = driver_adds_gravity

    def predict(self, position: Vector, velocity: Vector, acceleration: Vector) -> Vector:
        """Return the command in Nm that should give this motion."""
        if self.model is None or (self._driver_adds_gravity and not self._full):
            return np.zeros(len(position))
        if not self._full:
            return self.model.gravity(position)
        torque = self.model.inverse_dynamics(position, velocity, acceleration)
        return torque - self.model.gravity(position) if self._driver_adds_gravity else torque

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate the model where the arm should be while the command acts."""
        self.torque = self.predict(*ahead)
