"""Notices a joint that oscillates, and lowers its gain."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.control.gains.tuner import GainTuner
from svmrl_ros.control.terms.feedback import ProportionalDerivative
from svmrl_ros.control.terms.term import Observation

# A swing of the feedback counts from this share of the torque limit. On a light joint, less will
# do: what its gain gives for this speed in rad/s.
SWING_SHARE, SWING_SPEED = 0.04, 0.3
# Swings are taken about the mean over this many s, and last no longer than this.
MEAN_SECONDS, LONGEST_SWING = 0.04, 0.1
# Noise and jolts are told from an oscillation by swings that are each about as long as the last,
# and at least this share of its height.
SUSTAINED = 0.7
# So many are needed in a row, or fewer while all are this many times as high as they must be.
SWINGS, VIOLENT_SWINGS, VIOLENT = 20, 4, 3.0
# A tuned gain is lowered to this share as soon as this many swings above this height have risen in
# a row. It was found in other poses, and has no margin left in this one.
EARLY_LOWER, RISING_SWINGS, EARLY_HEIGHT = 0.8, 5, 0.4
# A ripple may look like that in every move, so it takes a gain no lower than to this share.
EARLY_LEAST = 0.45
# A swing of this height means that an inertia is gone, such as a tool's. Its joint loses its floor.
RUNAWAY = 10.0
# Whether the reference itself swings is judged on this many of their steps.
PLANNED_STEPS = 100
# A gain is lowered to this share. If a tool or a hand shakes the arm, that never helps, so it stops
# at the second share of the gain that is safe on both a rigid and a geared arm.
LOWER, LOWEST = 0.6, 0.2
# A joint is to blame if its feedback has this share of the highest power of any.
LEAST_BLAME = 0.25
# It is never tuned back above this share of what oscillated. What follows within this many s is the
# same oscillation, which another joint may be driving.
CEILING, EPISODE_SECONDS = 0.7, 1.0


@dataclass
class _Swings:
    """One joint's series of swings. Heights are in units of the least that counts."""

    began: float = -math.inf
    turned: float = -math.inf
    peak: float = 0.0
    height_before: float = 0.0
    count: int = 0
    high: int = 0
    violent: int = 0
    # How many of the last swings have each been higher than the one before the last.
    rising: int = 0
    earlier: float = 0.0
    # The reference's latest accelerations in the series.
    planned: deque[float] = field(default_factory=lambda: deque(maxlen=PLANNED_STEPS))

    def follow(self, time: float, height: float, period: float) -> float:
        """Return the frequency in Hz if this height ends a swing of an oscillation, and else 0."""
        if height * self.peak > 0 and time - self.turned < LONGEST_SWING:
            self.peak = max(self.peak, height, key=abs)
            return 0.0
        seconds, size = time - self.turned, abs(self.peak)
        usual = (self.turned - self.began) / self.count if self.count else seconds
        regular = seconds < LONGEST_SWING and abs(seconds - usual) < 0.25 * usual + 1.1 * period
        sustained = regular and size > SUSTAINED * self.height_before
        self.rising = (self.rising + 1) * (sustained and size > self.earlier)
        if sustained:
            self.count, self.violent = self.count + 1, (self.violent + 1) * (size > VIOLENT)
            self.high = (self.high + 1) * (size > 1)
        else:
            self.began, self.count, self.high, self.violent = time, 0, 0, 0
            self.planned.clear()
        self.turned, self.peak = time, height
        self.earlier, self.height_before = self.height_before, size
        found = self.oscillating or self.rising >= RISING_SWINGS
        return self.count / (2 * (time - self.began)) if found else 0.0

    @property
    def oscillating(self) -> bool:
        """Whether the swings are an oscillation, and not only building up to one."""
        return self.high >= SWINGS or self.violent >= VIOLENT_SWINGS

    def recent_height(self, time: float) -> float:
        """Return the height of the last swing, or 0 if that is long past."""
        return self.height_before * (time - self.turned < LONGEST_SWING)


class OscillationWatch:
    """Counts the swings of the feedback that each joint gives itself.

    Args:
        tuner: It then finds the joint's best gain, unless the user has set the gains.

    Attributes:
        notice: Which joints have oscillated, and how quickly.
    """

    def __init__(self, pd: ProportionalDerivative, scales: Vector, tuner: GainTuner | None) -> None:
        self._pd, self._tuner = pd, tuner
        self._lowest = LOWEST * np.minimum(pd.safe_levels, pd.rigid_levels)
        self._least_torque = SWING_SHARE * pd.joints.max_torque
        self._per_speed = 1 / (SWING_SPEED * scales)
        self._weight = -math.expm1(-pd.joints.period / MEAN_SECONDS)
        self._mean = np.zeros((2, len(scales)))
        self._swings = [_Swings() for _ in scales]
        self._found: dict[str, float] = {}
        self._early_least: dict[int, float] = {}
        self._time = 0.0
        # When each joint last began to oscillate, and the ceiling that this gave it.
        self._episodes = [(-math.inf, 0.0)] * len(scales)
        self.notice = ""

    def follow(self, observation: Observation, seconds: float) -> None:
        """Take in a step that covered this time."""
        self._time += seconds
        swings = np.array((observation.sliding_error, self._pd.demand)) - self._mean
        self._mean += self._weight * swings
        swing, gain = swings[0], self._pd.gain.diagonal()
        least = EARLY_HEIGHT if self._tuner else 1.0
        per_speed = np.maximum(gain / self._least_torque, self._per_speed)
        for joint, height in enumerate((swing * per_speed).tolist()):
            # Two joints on one axis may swing against each other on next to no torque.
            if (
                abs(height) > least
                and (size := self._felt(joint, swings[:, joint], height)) > least
            ):
                series = self._swings[joint]
                series.planned.append(observation.reference.acceleration[joint])
                if frequency := series.follow(self._time, math.copysign(size, height), seconds):
                    self._blame(joint, frequency, per_speed)

    def _felt(self, joint: int, swing: Vector, height: float) -> float:
        """Return the size of a swing, as far as the joint's whole feedback bears it out."""
        speed, torque = swing
        by_torque = min(abs(height), abs(torque) / self._least_torque[joint])
        return float(max(by_torque, abs(speed) * self._per_speed[joint]))

    def _blame(self, joint: int, frequency: float, per_speed: Vector) -> None:
        """Lower a joint's gain, unless its reference or a far stronger joint only shakes it."""
        pd, swings = self._pd, self._swings[joint]
        speeds = np.array([other.recent_height(self._time) for other in self._swings]) / per_speed
        power = pd.gain.diagonal() * speeds**2
        forced = max(swings.planned) - min(swings.planned) > math.pi * frequency * speeds[joint]
        if forced or power[joint] < LEAST_BLAME * power.max():
            return
        level = pd.schedule.levels[joint]
        lowest = min(self._lowest[joint], level)
        if not swings.oscillating:
            least = self._early_least.setdefault(joint, max(EARLY_LEAST * level, lowest))
            if self._tuner is not None and level > least:
                self._tuner.keep_below(joint, max(EARLY_LOWER * level, least))
            swings.rising = 0
            return
        lowered = LOWER * level
        if self._tuner is not None:
            if self._time > self._episodes[joint][0] + EPISODE_SECONDS:
                self._episodes[joint] = self._time, max(CEILING * level, lowest)
            if swings.violent >= VIOLENT_SWINGS or self._time > self._episodes[joint][0]:
                lowered = min(lowered, pd.safe_levels[joint])
            if swings.height_before > RUNAWAY:
                lowered = min(lowered, pd.schedule.rigid_levels[joint])
            self._tuner.search_below(joint, self._episodes[joint][1])
        pd.schedule.set_level(joint, min(max(lowered, lowest), pd.schedule.levels[joint]))
        swings.count = swings.high = swings.violent = swings.rising = 0
        swings.began = swings.turned
        self._found[pd.joints.names[joint]] = frequency
        self.notice = ", ".join(f"{name} at {hertz:.0f} Hz" for name, hertz in self._found.items())
