"""Reading waypoints from a table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from svmrl_ros.errors import InputError
from svmrl_ros.files import check_file, naming
from svmrl_ros.motion.csv_columns import QUANTITIES, ColumnTitles, scales
from svmrl_ros.motion.csv_table import CsvTable
from svmrl_ros.motion.waypoints import MAX_POINTS, PointError, Waypoints

MAX_MEGABYTES = 100
_KIND = "trajectory file"


def read_waypoints(path: Path | str, joints: Sequence[str]) -> Waypoints:
    """Return the rows of a CSV file as waypoints whose time starts at 0."""
    check_file(path := Path(path), _KIND, MAX_MEGABYTES)
    with naming(path):
        if path.read_bytes().count(b"\n") > 2 * MAX_POINTS:
            raise InputError(f"it has more rows than the limit of {MAX_POINTS:,}.")
        table = CsvTable(path, _KIND, joints, ColumnTitles.trajectory_columns)
        values, lines = map(np.concatenate, zip(*table.blocks(), strict=True))
        factors = scales(table.columns)
        # The first time comes off before scaling, so that a clock's large count keeps its digits.
        place = {column[:2]: index for index, column in enumerate(table.columns)}
        times = values[:, place["time", ""]]
        with np.errstate(all="ignore"):
            times -= np.nan_to_num(times[0], posinf=0.0, neginf=0.0)
            values *= factors
        tables = {
            quantity: values[:, [place[quantity, joint] for joint in joints]]
            for quantity in QUANTITIES
            if (quantity, joints[0]) in place
        }
        try:
            return Waypoints(
                times.copy(), tables["position"], tables.get("velocity"), tables.get("acceleration")
            ).checked(joints)
        except PointError as error:
            raise InputError(f"line {lines[error.index]}: {error.problem}") from None
