"""The least-squares problem of `Krls`, solved for many samples at once and with a ridge."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dpotri, dpstrf, dtrtri

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.kernels.expansion import Expansion, ScaledKernel

# Choosing costs the square of the number of candidates, and more would choose little better.
_CANDIDATES_PER_ENTRY = 3


class Basis:
    """A dictionary, and the orthonormal features φ = Uᵀk that it gives, where K⁻¹ = UUᵀ.

    Candidates join by the test of `Krls`, δ = k(x, x) − kᵀK⁻¹k > ν, but the one with the largest δ
    first, so that a full dictionary is spread over all of them. That is a Cholesky factorisation
    with pivoting.

    Args:
        candidates: In random order, because only the first are looked at.
        threshold: ν, between 0 and 1.
        capacity: The most entries that the dictionary may have.
    """

    def __init__(
        self, kernel: ScaledKernel, candidates: Matrix, threshold: float, capacity: int
    ) -> None:
        self._kernel = kernel
        lifted = kernel.lifted(candidates[: _CANDIDATES_PER_ENTRY * capacity])
        factor, order, rank, _ = dpstrf(kernel.between(lifted, lifted).T, tol=threshold)
        chosen = order[: min(rank, capacity)] - 1
        self.points = candidates[chosen]
        self._lifted = lifted[chosen].astype(np.float32)
        self._factor = dtrtri(np.triu(factor[: len(chosen), : len(chosen)]))[0]

    def features(self, inputs: Matrix) -> NDArray[np.float32]:
        """Return φ with a column for each row of inputs, in single precision for speed."""
        values = self._kernel.between(self._lifted, self._kernel.lifted(inputs).astype(np.float32))
        return self._factor.T.astype(np.float32) @ values

    def expansion(self, weights: Matrix, bias: float | Vector) -> Expansion:
        """Return f(x) = b + wᵀφ(x), given a row w for each output."""
        return Expansion(
            self._kernel, self.points, self._factor @ weights.T, np.zeros(len(weights)) + bias
        )

    def through(self, values: Matrix, bias: Vector) -> Expansion:
        """Return the function that has these values at the points, with a row for each point."""
        return self.expansion((values - bias).T @ self._factor, bias)


class GroupedRidge:
    """One function for each group of samples, fᵍ = (w + vᵍ)ᵀφ, of which all share the part w.

    It minimises Σ (f(xᵢ) − yᵢ)² + shared_ridge |w|² + own_ridge Σ |vᵍ|². So a group with few
    samples somewhere takes the values of the others. The matrices are inverted once, and each new
    set of targets then costs one product with the features.

    Args:
        features: φ, with a column for each sample.
        members: Which samples belong to each group, with a row for each group.
    """

    def __init__(
        self,
        features: NDArray[np.float32],
        members: NDArray[np.bool_],
        shared_ridge: float,
        own_ridge: float,
    ) -> None:
        self._features = features
        self._members = members
        self._ridge = own_ridge
        identity = np.eye(len(features))
        parts = (features.T[chosen] for chosen in members)
        self._own = np.array([_inverse(part.T @ part + own_ridge * identity) for part in parts])
        # What is left of the normal equations of w once each vᵍ has been eliminated.
        self._shared = _inverse(
            (shared_ridge + len(members) * own_ridge) * identity - own_ridge**2 * self._own.sum(0)
        )

    def weights(self, targets: Vector) -> Matrix:
        """Return w + vᵍ, with a row for each group."""
        sums = (self._members * targets.astype(np.float32)) @ self._features.T
        alone = (self._own @ sums[:, :, None].astype(float))[:, :, 0]
        shared = self._shared @ (self._ridge * alone.sum(0))
        return alone + self._ridge * (self._own @ shared)

    def fitted(self, weights: Matrix) -> Matrix:
        """Return every group's function at every sample, with a row for each group."""
        return (weights.astype(np.float32) @ self._features).astype(float)


def _inverse(positive_definite: NDArray[Any]) -> Matrix:
    upper = dpotri(dpotrf(positive_definite)[0])[0]
    return upper + np.triu(upper, 1).T
