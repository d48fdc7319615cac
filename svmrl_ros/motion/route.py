"""The reference over the loop's own time: motions laid end to end."""

from dataclasses import dataclass

import numpy as np

from svmrl_ros.model.state import JointState, Motion, Reference


@dataclass(frozen=True)
class Braking:
    """A stop along a straight line in joint space, and then rest.

    With s = t/T, velocity is v (1 − 3s² + 2s³): it never turns back, and covers vT/2.
    """

    start: JointState
    duration: float

    def at(self, time: float) -> Reference:
        """Return the reference `time` seconds into the stop."""
        s = min(max(time / self.duration, 0.0), 1.0)
        position, velocity = self.start
        return Reference(
            position + self.duration * (s - s**3 + s**4 / 2) * velocity,
            (1 - 3 * s**2 + 2 * s**3) * velocity,
            6 * (s**2 - s) / self.duration * velocity,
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

    def switched_to(self, other: "Route", now: float) -> "Route":
        """Return this route from `now` until the other starts, and the other from then on."""
        past = [leg for leg in self.legs if leg[0] <= now]
        coming = [leg for leg in self.legs if now < leg[0] < other.legs[0][0]]
        return Route((*past[-1:], *coming, *other.legs), other.end)
