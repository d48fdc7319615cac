"""The feed-forward of an arm that must not fight what touches it."""

import math

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.term import Observation, Outcome, Term, TermContext
from svmrl_ros.control.touch.free_arm import FreeArm
from svmrl_ros.model.state import JointState, Reference

# Below this many rad/s of its reference, a joint's torque against friction fades over this many s.
RESTING_SPEED, RELAX_SECONDS = 0.001, 0.1
# The measured speed is smoothed over this many s.
SPEED_SECONDS = 0.005
# A joint that leads its reference by more than it covers in the inverse of this many 1/s gets less
# help against friction, and waits.
WAITING_RATE = 30.0


class FreeTorque(Term):
    """τ = Φθ of `FreeArm`, for the reference's motion at the place where the arm is.

    Attributes:
        load: A steady torque to add, in Nm.
    """

    supervised = False

    def __init__(self, context: TermContext, free: FreeArm) -> None:
        super().__init__(context)
        self._free, self._urdf = free, context.model_torque
        self._resting_speed = RESTING_SPEED * context.model.scales
        self.load = self.torque
        self.reset()

    def reset(self) -> None:
        """Forget which way friction acted."""
        self._directions = self._before = self._free.features.still
        self._deviation = 0 * self.torque

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate the model for the coming step."""
        self._motion = self._urdf.at_arm(state, ahead)
        travel = self.joints.period * ahead.velocity
        self._directions = self._free.features.directions(self._before, travel)
        planned, direction = ahead.velocity, np.sign(ahead.velocity)
        # Friction falls with speed, which would be a negative damping if the plan's speed counted.
        speed = direction * np.maximum(direction * (planned + self._deviation), 0.0)
        lead = direction * (self._motion.position - ahead.position)
        share = np.clip(2 - WAITING_RATE * lead / (np.abs(planned) + 1e-9), 0.0, 1.0)
        motion = self._motion._replace(velocity=speed)
        learned = self._free.torque(motion, share * self._directions, self._urdf.load)
        bound = 2 * self.joints.max_learned
        self.torque = np.minimum(np.maximum(learned + self.load, -bound), bound)

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Keep the direction of friction, on the joints that are to move."""
        deviation = observation.state.velocity - observation.reference.velocity
        weight = -math.expm1(-outcome.steps * self.joints.period / SPEED_SECONDS)
        self._deviation = self._deviation + weight * (deviation - self._deviation)
        resting = np.abs(observation.reference.velocity) < self._resting_speed
        faded = -math.expm1(-outcome.steps * self.joints.period / RELAX_SECONDS)
        self._before = (1 - faded * resting) * self._directions

    def resting(self) -> Vector:
        """Return the torque in Nm that the arm needs where it last was, if it stands still."""
        still = 0 * self.load
        motion = Reference(self._motion.position, still, still)
        return self._free.torque(motion, self._free.features.still, self._urdf.load) + self.load
