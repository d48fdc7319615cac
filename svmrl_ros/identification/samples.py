"""Short means of a track's features and torque, which are the samples of a fit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter1d
from scipy.signal.windows import hann

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.physics.features import PhysicalFeatures
from svmrl_ros.identification.log import STEP_SECONDS
from svmrl_ros.identification.track import CUTOFF, Track, low_pass
from svmrl_ros.model.state import Reference

# A sample is a mean over one of these numbers of steps to each side. The first passes up to 6 Hz.
REACHES = 5, 8, 12, 18, 26
# It is the first that leaves noise as this share of the acceleration's variance. Each inertia comes
# out too low by that share, and a rotor is a small part of one.
NOISE_SHARE = 0.002
# Acceleration above this many Hz is taken for noise, in this many steps of motion.
NOISE_CUTOFF, NOISE_STEPS = 8.0, 20_000
# Efforts may be this many steps late or early against the positions.
SHIFTS = np.arange(-4, 5)
# A long log gives no more than this many numbers in Φ, by samples that are further apart.
MAX_VALUES = 12_000_000
BLOCK_STEPS = 2500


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
        seconds: The least time that they cover.
        offset: What the torque has beyond Φθ, because Φ is linearised about an earlier θ.
        efforts: In Nm, for each of `SHIFTS`.
        stuck: The share of the window in which a joint does not move.
    """

    seconds: float
    offset: Matrix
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
    def moving(self) -> NDArray[np.bool_]:
        """The joints that move for most of a sample's window."""
        return self.stuck < 0.5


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


def make_samples(track: Track, features: PhysicalFeatures, mean: Vector | None = None) -> Samples:
    """Return the samples in which all torques are known and any joint moves.

    Args:
        mean: An earlier θ. Friction and torque constants multiply the load, which depends on it.
    """
    mean = 0 * features.origin if mean is None else mean
    known = np.isfinite(track.torque).all(axis=1)
    reach = _reach(track.acceleration[known & track.moving.any(axis=1)][:NOISE_STEPS])
    known = minimum_filter1d(known, 2 * (reach + SHIFTS[-1]) + 1, mode="constant")
    centres = np.flatnonzero(known & track.moving.any(axis=1))
    seconds, centres = len(centres) * STEP_SECONDS, centres[:: round(0.8 * reach)]
    joints, width = len(features.max_torque), len(features.prior)
    if len(centres) > (most := MAX_VALUES // (joints * width)):
        # At random, since an even choice could fall in step with a repeated path.
        centres = np.sort(np.random.default_rng(0).choice(centres, most, replace=False))
    matrices = np.empty((len(centres), joints, width), np.float32)
    offset, load, gravity = np.empty((3, len(centres), joints))
    window, offsets = _window(reach), np.arange(-reach, reach + 1)

    def means(rows: NDArray[np.generic], middles: NDArray[np.intp] = centres) -> Matrix:
        return np.einsum("sw...,w->s...", rows[middles[:, None] + offsets], window)

    size = BLOCK_STEPS // len(window)
    for first in range(0, len(centres), size):
        block = slice(first, first + size)
        steps = np.unique(centres[block, None] + offsets)
        terms, places = (
            terms_of(track.part(steps), features, mean),
            steps.searchsorted(centres[block]),
        )
        gains = features.load_gains(terms.own, mean)
        regressors = means((1 + gains[..., None]) * terms.regressor, places)
        matrices[block] = features.joined(regressors, means(terms.own, places))
        offset[block] = means(-gains * (terms.regressor @ mean[features.bodies]), places)
        load[block], gravity[block] = means(terms.load, places), means(terms.gravity, places)
    return Samples(
        seconds,
        offset,
        matrices,
        load,
        gravity,
        np.stack([means(track.torque, centres + shift) for shift in SHIFTS], axis=1),
        means(~track.moving),
        *Reference._make(map(means, track.motion)),
        means(track.directions[:, 0]),
    )


def _window(reach: int) -> Vector:
    return hann(2 * reach + 3)[1:-1] / (reach + 1)


def _reach(acceleration: Matrix) -> int:
    """Choose the window, for positions with white noise from an encoder or from uneven stamps."""
    if len(acceleration) < 4 * REACHES[-1]:
        return REACHES[0]
    pulse = np.diff(low_pass(np.eye(1, 401, 200)[0], CUTOFF), 2)
    slow = low_pass(acceleration, NOISE_CUTOFF)
    # A quantile, so that jolts do not count. For normal noise it is the deviation.
    quick = np.quantile(np.abs(acceleration - slow), 0.68, axis=0)
    share = np.median(quick**2 / (np.var(slow, axis=0) + 1e-12))
    share /= np.sum(np.square(pulse - low_pass(pulse, NOISE_CUTOFF)))
    quiet = (
        r for r in REACHES if share * np.sum(np.convolve(pulse, _window(r)) ** 2) < NOISE_SHARE
    )
    return next(quiet, REACHES[-1])
