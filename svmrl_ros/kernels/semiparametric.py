"""A kernel model that all outputs share, plus a few linear terms that each has to itself."""

from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Snapshot, Vector
from svmrl_ros.kernels.bayesian_krls import BayesianKrls, Forecast, Kernel
from svmrl_ros.kernels.snapshot import saved_array

# `predict` gives a coefficient half its weight when this share of its prior variance is left.
_HALF_TRUSTED = 0.03


class JointForecast(NamedTuple):
    """What the model expects at one input, and the by-products that an update needs.

    Attributes:
        variance: Of the function, without noise, averaged over the outputs.
        shared: The kernel model's own forecast.
        spread: The covariance between the coefficients and the outputs.
        own_variance: Each output's variance that is due to its coefficients.
    """

    mean: Vector
    variance: float
    shared: Forecast
    features: Matrix
    spread: Matrix
    own_variance: Vector


class SemiparametricKrls:
    """yⱼ = fⱼ(x) + θⱼ·φⱼ, where fⱼ is a Gaussian process and φⱼ holds output j's own features.

    The posterior is the exact one, at the cost of one shared covariance: the kernel model learns
    the features as further outputs, and θⱼ is fitted to the parts of yⱼ and φⱼ that it did not
    predict (the two-stage filter of Friedland, 1969). Features are arrays with a column per output.

    Args:
        spreads: The prior standard deviation of each coefficient, in the kernel's units.
        capacity, novelty: See `BayesianKrls`.

    Attributes:
        coefficients: θ, with a column per output.
    """

    def __init__(self, kernel: Kernel, spreads: Matrix, capacity: int, novelty: float) -> None:
        features, outputs = spreads.shape
        self._krls = BayesianKrls(kernel, (1 + features) * outputs, capacity, novelty)
        self._prior = np.eye(features)[:, :, None] * spreads**2
        self._half_trusted = _HALF_TRUSTED * spreads**2
        self._covariance = self._prior.copy()
        self.coefficients = np.zeros((features, outputs))
        self._identity = np.eye(outputs)
        self._krls.readout = np.eye((1 + features) * outputs, outputs)
        self._trust()

    @property
    def size(self) -> int:
        """The number of entries in the dictionary."""
        return self._krls.size

    def predict(self, x: Vector, features: Matrix) -> Vector:
        """Return the outputs, with each coefficient counted only as far as it is known. **Ours.**

        A feature that has so far been constant cannot be told from fⱼ. The posterior mean gives it
        a share all the same, and would jump when the feature first changes.
        """
        return self._krls.predict(x) + features.ravel().dot(self._trusted)

    def forecast(self, x: Vector, features: Matrix) -> JointForecast:
        """Return the posterior mean and variance. The result holds until the model changes."""
        shared = self._krls.forecast(x)
        means = shared.mean.reshape(-1, features.shape[1])
        unexplained = features - means[1:]
        spread = (self._covariance * unexplained).sum(axis=1)
        own = (spread * unexplained).sum(axis=0)
        mean = means[0] + (self.coefficients * unexplained).sum(axis=0)
        variance = shared.variance + max(sum(own.tolist()) / len(own), 0.0)
        return JointForecast(mean, variance, shared, features, spread, own)

    def update(self, forecast: JointForecast, y: Vector, noise: float) -> None:
        """Take in that the outputs at the forecast's input were y, with this noise variance."""
        gain = forecast.spread / (forecast.own_variance + (forecast.shared.variance + noise))
        self.coefficients += gain * (y - forecast.mean)
        self._covariance -= gain[:, None] * forecast.spread
        self._trust()
        self._krls.update(forecast.shared, np.concatenate((y, forecast.features.ravel())), noise)

    def forget(self, share: float) -> None:
        """Give up this share of the certainty, and keep the mean."""
        self._krls.forget(share)
        symmetric = (self._covariance + self._covariance.transpose(1, 0, 2)) / 2
        self._covariance = symmetric + share * (self._prior - symmetric)
        self._trust()

    def export_state(self) -> Snapshot:
        """Return a copy of the whole model."""
        return self._krls.export_state() | {
            "coefficients": self.coefficients.copy(),
            "coefficient_covariance": self._covariance.copy(),
        }

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        coefficients = saved_array(snapshot, "coefficients", self.coefficients.shape)
        covariance = saved_array(snapshot, "coefficient_covariance", self._covariance.shape)
        self._krls.restore_state(snapshot)
        self.coefficients, self._covariance = coefficients.copy(), covariance.copy()
        self._trust()

    def _trust(self) -> None:
        doubt = self._covariance.diagonal().T / self._half_trusted
        trusted = self.coefficients / (1 + doubt * doubt)
        outputs = len(self._identity)
        self._trusted = (trusted[:, None] * self._identity).reshape(-1, outputs)
        self._krls.readout[outputs:] = -self._trusted
