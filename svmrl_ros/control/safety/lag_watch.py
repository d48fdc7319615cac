"""Notices states that keep coming late, behind which a stiff loop would be unstable."""

import math

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.feedback import ProportionalDerivative

# States that fall behind by less than this, in s, are only jitter. By more, they have paused.
LEAST_LAG, MAX_LAG = 0.008, 0.3
# A lag that is real makes a joint's feedback swing by the first share of its torque limit each way,
# or by the second one way, within this many s. A load or friction gives one small swing.
TO_AND_FRO_SHARE, ONE_WAY_SHARE = 0.06, 0.2
SUSPICION_SECONDS = 1.5
# The sensors' noise is taken out of it over this many s.
SMOOTHING_SECONDS = 0.015
# A swing is remembered for this many lags. An oscillation turns after about three.
MEMORY_LAGS = 6.0
# It cannot show in the first states, which were measured before it began. A pause's bump can.
UNAFFECTED_SHARE, UNAFFECTED_SECONDS = 0.8, 0.08
# It shows within this many lags.
SHOWING_LAGS = 3.0
# It is then believed for this long, in s, unless the states catch up.
BELIEF_SECONDS = 2.0


class LagWatch:
    """Suspects a lag when a state comes later than its stamp accounts for.

    A simulator that pauses looks the same, and has no lag. So only a swing of the feedback, which
    is how the instability begins, proves one. Times are the states' own, in s.
    """

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        """Suspect nothing."""
        self._lag = self._behind = 0.0
        self._swing: Vector = np.zeros(1)
        # How far each joint's feedback has lately swung up, and down.
        self._swings: Matrix = np.zeros((2, 1))
        self._suspected_from = self._suspected_until = self._believed_until = -math.inf
        self._began = -math.inf

    def note(self, time: float, waited: float, gap: float) -> None:
        """Take in a state that came `waited` after the last, and is stamped `gap` after it."""
        rise = waited - gap
        if self._lag:
            # A slow simulator falls behind all the time, so only catching up changes the lag.
            self._behind += rise
            self._lag = min(self._lag, self._behind)
            if self._lag < LEAST_LAG or time > self._suspected_until:
                self.restart()
        if max(LEAST_LAG, self._lag) < rise < MAX_LAG:
            self._lag, self._behind, self._began = rise, rise, time
            self._suspected_from = time + min(UNAFFECTED_SHARE * rise, UNAFFECTED_SECONDS)
            self._suspected_until = time + SUSPICION_SECONDS

    def suspected(self, time: float) -> bool:
        """Tell whether a lag has just begun, if there is one, and cannot have shown yet."""
        return time < self._began + SHOWING_LAGS * self._lag

    def proven(self, time: float, pd: ProportionalDerivative) -> float:
        """Return the lag that the loop must allow for."""
        if not self._lag:
            return 0.0
        if time >= self._suspected_from:
            period, swing = pd.joints.period, (pd.demand - pd.mean) / pd.joints.max_torque
            weight = -math.expm1(-period / SMOOTHING_SECONDS)
            self._swing = self._swing + weight * (swing - self._swing)
            faded = math.exp(-period / (MEMORY_LAGS * self._lag)) * self._swings
            self._swings = np.maximum(faded, (self._swing, -self._swing))
        if self._swings.min(axis=0).max() > TO_AND_FRO_SHARE or self._swings.max() > ONE_WAY_SHARE:
            self._believed_until = time + BELIEF_SECONDS
            self._suspected_until = self._believed_until + 2 * SUSPICION_SECONDS
        return self._lag if time < self._believed_until else 0.0
