"""Reading plain rows with NumPy, which is five to ten times quicker than cell by cell."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from svmrl_ros.arrays import Matrix
from svmrl_ros.motion.csv_layouts import ABSENT, Layout


def plain_numbers(lines: list[str], separator: str, mark: str, layout: Layout) -> Matrix | None:
    """Return a row of the layout's clocks and columns for each line, or None if any is not plain.

    Args:
        mark: Of the decimals.
    """
    if (simple := _simplified(lines, separator, mark)) is None:
        return None
    delimiter = None if separator == " " else separator
    numbers = np.full((len(simple), len(layout.clocks) + len(layout.columns)), np.nan)
    try:
        for rows in _alike(simple, delimiter, layout.first_name):
            group = [simple[row] for row in rows] if len(rows) < len(simple) else simple
            cells = group[0].split(delimiter)
            places, names = layout.places(cells), layout.names(cells)
            named = separator.join(names) + separator
            if layout.width not in (0, len(cells)) or (
                len(names) > 1 and not all(named in line for line in group)
            ):
                return None
            if present := [column for column, place in enumerate(places) if place != ABSENT]:
                found = _loaded(group, delimiter, [places[column] for column in present])
                numbers[np.ix_(rows, present)] = found.reshape(len(rows), len(present))
    except (ValueError, IndexError):
        return None
    return numbers


def _simplified(lines: list[str], separator: str, mark: str) -> list[str] | None:
    """Return the lines without quotes and with decimal points, if that changes no cell's bounds."""
    text = "\n".join(lines)
    if text.startswith("#") or "\n#" in text:
        return None
    if '"' not in text and mark == ".":
        return lines
    parts = text.split('"')
    quoted = "".join(parts[1::2])
    if len(parts) % 2 == 0 or separator in quoted or "\n" in quoted:
        return None
    if mark == "," and ("." in text or separator == ","):
        return None
    return "".join(parts).replace(mark, ".").split("\n")


def _alike(lines: Sequence[str], delimiter: str | None, name: int | None) -> Iterable[list[int]]:
    """Group the lines' indices by their number of cells, and by the cell with their first name."""
    groups: dict[object, list[int]] = defaultdict(list)
    for row, line in enumerate(lines):
        width = line.count(delimiter) if delimiter else len(line.split())
        groups[width if name is None else (width, line.split(delimiter, name + 1)[name])].append(
            row
        )
    return groups.values()


def _loaded(lines: list[str], delimiter: str | None, columns: list[int]) -> Matrix:
    """Return these columns, with NaN for an empty cell."""
    text = "\n".join(lines) + "\n"
    if delimiter and (2 * delimiter in text or f"{delimiter}\n" in text):
        empty, filled = 2 * delimiter, f"{delimiter}nan{delimiter}"
        text = text.replace(empty, filled).replace(empty, filled)
        lines = text.replace(f"{delimiter}\n", f"{delimiter}nan\n").split("\n")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.loadtxt(lines, comments=None, delimiter=delimiter, usecols=columns, ndmin=2)
