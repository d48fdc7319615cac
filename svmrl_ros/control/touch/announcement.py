"""A payload that has been announced, and whether its weight has shown yet."""

import math

from svmrl_ros.arrays import Vector
from svmrl_ros.control.touch.estimator import ExternalTorque
from svmrl_ros.model.arm_model import ArmModel

# A change has shown while less than this share of it is missing, and is over after this many s so.
MISSING_SHARE, ARRIVAL_SECONDS = 0.25, 1.0
# The estimate's filters count on a new payload after this many s.
SETTLING_SECONDS = 0.06


class Announcement:
    """Payloads are what they add to the inertial parameters. The estimate counts on the newest."""

    def __init__(self, model: ArmModel, estimate: ExternalTorque) -> None:
        self._model, self._estimate = model, estimate
        self._newest = self._certain = self._shown = 0 * model.inertial_parameters().ravel()
        self._missing_at = self._announced_at = math.inf

    def announce(self, payload: Vector) -> None:
        """Take it that the arm carries this, or soon will."""
        self._certain, self._newest, self._missing_at = self._shown, payload, math.inf

    def believed(self, soft: bool) -> Vector:
        """Return the payload to carry. A soft arm could not lift a part until its weight shows."""
        return self._newest if soft else self._shown

    def excused(self) -> Vector | float:
        """Return the external torque that only shows that the change is yet to come, in Nm."""
        share, whole = self._missing()
        return share * whole

    def follow(self, time: float) -> None:
        """Take in a new estimate."""
        if self._certain is self._newest:
            return
        if self._missing_at == math.inf:
            self._announced_at = self._missing_at = time
        if 0 <= time - self._announced_at < SETTLING_SECONDS or self._missing()[0] > MISSING_SHARE:
            self._missing_at = time
            return
        self._shown = self._newest
        if not 0 <= time - self._missing_at < ARRIVAL_SECONDS:
            self._certain = self._newest

    def _missing(self) -> tuple[float, Vector | float]:
        if self._certain is self._newest:
            return 0.0, 0.0
        still = 0 * self._model.scales
        regressor = self._model.regressor(self._estimate.position, still, still)
        whole = regressor.dot(self._newest - self._certain)
        share = whole.dot(self._estimate.prompt) / (whole.dot(whole) + 1e-9)
        return min(max(share, 0.0), 1.0), whole
