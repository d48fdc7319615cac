"""Feedback against stick-slip, sized by the friction that has been learned."""

import math

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.physics.features import BREAKAWAY_SPEED
from svmrl_ros.control.terms.steady_load import SteadyLoad
from svmrl_ros.control.terms.term import Observation, Outcome, TermContext

# A joint sticks below this many rad/s or this share of its reference's speed, over this many s.
STUCK_SPEED, STUCK_SHARE, SPEED_SECONDS = 0.002, 0.3, 0.01
# It then gets this many times its stiffness again, and an integral of this many times Λ.
STIFFENING, RATE = 3.0, 1.2
# Once the joint slides, the push fades over this many rad plus this share of the error. As its
# reference turns round, it fades over these.
SLIP, SLIP_SHARE, TURN = 1e-4, 0.5, 5e-5
# A fall of friction below this share of a joint's gain at `BREAKAWAY_SPEED` needs no damping.
SLIGHT_FALL = 0.02
# The push may span this many times the friction at rest: from one end to the other, and more.
REACH = 2.5
# At rest, a joint must answer this many times its friction, plus this share of the load on it.
RESTING_REACH, LOAD_SHARE = 4.0, 0.5
# A tuned gain suits the friction. The first of those must then not give it more than this in rad/s.
RELEASE_SPEED = 0.7


class Stiction:
    """Damps a slow joint, and pushes one that sticks. **Ours.**

    Friction that falls with speed is a negative damping, which no feed-forward can cancel. So its
    fall is taken at the measured speed, as far as the joint's gain leaves a margin for that.

    What an integral gathers while a joint sticks is friction, and no load. Kept, it would throw the
    joint ahead, and hold it back in the next move. So it is gathered quickly, and given back as
    soon as the joint slides or its reference turns round.

    Attributes:
        slow: Whether any joint needs `damp`.
    """

    def __init__(self, context: TermContext, load: SteadyLoad) -> None:
        self._pd, self._load, self._period = context.pd, load, context.period
        self._speed_share = context.settings.feedforward.observer_speed
        self._per_rad = 1 / context.model.scales
        self._stuck_speed = STUCK_SPEED * context.model.scales
        tuned = context.settings.pd.automatic
        self._release_speed = (RELEASE_SPEED if tuned else math.inf) * context.model.scales
        self._reach = self._breakaway = self._damping = self._stiffness = 0 * self._per_rad
        self.reset()

    def reset(self) -> None:
        """Forget the recent steps."""
        self._push = self._speed = 0 * self._per_rad
        self._last: Observation | None = None
        self.slow = False

    def review(self, friction: Vector, breakaway: Vector) -> None:
        """Take in the most that friction may be at rest, and how far it then falls, in Nm."""
        pd = self._pd
        self._reach, self._breakaway = REACH * friction, breakaway
        resting = np.minimum(RESTING_REACH * friction, self._release_speed * pd.gain.diagonal())
        self._load.limit_reach(resting + LOAD_SHARE * np.abs(pd.mean))
        self._stiffness = self._speed_share * pd.gain.diagonal() * pd.slope
        self._damping = pd.schedule.shares / np.linalg.inv(pd.gain).diagonal()

    def prepare(self, planned: Vector, direction: Vector) -> None:
        """Take in the reference's velocity, and the direction of friction."""
        self._onward = direction * self._per_rad * (1 / BREAKAWAY_SPEED)
        near = (planned * self._onward < 3) * self._breakaway * self._per_rad
        self.slow = bool(np.count_nonzero(near > SLIGHT_FALL * BREAKAWAY_SPEED * self._damping))
        self._fall = self._breakaway * direction

    def damp(self, observation: Observation) -> Vector:
        """Return the friction at the measured speed less that at the planned one, in Nm."""
        planned = observation.reference.velocity
        behind = self._pd.sliding_error - self._pd.slope * observation.error
        speeds = np.maximum(np.array((planned - behind, planned)) * self._onward, 0.0)
        measured, expected = np.exp(-speeds * speeds)
        bound = self._damping * np.abs(behind)
        return np.minimum(np.maximum(self._fall * (measured - expected), -bound), bound)

    def integrate(self, change: Vector, observation: Observation, outcome: Outcome) -> None:
        """Add a step's change in Nm to the load, along with the push."""
        last, self._last = self._last or observation, observation
        seconds, load, error = outcome.steps * self._period, self._load, observation.error
        travel = observation.state.position - last.state.position
        self._speed = self._speed - math.expm1(-seconds / SPEED_SECONDS) * (
            travel / seconds - self._speed
        )
        _, planned, speeding = observation.reference
        pace = np.abs(planned)
        stuck = np.abs(self._speed) < np.maximum(STUCK_SHARE * pace, self._stuck_speed)
        onward = STIFFENING * planned * (planned * error > 0)
        wanted = stuck * self._stiffness * seconds * (onward + RATE * self._pd.slope * error)
        push = np.minimum(np.maximum(self._push + wanted, -self._reach), self._reach)
        before = load.torque
        load.add(change + (push - self._push), observation, outcome)
        added = load.torque - before
        # In slow motion a joint sticks by turns, and a load must be integrated through all of them.
        push = self._push + stuck * (added - change * ((pace > self._stuck_speed) & (added != 0)))
        push = np.minimum(np.maximum(push, -self._reach), self._reach)
        turning = (push * planned < 0) & (speeding * planned > 0)
        faded = np.abs(travel) / (
            SLIP + SLIP_SHARE * np.abs(error) * self._per_rad
        ) + turning * pace * (seconds / TURN)
        self._push = push * np.exp(-faded * self._per_rad)
        load.take(self._push - push)
