"""From the rows of a logger, with their repeats and empty cells, to one for each time."""

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.errors import InputError
from svmrl_ros.motion.csv_table import Rows
from svmrl_ros.motion.smoothing import JUMP, TOLERANCE
from svmrl_ros.motion.waypoints import MIN_INTERVAL

# A row that goes back by up to this many s is left out, as one that came late.
LATE_SECONDS = 0.05
# A joint's positions may be missing for this many s.
FILL_SECONDS = 0.5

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


def with_positions(rows: Rows, positions: Mask) -> Rows:
    """Drop the rows that are for other topics."""
    return _kept(rows, np.isfinite(rows.ticks) & ~np.isnan(rows.values[:, positions]).all(axis=1))


def without_gaps(rows: Rows, positions: Mask) -> Rows:
    """Drop the rows that are repeated or late, and fill short runs of empty cells."""
    rows = _in_order(with_positions(rows, positions), positions)
    known = ~np.isnan(rows.values[:, positions])
    if known.any(axis=0).all():
        # It starts once every joint has had a value, and ends with the first to fall silent.
        ticks, numbers = rows.ticks, np.arange(len(known))
        first, last = known.argmax(axis=0).max(), len(known) - 1 - known[::-1].argmax(axis=0).max()
        early = (numbers < first) & (ticks[first] - ticks[0] <= FILL_SECONDS)
        late = (numbers > last) & (ticks[-1] - ticks[last] <= FILL_SECONDS)
        rows = _kept(rows, ~(early | late))
    for track, is_position in zip(rows.values.T, positions, strict=True):
        if 0 < (empty := np.isnan(track)).sum() < len(track):
            times, given = rows.ticks[empty], rows.ticks[~empty]
            after = given.searchsorted(times)
            gaps = np.append(given, np.inf)[after] - np.append(-np.inf, given)[after]
            filled = np.interp(times, given, track[~empty])
            track[empty] = np.where(is_position & (gaps > FILL_SECONDS), np.nan, filled)
    return rows


def _in_order(rows: Rows, positions: Mask) -> Rows:
    """Drop the rows that repeat a time or come a little late, unless they lie off the path."""
    ahead = rows.ticks - np.maximum.accumulate(np.append(-np.inf, rows.ticks))[:-1]
    wanted = (ahead >= MIN_INTERVAL) | (ahead < -LATE_SECONDS)
    if wanted.all():
        return rows
    kept, dropped = _kept(rows, wanted), _kept(rows, ~wanted)
    for track, others in zip(kept.values.T[positions], dropped.values.T[positions], strict=True):
        if (given := ~np.isnan(track)).any():
            off = np.abs(others - np.interp(dropped.ticks, kept.ticks[given], track[given]))
            for line in dropped.lines[off > JUMP][:1]:
                raise InputError(
                    f"line {line}: an earlier row has this time or a later one, and other "
                    "positions. Each row needs its own time."
                )
    return kept


def _kept(rows: Rows, wanted: Mask) -> Rows:
    return rows if wanted.all() else Rows._make(array[wanted] for array in rows)
