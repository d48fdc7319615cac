"""How much gain a joint's measured response allows."""

import math

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.control.gains.response_fit import Response
from svmrl_ros.control.gains.schedule import GainSchedule
from svmrl_ros.control.gains.velocity_filter import VelocityFilter

FREQUENCIES = 128
# The least distance of the loop from −1. Nothing is amplified more than its inverse.
DISTANCE = 0.42
# The loop's gain falls below 1 by this many times Λ, however little delay there is. The rest of the
# margin is for commands that come late.
MAX_CROSSOVER = 4.4
# The share of the high frequencies at which a joint may be lighter than its gain allows for.
RESONANT_SHARE = 0.25
# Where a joint answers this many times as strongly as a rigid one, the peak may be higher by this
# share in another pose. Under a low cap that is left to the watch, since it would cost too much.
RESONANT, PEAK_DOUBT = 2.0, 0.6
# The margin allows for an integral whose rate is this share of Λ, or less under a cap.
INTEGRAL_SHARE = 0.6


class Margin:
    """Judges the loop L = Kv (1 + Λ/s + dΛ/(s + Λ))(1 + k/s) P on its Nyquist curve.

    It looks from 2.5Λ to half the sample rate. Below that, a lower gain would add no damping.

    Args:
        slope: Λ in 1/s.
        seconds: Between two samples.

    Attributes:
        frequencies: In rad/s.
    """

    # What a gain may be multiplied by in one turn.
    MAX_FALL, MAX_RISE = 0.9, 1.5

    def __init__(self, slope: float, seconds: float, smoothing: VelocityFilter | None) -> None:
        self.frequencies = np.geomspace(2.5 * slope, 0.98 * math.pi / seconds, FREQUENCIES)
        self._filtered = smoothing.response(self.frequencies) - 1 if smoothing else 0.0
        self._lag = slope / (1j * self.frequencies)
        self._low, self._crossover = self.frequencies < 8 * slope, MAX_CROSSOVER * slope
        self._high = (self.frequencies > 6 * slope) & (self.frequencies < 24 * slope)
        # From well below 1, since a loop that is unstable may also be far from −1.
        self._factors = np.geomspace(0.25, self.MAX_RISE, 24)[:, None]

    def factor(self, schedule: GainSchedule, joint: int, response: Response) -> float:
        """Return what to multiply a joint's gain by. It changes only as far as is sure."""
        gain, level = schedule.gain[joint, joint], schedule.levels[joint]
        lag, integral = self._lag, min(INTEGRAL_SHARE, schedule.shares[joint])
        filtered = (1 + lag) * (1 + schedule.filter_shares[joint] * self._filtered)
        shape = (filtered + schedule.slow_shares[joint] * lag / (1 + lag)) * (1 + integral * lag)
        # ω|P| is the inverse of the inertia. Above a gear's resonance that is the rotor's, which
        # bounds the gain in every pose, wherever the resonance then lies.
        least = self.frequencies * (np.abs(response.mean) - response.deviation)
        lightness = max(np.quantile(least[self._high], 1 - RESONANT_SHARE), 1e-9)
        by_rotor = self._crossover / (level * lightness)
        resonant = least > RESONANT * np.median(least[self._low])
        shape = shape * (1 + PEAK_DOUBT * schedule.shares[joint] * resonant)
        if (factor := self._largest(gain, shape, response, 1.0)) < 1:
            factor = min(self._largest(gain, shape, response, -0.5), 1.0)
        return max(min(factor, by_rotor), self.MAX_FALL)

    def reach(self, response: Response) -> float:
        """Return the most that the joint may answer one Nm with, in rad/s, resonances aside."""
        return float(np.median((np.abs(response.mean) + 2 * response.deviation)[self._low]))

    def doubt(self, response: Response) -> float:
        """Return the response's usual standard deviation, as a share of it."""
        return float(np.median(response.deviation / (np.abs(response.mean) + 1e-12)))

    def clear(self, response: Response) -> bool:
        """Tell whether the joint answers its torque beyond doubt."""
        return bool((np.abs(response.mean) > 3 * response.deviation)[self._low].mean() > 0.5)

    def _largest(
        self, gain: float, shape: NDArray[np.complex128], response: Response, deviations: float
    ) -> float:
        loop, doubt = gain * shape * response.mean, deviations * response.deviation
        reach = self._factors * (gain * np.abs(shape) * doubt)
        safe = (np.abs(1 + self._factors * loop) - reach).min(axis=1) >= DISTANCE
        by_distance = self._factors[max(int(np.append(safe, False).argmin()) - 1, 0), 0]
        lightness = np.sort((self.frequencies * (np.abs(response.mean) + doubt))[self._low])
        return min(by_distance, self._crossover / max(gain * lightness[len(lightness) // 4], 1e-9))
