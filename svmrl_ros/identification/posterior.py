"""The physical model's posterior for all samples at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.linalg import cho_factor, cho_solve
from scipy.signal import correlate

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.physics.features import TEXTBOOK_TERMS, PhysicalFeatures
from svmrl_ros.control.terms.physics.learner import STUCK_NOISE
from svmrl_ros.control.terms.physics.model import FIRST_NOISE, OVERLAP
from svmrl_ros.identification.log import STEP_SECONDS
from svmrl_ros.identification.samples import SHIFTS, Samples

# Rounds of fitting and of weighing the samples anew, and of sizing the prior within each.
ROUNDS, PRIOR_ROUNDS = 6, 10
# The errors are taken to follow Student's t with this many degrees of freedom, so that a bump or a
# glitch counts for little.
FREEDOM = 6.0
# The links' prior widens at most this many times. Beyond it, they only soak up other errors.
# That of the torque constants never does, since they would trade off against all masses at once.
WIDEST_LINKS = 2.0
# No effort is believed more exactly than to this share of the torque limit.
LEAST_NOISE = 2e-4
# The prior deviation of the efforts' lag, in steps.
LAG_SPREAD = 1.0
# Plain least squares has a prior this many times as wide. It settles what no motion can tell.
FLAT = 30.0
_BLOCK = 1000
_SHIFTED = CubicSpline(SHIFTS, np.eye(len(SHIFTS)))


class Posterior(NamedTuple):
    """What the samples say of θ.

    Attributes:
        lag: By how many s the efforts are later than the positions.
        noise: The variance of what is left unexplained in a moving joint, in Nm².
        rest, weights: What that is in each sample, and the inverse variance that it counted with.
    """

    mean: Vector
    covariance: Matrix
    lag: float
    noise: Vector
    rest: Matrix
    weights: Matrix


def fit_posterior(samples: Samples, known: Matrix, features: PhysicalFeatures) -> Posterior:
    """Fit Φθ to the efforts beyond what is `known`. **Ours.**

    Each part of the prior gets the size that makes the samples most likely (MacKay, 1992). So a
    kind of friction that the arm lacks drops out, and a heavy tool is not blamed on the links.
    Errors that last for several samples count as one, which keeps the intervals honest.
    """
    root, parts = prior_root(features)
    # The last unknown is the lag, in which the efforts are linear near its last estimate.
    root = np.block([[root, np.zeros((len(root), 1))], [np.zeros(len(parts)), LAG_SPREAD]])
    sizes, lag = np.ones(len(features.prior_parts)), 0.0
    largest, first_own = np.full(len(sizes), np.inf), len(sizes) - len(features.terms)
    largest[:2], largest[first_own + features.terms.index("torque constant")] = WIDEST_LINKS**2, 1.0
    weights = 1 / (
        OVERLAP * _variances(samples, (FIRST_NOISE * features.max_torque) ** 2, features)
    )
    for count in range(ROUNDS):
        efforts, slopes = (samples.efforts.swapaxes(1, 2) @ _SHIFTED(lag, n) for n in (0, 1))
        extra = np.stack((-slopes, efforts - known - samples.offset - lag * slopes), axis=2)
        sums = _sums(samples.features, extra, weights)
        information, evidence = root.T @ sums[:-1, :-1] @ root, root.T @ sums[:-1, -1]
        for _ in range(PRIOR_ROUNDS if count else 1):
            variances = np.append(sizes[parts], 1.0)
            covariance = _inverse(information + np.diag(1 / variances))
            mean = covariance @ evidence
            told = np.bincount(parts, (1 - covariance.diagonal() / variances)[:-1], len(sizes))
            # The ones stand for a further parameter, of just the size that the prior expects.
            sizes = (
                (np.bincount(parts, mean[:-1] ** 2, len(sizes)) + 1) / (told + 1)
                if count
                else sizes
            )
            sizes = np.minimum(sizes, largest)
        mean, covariance = root @ mean, root @ covariance @ root.T
        rest = extra[..., 1] - mean[-1] * extra[..., 0] - product(samples.features, mean[:-1])
        lag = float(np.clip(mean[-1], SHIFTS[0], SHIFTS[-1]))
        noise, weights = _weighed(samples, rest, features)
    return Posterior(mean[:-1], covariance[:-1, :-1], lag * STEP_SECONDS, noise, rest, weights)


def least_squares(
    samples: Samples, known: Matrix, features: PhysicalFeatures, width: float
) -> Vector:
    """Return the textbook's θ: links, friction, rotors and offsets, weighted joint by joint.

    The samples must have been made without an earlier θ.
    """
    used = features.own_columns(features.terms[TEXTBOOK_TERMS]).start
    root = width * prior_root(features)[0]
    root = root[:used, ~root[used:].any(axis=0)]
    matrices, surplus = samples.features[..., :used], samples.effort - known
    noise, moving = (FIRST_NOISE * features.max_torque) ** 2, samples.moving.astype(float)
    for _ in range(2):
        sums = _sums(matrices, surplus[..., None], moving / noise)
        information = root.T @ sums[:-1, :-1] @ root + np.eye(root.shape[1])
        mean = root @ _inverse(information) @ root.T @ sums[:-1, -1]
        noise = _mean_square(surplus - product(matrices, mean), moving, features)
    return np.append(mean, np.zeros(len(features.prior) - used))


def product(matrices: NDArray[np.float32], mean: Vector) -> Matrix:
    """Return Φθ for each sample."""
    return np.einsum("sjp,p->sj", matrices, mean)


def prior_root(features: PhysicalFeatures) -> tuple[Matrix, NDArray[np.intp]]:
    """Return R with the prior R Rᵀ, and the part of the prior that each column belongs to."""
    roots = []
    for place, part in features.prior_parts:
        spreads = np.sqrt(part.diagonal())
        divisors = np.where(spreads > 0, spreads, 1.0)
        values, vectors = np.linalg.eigh(part / np.outer(divisors, divisors))
        roots.append(root := np.zeros((len(features.prior), np.count_nonzero(values > 1e-9))))
        root[place] = spreads[:, None] * vectors[:, values > 1e-9] * np.sqrt(values[values > 1e-9])
    return np.hstack(roots), np.repeat(np.arange(len(roots)), [root.shape[1] for root in roots])


def _sums(matrices: NDArray[np.float32], extra: Matrix, weights: Matrix) -> Matrix:
    """Return the weighted sums of products of all columns, those of `extra` last."""
    width = matrices.shape[2] + extra.shape[2]
    sums = np.zeros((width, width))
    for first in range(0, len(matrices), _BLOCK):
        block = slice(first, first + _BLOCK)
        rows = np.concatenate((matrices[block], extra[block]), axis=2)
        rows = (rows * np.sqrt(weights[block, :, None])).reshape(-1, width)
        sums += rows.T @ rows
    return sums


def _inverse(matrix: Matrix) -> Matrix:
    return cho_solve(cho_factor(matrix + np.diag(1e-13 * matrix.diagonal())), np.eye(len(matrix)))


def _mean_square(rest: Matrix, weights: Matrix, features: PhysicalFeatures) -> Vector:
    """A joint that hardly moves keeps the first guess."""
    first = (FIRST_NOISE * features.max_torque) ** 2
    square = ((weights * rest**2).sum(axis=0) + 1e-3 * first) / (weights.sum(axis=0) + 1e-3)
    return np.maximum(square, (LEAST_NOISE * features.max_torque) ** 2)


def _variances(samples: Samples, noise: Vector, features: PhysicalFeatures) -> Matrix:
    """Add the friction of a joint that sticks, which is unknown and stays the same meanwhile."""
    lengths = np.empty(samples.stuck.shape)
    for length, stuck in zip(lengths.T, samples.stuck.T > 0.5, strict=True):
        rests = np.cumsum(np.diff(stuck, prepend=False))
        length[:] = np.where(stuck, np.bincount(rests)[rests], 1)
    return noise + lengths * (STUCK_NOISE * features.max_torque * samples.stuck) ** 2


def _weighed(samples: Samples, rest: Matrix, features: PhysicalFeatures) -> tuple[Vector, Matrix]:
    """Return each joint's noise, and each sample's weight."""
    moving, trust = samples.stuck < 0.1, np.ones(rest.shape)
    for _ in range(5):
        noise = _mean_square(rest, moving * trust, features)
        variances = _variances(samples, noise, features)
        trust = (FREEDOM + 1) / (FREEDOM + rest**2 / variances)
    lasting = [max(_correlation_length(column), 1.0) for column in (moving * trust * rest).T]
    return noise, trust / (variances * lasting)


def _correlation_length(errors: Vector) -> float:
    """Return how many samples tell as much as one: the sum of the positive autocorrelations."""
    products = correlate(errors, errors, method="fft")[len(errors) - 1 :]
    positive = products[: np.append(products <= 0, True).argmax()]
    return float(2 * positive.sum() / products[0] - 1) if len(positive) else 1.0
