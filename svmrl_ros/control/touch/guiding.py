"""Hand guiding: the arm floats on its learned gravity and most of its friction."""

import math

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.physics.features import BREAKAWAY_SPEED
from svmrl_ros.control.terms.term import Observation, Outcome, SoftTerm, TermContext
from svmrl_ros.control.touch.free_arm import FreeArm
from svmrl_ros.model.limits import Limits
from svmrl_ros.model.state import JointState, Reference

# A joint keeps this share of its friction, this many standard deviations of the model, and this
# share of its torque limit, whichever is most.
KEPT_SHARE, KEPT_DEVIATIONS, LEAST_KEPT = 0.28, 2.5, 0.003
# The speed is smoothed over this many s. Friction is compensated from this many rad/s on, and in
# full from twice that.
SPEED_SECONDS, MOVING_SPEED = 0.015, 0.008
# Added friction is a spring and damper of this share of its gain, until it slips.
GAIN_SHARE = 0.5
# Feedback keeps a joint below this share of its velocity limit, and this many margins inside its
# position limits, which it nears at this many 1/s.
VELOCITY_SHARE, MARGINS, NEARING_RATE = 0.7, 2.0, 4.0
# It also keeps the tool below this many m/s, which is the usual speed for teaching.
TOOL_SPEED = 0.25
# The model's doubt is looked at once in this many s.
REVIEW_SECONDS = 0.02


class Guiding(SoftTerm):
    """τ = Φθ at rest + friction − what must be kept of it. **Ours.**

    Each joint keeps more friction than the model may be wrong by, so it stays where it is left.
    Where it has too little of its own, the rest is added. The reference is the arm's own state, as
    far as the limits allow, so the PD loop acts only there.

    A joint that sticks gets no help. A dither would halve the force that frees it, but lets the arm
    creep.
    """

    def __init__(self, context: TermContext, free: FreeArm, limits: Limits) -> None:
        super().__init__(context)
        self._free, self._pd, self._urdf = free, context.pd, context.model_torque
        self.kept_share, self._model = KEPT_SHARE, context.model
        self._moving_speed = MOVING_SPEED * context.model.scales
        self._sliding_speed = 3 * BREAKAWAY_SPEED * context.model.scales
        self._fastest = VELOCITY_SHARE * limits.velocity
        self._inner = limits.lower + MARGINS * limits.margin, limits.upper - MARGINS * limits.margin
        self._stride = max(round(REVIEW_SECONDS / context.period), 1)
        self.reset()

    def reset(self) -> None:
        """Start from rest, wherever the arm is."""
        self._speed, self._age = 0 * self._fastest, self._stride
        self._anchor: Vector | None = None
        self._lower, self._upper = np.full((2, len(self._fastest)), [[-np.inf], [np.inf]])

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate the model for the arm's own motion."""
        free, speed = self._free, self._speed
        # A joint that starts outside its bounds may stay there, or move inwards.
        self._lower = np.maximum(self._lower, np.minimum(self._inner[0], state.position))
        self._upper = np.minimum(self._upper, np.maximum(self._inner[1], state.position))
        direction = np.sign(speed) * np.clip(np.abs(speed) / self._moving_speed - 1, 0.0, 1.0)
        # Its rise at rest, and half that with the speed, are left. They change as a gear warms up.
        sliding = direction * np.maximum(np.abs(speed) / 2, self._sliding_speed)
        motion = Reference(state.position, sliding, 0 * speed)
        torque = free.torque(motion, free.features.still + direction, self._urdf.load)
        if self._age >= self._stride:
            self._review(state.position)
        friction = free.friction_torque()
        cancelled = self._cancelled(np.sign(speed) * friction)
        self._floating = self.torque = torque - friction + np.sign(speed) * cancelled

    def reference(self, state: JointState, planned: Reference) -> Reference:
        """Return the nearest state that is within the limits."""
        position, velocity = state
        slowest = np.clip(NEARING_RATE * (self._lower - position), -self._fastest, 0.0)
        fastest = np.clip(NEARING_RATE * (self._upper - position), 0.0, self._fastest)
        allowed = np.minimum(np.maximum(velocity, slowest), fastest)
        allowed = allowed / max(math.hypot(*self._jacobian.dot(allowed)) / TOOL_SPEED, 1.0)
        place = np.minimum(np.maximum(position, self._lower), self._upper)
        return Reference(place, allowed, 0 * allowed)

    def act(self, observation: Observation) -> Vector:
        """Add the friction that the joints lack."""
        position, velocity = observation.state
        stretch = 0.0 if self._anchor is None else self._anchor - position
        held = self._gain * (self._pd.slope * stretch - velocity)
        self.torque = self._floating + np.minimum(np.maximum(held, -self._added), self._added)
        return self.torque

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Follow the speed, and let the added friction slip."""
        position, velocity = observation.state
        weight = -math.expm1(-outcome.steps * self.joints.period / SPEED_SECONDS)
        self._speed, self._age = self._speed + weight * (velocity - self._speed), self._age + 1
        slack = self._added / (self._gain * self._pd.slope)
        anchor = position if self._anchor is None else self._anchor
        self._anchor = np.minimum(np.maximum(anchor, position - slack), position + slack)

    def _cancelled(self, friction: Vector) -> Vector:
        return np.maximum(friction - np.maximum(self.kept_share * friction, self._kept), 0.0)

    def _review(self, position: Vector) -> None:
        self._jacobian = self._model.link_motion(self._model.tool, position)[1][:3]
        least = LEAST_KEPT * self.joints.max_torque
        self._kept, self._age = np.maximum(KEPT_DEVIATIONS * self._free.doubt(), least), 0
        self._added = np.maximum(self._kept - self._free.least_friction(), 0.0)
        self._gain = GAIN_SHARE / np.linalg.inv(self._pd.gain).diagonal()
