"""Watching the arm for a passed limit, and for whether our torque moves it at all."""

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.terms.term import Observation
from svmrl_ros.model.limits import Limits

# One bad sample is a glitch, and this many in a row are the arm.
PERSISTENCE = 3
# While all is well, limits are checked this often. The room to stop allows for it.
LOOK_SECONDS = 0.0035
# A path may use the whole velocity limit, so the arm needs a little more to catch up.
VELOCITY_ALLOWANCE = 1.1
SATURATION_SECONDS = 0.2
# An arm that moves less than this, in rad or m, in this time stands still or is held.
STILL_DISTANCE = 1e-3
STILL_SECONDS = 0.1
# Feedback beyond this share of the torque limit means that something else has the arm.
FIGHTING_SHARE = 0.5


class Monitor:
    """Judges each step from the time of an activation or a stop.

    Attributes:
        path_range: The lowest and highest positions that a path may use.
    """

    def __init__(self, limits: Limits, time: float, position: Vector) -> None:
        self._limits = limits
        self.path_range = limits.path_range(position)
        self._lower = self.path_range[0] - limits.margin / 2
        self._upper = self.path_range[1] + limits.margin / 2
        self._velocity = VELOCITY_ALLOWANCE * limits.velocity
        self._fighting = FIGHTING_SHARE * limits.torque
        self._count = 0
        self._next_look = time
        self._unsaturated_at = time
        self._still_at = position
        self._moved_at = -np.inf

    def driven(self, time: float, position: Vector, feedback: Vector) -> bool:
        """Tell whether the arm moves, and moves as our torque asks.

        No driver says when it ignores commands, and `effort` fields cannot be trusted. But an arm
        on its brakes stands still, and one under another controller soon fights our feedback.
        """
        if np.count_nonzero(np.abs(position - self._still_at) > STILL_DISTANCE):
            self._still_at = position
            self._moved_at = time
        return time - self._moved_at < STILL_SECONDS and not np.count_nonzero(
            np.abs(feedback) > self._fighting
        )

    def stuck(self, time: float, saturated: int | None) -> str:
        """Say so if a joint has been at its torque limit for too long."""
        if saturated is None:
            self._unsaturated_at = time
        elif time - self._unsaturated_at > SATURATION_SECONDS:
            return (
                f"tracking error: {self._limits.joints[saturated]} does not follow at its torque "
                f"limit of {self._limits.torque[saturated]:g}. Is the arm blocked, overloaded "
                "or on its brakes, or the driver's controller inactive?"
            )
        return ""

    def violation(self, time: float, observation: Observation) -> str:
        """Say which limit on error, velocity or position the arm has passed, if any."""
        if time < self._next_look and not self._count:
            return ""
        self._next_look = time + LOOK_SECONDS
        position, velocity = observation.state
        limits = self._limits
        stop = limits.stopping_place(observation.state)
        lost = np.abs(observation.error) > limits.error
        fast = np.abs(velocity) > self._velocity
        outside = (stop < self._lower) | (stop > self._upper)
        self._count = self._count + 1 if np.count_nonzero(lost | fast | outside) else 0
        if self._count < PERSISTENCE:
            return ""
        joint = int((lost if lost.any() else fast if fast.any() else outside).argmax())
        name, unit = limits.joints[joint], limits.units[joint]
        if lost[joint]:
            return (
                f"tracking error: {name} is {abs(observation.error[joint]):.3g} {unit} off, "
                f"past limits.error of {limits.error[joint]:g}"
            )
        if fast[joint]:
            return (
                f"velocity limit: {name} moves at {abs(velocity[joint]):.3g} {unit}/s, "
                f"past limits.velocity of {limits.velocity[joint]:g}"
            )
        return (
            f"position limit: {name} is at {position[joint]:.3g} {unit} and needs room to stop "
            f"between {limits.lower[joint]:g} and {limits.upper[joint]:g}"
        )
