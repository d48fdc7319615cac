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
# It also gets the torque that shows in the arm's acceleration, and this many times if against it.
CATCHING_GAIN = 2.0
# The seconds over which an acceleration is measured, and feedback is bounded before a test.
WINDOW_SECONDS = 0.02
BOUNDED_SECONDS = 0.06
# In a test, feedback fades for these many seconds, and the arm then has half as long again.
FADE_SECONDS = 0.05
RESTING_FADE_SECONDS = 0.17
# An arm gives way if it gains this many rad/s, or what this share of a torque limit gives it in
# `WINDOW_SECONDS`. From rest, it does if it moves by this many rad.
GIVE_WAY_SPEED = 0.08
GIVE_WAY_SHARE = 0.075
GIVE_WAY_TRAVEL = 0.002
# At rest, friction may hold it all the same. So its torque falls by this share of the limit.
RESTING_DROP_SHARE = 0.25
# The driver may switch to us meanwhile, so that may give the joint only about this many rad/s in
# the seconds that it takes to notice. Its gain shows a rotor that its URDF lacks.
DROP_SPEED, REACTION_SECONDS = 0.75, 0.008
# It does so exponentially, by this power of e, so that it passes a small friction gently too.
DROP_STEEPNESS = 5.0
# An arm at rest is tested once it has been moved this many rad from its reference.
DISPLACED = 0.02
# It need not stand still for that, but only stay below this many rad/s for this many s.
CREEPING_SPEED, CREEPING_SECONDS = 0.2, 0.1


class ResponseCheck:
    """Bounds the feedback until the arm proves to feel it, and withdraws it briefly to find out.

    No driver says that it ignores us. Against brakes or another controller, feedback would grow
    to the torque limit, and throw the arm when the driver switches to us. A load asks for as much,
    but an arm under a load gives way as soon as the feedback fades, and an ignored one does not.

    Attributes:
        suspect: The last verdict was that the arm does not obey, and it has not yet come to rest.
        joint: The joint whose feedback was tested last.
        tested_at_rest: That test was of an arm that stood still, away from its reference.
    """

    def __init__(self, limits: Limits, model: ArmModel, pd: ProportionalDerivative) -> None:
        self._model, self._pd, self._limit = model, pd, limits.torque
        self._least_bound = RESTING_SHARE * limits.torque
        self._history: deque[tuple[float, Observation]] = deque()
        self._withdrawn: Vector | None = None
        self.suspect, self.joint, self.tested_at_rest = False, 0, False
        self.restart()

    def restart(self) -> None:
        """Start anew, because the reference has been put where the arm is."""
        # The feedback that the arm is known to feel.
        self._proven = np.zeros(len(self._limit))
        self._least_error: Vector | None = self._proven
        self._came_to_rest, self._fast_at, self._crept_to = False, math.inf, self._proven
        # The velocity at which the arm crept when its test began, if it did.
        self._creep: Vector | None = None
        self._history.clear()
        self.end_test()

    def ignored(self, time: float, observation: Observation, still: bool, added: Vector) -> bool:
        """Take in a step, set the PD loop's bound, and tell whether the arm has failed a test.

        Args:
            still: The arm has not moved for a while.
            added: The torque of the terms that learn or integrate.
        """
        history, demand = self._history, self._pd.demand
        previous = history[-1][1] if history else observation
        history.append((time, observation))
        while len(history) > 2 and time - history[1][0] >= WINDOW_SECONDS:
            history.popleft()
        if self._withdrawn is not None:
            return self._judge(time, observation)
        resting = observation.reference.position.tolist() == previous.reference.position.tolist()
        if not resting:
            self._least_error = None
        elif self._least_error is None:
            # A stop that ends far from its reference has not shown that the arm obeys.
            most = np.inf if self._came_to_rest else DISPLACED * self._model.scales
            self._least_error = np.minimum(np.abs(previous.error), most)
            self._proven, self._crept_to = self._pd.mean, np.abs(previous.error)
        elif (
            self._displaced(observation.error, self._least_error)
            if still
            else self._crept(time, observation)
        ):
            self._proven = 0 * demand if still else self._proven
            self._creep = (
                None if still else np.mean([step.state.velocity for _, step in history], axis=0)
            )
            self._withdraw(time, observation, at_rest=True)
            return False
        if self._pd.bound is not None or np.count_nonzero(np.abs(demand) > self._least_bound):
            # Feedback that only cancels a learned load is what putting that load down takes.
            cancelling = np.maximum(-np.sign(demand) * added / self._limit, 0.0)
            share = np.minimum(cancelling + (RESTING_SHARE if resting else 1.0), MOVING_SHARE)
            return self._limit_feedback(time, observation, share)
        return False

    def _crept(self, time: float, observation: Observation) -> bool:
        """Tell whether the arm has slowly moved further away, so that an integral would wind up."""
        scales, size = self._model.scales, np.abs(observation.error)
        if np.count_nonzero(np.abs(observation.state.velocity) > CREEPING_SPEED * scales):
            self._fast_at = time
        self._fast_at = min(self._fast_at, time)
        self._crept_to = np.minimum(self._crept_to, size)
        further = size - self._crept_to > DISPLACED * scales
        # In a path's dwell, a soft joint may still be settling.
        slow = observation.holding and time - self._fast_at >= CREEPING_SECONDS
        if crept := slow and bool(further.any()):
            self._crept_to = size
        return crept

    def _displaced(self, error: Vector, least: Vector) -> bool:
        size, self._came_to_rest = np.abs(error), True
        self._least_error = least = np.minimum(least, size)
        return self.suspect or bool((size - least > DISPLACED * self._model.scales).any())

    def _limit_feedback(self, time: float, observation: Observation, share: Vector) -> bool:
        """Bound the feedback, and tell whether the reference should move to the arm."""
        pd, demand = self._pd, self._pd.demand
        self._proven = np.clip(self._proven, np.minimum(demand, 0.0), np.maximum(demand, 0.0))
        extra = demand - self._proven
        if pd.undersampled:
            self._proven = demand
        if pd.undersampled or (np.abs(extra) <= share * self._limit).all():
            self.end_test()
            return False
        # The torque that shows in the arm's acceleration, positive where that is our way.
        shown = np.sign(extra) * self._model.inertia(observation.state.position).dot(
            self._acceleration()
        )
        worst = (np.abs(extra) / self._limit).argmax()
        braking = bool(shown[worst] > share[worst] / 3 * self._limit[worst])
        if pd.bound is None or braking:
            self._since = time
        pd.bound = self._proven, share * self._limit + np.maximum(-CATCHING_GAIN * shown, shown)
        if time - self._since > BOUNDED_SECONDS:
            self._withdraw(time, observation, at_rest=False)
        # The driver may just have switched to us. The arm is to stop, and not to spring back.
        return braking and self.suspect

    def _acceleration(self) -> Vector:
        (then, before), (now, after) = self._history[0], self._history[-1]
        return (after.state.velocity - before.state.velocity) / max(now - then, WINDOW_SECONDS)

    def _withdraw(self, time: float, observation: Observation, at_rest: bool) -> None:
        self._withdrawn = self._pd.torque - self._proven
        self.joint = int((np.abs(self._withdrawn) / self._limit).argmax())
        self._since, self.tested_at_rest = time, at_rest
        away = np.abs(observation.error) > DISPLACED * self._model.scales
        away &= at_rest and not self._pd.undersampled
        short = np.maximum(RESTING_DROP_SHARE * self._limit - np.abs(self._withdrawn), 0.0)
        felt = 1 / np.linalg.inv(self._model.inertia(observation.state.position)).diagonal()
        gain = np.maximum(self._pd.gain.diagonal(), felt / REACTION_SECONDS)
        short = np.minimum(short, DROP_SPEED * self._model.scales * gain)
        self._reversed = -np.sign(self._withdrawn) * away * short
        self._before = observation.state, self._acceleration()
        self._pd.bound = self._pd.torque, np.zeros(len(self._limit))

    def _judge(self, time: float, observation: Observation) -> bool:
        assert self._withdrawn is not None
        (position, velocity), acceleration = self._before
        state, elapsed, model = observation.state, time - self._since, self._model
        direction = -np.sign(self._withdrawn)
        creeping = self.tested_at_rest and self._creep is not None
        if self.tested_at_rest:
            self.suspect &= creeping
            expected = (
                np.maximum(direction * (0.0 if self._creep is None else self._creep), 0.0) * elapsed
            )
            travel = direction * (state.position - position) / model.scales
            gave_way = travel - expected / model.scales > GIVE_WAY_TRAVEL
            if ((travel < -GIVE_WAY_TRAVEL) & (self._reversed != 0)).any():
                # It comes back, so the driver may have switched to us, and would obey the drop.
                self.end_test()
                return False
        else:
            heavy = (
                GIVE_WAY_SHARE * WINDOW_SECONDS * self._limit / model.inertia(position).diagonal()
            )
            # Another controller that stops slowing the arm down must not look like giving way.
            expected = np.maximum(direction * acceleration, 0.0) * elapsed
            gained = direction * (state.velocity - velocity) - expected
            gave_way = gained > np.minimum(GIVE_WAY_SPEED * model.scales, heavy)
        if gave_way.any():
            # Another controller that speeds the arm up looks the same, so creeping proves nothing.
            if not creeping:
                self._proven, self.suspect = self._pd.demand, False
                self._least_error = None if self._least_error is None else np.abs(observation.error)
            self.end_test()
            return False
        seconds = RESTING_FADE_SECONDS if self.tested_at_rest else FADE_SECONDS
        left = max(1 - elapsed / seconds, 0.0)
        drop = math.expm1(DROP_STEEPNESS * (1 - left)) / math.expm1(DROP_STEEPNESS)
        feedback = self._proven + left * self._withdrawn + drop * self._reversed
        self._pd.bound = feedback, np.zeros(len(self._limit))
        failed = elapsed > 1.5 * seconds + self._pd.joints.delay * self._pd.joints.period
        self.suspect |= failed and (creeping or not self.tested_at_rest)
        return failed

    def end_test(self) -> None:
        """Let all the feedback through."""
        self._pd.bound = None
        self._withdrawn = None
        self._since = -math.inf
