"""Reading waypoints from a table, and writing them to one."""

import csv
import math
import os
import reprlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.errors import InputError
from svmrl_ros.files import check_file, naming
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.motion.csv_columns import Wanted, listed
from svmrl_ros.motion.csv_layouts import unread_note
from svmrl_ros.motion.csv_rows import in_seconds, merged, with_positions, without_gaps
from svmrl_ros.motion.csv_table import CsvTable, Rows
from svmrl_ros.motion.csv_units import MOTION, Column
from svmrl_ros.motion.smoothing import JumpError, glitches, is_sampled, smoothed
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


def read_waypoints(path: Path | str, joints: ArmModel | Sequence[str]) -> Waypoints:
    """Return the rows of a CSV file as waypoints whose time starts at 0.

    A recorded path is smoothed. The waypoints' `notes` say how far, and what was left out.

    Args:
        joints: The arm's model. Given only its joints' names, a unit cannot be checked against its
            joint, and an angle that wraps round is a jump.
    """
    if is_bag(path := Path(path)):
        raise InputError(
            f"{path}: a folder or a bag is no {_KIND}. `svmrl run`, `svmrl control` and "
            "`read_replay` can replay a bag."
        )
    check_file(path, _KIND, MAX_MEGABYTES)
    model, names = (joints, joints.joints) if isinstance(joints, ArmModel) else (None, joints)
    prismatic = dict(zip(names, model.prismatic.tolist(), strict=True)) if model else {}
    with naming(path):
        if path.read_bytes().count(b"\n") > 2 * MAX_POINTS:
            raise InputError(f"it has more rows than the limit of {MAX_POINTS:,}.")
        others = model.other_joints if model else ()
        table = CsvTable(path, _KIND, Wanted(names, MOTION, prismatic, names, others=others))
        rows = Rows._make(map(np.concatenate, zip(*table.blocks(), strict=True)))
        rows, layout = in_seconds(rows, table.tick), table.layout
        positions = np.array([column.quantity == "position" for column in layout.columns])
        rows = rows if layout.first_name is None else merged(rows, positions)
        rows = with_positions(rows, positions) if unread_note(layout) else rows
        rows = without_gaps(rows, positions) if is_sampled(rows.ticks) else rows
        try:
            points = _waypoints(rows, layout.columns, names).checked(names)
        except PointError as error:
            raise InputError(f"line {rows.lines[error.index]}: {error.problem}") from None
        if model:
            _check_radians(points, layout.columns, model)
        if is_sampled(points.times):
            points = _denoised(points, rows.lines, names, model)
    notes = (*layout.notes, *unread_note(layout), *points.notes)
    return replace(points, times=points.times - points.times[0], notes=notes)


def _waypoints(rows: Rows, columns: Sequence[Column], joints: Sequence[str]) -> Waypoints:
    """Return the quantities that have any number, which each joint then needs in every row."""
    for line in rows.lines[np.isnan(rows.ticks)][:1]:
        raise InputError(f"line {line}: the time is empty or NaN. Every row needs one.")
    empty = np.isnan(rows.values)
    place = {column[:2]: i for i, column in enumerate(columns) if not empty[:, i].all()}
    tables = {}
    for quantity in MOTION:
        missing = [joint for joint in joints if (quantity, joint) not in place]
        if missing and (quantity == "position" or len(missing) < len(joints)):
            raise InputError(
                f"it has no {quantity} of {', '.join(missing)}. "
                + (
                    "Give that of every controlled joint, or control fewer with --joints."
                    if quantity == "position"
                    else f"Add a column such as {missing[0]}_{quantity}, or remove the others'."
                )
            )
        if not missing:
            order = [place[quantity, joint] for joint in joints]
            for row, joint in np.argwhere(empty[:, order])[:1]:
                raise InputError(
                    f"line {rows.lines[row]}, column {reprlib.repr(columns[order[joint]].title)}: "
                    "the cell is empty or NaN. Every row needs a number there."
                )
            tables[quantity] = rows.values[:, order]
    return Waypoints(
        rows.ticks, tables["position"], tables.get("velocity"), tables.get("acceleration")
    )


def _check_radians(points: Waypoints, columns: Sequence[Column], model: ArmModel) -> None:
    """Name degrees and millimetres, where a limit or a jump would be blamed."""
    beyond = np.maximum(model.lower - points.positions, points.positions - model.upper).max(axis=0)
    far = (beyond > math.pi * model.scales) & (model.lower < model.upper)
    for column in columns:
        joint = model.joints.index(column.joint)
        if column.quantity == "position" and not column.unit and far[joint]:
            track, unit = points.positions[:, joint], "mm" if model.prismatic[joint] else "deg"
            raise InputError(
                f"{column.joint} reaches {track[np.abs(track).argmax()]:.4g}, far past its "
                f"position limits of {model.lower[joint]:.4g} and {model.upper[joint]:.4g}. "
                f"If that is in {unit}, give each title its unit, as in {column.title} ({unit})."
            )


def _denoised(
    points: Waypoints, lines: NDArray[np.intp], joints: Sequence[str], model: ArmModel | None
) -> Waypoints:
    scales, notes = model.scales if model else np.ones(len(joints)), []
    if model:
        turning = points.positions[:, model.continuous]
        points.positions[:, model.continuous] = np.unwrap(turning, axis=0)
    if (wild := glitches(points.times, points.positions, scales)).any():
        notes.append(f"Lines left out as glitches: {listed(map(str, lines[wild]))}.")
        points, lines = Waypoints(points.times[~wild], points.positions[~wild]), lines[~wild]
    try:
        smooth, deviation = smoothed(points, scales)
    except JumpError as error:
        raise InputError(
            f"line {lines[error.index]}: {joints[error.joint]} jumps, {error.distance:.2g} off any "
            "smooth path. Remove the wrong rows, or if these are degrees add (deg) to the titles."
        ) from None
    if deviation.any():
        joint = int((deviation / scales).argmax())
        notes.append(
            f"Its rounding and noise are smoothed away, which moves {joints[joint]} the most: by "
            f"up to {deviation[joint]:.2g} {'m' if model and model.prismatic[joint] else 'rad'}."
        )
    elif points.velocities is not None and smooth.velocities is None:
        notes.append("Its velocities do not suit its positions, and are left out.")
    elif points.accelerations is not None and smooth.accelerations is None:
        notes.append("Its accelerations do not suit its velocities, and are left out.")
    return replace(smooth, notes=tuple(notes))
