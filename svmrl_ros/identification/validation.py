"""How well a learned arm foretells the torque of a motion, beside the URDF and least squares."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.identification.learned_arm import LearnedArm
from svmrl_ros.identification.posterior import FLAT, least_squares
from svmrl_ros.identification.samples import Samples
from svmrl_ros.identification.track import Track, low_pass

# Errors are judged below this many Hz. Above it, a real arm's efforts are mostly noise and ripple.
CUTOFF = 4.0
# The share at the end of a log that is held back. If it has less than the second share of the
# motion, the last quarter of the motion is.
HELD_BACK, LEAST_HELD_BACK = 0.25, 0.05
# An error is a doubt from this many times the fit's own noise, and this share of the torque.
# A joint's torque counts as at least the last share of the largest one's.
FAR_WORSE, LARGE_SHARE, SLIGHT_SHARE = 5.0, 0.3, 0.1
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


def rivals(arm: LearnedArm, samples: Samples) -> list[Vector]:
    """Return the θ of least squares, and of that with the URDF as its prior."""
    known = arm.known(samples.load, samples.gravity)
    return [least_squares(samples, known, arm.features, width) for width in (FLAT, 1.0)]


class Validation:
    """Predicts a track from its motion alone.

    Args:
        others: What `rivals` has found.

    Attributes:
        predictions: Of the efforts as they are stamped, in Nm, by the keys of `TITLES`.
        friction, loads: What the efforts leave for friction, and what the motors carry.
    """

    def __init__(self, arm: LearnedArm, others: Sequence[Vector], track: Track) -> None:
        self.track = track = track.exact()
        found = arm.torques(track, *others)
        learned = found.physics[0] + arm.rest(track)
        self.friction = arm.shifted(track.torque, arm.lag) - learned + found.friction
        self.loads = found.load
        torques = found.urdf, *found.physics[1:], arm.shifted(learned, -arm.lag)
        self.predictions = dict(zip(TITLES, torques, strict=True))

    def errors(self, cutoff: float = CUTOFF) -> dict[str, Vector]:
        """Return each joint's RMS error in Nm while it moves. It is NaN for one that does not."""
        return {
            name: np.ma.sqrt(np.square(self._misses(name, cutoff)).mean(axis=0)).filled(np.nan)
            for name in self.predictions
        }

    def _misses(self, name: str, cutoff: float) -> "np.ma.MaskedArray[Any, Any]":
        misses = self.track.torque - self.predictions[name]
        smooth = np.abs(low_pass(np.nan_to_num(misses), cutoff))
        return np.ma.masked_array(smooth, np.isnan(misses) | ~self.track.moving)

    def doubt(self, arm: LearnedArm) -> str:
        """Return a sentence if a joint's median error is large, and far above the fit's own."""
        errors, model = np.ma.median(self._misses("learned", CUTOFF), axis=0).filled(0.0), arm.model
        sizes = np.sqrt(np.mean(np.square(self.predictions["learned"]), axis=0))
        sizes = np.maximum(sizes, SLIGHT_SHARE * (sizes * model.scales).max() / model.scales)
        shares = errors / sizes * (errors > FAR_WORSE * np.sqrt(arm.physics.noise))
        if shares.max() < LARGE_SHARE:
            return ""
        name = model.joints[shares.argmax()]
        return (
            f"Do not trust this model yet. It misses the efforts of {name} "
            f"in the validation by {errors[shares.argmax()]:.3g}, far more than in what it learned "
            "from. Do both have the same payload, units and signs, and is the motion varied enough?"
        )


def geometric_means(errors: Mapping[str, Vector]) -> dict[str, float]:
    """Return the mean over the joints that have an error, or NaN if none has."""
    means = {name: np.ma.log(np.ma.masked_invalid(own)).mean() for name, own in errors.items()}
    return {name: float(np.ma.filled(np.ma.exp(mean), np.nan)) for name, mean in means.items()}
