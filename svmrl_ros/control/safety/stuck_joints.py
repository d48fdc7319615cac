"""Notices a joint whose encoder does not count, although the feedback on it grows."""

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.safety.state_stream import StateStream
from svmrl_ros.control.terms.term import Observation
from svmrl_ros.control.terms.torque_sum import TorqueSum
from svmrl_ros.model.limits import Limits

# No friction is taken to hold a joint at its very count while feedback grows by this share of the
# torque limit. One that was just going that way has only the rise of friction at rest to overcome.
BREAKAWAY_SHARE = 0.35
ONWARD_SHARE = 0.15
# Below this many rad/s, or one count in this many s, counts do not show that a joint was sliding.
ONWARD_SPEED, ONWARD_SECONDS = 0.05, 0.0015
# A learner first takes back what it gave for friction the other way, up to this share.
TURNING_SHARE = 0.25
# It must have stood for this long in s, and its reference have moved on by this many counts.
LEAST_SECONDS = 0.04
LEAST_COUNTS = 3.0
# A joint that has not yet moved has unknown friction. The push on it ends, and it gets this many s
# more, in which that passes the bus and turns a heavy rotor by a count.
FIRST_MOVE_SECONDS = 0.012


class StuckJoints:
    """Such a joint is on its brakes, or its encoder is dead and it is running away unseen."""

    def __init__(
        self, limits: Limits, terms: TorqueSum, states: StateStream, scales: Vector
    ) -> None:
        self._onward, self._terms = ONWARD_SPEED * scales, terms
        self._limit, self._pd, self._states = limits.torque, terms.pd, states
        # The friction in a URDF may take more than that share to turn round.
        stated = terms.context.model.friction
        self._further = np.maximum(2 * stated - TURNING_SHARE * limits.torque, 0.0)
        self.restart()

    def restart(self) -> None:
        """Start anew, because the reference has been put where the arm is."""
        self._last: tuple[float, Observation, Vector, Vector, Vector, Vector] | None = None
        # `_rows` at each joint's last count, or None while all count in every step.
        self._counted: Vector | None = None
        # The joint whose first count is awaited, its position, and since when.
        self._awaited: tuple[int, float, float] | None = None

    def find(self, time: float, observation: Observation, added: Vector) -> int | None:
        """Take in a step, and return the joint that is stuck, if one is.

        Args:
            added: The torque of the terms that learn or integrate.
        """
        joint, position = self._suspect(time, observation, added), observation.state.position
        if self._awaited is not None:
            joint, place, since = self._awaited
            if position[joint] == place and time - since < FIRST_MOVE_SECONDS:
                return None
            self._awaited = None
            return joint if position[joint] == place else None
        tuner = self._terms.tuner
        if joint is None or self._counted is None or self._counted[-1, joint] or not tuner:
            return joint
        tuner.end_breakaway()
        self._awaited = joint, position[joint], time
        return None

    def _suspect(self, time: float, observation: Observation, added: Vector) -> int | None:
        last, position = self._last, observation.state.position
        step = position - last[1].state.position if last else 0 * position
        velocity = last[1].state.velocity if last else step
        self._last = now = time, observation, self._pd.torque, added, velocity, step
        if last is None or 0.0 not in step.tolist():
            self._counted = None
            return None
        earlier = _rows(*last) if self._counted is None else self._counted
        self._counted = np.where(step == 0, earlier, _rows(*now))
        since, error, sliding, feedback, added_then, direction, last_step = self._counted
        counts = np.where(self._states.encoder_steps < np.inf, self._states.encoder_steps, 0.0)
        pushed = np.sign(observation.sliding_error)
        behind = pushed * (observation.error - error)
        left = behind > LEAST_COUNTS * counts
        left &= time - since > LEAST_SECONDS
        if not np.count_nonzero(left):
            return None
        own = pushed * observation.sliding_error - np.maximum(pushed * sliding, 0.0)
        # The other joints' errors add to its feedback, which proves nothing, or take from it.
        whole = pushed * self._pd.torque - np.maximum(pushed * feedback, 0.0)
        # A load may have hidden that friction in the learner's torque.
        friction = 2 * self._terms.friction * (pushed * last_step < 0)
        turned = np.minimum(np.maximum(-pushed * added_then, friction), TURNING_SHARE * self._limit)
        learned = pushed * (added - added_then) - turned - self._further * (pushed * last_step < 0)
        growth = np.minimum(self._pd.gain.diagonal() * own, whole) + learned
        share = growth / self._limit
        onward = pushed * direction > np.maximum(self._onward, counts / ONWARD_SECONDS)
        stuck = left & (share > np.where(onward, ONWARD_SHARE, BREAKAWAY_SHARE))
        return int((stuck * share).argmax()) if np.count_nonzero(stuck) else None


def _rows(
    time: float,
    observation: Observation,
    feedback: Vector,
    added: Vector,
    velocity: Vector,
    step: Vector,
) -> Vector:
    # A joint that had slowed down may have come to rest anywhere within its friction.
    planned = observation.reference.velocity
    direction = planned * (2 * velocity * planned > planned * planned)
    errors = observation.error, observation.sliding_error
    return np.array((np.full(len(added), time), *errors, feedback, added, direction, step))
