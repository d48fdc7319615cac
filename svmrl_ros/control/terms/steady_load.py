"""The state of an integrator, which may also work while the arm is at rest."""

import math

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.term import Joints, Observation, Outcome

# Against a joint that does not move, it grows by at most these shares of its bound and of the
# torque limit. No friction takes more. Once that has been in vain for this many s, it is undone.
STUCK_SHARES, PATIENCE_SECONDS = (0.6, 0.3), 0.3
# An error below this many rad is left, as is one below a step of the encoder.
LEAST_BAND = 2e-5
# A joint that has stayed inside its band for this many s has settled.
SETTLED_SECONDS = 0.5


class SteadyLoad:
    """A torque within `max_learned`, to which an integrator or an observer adds. **Ours.**

    At rest, two things go wrong with a plain one. It winds up against brakes, or a driver that
    ignores us. And with sticking friction it hunts: the joint slips past its goal, and then back.
    So each joint has a dead band, which doubles whenever the error has crossed it.

    Attributes:
        torque: In Nm.
    """

    def __init__(self, joints: Joints, scales: Vector) -> None:
        self._joints, self._least_band = joints, LEAST_BAND * scales
        self._reach = self._longest_reach = np.minimum(
            STUCK_SHARES[0] * joints.max_learned, STUCK_SHARES[1] * joints.max_torque
        )
        self.torque: Vector
        self._encoder_step: Vector
        self._resting: bool
        self.clear()

    def add(self, change: Vector, observation: Observation, outcome: Outcome) -> None:
        """Add as much of a step's change in Nm as is safe."""
        if outcome.driven and not observation.holding:
            self._resting = False
            self.take(change)
        elif outcome.trusted:
            self._settle(change, observation, outcome.steps * self._joints.period)
        else:
            self._resting = False

    def limit_reach(self, torque: Vector) -> None:
        """Push a joint that does not move with no more than this, in Nm, since that would do."""
        self._reach = np.minimum(self._longest_reach, torque)

    def carry(self, torque: Vector) -> Vector:
        """Do as `take`, for a load that is known to be right and is never given back."""
        self._resting = False
        return self.take(torque)

    def take(self, torque: Vector) -> Vector:
        """Add a torque, and return what of it is past the bound."""
        bound, wanted = self._joints.max_learned, self.torque + torque
        self.torque = np.minimum(np.maximum(wanted, -bound), bound)
        return wanted - self.torque

    def release(self, learned: Vector) -> None:
        """Let go of as much as a model has just learned to predict."""
        before = self.torque
        self.torque = np.clip(before - learned, np.minimum(before, 0.0), np.maximum(before, 0.0))

    def clear(self) -> None:
        """Start from zero."""
        self.torque = 0 * self._reach
        self._encoder_step, self._resting = self._reach + np.inf, False

    def _settle(self, change: Vector, observation: Observation, seconds: float) -> None:
        error, position = observation.error, observation.state.position
        if not self._resting:
            self._resting, self._position = True, position
            # Where each joint last moved to, its torque then, and when it last neared its goal.
            self._stuck_at, self._anchor, self._proven = position, self.torque, self.torque
            self._band = self._side = self._settled_for = self._in_vain_for = 0 * error
        step, self._position = np.abs(position - self._position), position
        self._encoder_step = np.minimum(self._encoder_step, np.where(step > 0, step, np.inf))
        known = np.where(self._encoder_step < 100 * self._least_band, self._encoder_step, 0.0)
        least = np.maximum(self._least_band, 0.75 * known)
        band = np.maximum(self._band, least)
        side = np.sign(error) * (np.abs(error) > band)
        self._band = np.where(side * self._side < 0, 2 * band, band)
        self._side = np.where(side == 0, self._side, side)
        # What then moves it out is a new load, and no fault of ours.
        fresh = (side != 0) & (self._settled_for > SETTLED_SECONDS)
        self._band = np.where(fresh, least, self._band)
        self._settled_for = (side == 0) * (self._settled_for + seconds)

        moved = np.abs(position - self._stuck_at) > np.maximum(2 * least, 0.1 * np.abs(error))
        # One that moves away may carry a new load, or be moved by another controller.
        obeyed = (side == 0) | (moved & ((position - self._stuck_at) * error > 0))
        self._proven = np.where(obeyed, self.torque, self._proven)
        self._stuck_at = np.where(moved, position, self._stuck_at)
        self._anchor = np.where(moved, self.torque, self._anchor)
        added = self.torque - self._proven
        in_vain = ((np.abs(added) >= self._reach) | (self._in_vain_for > 0)) & ~moved
        self._in_vain_for = in_vain * (self._in_vain_for + seconds)
        given_up = self._in_vain_for > PATIENCE_SECONDS
        pushing = (side != 0) & (np.abs(self.torque - self._anchor) < self._reach)
        back = math.expm1(-3 * seconds / PATIENCE_SECONDS) * added
        self.take(np.where(given_up, back, pushing * change))
