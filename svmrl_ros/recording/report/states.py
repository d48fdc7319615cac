"""The joint states of a bag: their times, their rate and gaps, and the most recent of them."""

import heapq
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.cdr import NANOSECONDS
from svmrl_ros.recording.bag.decoding import JointSamples
from svmrl_ros.recording.report.envelope import Envelope

Stamps = NDArray[np.int64]

# An interval of more than this many times the median is a gap.
GAP_FACTOR = 1.5
LISTED_GAPS = 10
# Intervals are counted in classes 0.05 % wide, from 1 µs to about a day.
_CLASSES_PER_E = 2000
_CLASSES = 50_000
_SHORTEST = 1e-6
RECENT_STATES = 60_000
_RECENT_VALUES = 1_000_000


class Gap(NamedTuple):
    """A time without states, in s."""

    length: float
    start: float


class Intervals:
    """The times between consecutive states.

    Attributes:
        envelope: Each interval in s, at its end.
    """

    def __init__(self) -> None:
        self.envelope = Envelope(1)
        self._counts = np.zeros(_CLASSES)
        self._sums = np.zeros(_CLASSES)
        self._longest: list[Gap] = []
        self._latest = np.nan

    def add(self, time: Vector) -> None:
        """Take in further states' times. One that is not later than all before it is left out."""
        latest = np.fmax.accumulate(np.concatenate([[self._latest], time]))
        self._latest = latest[-1]
        lengths = np.diff(latest)
        ends, lengths = time[lengths > 0], lengths[lengths > 0]
        self.envelope.add(ends, lengths[:, None])
        classes = np.clip(np.log(lengths / _SHORTEST) * _CLASSES_PER_E, 0, _CLASSES - 1).astype(int)
        self._counts += np.bincount(classes, minlength=_CLASSES)
        self._sums += np.bincount(classes, lengths, minlength=_CLASSES)
        longest = np.argsort(lengths)[-LISTED_GAPS:]
        gaps = [Gap(lengths[index], ends[index] - lengths[index]) for index in longest]
        self._longest = heapq.nlargest(LISTED_GAPS, self._longest + gaps)

    @property
    def duration(self) -> float:
        """The time from the first state to the last."""
        return float(self._sums.sum())

    @property
    def rate(self) -> float:
        """The mean rate in Hz, gaps included."""
        return float(self._counts.sum() / self.duration) if self.duration else np.nan

    @property
    def median(self) -> float:
        """The median interval."""
        if not self.duration:
            return np.nan
        middle = np.searchsorted(np.cumsum(self._counts), self._counts.sum() / 2)
        return float(self._sums[middle] / self._counts[middle])

    @property
    def longest(self) -> float:
        """The longest interval."""
        return self._longest[0].length if self._longest else np.nan

    @property
    def gap_count(self) -> int:
        """The number of gaps."""
        return int(self._counts[self._sums > GAP_FACTOR * self.median * self._counts].sum())

    @property
    def longest_gaps(self) -> list[Gap]:
        """The longest gaps, longest first."""
        return [gap for gap in self._longest if gap.length > GAP_FACTOR * self.median]


class Recent(NamedTuple):
    """The latest states of a source, in the order of their arrival."""

    stamp: Stamps
    arrival: Stamps
    time: Vector
    position: Matrix


class StateClock:
    """Time runs with the stamps. Across a stamp that is zero or jumps, it runs with the arrivals.

    Args:
        start: The time of the first state in s, or None to take every stamp as the time.

    Attributes:
        bad_stamps: How many stamps were zero, repeated, backward or far ahead.
    """

    def __init__(self, start: float | None) -> None:
        self._time, self._count, self.bad_stamps = start, 0, 0
        self._last = 0, 0

    def times(self, stamp: Stamps, arrival: Stamps) -> Vector:
        """Return the time in s of each further state of one publisher."""
        if self._time is None:
            return stamp / NANOSECONDS
        seen = self._count > 0
        last_stamp, last_arrival = self._last if seen else (stamp[0], arrival[0])
        before = np.append(last_stamp, stamp[:-1])
        steps = (stamp - before) / NANOSECONDS
        waits = np.maximum(np.diff(arrival, prepend=last_arrival) / NANOSECONDS, 0)
        # A simulation may run far ahead of the wall clock.
        ahead = steps > 10 + 100 * waits
        # A stamp of zero is valid only in a simulation's first state.
        zero = (stamp == 0) | ((before == 0) & (self._count + np.arange(len(stamp)) > 1))
        untrusted = ahead | zero | (steps < -1) | (not steps.any())
        bad = (steps <= 0) | (stamp == 0) | (ahead & (before != 0))
        self.bad_stamps += int(bad[0 if seen else 1 :].sum())
        times = self._time + np.cumsum(np.where(untrusted, waits, steps))
        self._time, self._last = times[-1], (stamp[-1], arrival[-1])
        self._count += len(stamp)
        return times


class Source:
    """The states that name one set of joints, which as a rule means those of one publisher.

    Args:
        start: See `StateClock`.

    Attributes:
        envelope: The positions, then the velocities, then the efforts.
        bad_positions: How many states lacked a finite position.
    """

    def __init__(self, names: tuple[str, ...], start: float | None) -> None:
        self.names = names
        self.envelope = Envelope(3 * len(names))
        self.intervals = Intervals()
        self.count = 0
        self.bad_positions = 0
        none = np.empty(0, np.int64)
        self.recent = Recent(none, none, np.empty(0), np.empty((0, len(names))))
        self.clock = StateClock(start)

    def add(self, samples: JointSamples) -> None:
        """Take in further states."""
        values = samples.values[:, :, [samples.names.index(name) for name in self.names]]
        time = self.clock.times(samples.stamp, samples.arrival)
        self.envelope.add(time, values.reshape(len(time), -1))
        self.intervals.add(time)
        self.count += len(time)
        self.bad_positions += int(np.isnan(values[:, 0]).any(axis=1).sum())
        kept = min(RECENT_STATES, _RECENT_VALUES // len(self.names))
        fresh: tuple[Any, ...] = samples.stamp, samples.arrival, time, values[:, 0]
        pairs = zip(self.recent, fresh, strict=True)
        self.recent = Recent._make(np.concatenate([old[-kept:], new]) for old, new in pairs)

    def times_at(self, arrival: Stamps) -> Vector:
        """Return the time of the newest state at each of these arrivals."""
        arrived = np.maximum.accumulate(self.recent.arrival)
        return self.recent.time[np.maximum(np.searchsorted(arrived, arrival, "right") - 1, 0)]

    def rows_at(self, stamp: Stamps, arrival: Stamps) -> NDArray[np.intp]:
        """Return the row in `recent` with each stamp, or else with the next earlier one."""
        order = np.argsort(self.recent.stamp, kind="stable")
        stamps = self.recent.stamp[order]
        last = np.maximum(np.searchsorted(stamps, stamp, "right") - 1, 0)
        first, last = order[np.searchsorted(stamps, stamps[last])], order[last]
        # The controller skips a repeated stamp, but a clock that restarts also repeats them.
        away = np.abs(self.recent.arrival[np.stack([first, last])] - arrival)
        return np.where(away[0] > away[1] + NANOSECONDS, last, first)
