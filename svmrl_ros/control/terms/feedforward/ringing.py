"""Notices when the arm rings, as it does when the loop lags more than the observer was told."""

import math
from dataclasses import dataclass
from itertools import compress

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import saved_array

# A swing counts from this many standard deviations of the noise, and from this size in rad/s.
SWING_DEVIATIONS = 3.0
LEAST_SWING = 0.015
# A joint rings after this many swings in a row that are each this quick and lose little height.
RINGING_SWINGS = 4
SWING_SECONDS = 0.15
SUSTAINED = 0.75
# Trust falls to this share at each further swing.
BACK_OFF = 0.8
# Swings that grow this much need only be this many, and it falls to this share.
GROWING, GROWING_SWINGS, STEEP_BACK_OFF = 1.3, 2, 0.5
LEAST_TRUST = 0.05
# The seconds in which trust grows back by a factor of e.
TRUST_SECONDS = 10.0


@dataclass
class _Swing:
    """One joint's present swing, the height of the one before, and how many were sustained."""

    start: float = 0.0
    peak: float = 0.0
    height_before: float = 0.0
    series: int = 0

    def follow(self, time: float, deviation: float) -> float:
        """Return the share of trust to keep: less than 1 if this ends a swing of a long series."""
        if deviation * self.peak > 0:
            self.peak = max(self.peak, deviation, key=abs)
            return 1.0
        quick = time - self.start < SWING_SECONDS
        sustained = abs(self.peak) > SUSTAINED * self.height_before
        growing = abs(self.peak) > GROWING * self.height_before
        self.series = self.series + 1 if quick and sustained else 0
        self.start, self.peak, self.height_before = time, deviation, abs(self.peak)
        if self.series < (GROWING_SWINGS if growing else RINGING_SWINGS):
            return 1.0
        return STEEP_BACK_OFF if growing else BACK_OFF


class Ringing:
    """Counts how often each joint's velocity swings from one side of the reference to the other.

    A new load gives a few swings that die away. Each one of a sustained series lowers `trust`.
    If the PD loop is stable by itself, that ends the ringing.

    Args:
        period: Seconds between two updates.
        units: The size of 1 rad on each joint.

    Attributes:
        trust: The share of its rates that the observer may use.
    """

    def __init__(self, period: float, units: Vector) -> None:
        self._least = LEAST_SWING * units
        self._period = period
        self._growth = math.exp(period / TRUST_SECONDS)
        self.trust = 1.0
        self.reset()

    def reset(self) -> None:
        """Forget the recent swings."""
        self._time = 0.0
        self._swings = [_Swing() for _ in self._least]

    def update(self, deviation: Vector, noise: Vector) -> None:
        """Take in the velocities' deviations and their standard deviations, in rad/s."""
        self._time += self._period
        self.trust = min(self.trust * self._growth, 1.0)
        clear = np.abs(deviation) > np.maximum(SWING_DEVIATIONS * noise, self._least)
        swings = compress(zip(self._swings, deviation.tolist(), strict=True), clear.tolist())
        kept = min((swing.follow(self._time, value) for swing, value in swings), default=1.0)
        self.trust = max(kept * self.trust, LEAST_TRUST)

    def export_state(self) -> Snapshot:
        """Return the trust."""
        return {"trust": np.array(self.trust)}

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        trust = float(saved_array(snapshot, "trust", ()))
        if not LEAST_TRUST <= trust <= 1:
            raise InputError(f"the saved trust of {trust:g} is not between {LEAST_TRUST} and 1.")
        self.trust = trust
