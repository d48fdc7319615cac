"""A checked path that goes into the margin before a position limit, as to a rest pose."""

from dataclasses import dataclass

import numpy as np

from svmrl_ros.arrays import Matrix
from svmrl_ros.model.limits import Limits
from svmrl_ros.model.state import Motion, Reference


@dataclass(frozen=True)
class NearLimit:
    """Tells the limit watch that a motion is meant to go to these `places`."""

    motion: Motion
    places: Matrix

    def at(self, time: float) -> Reference:
        """Return the motion's reference."""
        return self.motion.at(time)


def marked(motion: Motion, positions: Matrix, limits: Limits) -> Motion:
    """Return a checked motion through these rows, as a `NearLimit` if any lies in a margin."""
    places = np.array((positions.min(axis=0), positions.max(axis=0)))
    near = (places[0] < limits.lower + limits.margin) | (places[1] > limits.upper - limits.margin)
    return NearLimit(motion, places) if near.any() else motion
