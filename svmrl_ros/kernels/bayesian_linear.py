"""Recursive least squares in its Bayesian form, for features that are known in advance."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from svmrl_ros.arrays import Matrix, Snapshot, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import saved_array


class LinearForecast(NamedTuple):
    """What the model expects for one matrix of features.

    Attributes:
        covariance: Of the outputs, without noise.
        spread: Between the outputs and the parameters.
    """

    mean: Vector
    covariance: Matrix
    spread: Matrix


class BayesianLinear:
    """y = Φθ + noise, with a Gaussian prior on θ whose mean is zero.

    It is KRLS for the kernel Φ P₀ Φ′ᵀ, kept as the parameters in place of a dictionary.

    Args:
        prior: P₀.

    Attributes:
        mean, covariance: Of θ.
    """

    def __init__(self, prior: Matrix) -> None:
        self.prior = prior
        self.mean, self.covariance = np.zeros(len(prior)), prior.copy()

    def forecast(self, features: Matrix) -> LinearForecast:
        """Return the posterior for Φ, which has a row for each output."""
        spread = features.dot(self.covariance)
        return LinearForecast(features.dot(self.mean), spread.dot(features.T), spread)

    def update(self, forecast: LinearForecast, y: Vector, noise: Vector) -> None:
        """Take in the outputs for the last forecast, and the variance of each one's noise."""
        factor, failed = dpotrf(forecast.covariance + np.diag(noise), lower=True)
        if not failed:
            whitening = dtrtrs(factor, np.eye(len(y)), lower=True)[0]
            gain = whitening.dot(forecast.spread)
            self.mean = self.mean + whitening.dot(y - forecast.mean).dot(gain)
            self.covariance -= gain.T.dot(gain)

    def forget(self, share: float) -> None:
        """Give up this share of the certainty, and keep the mean."""
        self.covariance += share * (self.prior - self.covariance)

    def export_state(self) -> Snapshot:
        """Return a copy of the posterior."""
        return {"mean": self.mean.copy(), "covariance": self.covariance.copy()}

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        mean = saved_array(snapshot, "mean", self.mean.shape)
        covariance = saved_array(snapshot, "covariance", self.prior.shape)
        if covariance.diagonal().min() < 0:
            raise InputError("the saved covariance has a negative variance.")
        self.mean, self.covariance = mean.copy(), covariance.copy()
