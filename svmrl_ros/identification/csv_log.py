"""Reading a log from a CSV file."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from svmrl_ros.errors import InputError
from svmrl_ros.files import check_file, naming
from svmrl_ros.identification.log import Log, SignalBuilder, finished
from svmrl_ros.motion.csv_columns import AMPERES, Column, ColumnTitles, scales
from svmrl_ros.motion.csv_table import CsvTable

MAX_MEGABYTES = 20_000
# A time that falls back by more than the first, in s, starts anew after a gap of the second.
RESTART_SECONDS, GAP_SECONDS = 0.05, 10.0


def read_csv_log(path: Path, joints: Sequence[str], progress: Callable[[int], object]) -> Log:
    """Return what a table holds of these joints. `progress` is given the bytes as they are read."""
    check_file(path, "log", MAX_MEGABYTES)
    with naming(path):
        table = CsvTable(path, "log", joints, _log_columns, gaps=True)
        factors, columns = scales(table.columns), table.columns
        builders = {column: SignalBuilder() for column in columns if column.joint}
        place = [column.quantity for column in columns].index("time")
        times, clocks, shown = [np.empty(0)], [np.zeros(1)], 0
        for values, _ in table.blocks():
            values = values[np.abs(values[:, place]) < 1e30] * factors
            progress(table.characters - shown)
            shown = table.characters
            if len(time := values[:, place].copy()):
                steps = np.diff(time, prepend=times[-1][-1] if len(times) > 1 else time[0])
                steps[(steps < -RESTART_SECONDS) | (steps > GAP_SECONDS)] = GAP_SECONDS
                times.append(time)
                clocks.append(clocks[-1][-1] + np.cumsum(steps))
                for column, numbers in zip(columns, values.T, strict=True):
                    if column.joint:
                        builders[column].add(clocks[-1], numbers)
    positions, currents, torques = (
        finished({c.joint: builder for c, builder in builders.items() if c.quantity == quantity})
        for quantity in ("position", "current", "effort")
    )
    amperes = {c.joint for c in columns if c.quantity == "effort" and c.unit in AMPERES}
    amperes |= currents.keys() - torques.keys()
    time, clock = np.concatenate(times), np.concatenate(clocks)[1:]
    return Log(str(path), time, clock, positions, currents | torques, amperes)


def _log_columns(titles: ColumnTitles, row: Sequence[str]) -> dict[int, Column]:
    columns = titles.columns(row, ("position", "effort", "current"))
    if not any(column.quantity == "position" for column in columns.values()):
        raise InputError(
            f"no column is named after a joint of the URDF: {', '.join(titles.joints)}. "
            "Is it another arm's URDF? Otherwise rename the columns."
        )
    return columns
