"""Notices states that keep coming late, behind which a stiff loop would be unstable."""

import math

import numpy as np

from svmrl_ros.control.terms.feedback import ProportionalDerivative

# States that fall behind by less than this, in s, are only jitter. By more, they have paused.
LEAST_LAG, MAX_LAG = 0.008, 0.3
# A lag that is real makes the feedback swing by this share of the torque limit within this many s.
SWING_SHARE = 0.08
SUSPICION_SECONDS = 1.5
# It cannot show in the first states, which were measured before it began. A pause's bump can.
UNAFFECTED_SHARE, UNAFFECTED_SECONDS = 0.8, 0.08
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
        self._lag = 0.0
        self._suspected_from = self._suspected_until = self._believed_until = -math.inf

    def note(self, time: float, waited: float, gap: float) -> None:
        """Take in a state that came `waited` after the last, and is stamped `gap` after it."""
        rise = waited - gap
        if max(LEAST_LAG, self._lag / 2) < rise < MAX_LAG:
            self._lag, self._suspected_until = rise, time + SUSPICION_SECONDS
            self._suspected_from = time + min(UNAFFECTED_SHARE * rise, UNAFFECTED_SECONDS)
        elif self._lag:
            # A slow simulator falls behind all the time, so only catching up counts.
            self._lag += rise if rise < -gap / 2 else 0.0
            if self._lag < LEAST_LAG or time > self._suspected_until:
                self.restart()

    def proven(self, time: float, pd: ProportionalDerivative) -> float:
        """Return the lag that the loop must allow for."""
        if not self._lag:
            return 0.0
        swings = np.abs(pd.demand - pd.mean) > SWING_SHARE * pd.joints.max_torque
        if time >= self._suspected_from and swings.any():
            self._believed_until = time + BELIEF_SECONDS
            self._suspected_until = self._believed_until + 2 * SUSPICION_SECONDS
        return self._lag if time < self._believed_until else 0.0
