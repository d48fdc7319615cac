"""Reading a log from a CSV file."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from svmrl_ros.files import check_file, naming
from svmrl_ros.identification.log import Growing, Log, SignalBuilder, finished
from svmrl_ros.motion.csv_columns import Wanted
from svmrl_ros.motion.csv_table import CsvTable
from svmrl_ros.motion.csv_units import AMPERES

MAX_MEGABYTES = 20_000
# A time that falls back by more than the first, in s, starts anew after a gap of the second.
RESTART_SECONDS, GAP_SECONDS = 0.05, 10.0
_QUANTITIES = "position", "effort", "current"


def read_csv_log(
    path: Path,
    prismatic: Mapping[str, bool],
    numbered: Sequence[str],
    progress: Callable[[int], object],
) -> Log:
    """Return what a table holds of an arm's joints.

    Args:
        prismatic: For each joint, whether it slides.
        numbered: The joints that q1, q2 and so on stand for.
        progress: It is given the bytes as they are read.
    """
    check_file(path, "log", MAX_MEGABYTES)
    with naming(path):
        table = CsvTable(
            path, "log", Wanted(list(prismatic), _QUANTITIES, prismatic, numbered, True)
        )
        columns = table.layout.columns
        builders = {
            quantity: {c.joint: SignalBuilder() for c in columns if c.quantity == quantity}
            for quantity in _QUANTITIES
        }
        times, clocks, last, shown = Growing(), Growing(), None, 0
        for _, ticks, values in table.blocks():
            used = (np.abs(ticks) < 1e30) & ~np.isnan(values).all(axis=1)
            progress(table.characters - shown)
            shown = table.characters
            if len(time := ticks[used] * table.tick):
                last_time, last_clock = last or (time[0], 0.0)
                steps = np.diff(time, prepend=last_time)
                steps[(steps < -RESTART_SECONDS) | (steps > GAP_SECONDS)] = GAP_SECONDS
                clock = last_clock + np.cumsum(steps)
                # Several rows may hold the joints of one time.
                fresh = np.append(last is None or steps[0] != 0, steps[1:] != 0)
                times.add(time[fresh])
                clocks.add(clock[fresh])
                last = time[-1], clock[-1]
                for column, numbers in zip(columns, values[used].T, strict=True):
                    builders[column.quantity][column.joint].add(clock, numbers)
    positions, torques, currents = map(finished, builders.values())
    amperes = {c.joint for c in columns if c.quantity == "effort" and c.unit in AMPERES}
    amperes |= currents.keys() - torques.keys()
    log = Log(str(path), times.finish(), clocks.finish(), positions, currents | torques, amperes)
    log.problems = table.layout.notes
    return log
