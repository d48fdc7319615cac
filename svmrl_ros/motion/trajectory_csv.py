"""Reading waypoints from a table, and writing them to one."""

import csv
import os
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
_BAG_ENDINGS = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", "metadata.yaml")


def is_bag(path: Path) -> bool:
    """Tell whether a trajectory is given as a recording, and not as a table."""
    # Path.is_dir raises on overlong names.
    return os.path.isdir(path) or path.name.endswith(_BAG_ENDINGS)  # noqa: PTH112


def write_waypoints(path: Path, waypoints: Waypoints, joints: Sequence[str]) -> None:
    """Write times and positions with all their digits."""
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = np.column_stack((waypoints.times, waypoints.positions)).tolist()
        csv.writer(file).writerows([["time", *joints], *rows])


def read_waypoints(path: Path | str, joints: Sequence[str]) -> Waypoints:
    """Return the rows of a CSV file as waypoints whose time starts at 0."""
    if is_bag(path := Path(path)):
        raise InputError(
            f"{path}: a folder or a bag is no {_KIND}. `svmrl run`, `svmrl control` and "
            "`read_replay` can replay a bag."
        )
    check_file(path, _KIND, MAX_MEGABYTES)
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
