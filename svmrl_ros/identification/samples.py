"""Short means of a track's features and torque, which are the samples of a fit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d
from scipy.signal.windows import hann

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.physics.features import PhysicalFeatures
from svmrl_ros.control.terms.physics.model import PhysicalModel
from svmrl_ros.identification.log import STEP_SECONDS
from svmrl_ros.identification.track import Track
from svmrl_ros.model.state import Reference

# A sample is a mean over this many steps to each side, which passes up to 6 Hz. They are at least
# this many steps apart.
REACH, STRIDE = 5, 4
# Efforts may be this many steps late or early against the positions.
SHIFTS = np.arange(-4, 5)
# A long log gives no more than this many numbers in Φ, by samples that are further apart.
MAX_VALUES = 12_000_000
BLOCK = 250
_OFFSETS = np.arange(-REACH, REACH + 1)
_WINDOW = hann(2 * REACH + 3)[1:-1] / (REACH + 1)


class Terms(NamedTuple):
    """What the model makes of each of some motions.

    Attributes:
        regressor, own: The two parts of Φ, for `PhysicalFeatures.joined`.
        load, gravity: The URDF's torque, and the part of it that carries the arm, in Nm.
    """

    regressor: Matrix
    own: Matrix
    load: Matrix
    gravity: Matrix


class Samples(NamedTuple):
    """Each array has a row for each sample.

    Features and torque pass the same window, so that τ − τ_URDF = Φθ holds for their means too.

    Attributes:
        efforts: In Nm, for each of `SHIFTS`.
        stuck: The share of the window in which a joint does not move.
    """

    clock: Vector
    features: NDArray[np.float32]
    load: Matrix
    gravity: Matrix
    efforts: Matrix
    stuck: Matrix
    position: Matrix
    velocity: Matrix
    acceleration: Matrix
    direction: Matrix

    @property
    def effort(self) -> Matrix:
        """The efforts as they were stamped."""
        return self.efforts[:, len(SHIFTS) // 2]

    @property
    def seconds(self) -> float:
        """The least time that they cover."""
        return len(self.clock) * STRIDE * STEP_SECONDS


def terms_of(track: Track, features: PhysicalFeatures, mean: Vector) -> Terms:
    """Evaluate the model on every step of a short track. `mean` is θ as it is known so far."""
    model, track = features.model, track.exact()
    regressor = np.array(list(map(model.regressor, *track.motion)), ndmin=3)
    regressor = regressor.reshape(len(track.clock), len(model.joints), -1)
    load = regressor @ features.origin[features.bodies] + model.rotor_inertia * track.acceleration
    own = features.own_terms(
        track.motion, track.directions, load + regressor @ mean[features.bodies]
    )
    return Terms(regressor, own, load, np.array(list(map(model.gravity, track.position))))


def make_samples(track: Track, physics: PhysicalModel) -> Samples:
    """Return the samples in which all torques are known and any joint moves."""
    features, mean = physics.features, physics.fit.mean
    known = np.isfinite(track.torque).all(axis=1)
    known = minimum_filter1d(known, 2 * (REACH + SHIFTS[-1]) + 1, mode="constant")
    centres = np.flatnonzero(known & track.moving.any(axis=1))[::STRIDE]
    joints, width = len(features.max_torque), len(features.prior)
    if len(centres) > (most := MAX_VALUES // (joints * width)):
        # At random, since an even choice could fall in step with a repeated path.
        centres = np.sort(np.random.default_rng(0).choice(centres, most, replace=False))
    matrices = np.empty((len(centres), joints, width), np.float32)
    load, gravity = np.empty((2, len(centres), joints))
    for first in range(0, len(centres), BLOCK):
        block = slice(first, first + BLOCK)
        steps, places = np.unique(centres[block, None] + _OFFSETS, return_inverse=True)
        places = places.reshape(-1, len(_OFFSETS))[:, REACH]
        means = Terms._make(
            _means(term, places) for term in terms_of(track.part(steps), features, mean)
        )
        matrices[block] = features.joined(means.regressor, means.own)
        load[block], gravity[block] = means.load, means.gravity
    return Samples(
        track.clock[centres],
        matrices,
        load,
        gravity,
        np.stack([_means(track.torque, centres + shift) for shift in SHIFTS], axis=1),
        _means(~track.moving, centres),
        *Reference._make(_means(rows, centres) for rows in track.motion),
        _means(track.directions[:, 0], centres),
    )


def _means(rows: NDArray[np.generic], centres: NDArray[np.intp]) -> Matrix:
    return np.einsum("sw...,w->s...", rows[centres[:, None] + _OFFSETS], _WINDOW)
