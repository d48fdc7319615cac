"""The torque that the URDF predicts."""

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.term import Joints, Term, TermContext
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState, Reference


class ModelTorque(Term):
    """Inverse dynamics on the reference, less what the driver adds itself.

    Args:
        use: How much of the URDF counts: "none", "gravity" or "full".
        driver_adds_gravity: The driver compensates gravity, so the command must leave it out.

    Attributes:
        model: The arm, or None where a controller may not use it.
        follows_arm: Evaluate it where the arm is, for gains that may be too low to balance a link.
        payload: What an announced part adds to the inertial parameters, if there is one.
        payload_torque: Its share of the last `torques`, in Nm.
        load: What the motors carry in the coming step, with any gravity that the driver adds.
    """

    def __init__(
        self, joints: Joints, model: ArmModel, use: str, driver_adds_gravity: bool
    ) -> None:
        super().__init__(joints)
        self.model = None if use == "none" else model
        self._full = use == "full"
        self._driver_adds_gravity = driver_adds_gravity
        self.follows_arm, self._lead = False, (1.5 + joints.delay) * joints.period
        self.load = self.payload_torque = self._nothing = self.torque
        self.payload: Vector | None = None

    def predict(self, position: Vector, velocity: Vector, acceleration: Vector) -> Vector:
        """Return the command in Nm that should give this motion."""
        return self.torques(Reference(position, velocity, acceleration))[0]

    def torques(self, motion: Reference) -> tuple[Vector, Vector]:
        """Return that command, and the `load`."""
        command, load = self._of_urdf(motion)
        if self.payload is None or self.model is None:
            return command, load
        motion = motion if self._full else Reference(motion.position, *[self._nothing] * 2)
        self.payload_torque = self.model.regressor(*motion).dot(self.payload)
        return command + self.payload_torque, load + self.payload_torque

    def at_arm(self, state: JointState, ahead: Reference) -> Reference:
        """Return the reference's motion, at the place where the arm will be in the coming step."""
        return Reference(state.position + self._lead * ahead.velocity, *ahead[1:])

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate the model for the time in which the command acts."""
        motion = self.at_arm(state, ahead) if self.follows_arm else ahead
        self.torque, self.load = self.torques(motion)

    def _of_urdf(self, motion: Reference) -> tuple[Vector, Vector]:
        model = self.model
        if model is None:
            return self._nothing, self._nothing
        if not self._full:
            load = model.gravity(motion.position)
            return self._nothing if self._driver_adds_gravity else load, load
        load = model.inverse_dynamics(*motion)
        return load - model.gravity(motion.position) if self._driver_adds_gravity else load, load


class IdentifiedFriction(Term):
    """The friction of an identified URDF, at the reference's speed. Any other URDF's is a guess."""

    supervised = False

    def __init__(self, context: TermContext) -> None:
        super().__init__(context)
        model = context.model
        self._coulomb, self._viscous = model.identified * np.array((model.friction, model.damping))
        self._sharpness = 1 / (context.settings.feedforward.friction_velocity * model.scales)

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate it for the coming step."""
        direction = np.tanh(self._sharpness * ahead.velocity)
        self.torque = self._coulomb * direction + self._viscous * ahead.velocity
