"""The points that a user wants the arm to pass, checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.errors import InputError

MAX_POINTS = 1_000_000
# Within these two bounds, in SI units, no coefficient of a spline overflows.
MAX_VALUE = 1e9
MIN_INTERVAL = 1e-6

Rows = Sequence[Sequence[float]]


class PointError(InputError):
    """One point of a trajectory is wrong. `index` counts from 0, as a message's array does."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index = index
        self.problem = problem

    def __str__(self) -> str:
        return f"point {self.index}: {self.problem}"


@dataclass(frozen=True, eq=False)
class Waypoints:
    """Times in s from the start, each with a row in rad, rad/s and rad/s², in our joint order.

    Attributes:
        notes: For those of a file, a sentence on each thing that was assumed, changed or left out.
    """

    times: Vector
    positions: Matrix
    velocities: Matrix | None = None
    accelerations: Matrix | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def from_named(
        cls,
        joints: Sequence[str],
        names: Sequence[str],
        times: Sequence[float],
        positions: Rows,
        velocities: Rows = (),
        accelerations: Rows = (),
    ) -> "Waypoints":
        """Check the fields of a `JointTrajectory`, and put its columns in the order of `joints`.

        Args:
            joints: The joints that we control.
            names: The joints of the columns, in any order.
            times: Each point's time from the start, in s.
            positions, velocities, accelerations: One row for each point. The rows of the last two
                may all be empty.
        """
        order = column_order(joints, names)
        stamps = np.array(times, float)
        places = _table("positions", positions, len(stamps), order)
        speeds, accelerated = (
            _table(field, rows, len(stamps), order) if any(len(row) for row in rows) else None
            for field, rows in (("velocities", velocities), ("accelerations", accelerations))
        )
        return cls(stamps, places, speeds, accelerated).checked(joints)

    def as_arrays(self, joints: Sequence[str]) -> "Waypoints":
        """Return a checked copy of points that a caller may have given as lists."""
        try:
            times = np.array(self.times, float).reshape(len(self.times))
            tables = [
                None if table is None else np.array(table, float)
                for table in (self.positions, self.velocities, self.accelerations)
            ]
        except (TypeError, ValueError):
            tables = [None]
        shapes = {table.shape for table in tables if table is not None}
        if tables[0] is None or shapes != {(len(times), len(joints))}:
            raise InputError(
                "waypoints need a list of times, and for each time a row with one number for "
                f"each of {', '.join(joints)}."
            )
        return Waypoints(times, tables[0], tables[1], tables[2]).checked(joints)

    def checked(self, joints: Sequence[str]) -> "Waypoints":
        """Return these points, or raise an `InputError` that says why they make no trajectory."""
        if not 0 < len(self.times) <= MAX_POINTS:
            raise InputError(
                f"it has {len(self.times):,} points. A trajectory has 1 to {MAX_POINTS:,}."
            )
        if self.accelerations is not None and self.velocities is None:
            raise InputError("it has accelerations but no velocities. Give both, or neither.")
        _check_range(self.times[:, None], ["the time"])
        for quantity, table in (
            ("position", self.positions),
            ("velocity", self.velocities),
            ("acceleration", self.accelerations),
        ):
            if table is not None:
                _check_range(table, [f"the {quantity} of {joint}" for joint in joints])
        if self.times[0] < 0:
            raise PointError(0, f"the time {self.times[0]:g} s is negative.")
        early = np.flatnonzero(np.diff(self.times) < MIN_INTERVAL)
        if len(early):
            before, time = self.times[early[0] : early[0] + 2]
            raise PointError(
                int(early[0]) + 1,
                f"the time {time:.10g} s does not come after {before:.10g} s. "
                "Times must be in order, and increase by 1 µs or more.",
            )
        return self


def column_order(joints: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return where each joint is among the names, or raise `InputError` unless they match."""
    columns: dict[str, int] = {}
    for column, name in enumerate(names):
        if name not in joints:
            raise InputError(
                f'unknown joint "{name[:100]}". The controlled joints are {", ".join(joints)}.'
            )
        if columns.setdefault(name, column) != column:
            raise InputError(f"it names the joint {name} twice.")
    if missing := [joint for joint in joints if joint not in columns]:
        raise InputError(
            f"it lacks {', '.join(missing)}. Name every controlled joint, "
            "or control fewer with the setting `joints`."
        )
    return [columns[joint] for joint in joints]


def _table(field: str, rows: Rows, points: int, order: list[int]) -> Matrix:
    if len(rows) != points:
        raise InputError(f"it has {points} times and {len(rows)} rows of {field}.")
    for index, row in enumerate(rows):
        if len(row) != len(order):
            rule = "" if field == "positions" else f" Give {field} at every point, or at none."
            raise PointError(index, f"it has {len(row)} {field} for {len(order)} joints.{rule}")
    # Unlike one call of np.array, a generator lets a control loop's thread run meanwhile.
    values = np.fromiter(chain.from_iterable(row for row in rows), float, points * len(order))
    return values.reshape(points, len(order))[:, order]


def _check_range(table: Matrix, labels: list[str]) -> None:
    inside = np.abs(table) <= MAX_VALUE
    if not inside.all():
        index, column = divmod(int(inside.argmin()), len(labels))
        raise PointError(
            index,
            f"{labels[column]} is {str(table[index, column]).replace('nan', 'NaN')}. "
            f"It must be a finite number within ±{MAX_VALUE:g}.",
        )
