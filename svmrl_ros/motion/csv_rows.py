"""From the rows of a logger, with their repeats and empty cells, to one for each time."""

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.errors import InputError
from svmrl_ros.motion.csv_table import Rows
from svmrl_ros.motion.smoothing import TOLERANCE
from svmrl_ros.motion.waypoints import MIN_INTERVAL

# A row that goes back by up to this many s is left out, as one that came late.
LATE_SECONDS = 0.05

Mask = NDArray[np.bool_]


def in_seconds(rows: Rows, tick: float) -> Rows:
    """Return rows whose ticks are s from the first."""
    # The first time comes off before scaling, so that a clock's large count keeps its digits.
    with np.errstate(all="ignore"):
        first = np.nan_to_num(rows.ticks[0], posinf=0.0, neginf=0.0)
        return rows._replace(ticks=(rows.ticks - first) * tick)


def merged(rows: Rows, positions: Mask) -> Rows:
    """Join the rows that hold different joints at one time. `positions` marks their columns."""
    with np.errstate(all="ignore"):
        starts = np.flatnonzero(np.diff(rows.ticks, prepend=np.nan) != 0)
        low, high = (extreme.reduceat(rows.values, starts) for extreme in (np.fmin, np.fmax))
        for first in starts[(high - low > TOLERANCE)[:, positions].any(axis=1)][:1]:
            raise InputError(
                f"line {rows.lines[first]}: later rows have the same time and other positions. "
                "Each row needs its own time, and a message a stamp."
            )
    return Rows(rows.lines[starts], rows.ticks[starts], high)


def without_gaps(rows: Rows, positions: Mask) -> Rows:
    """Drop the rows that are for other topics, repeated or late, and fill empty cells."""
    rows = _kept(rows, np.isfinite(rows.ticks) & ~np.isnan(rows.values[:, positions]).all(axis=1))
    ahead = rows.ticks - np.maximum.accumulate(np.append(-np.inf, rows.ticks))[:-1]
    rows = _kept(rows, (ahead >= MIN_INTERVAL) | (ahead < -LATE_SECONDS))
    known = ~np.isnan(rows.values[:, positions])
    if known.any(axis=0).all():
        # It starts once every joint has had a value, and ends with the first to fall silent.
        numbers = np.arange(len(known))
        first, after = known.argmax(axis=0).max(), len(known) - known[::-1].argmax(axis=0).max()
        rows = _kept(rows, (first <= numbers) & (numbers < after))
    for track in rows.values.T:
        if 0 < (empty := np.isnan(track)).sum() < len(track):
            track[empty] = np.interp(rows.ticks[empty], rows.ticks[~empty], track[~empty])
    return rows


def _kept(rows: Rows, wanted: Mask) -> Rows:
    return rows if wanted.all() else Rows._make(array[wanted] for array in rows)
