"""The time of a table's rows, from whichever of its clocks is best."""

import reprlib
from collections.abc import Sequence

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.motion.csv_units import Column, scale

# The years 2001 to 2096 in s.
_UNIX_TIMES = 1e9, 4e9
# The rows of a logger are at most this many s apart. A unit that makes them slower is wrong.
_LONGEST_INTERVAL = 0.5


class Clock:
    """Takes a message's stamp if it runs, since an arrival jitters, and else the row's time.

    Args:
        columns, first: The columns of the clocks, and their first rows that have a position.

    Attributes:
        tick: The seconds in one count.
    """

    def __init__(self, columns: Sequence[Column], first: Matrix) -> None:
        places = {column.quantity: index for index, column in enumerate(columns)}
        for name in sorted({"stamp", "time"} & places.keys()):
            self._whole, self._fraction = places[name], places.get(f"{name}_fraction")
            counts = self.counts(first)
            if (counts[1:] > 0).all() and len(np.unique(counts)) > 1:
                break
        column, counts = columns[self._whole], np.unique(counts[np.isfinite(counts)])
        self.tick = scale(column)
        if not column.unit and len(counts) > 1 and counts[-1] > 100 * _UNIX_TIMES[1]:
            self.tick = _unix_tick(counts, column.title)

    def counts(self, values: Matrix) -> Vector:
        """Return the time of each row of the clocks' columns, in ticks."""
        if self._fraction is None:
            return values[:, self._whole]
        return np.floor(values[:, self._whole]) + values[:, self._fraction] % 1e9 * 1e-9


def _unix_tick(counts: Vector, title: str) -> float:
    """Return the unit of counts that are too large for seconds."""
    for tick in (1e-3, 1e-6, 1e-9):
        is_date = _UNIX_TIMES[0] < tick * counts[-1] < _UNIX_TIMES[1]
        if is_date and (tick == 1e-9 or tick * np.median(np.diff(counts)) <= _LONGEST_INTERVAL):
            return tick
    raise InputError(
        f"column {reprlib.repr(title)}: {counts[-1]:.6g} is too large for a time in s. "
        "Add its unit to the title: (ms), (us) or (ns)."
    )
