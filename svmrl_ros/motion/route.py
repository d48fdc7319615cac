"""The reference over the loop's own time: motions laid end to end."""

from dataclasses import dataclass
from math import factorial

import numpy as np

from svmrl_ros.model.limits import BRAKING_RAMP
from svmrl_ros.model.state import JointState, Motion, Reference


@dataclass(frozen=True)
class Braking:
    """A stop along a straight line in joint space, and then rest.

    The deceleration is a trapezoid, which for its peak needs less room than a curve. The velocity
    v never turns back, and covers vT/2.
    """

    start: JointState
    duration: float

    def at(self, time: float) -> Reference:
        """Return the reference `time` seconds into the stop."""
        s = min(max(time / self.duration, 0.0), 1.0)
        # The trapezoid is a sum of ramps that start at these shares of the time.
        ramps = [max(s - start, 0.0) for start in (0.0, BRAKING_RAMP, 1 - BRAKING_RAMP)]
        slowing, lost, short = (
            (ramps[0] ** power - ramps[1] ** power - ramps[2] ** power)
            / (factorial(power) * BRAKING_RAMP * (1 - BRAKING_RAMP))
            for power in (1, 2, 3)
        )
        position, velocity = self.start
        moving = s < 1
        return Reference(
            position + self.duration * (s - short) * velocity,
            moving * (1 - lost) * velocity,
            moving * -slowing / self.duration * velocity,
        )


@dataclass(frozen=True)
class Route:
    """Motions, each in force from its start until the next one's.

    A route never changes, so a planner in another thread can read it.

    Attributes:
        legs: Each motion's start in seconds, and the motion.
        end: When the last motion comes to rest.
    """

    legs: tuple[tuple[float, Motion], ...]
    end: float = np.inf

    def at(self, time: float) -> Reference:
        """Return the reference at this time."""
        for start, motion in reversed(self.legs):
            if time >= start:
                return motion.at(time - start)
        return self.legs[0][1].at(0.0)

    def starting_at(self, time: float) -> "Route":
        """Return the same motions, with the first at another time."""
        first = self.legs[0][0]
        legs = tuple((start - first + time, motion) for start, motion in self.legs)
        return Route(legs, self.end - first + time)

    def switched_to(self, other: "Route", now: float) -> "Route":
        """Return this route from `now` until the other starts, and the other from then on."""
        past = [leg for leg in self.legs if leg[0] <= now]
        coming = [leg for leg in self.legs if now < leg[0] < other.legs[0][0]]
        return Route((*past[-1:], *coming, *other.legs), other.end)
