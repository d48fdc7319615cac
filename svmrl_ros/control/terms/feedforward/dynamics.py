"""The slow model: the torque that the URDF gets wrong, as a function of the motion."""

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.control.terms.feedforward.kernel import DynamicsKernel
from svmrl_ros.control.terms.feedforward.settings import FeedForwardSettings
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.semiparametric import JointForecast, SemiparametricKrls
from svmrl_ros.kernels.snapshot import check_saved_setting, nested, part, saved_array
from svmrl_ros.model.state import Reference

# The prior spread of a joint's Coulomb friction, of its viscous friction at 1 rad/s and of its
# rotor's torque at 1 rad/s², as shares of the joint's typical torque.
OWN_SPREADS = (1.5, 0.3, 0.1)
# Noise variances, as shares of the squared typical torque.
FIRST_NOISE = 0.01
LEAST_NOISE = 1e-5
# A squared error this many times the expected one is an outlier, or "surprise".
SURPRISE = 9.0
# Seconds of samples: before anything counts as an outlier, for which an outlier lowers weights,
# and over which the noise and the typical torque are averaged.
WARM_UP_SECONDS = 5.0
SURPRISE_SECONDS = 0.2
NOISE_SECONDS = 1.0
TYPICAL_SECONDS = 10.0
FORGETTING_STRIDE = 25
_SAVED_SETTINGS = ("position_scale", "velocity_scale", "acceleration_scale")


class DynamicsModel:
    """A kernel model that all joints share, plus each joint's own friction and rotor inertia.

    It measures its own noise. Samples that surprise it count for next to nothing, so a payload
    that comes and goes leaves it as it was. If they keep coming, the noise estimate grows, which
    ends the surprise and speeds up forgetting: a lasting change is learned after some seconds.

    Args:
        units: The size of 1 rad on each joint.
        period: Seconds between two samples.
    """

    def __init__(self, settings: FeedForwardSettings, units: Vector, period: float) -> None:
        self._settings, self._period = settings, period
        self._kernel = DynamicsKernel(settings, units)
        coulomb, viscous, rotor = OWN_SPREADS
        spreads = np.array([np.full(len(units), coulomb), viscous / units, rotor / units])
        self._krls = SemiparametricKrls(
            self._kernel, spreads, settings.dictionary_size, settings.novelty
        )
        self._typical = np.zeros(len(units))
        self._samples = 0
        self._noise = FIRST_NOISE
        self._surprise = 0.0

    @property
    def size(self) -> int:
        """The number of entries in the dictionary."""
        return self._krls.size

    def motions(self) -> list[Reference]:
        """Return the motions in the dictionary."""
        state = self._krls.export_state()
        return [self._kernel.motion(x) for x in np.delete(state["entries"], state["free"], axis=0)]

    def predict(self, motion: Reference, direction: Vector) -> Vector:
        """Return the torque in Nm. `direction` is the sign of the velocity, smoothed."""
        return self._krls.predict(self._kernel.input(*motion), np.array((direction, *motion[1:])))

    def forecast(self, motion: Reference, direction: Vector) -> JointForecast:
        """Do the half of an update that leaves the model as it is."""
        return self._krls.forecast(self._kernel.input(*motion), np.array((direction, *motion[1:])))

    def update(self, forecast: JointForecast, torque: Vector, sample_variance: float) -> None:
        """Take in that the forecast's motion took this torque, in Nm.

        Args:
            sample_variance: Its own noise, as a share of the squared typical torque.
        """
        self._samples += 1
        age, square = self._samples * self._period, np.square(torque)
        if age < WARM_UP_SECONDS:
            self._typical += (square - self._typical) / self._samples
        errors = np.square(torque - forecast.mean) / (self._typical + 1e-12)
        error = float(errors.sum()) / len(errors)
        expected = self._noise + forecast.variance
        excess = 1.0
        if age >= WARM_UP_SECONDS:
            lingering = self._surprise * (1 - self._period / SURPRISE_SECONDS)
            self._surprise = max(error / expected, lingering)
            excess = max(self._surprise / SURPRISE, 1.0) ** 2
            self._typical += self._period / TYPICAL_SECONDS / excess * (square - self._typical)
        self._krls.update(forecast, torque, self._noise + sample_variance + (excess - 1) * expected)
        unexplained = min(max(error - forecast.variance - sample_variance, 0.0), 3 * self._noise)
        self._noise += self._period / NOISE_SECONDS * (unexplained - self._noise)
        self._noise = min(max(self._noise, LEAST_NOISE), 1.0)

    def forget(self) -> None:
        """Let time pass. Call it once before each forecast."""
        if self._samples % FORGETTING_STRIDE == 0:
            seconds = FORGETTING_STRIDE * self._period
            self._krls.forget(self._noise * seconds / self._settings.memory)

    def export_state(self) -> Snapshot:
        """Return a copy of all that was learned."""
        return {
            **{name: np.array(getattr(self._settings, name)) for name in _SAVED_SETTINGS},
            **nested("krls", self._krls.export_state()),
            "typical": self._typical.copy(),
            "statistics": np.array([self._samples, self._noise, self._surprise]),
        }

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        for name in _SAVED_SETTINGS:
            check_saved_setting(snapshot, name, getattr(self._settings, name))
        typical = saved_array(snapshot, "typical", self._typical.shape)
        samples, noise, surprise = saved_array(snapshot, "statistics", (3,)).tolist()
        if min(samples, surprise, typical.min()) < 0 or not LEAST_NOISE <= noise <= 1:
            raise InputError("the saved statistics of the kernel model are out of range.")
        self._krls.restore_state(part("krls", snapshot))
        self._typical = typical.copy()
        self._samples, self._noise, self._surprise = int(samples), noise, surprise
