"""Finds out whether the arm obeys our torque, before that torque grows large."""

import math
from collections import deque

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.feedback import ProportionalDerivative
from svmrl_ros.control.terms.term import Observation
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.limits import Limits

# Feedback may grow by these shares of the torque limit without proof that the arm feels it.
RESTING_SHARE = 0.25
MOVING_SHARE = 0.5
# No friction is taken to keep every encoder at its very count against this share.
DEAD_SHARE = 0.15
# A controller that holds a position seldom accelerates this hard, in rad/s². A load or a push does.
PROOF_ACCELERATION = 4.0
# On a heavy joint, this share of what the resting bound would give is proof too.
PROOF_SHARE = 0.3
# The seconds over which an acceleration is measured, feedback is bounded, and it is withdrawn.
WINDOW_SECONDS = 0.02
BOUNDED_SECONDS = 0.06
WITHDRAWN_SECONDS = 0.05
# An arm at rest that has been displaced by this many rad has this many seconds to give way by this
# many rad, once the feedback is withdrawn.
DISPLACED = 0.02
RESTING_TEST_SECONDS = 0.25
GIVE_WAY = 0.002


class ResponseCheck:
    """Bounds the feedback until the arm proves to feel it, and withdraws it briefly to find out.

    No driver says that it ignores us. Against brakes or another controller, feedback would grow
    to the torque limit, and throw the arm when the driver switches to us. A load asks for as much,
    but an arm under a load gives way at once when the feedback goes, and an ignored one does not.

    Attributes:
        suspect: The last verdict was that the arm does not obey, and it has not yet come to rest.
        joint: The joint whose feedback was tested last.
        tested_at_rest: That test was of an arm that stood still, away from its reference.
    """

    def __init__(self, limits: Limits, model: ArmModel, pd: ProportionalDerivative) -> None:
        self._model, self._pd, self._limit = model, pd, limits.torque
        self._least_bound = DEAD_SHARE * limits.torque
        self._history: deque[tuple[float, Vector, Vector]] = deque()
        self._withdrawn: Vector | None = None
        self.suspect, self.joint, self.tested_at_rest = False, 0, False
        self.restart()

    def restart(self) -> None:
        """Start anew, because the reference has been put where the arm is."""
        self._base = self._last_error = np.zeros(len(self._limit))
        self._least_error: Vector | None = None
        self._end_test()

    def ignored(self, time: float, observation: Observation, still: bool) -> bool:
        """Take in a step, set the PD loop's bound, and tell whether the arm has failed a test.

        Args:
            still: The arm has not moved for a while.
        """
        history = self._history
        history.append((time, *observation.state))
        while len(history) > 2 and time - history[1][0] >= WINDOW_SECONDS:
            history.popleft()
        if self._withdrawn is not None:
            return self._judge(time, observation)
        demand, resting = self._pd.demand, not observation.reference.velocity.any()
        if not resting:
            self._least_error = None
        elif self._least_error is None:
            self._least_error = np.abs(self._last_error)
            self._base = self._base if self.suspect or self._base.any() else self._pd.mean
        elif still and self._displaced(observation.error, self._least_error):
            self._base = 0 * demand
            self._withdraw(time, observation, at_rest=True)
            return False
        self._last_error = observation.error
        if self._pd.bound is None and not np.count_nonzero(np.abs(demand) > self._least_bound):
            self._base = 0 * demand if resting and self._base.any() else self._base
            return False
        return self._limit_feedback(time, observation, resting)

    def _displaced(self, error: Vector, least: Vector) -> bool:
        size = np.abs(error)
        self._least_error = least = np.minimum(least, size)
        return self.suspect or bool((size - least > DISPLACED * self._model.scales).any())

    def _limit_feedback(self, time: float, observation: Observation, resting: bool) -> bool:
        demand = self._pd.demand
        self._base = np.clip(self._base, np.minimum(demand, 0.0), np.maximum(demand, 0.0))
        shares = np.abs(demand - self._base) / self._limit
        self.joint = int(shares.argmax())
        # Not one encoder has moved by a single step, so the brakes are on or the states are dead.
        dead = not resting and np.array_equal(self._history[0][1], observation.state.position)
        share = DEAD_SHARE if dead else RESTING_SHARE if resting else MOVING_SHARE
        if shares[self.joint] <= share:
            self._end_test()
        elif self._pd.undersampled or self._accelerates(observation.state.position):
            self._prove()
        elif self._pd.bound is None:
            self._pd.bound, self._since = (self._base, share * self._limit), time
        elif dead and time - self._since > WINDOW_SECONDS:
            self.suspect, self.tested_at_rest = True, False
            return True
        elif time - self._since > BOUNDED_SECONDS:
            self._withdraw(time, observation, at_rest=False)
        return False

    def _acceleration(self) -> Vector:
        (then, _, before), (now, _, after) = self._history[0], self._history[-1]
        return (after - before) / max(now - then, WINDOW_SECONDS)

    def _proof_acceleration(self, position: Vector) -> Vector:
        heavy = PROOF_SHARE * RESTING_SHARE * self._limit / self._model.inertia(position).diagonal()
        return np.minimum(PROOF_ACCELERATION * self._model.scales, heavy)

    def _accelerates(self, position: Vector) -> bool:
        return bool((np.abs(self._acceleration()) > self._proof_acceleration(position)).any())

    def _withdraw(self, time: float, observation: Observation, at_rest: bool) -> None:
        self._withdrawn = self._pd.torque - self._base
        self.joint = int((np.abs(self._withdrawn) / self._limit).argmax())
        self._pd.bound = self._base, np.zeros(len(self._limit))
        self._since, self.tested_at_rest = time, at_rest
        self._before = observation.state, self._acceleration()

    def _judge(self, time: float, observation: Observation) -> bool:
        assert self._withdrawn is not None
        (position, velocity), acceleration = self._before
        state, elapsed = observation.state, time - self._since
        direction = -np.sign(self._withdrawn)
        if self.tested_at_rest:
            self.suspect = False
            gave_way = direction * (state.position - position) > GIVE_WAY * self._model.scales
        else:
            gained = direction * (state.velocity - velocity - elapsed * acceleration)
            gave_way = gained > WINDOW_SECONDS * self._proof_acceleration(position)
        if gave_way.any():
            self._last_error = observation.error
            self._prove()
            return False
        seconds = RESTING_TEST_SECONDS if self.tested_at_rest else WITHDRAWN_SECONDS
        failed = elapsed > seconds + self._pd.joints.delay * self._pd.joints.period
        self.suspect |= failed and not self.tested_at_rest
        return failed

    def _prove(self) -> None:
        self._base, self.suspect = self._pd.demand, False
        self._least_error = None
        self._end_test()

    def _end_test(self) -> None:
        self._pd.bound = None
        self._withdrawn = None
        self._since = -math.inf
