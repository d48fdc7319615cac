"""Signals of any length in fixed memory, without losing a peak."""

from collections import deque

import numpy as np

from svmrl_ros.arrays import Matrix, Vector

# At least half of them are in use, which is more than a plot has pixels across.
BINS = 2400
TAIL_SECONDS = 10.0
_TAIL_VALUES = 2_000_000


class Envelope:
    """The least and greatest value of each column in bins of time, which widen as time passes.

    Attributes:
        start: The first time.
    """

    def __init__(self, columns: int) -> None:
        self.start = np.nan
        self._width = 1e-4
        self._time = np.full(BINS, np.nan)
        self._low = np.full((BINS, columns), np.nan)
        self._high = np.full((BINS, columns), np.nan)

    def add(self, time: Vector, values: Matrix) -> None:
        """Take in a row of values for each time in s."""
        if not len(time):
            return
        if np.isnan(self.start):
            self.start = time.min()
        while time.max() - self.start >= (BINS - 1) * self._width:
            self._widen()
        bins = (np.maximum(time - self.start, 0) / self._width).astype(np.intp)
        firsts = np.flatnonzero(np.diff(bins, prepend=-1))
        np.fmin.at(self._time, bins[firsts], time[firsts])
        np.fmin.at(self._low, bins[firsts], np.fmin.reduceat(values, firsts))
        np.fmax.at(self._high, bins[firsts], np.fmax.reduceat(values, firsts))

    def has(self, column: int) -> bool:
        """Tell whether a column has any value."""
        return not np.isnan(self._low[:, column]).all()

    def extremes(self, column: int) -> tuple[float, float]:
        """Return a column's least and greatest value, or NaNs."""
        return np.fmin.reduce(self._low[:, column]), np.fmax.reduce(self._high[:, column])

    def line(self, column: int, broken: bool = True) -> tuple[Vector, Vector]:
        """Return times and values of a line through both extremes of every bin.

        Args:
            broken: Put a NaN wherever samples are missing, so that a plot shows the gap.
        """
        used = ~np.isnan(self._time)
        time, low, high = self._time[used], self._low[used, column], self._high[used, column]
        falling = np.diff(low + high, prepend=np.nan) < 0
        values = np.where(falling, [high, low], [low, high]).T.ravel()
        steps = np.diff(time)
        if not broken or not len(steps):
            return time.repeat(2), values
        gaps = 2 + 2 * np.flatnonzero(steps > 5 * max(float(np.median(steps)), self._width))
        return np.insert(time.repeat(2), gaps, np.nan), np.insert(values, gaps, np.nan)

    def _widen(self) -> None:
        self._width *= 2
        for bins, pick in ((self._time, np.fmin), (self._low, np.fmin), (self._high, np.fmax)):
            bins[: BINS // 2] = pick(bins[::2], bins[1::2])
            bins[BINS // 2 :] = np.nan


class Trace(Envelope):
    """An envelope that also keeps its last seconds, for a closer look.

    Attributes:
        end: The latest time so far.
    """

    def __init__(self, columns: int) -> None:
        super().__init__(columns)
        self._columns = columns
        self._recent: deque[tuple[Vector, Matrix]] = deque()
        self.end = -np.inf

    def add(self, time: Vector, values: Matrix) -> None:
        """Take in a row of values for each time in s."""
        super().add(time, values)
        if len(time):
            self.end = max(self.end, time.max())
            self._recent.append((time, values))
        while len(self._recent) > 1 and (
            self._recent[0][0].max() < self.end - TAIL_SECONDS
            or sum(rows.size for _, rows in self._recent) > _TAIL_VALUES + values.size
        ):
            self._recent.popleft()

    def between(self, start: float, end: float) -> Envelope:
        """Return the envelope of the recent samples from `start` to `end`."""
        tail = Envelope(self._columns)
        for time, values in self._recent:
            inside = (start <= time) & (time <= end)
            tail.add(time[inside], values[inside])
        return tail
