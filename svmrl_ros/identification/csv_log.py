"""Reading a log from a CSV file."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from svmrl_ros.errors import InputError
from svmrl_ros.files import check_file, naming
from svmrl_ros.identification.log import Growing, Log, SignalBuilder, finished
from svmrl_ros.motion.csv_columns import AMPERES, Column, ColumnTitles, scales
from svmrl_ros.motion.csv_table import CsvTable

MAX_MEGABYTES = 20_000
# A time that falls back by more than the first, in s, starts anew after a gap of the second.
RESTART_SECONDS, GAP_SECONDS = 0.05, 10.0
_QUANTITIES = "position", "effort", "current"


def read_csv_log(path: Path, joints: Sequence[str], progress: Callable[[int], object]) -> Log:
    """Return what a table holds of these joints. `progress` is given the bytes as they are read."""
    check_file(path, "log", MAX_MEGABYTES)
    with naming(path):
        table = CsvTable(path, "log", joints, _log_columns, gaps=True)
        factors, columns = scales(table.columns), table.columns
        builders = {
            quantity: {c.joint: SignalBuilder() for c in columns if c.quantity == quantity}
            for quantity in _QUANTITIES
        }
        place = [column.quantity for column in columns].index("time")
        times, clocks, last, shown = Growing(), Growing(), None, 0
        for values, _ in table.blocks():
            values = values[np.abs(values[:, place]) < 1e30] * factors
            progress(table.characters - shown)
            shown = table.characters
            if len(time := values[:, place]):
                last_time, last_clock = last or (time[0], 0.0)
                steps = np.diff(time, prepend=last_time)
                steps[(steps < -RESTART_SECONDS) | (steps > GAP_SECONDS)] = GAP_SECONDS
                times.add(time)
                clocks.add(clock := last_clock + np.cumsum(steps))
                last = time[-1], clock[-1]
                for column, numbers in zip(columns, values.T, strict=True):
                    if column.joint:
                        builders[column.quantity][column.joint].add(clock, numbers)
    positions, torques, currents = map(finished, builders.values())
    amperes = {c.joint for c in columns if c.quantity == "effort" and c.unit in AMPERES}
    amperes |= currents.keys() - torques.keys()
    return Log(str(path), times.finish(), clocks.finish(), positions, currents | torques, amperes)


def _log_columns(titles: ColumnTitles, row: Sequence[str]) -> dict[int, Column]:
    columns = titles.columns(row, _QUANTITIES)
    if not any(column.quantity == "position" for column in columns.values()):
        raise InputError(
            f"no column is named after a joint of the URDF: {', '.join(titles.joints)}. "
            "Is it another arm's URDF? Otherwise rename the columns."
        )
    return columns
