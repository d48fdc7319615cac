"""A Bayesian model of the torque that the URDF gets wrong."""

import numpy as np

from svmrl_ros.arrays import Matrix, Snapshot, Vector
from svmrl_ros.control.terms.physics.features import LOAD_TERMS, PhysicalFeatures
from svmrl_ros.kernels.bayesian_linear import BayesianLinear
from svmrl_ros.kernels.snapshot import saved_array

# The noise of a sample, as a share of the torque limit: at first, and at least.
FIRST_NOISE, LEAST_NOISE = 0.01, 0.001
NOISE_SECONDS = 1.0
# Samples overlap, so that this many tell as much as one.
OVERLAP = 3.0
# An error of this many standard deviations means that the load has changed.
SURPRISE = 8.0
# It is sure of its loads after this many samples.
SURE_SAMPLES = 100
# In the setting `memory`, this share of the prior's variance comes back. It does every few samples.
DRIFT, FORGETTING_STRIDE = 1e-3, 25


class PhysicalModel:
    """Learns θ in τ − τ_URDF = Φθ from samples, and measures their noise.

    A sample that surprises it gives the tool's mass and the offsets their doubt back. So a new
    payload is learned at once, and spoils neither the links nor the friction.

    Args:
        period, memory: The seconds between two samples, and the setting `feedforward.memory`.

    Attributes:
        fit: The posterior of θ.
        samples: How many it has learned its loads from.
        noise: The variance of a sample, in Nm².
    """

    def __init__(
        self, features: PhysicalFeatures, max_torque: Vector, period: float, memory: float
    ) -> None:
        self.features, self.fit = features, BayesianLinear(features.prior)
        self._period, self._memory = period, memory
        self.noise, self._least = (FIRST_NOISE * max_torque) ** 2, (LEAST_NOISE * max_torque) ** 2
        self.samples, model = 0, features.model
        self.fit.mean[features.own_columns("coulomb")] = model.identified * model.friction
        viscous = model.identified * model.damping * model.scales
        self.fit.mean[features.own_columns("viscous")] = viscous

    def update(self, features: Matrix, torque: Vector, variance: Vector) -> None:
        """Take in that Φ went with this torque in Nm, which has this variance of its own."""
        fit = self.fit
        self.samples += 1
        if self.samples % FORGETTING_STRIDE == 0:
            fit.forget(DRIFT * FORGETTING_STRIDE * self._period / self._memory)
        forecast = fit.forecast(features)
        square, noise = np.square(torque - forecast.mean), self.noise + variance
        if (square > SURPRISE**2 * (noise + forecast.covariance.diagonal())).any():
            self.doubt_load()
            forecast = fit.forecast(features)
        fit.update(forecast, torque, noise + (OVERLAP - 1) * self.noise)
        unexplained = np.clip(square - forecast.covariance.diagonal(), 0.0, 9 * self.noise)
        weight = self._period / NOISE_SECONDS * self.noise / noise
        self.noise = np.maximum(self.noise + weight * (unexplained - self.noise), self._least)

    def doubt_load(self) -> None:
        """Allow for another payload, or a push."""
        self.fit.covariance += np.diag(self.features.load_variances)

    def forget_loads(self) -> None:
        """Go back to the URDF's masses, and keep friction and rotors."""
        fit, kept = self.fit, ~self.features.static
        fit.mean, self.samples = fit.mean * kept, 0
        fit.covariance = np.where(np.outer(kept, kept), fit.covariance, fit.prior)
        self.noise = (FIRST_NOISE / LEAST_NOISE) ** 2 * self._least

    def export_state(self) -> Snapshot:
        """Return a copy of all that was learned, and of what θ is counted from."""
        features = self.features
        return self.fit.export_state() | {
            "noise": self.noise.copy(),
            "samples": np.array(self.samples),
            "origin": features.origin.copy(),
            "max_torque": features.max_torque.copy(),
            "identified": np.array(features.model.identified.any()),
        }

    def restore_state(self, snapshot: Snapshot, links_count: bool = True) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit.

        Args:
            links_count: The URDF's links decide the torque, and not a driver's model of them.
        """
        noise = saved_array(snapshot, "noise", self.noise.shape, above=0.0)
        samples = saved_array(snapshot, "samples", (), np.integer, above=-1)
        if "origin" in snapshot:
            self.fit.restore_state(snapshot)
            self._change_origin(snapshot, links_count)
        else:
            self._restore_format_2(snapshot)
        self.noise, self.samples = noise.copy(), int(samples)

    def _change_origin(self, snapshot: Snapshot, links_count: bool) -> None:
        """Count nothing twice that the settings or an identified URDF now hold.

        Any other change of the URDF is taken for a change of the arm, such as a new tool.
        """
        features, fit = self.features, self.fit
        shift = saved_array(snapshot, "origin", fit.mean.shape) - features.origin
        identified = saved_array(snapshot, "identified", (), np.bool_) | features.model.identified
        shift[features.bodies] *= links_count and identified.any()
        factors = np.ones(len(shift))
        before = saved_array(snapshot, "max_torque", self.noise.shape, above=0.0)
        for term in LOAD_TERMS:
            factors[features.own_columns(term)] = features.max_torque / before
        fit.mean = factors * fit.mean + shift
        fit.covariance *= np.outer(factors, factors)

    def _restore_format_2(self, snapshot: Snapshot) -> None:
        """Give the terms that it lacks their prior."""
        known, fit = self.features.own_columns("lubricant").start, self.fit
        shorter = BayesianLinear(fit.prior[:known, :known])
        shorter.restore_state(snapshot)
        fit.mean, fit.covariance = 0 * fit.mean, fit.prior.copy()
        fit.mean[:known], fit.covariance[:known, :known] = shorter.mean, shorter.covariance
