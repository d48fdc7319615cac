"""Gets a joint moving whose gain is too low to overcome its friction in good time."""

import math

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.term import Observation

# It starts once the reference has moved on by this many rad, and the encoder has not counted.
LEAST_TRAVEL = 0.002
# It starts at the first share of the torque limit, and `StuckJoints` acts before the second.
LOWEST_SHARE, HIGHEST_SHARE = 0.002, 0.45
# It grows e times in this many s or periods. So it passes any friction by the same small factor,
# whatever the URDF says of the limit.
GROWTH_SECONDS, GROWTH_PERIODS = 0.02, 6.0


class BreakawayRamp:
    """A torque that rises quickly on a joint that stands at one count, and ends with the next.

    Such a joint may also have a dead encoder. A slow rise would then speed it up for a long time
    before it proved anything.
    """

    def __init__(self, max_torque: Vector, scales: Vector) -> None:
        self._max_torque, self._least = max_torque, LEAST_TRAVEL * scales
        self._nothing = 0 * max_torque
        self.reset()

    def reset(self) -> None:
        """Forget the recent steps."""
        self._last: Observation | None = None

    def follow(self, observation: Observation, seconds: float) -> Vector:
        """Take in a step that covered this time, and return the next torque in Nm."""
        last, self._last, planned = self._last, observation, observation.reference.position
        travel = observation.state.position - last.state.position if last else self._max_torque
        if 0.0 not in travel.tolist():
            self._counted_at, self._share = planned, self._nothing
            return self._nothing
        self._counted_at = np.where(travel == 0, self._counted_at, planned)
        ahead, direction = planned - self._counted_at, np.sign(observation.error)
        left = np.minimum(direction * ahead, np.abs(observation.error)) > self._least
        pulled = left & (direction * observation.reference.velocity > 0)
        growth = math.exp(seconds / max(GROWTH_SECONDS, GROWTH_PERIODS * seconds))
        self._share = np.where(
            pulled, np.clip(growth * self._share, LOWEST_SHARE, HIGHEST_SHARE), 0.0
        )
        return direction * self._share * self._max_torque
