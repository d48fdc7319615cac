"""From the messages of a stream, which come in steps and with jitter, to a smooth signal."""

import math
from bisect import bisect_left, bisect_right
from collections import deque

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.motion.generator import DELAY, TICK

# Messages that are further apart than this, in s, are lone targets and no stream.
MAX_GAP_SECONDS = 0.25
# A message may come this much later than its pace predicts, in s, and leave no mark on the signal.
JITTER_SECONDS = 0.005
# A stream is silent after this many of its periods, and at least this many s.
SILENT_PERIODS, SILENT_SECONDS = 2.5, 0.1
# The period is the mean over at most this many messages and seconds.
_MESSAGES, _SECONDS = 33, 1.0
# This share of a message's lateness is taken for a shift of the sender's clock.
_PHASE_GAIN = 0.1
# Noise is averaged over this many ticks, so that it does not use up the acceleration.
_NOISE_TICKS = 3
_HISTORY = math.ceil(MAX_GAP_SECONDS / TICK) + _NOISE_TICKS
_AGES = np.arange(_HISTORY) - np.arange(_NOISE_TICKS)[:, None]


class Pace:
    """The clock of a sender that means to send evenly.

    Attributes:
        period: In s, and 0 after a lone message.
        time: When the last message would have come without jitter.
    """

    def __init__(self) -> None:
        self._arrivals: deque[float] = deque(maxlen=_MESSAGES)
        self.period = self.time = 0.0

    def note(self, arrival: float) -> None:
        """Take in a message's time of arrival in s."""
        arrivals = self._arrivals
        if arrivals and arrival - arrivals[-1] > MAX_GAP_SECONDS:
            arrivals.clear()
        arrivals.append(arrival)
        while arrival - arrivals[0] > _SECONDS:
            arrivals.popleft()
        self.period = (arrival - arrivals[0]) / max(len(arrivals) - 1, 1)
        late = (arrival - self.time - self.period) * (1 - max(_PHASE_GAIN, 1 / len(arrivals)))
        self.time = arrival - min(max(late, -JITTER_SECONDS), JITTER_SECONDS)


class TargetSignal:
    """Joins targets by straight lines, and averages those over one period of the stream.

    That is the quadratic B-spline of bare targets, which lags them by 1.5 periods and never
    overshoots. Points that come with their times are read early by as much as they will be delayed.

    Attributes:
        newest: The last point of the last message.
        silent_at: When the stream counts as silent, in s. Never, after a lone target.
    """

    def __init__(self, first: Vector) -> None:
        self.newest, self.silent_at = first, math.inf
        self._pace = Pace()
        self._times, self._points = [-math.inf], [first]
        self._history = np.tile(first, (_HISTORY, 1))
        self._value, self._width = first, 0.0
        self._speeds = deque([0 * first] * 3, maxlen=3)
        self._fastest: Vector | None = None
        self._onward, self._onward_until = 0 * first, -math.inf
        self._average_over(0.0)

    def add_target(self, now: float, target: Vector, ahead: float = 0.0) -> None:
        """Take in a bare target, which is not wanted sooner than `ahead` seconds from now."""
        pace = self._pace
        pace.note(now)
        self._average_over(pace.period)
        self._speeds.append(np.abs(target - self.newest) / max(pace.period, 1e-4))
        # A single step is no speed. Taken for one, it would make the arm overshoot.
        a, b, c = self._speeds
        self._fastest = 2 * np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        wait = max(pace.period + JITTER_SECONDS, ahead - self._lead)
        self._replace(now, [pace.time + wait], [target])
        self._onward_until = -math.inf

    def add_window(
        self, now: float, start: float | None, times: Vector, points: Matrix, onward: Vector
    ) -> None:
        """Take in points at times from `start` or now, and the velocity at the last of them."""
        pace = self._pace
        pace.note(now)
        spacing = float(times[-1] - times[-2]) if len(times) > 1 else math.inf
        self._average_over(min(pace.period, spacing))
        origin = (pace.time if start is None else start) - self._lead
        self._replace(now, (times + origin).tolist(), list(points))
        self._fastest, self._onward = None, onward
        self._onward_until = pace.time + 2 * pace.period + JITTER_SECONDS

    def step(self, time: float) -> tuple[Vector, Vector]:
        """Return the signal at the start of the tick that ends at this time, and its velocity."""
        history = self._history
        history[1:], history[0] = history[:-1], self._line(time)
        # Taken from the newest value, a constant stays exact.
        value = history[0] + self._weights.dot(history - history[0])
        velocity, self._value = (value - self._value) / TICK, value
        if self._fastest is not None:
            velocity = np.minimum(np.maximum(velocity, -self._fastest), self._fastest)
        return value - TICK * velocity, velocity

    def settled(self, time: float) -> bool:
        """Tell whether the signal will stay as it is until the next message."""
        last = max(self._times[-1], self._onward_until)
        return time > last + self._width + (_NOISE_TICKS + 1) * TICK

    def _average_over(self, seconds: float) -> None:
        if (width := max(seconds, TICK)) != self._width:
            self._width = width
            weights = (np.minimum(np.maximum(width / TICK - _AGES, 0.0), 1.0) * (_AGES >= 0)).sum(0)
            self._weights = weights * (TICK / width / _NOISE_TICKS)
            self._lead = DELAY + TICK * float(self._weights.dot(_AGES[0]))

    def _replace(self, now: float, times: list[float], points: list[Vector]) -> None:
        """Let new points take the place of those that are not earlier."""
        if times[0] > now:
            kept = slice(bisect_right(self._times, now), bisect_left(self._times, times[0]))
            points = [self._line(now), *self._points[kept], *points]
            times = [now, *self._times[kept], *times]
        self._times, self._points, self.newest = times, points, points[-1]
        period = self._pace.period
        silence = max(SILENT_PERIODS * period, SILENT_SECONDS) if period else math.inf
        self.silent_at = max(now + silence, times[-1])

    def _line(self, time: float) -> Vector:
        times, points = self._times, self._points
        index = bisect_right(times, time)
        if index == len(times):
            onward = time < self._onward_until
            return points[-1] + (time - times[-1]) * self._onward if onward else points[-1]
        if not index:
            return points[0]
        share = (time - times[index - 1]) / (times[index] - times[index - 1])
        return points[index - 1] + share * (points[index] - points[index - 1])
