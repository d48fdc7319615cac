"""The learned dynamics of the arm while nothing touches it."""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from svmrl_ros.arrays import Matrix, Snapshot, Vector
from svmrl_ros.control.terms.physics.features import PhysicalFeatures
from svmrl_ros.control.terms.physics.model import PhysicalModel
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import Reference

# Samples lie at least this many s and rad apart. Pressing on something covers little distance, and
# so gives few of them, however slowly it is done.
SAMPLE_SECONDS, SAMPLE_TRAVEL = 0.04, 0.008
# A sample is learned only once this many more have shown no contact.
WAITING_SAMPLES = 5
# An error of this many standard deviations, over all joints together, is a contact.
SIGNIFICANT = 5.0
# An arm may be far from the prior. So at first it takes this many times as much again, and half of
# that after this many samples.
YOUNG_FACTOR, YOUNG_SAMPLES = 1.0, 60
# The first reversal shows twice the friction at once, and must not pass for a contact. So its prior
# is wider by this share of the torque limit, for each joint and again for all of them together.
FRICTION_SHARE = 0.06
# That of a rotor is wider by this share of the limit at 1 rad/s².
ROTOR_SHARE = 0.015
# Friction drifts as gears warm up. In this many s, a thousandth of the prior's variance comes back.
MEMORY_SECONDS = 60.0
# What is learned of the loads is proven ever more slowly, and in the end by this share a sample.
LEAST_PROOF = 5e-5
# A contact that lasts this many times the samples learned so far is the arm's own load.
OUTLASTING = 5
# With fewer samples than this, that holds under impedance control too.
FEW_SAMPLES = 25


class Evidence(NamedTuple):
    """A stretch of motion.

    Attributes:
        features: Φ.
        surplus: The command beyond the torque of the URDF and the announced payload, in Nm.
        variance: Of this stretch alone, in Nm².
    """

    features: Matrix
    surplus: Vector
    variance: Vector


class FreeArm:
    """τ − τ_URDF = Φθ, learned only from motion that it can explain. **Ours.**

    A tracking controller must learn any load at once. A model that is to tell a contact must not,
    so this one stands beside it.

    Attributes:
        model: The posterior of θ.
    """

    def __init__(self, arm: ArmModel, max_torque: Vector) -> None:
        self.features = PhysicalFeatures(arm, max_torque)
        self.model = PhysicalModel(self.features, max_torque, SAMPLE_SECONDS, MEMORY_SECONDS)
        fit, coulomb = self.model.fit, self.features.own_columns("coulomb")
        spread = FRICTION_SHARE * max_torque * ~arm.identified
        fit.prior = fit.prior.copy()
        fit.prior[coulomb, coulomb] += np.outer(spread, spread) + np.diag(spread**2)
        rotors = self.features.own_columns("rotor")
        fit.prior[rotors, rotors] += np.diag((ROTOR_SHARE * max_torque) ** 2)
        fit.covariance = fit.prior.copy()
        self._waiting: deque[tuple[Evidence, bool]] = deque()
        self._least_travel = SAMPLE_TRAVEL * arm.scales
        self._position, self._time, self._refused = 0 * arm.scales, 0.0, 0
        self._proven = fit.mean
        self._scratch = np.zeros((len(arm.joints), len(self.features.prior)))

    def torque(self, motion: Reference, directions: Matrix, load: Vector) -> Vector:
        """Return Φθ in Nm. The arguments are those of `PhysicalFeatures.fill`."""
        mean = self.model.fit.mean
        self.features.fill(self._scratch, motion, directions, load, mean)
        return self._scratch.dot(mean)

    def friction_torque(self) -> Vector:
        """Return the share of the last `torque` that is friction, in Nm."""
        return self._scratch.dot(self.model.fit.mean * self.features.frictional)

    def least_friction(self) -> Vector:
        """Return the Coulomb friction less a standard deviation, in Nm."""
        fit, columns = self.model.fit, self.features.own_columns("coulomb")
        return np.maximum(fit.mean[columns] - np.sqrt(fit.covariance.diagonal()[columns]), 0.0)

    def rotors(self) -> Vector:
        """Return the rotors' inertia beyond the settings', in kg m²."""
        rotors = self.model.fit.mean[self.features.own_columns("rotor")]
        return np.maximum(rotors, 0.0) / self.features.model.scales

    def doubt(self) -> Vector:
        """Return the standard deviation of the last `torque`, in Nm."""
        return np.sqrt(self.model.fit.forecast(self._scratch).covariance.diagonal())

    def friction(self) -> Vector:
        """Return the most that friction may be at rest, under the load last evaluated, in Nm."""
        fit = self.model.fit
        return self.features.friction(fit.mean, fit.covariance.diagonal())[0]

    def covariance(self, evidence: Evidence) -> Matrix:
        """Return that of the error which the model expects of itself, in Nm²."""
        noise = np.diag(self.model.noise + evidence.variance)
        return self.model.fit.forecast(evidence.features).covariance + noise

    @property
    def threshold(self) -> float:
        """The standard deviations, over all joints together, from which an error is a contact."""
        return SIGNIFICANT * (1 + YOUNG_FACTOR / (1 + self.model.samples / YOUNG_SAMPLES))

    def significant(self, error: Vector, covariance: Matrix) -> bool:
        """Tell whether an error is more than the model can be blamed for."""
        return bool(error.dot(dposv(covariance, error)[1]) > self.threshold**2)

    def due(self, time: float, position: Vector) -> bool:
        """Tell whether the arm has gone far enough for another sample, and count it if so."""
        if 0 <= time - self._time < SAMPLE_SECONDS - 1e-9:
            return False
        if far := bool(np.count_nonzero(np.abs(position - self._position) > self._least_travel)):
            self._time, self._position = time, position
        return far

    def drift(self, evidence: Evidence) -> Vector:
        """Return the steady load that the model has lately come to take for the arm's own."""
        return evidence.features.dot((self.model.fit.mean - self._proven) * self.features.static)

    def offer(self, evidence: Evidence, touched: bool, explained: bool, soft: bool) -> None:
        """Take in a sample.

        Args:
            touched: It is `significant`.
            explained: It is to be learned, and holds no contact.
            soft: A lasting force is to be yielded to.
        """
        model = self.model
        if explained:
            weight = min(max((YOUNG_SAMPLES / (model.samples + 1)) ** 3, LEAST_PROOF), 1.0)
            self._proven = self._proven + weight * (model.fit.mean - self._proven)
            self._refused = 0
            self._waiting.append((evidence, touched))
            if len(self._waiting) > WAITING_SAMPLES:
                (oldest, was_touched), noise = self._waiting.popleft(), model.noise
                model.update(*oldest)
                # A force that passed for noise would let a larger one pass.
                model.noise = noise if was_touched else model.noise
            return
        self.drop_recent()
        self._refused += not soft or model.samples < FEW_SAMPLES
        if self._refused > OUTLASTING * (model.samples + 1):
            model.fit.forget(1.0)
            model.doubt_load()
            model.samples = self._refused = 0

    def restore_state(self, snapshot: Snapshot, links_count: bool) -> None:
        """Take a saved `PhysicalModel`. Its loads may be gone by now, and others have come."""
        model = self.model
        model.restore_state(snapshot, links_count)
        loads = model.fit.mean * self.features.static
        model.fit.covariance += np.outer(loads, loads)
        model.doubt_load()
        self._proven = model.fit.mean

    def drop_recent(self) -> None:
        """Learn nothing from the latest samples, which may hold the start of a contact."""
        self._waiting.clear()
