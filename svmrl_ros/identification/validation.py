"""How well a learned arm foretells the torque of a motion, beside the URDF and least squares."""

from collections.abc import Mapping

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.identification.learned_arm import LearnedArm
from svmrl_ros.identification.posterior import least_squares
from svmrl_ros.identification.samples import Samples
from svmrl_ros.identification.track import Track, low_pass

# Errors are judged below this many Hz. Above it, a real arm's efforts are mostly noise and ripple.
CUTOFF = 4.0
# The share at the end of a log that is held back. If it has less than the second share of the
# motion, the last quarter of the motion is.
HELD_BACK, LEAST_HELD_BACK = 0.25, 0.05
TITLES = {
    "urdf": "URDF",
    "least_squares": "Least squares",
    "regularised": "Least squares, URDF as prior",
    "learned": "Learned",
}


def split(track: Track) -> tuple[Track, Track]:
    """Return the steps to learn from, and those that are held back."""
    moved = np.cumsum(track.moving.any(axis=1) & np.isfinite(track.torque).all(axis=1))
    first = int((1 - HELD_BACK) * len(moved))
    if moved[first] > (1 - LEAST_HELD_BACK) * moved[-1]:
        first = int(moved.searchsorted((1 - HELD_BACK) * moved[-1]))
    return track.part(slice(first)), track.part(slice(first, None))


class Validation:
    """Predicts a track from its motion alone.

    Args:
        samples: Those from which least squares learns.

    Attributes:
        predictions: Of the efforts as they are stamped, in Nm, by the keys of `TITLES`.
        friction, loads: What the efforts leave for friction, and what the motors carry.
    """

    def __init__(self, arm: LearnedArm, samples: Samples, track: Track) -> None:
        self.track = track = track.exact()
        known = arm.known(samples.load, samples.gravity)
        plain = least_squares(samples, known, arm.features)
        found = arm.torques(track, plain, least_squares(samples, known, arm.features, 1.0))
        learned = found.physics[0] + arm.rest(track)
        self.friction = arm.shifted(track.torque, arm.lag) - learned + found.friction
        self.loads = found.load
        torques = found.urdf, *found.physics[1:], arm.shifted(learned, -arm.lag)
        self.predictions = dict(zip(TITLES, torques, strict=True))

    def errors(self, cutoff: float = CUTOFF) -> dict[str, Vector]:
        """Return each joint's RMS error in Nm while it moves. It is NaN for one that does not."""
        counted = np.isfinite(self.track.torque) & self.track.moving
        weights = counted / np.where(counted.any(axis=0), counted.sum(axis=0), np.nan)

        def error(torque: Matrix) -> Vector:
            smooth = low_pass(np.nan_to_num(self.track.torque - torque), cutoff)
            return np.sqrt((weights * smooth**2).sum(axis=0))

        return {name: error(torque) for name, torque in self.predictions.items()}


def geometric_means(errors: Mapping[str, Vector]) -> dict[str, float]:
    """Return the mean over the joints that have an error, or NaN if none has."""
    means = {name: np.ma.log(np.ma.masked_invalid(own)).mean() for name, own in errors.items()}
    return {name: float(np.ma.filled(np.ma.exp(mean), np.nan)) for name, mean in means.items()}
