"""Reading waypoints from a table, as a script or a spreadsheet saves it."""

import csv
import re
import reprlib
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from svmrl_ros.arrays import Matrix
from svmrl_ros.errors import InputError
from svmrl_ros.files import read_text
from svmrl_ros.motion.csv_columns import QUANTITIES, Column, ColumnTitles, is_unit, scales, unit_of
from svmrl_ros.motion.waypoints import MAX_POINTS, PointError, Waypoints

MAX_MEGABYTES = 100
MAX_COLUMNS = 1000
MAX_LINE_LENGTH = 100_000
MAX_TITLE_LINES = 100

_SEPARATORS = ",;\t| "
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
# A number whose commas or points may all be marks between thousands.
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?!\d)") for mark in ".,"}
_PLAIN = str.maketrans("−", "-", "'’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}")


def read_waypoints(path: Path | str, joints: Sequence[str]) -> Waypoints:
    """Return the rows of a CSV file as waypoints whose time starts at 0."""
    text = read_text(Path(path), "trajectory file", MAX_MEGABYTES)
    try:
        table = _Table(text, joints)
        values, lines = table.numbers()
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
        return Waypoints(
            times.copy(), tables["position"], tables.get("velocity"), tables.get("acceleration")
        ).checked(joints)
    except PointError as error:
        raise InputError(f"{path}: line {lines[error.index]}: {error.problem}") from None
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None


class _Table:
    """The known columns of a CSV text, below its row of titles."""

    def __init__(self, text: str, joints: Sequence[str]) -> None:
        if text.count("\n") > 2 * MAX_POINTS:
            raise InputError(f"it has more rows than the limit of {MAX_POINTS:,}.")
        self._text = text
        column_titles = ColumnTitles(joints)
        known, self._header, self._separator, self._titles = max(
            self._header_candidates(column_titles),
            key=lambda found: found[0],
            default=(0, 0, "", []),
        )
        if not known:
            raise InputError(
                f"none of its first {MAX_TITLE_LINES} lines names the columns. "
                f"It needs a row such as: time,{','.join(joints)}"
            )
        try:
            found = column_titles.columns(self._titles)
        except InputError as error:
            raise InputError(f"line {self._header}: {error}") from None
        self._indices, self.columns = list(found), list(found.values())
        for line, cells in islice(self._rows(), 1):
            if any(cells) and all(is_unit(cell) or not unit_of(cell) for cell in cells):
                self._header = line
                self.columns = [
                    Column(quantity, joint, unit_of(cell) or unit)
                    for (quantity, joint, unit), cell in zip(self.columns, cells, strict=True)
                ]

    def numbers(self) -> tuple[Matrix, Sequence[int]]:
        """Return the known columns, and the line of each row."""
        mark = self._decimal_mark()
        values, lines = array("d"), array("l")
        for line, cells in self._rows():
            try:
                row = list(map(float, cells)) if mark == "." else None
            except ValueError:
                row = None
            values.extend(row or [self._number(line, i, c, mark) for i, c in enumerate(cells)])
            lines.append(line)
        if not lines:
            raise InputError("it has no rows of numbers below the names of its columns.")
        return np.frombuffer(values).reshape(len(lines), -1), lines

    def _lines(self) -> Iterator[str]:
        for number, match in enumerate(_LINE.finditer(self._text), start=1):
            if match.end() - match.start() > MAX_LINE_LENGTH:
                raise InputError(f"line {number} has over {MAX_LINE_LENGTH:,} characters.")
            yield match[0]

    def _header_candidates(
        self, column_titles: ColumnTitles
    ) -> Iterator[tuple[int, int, str, list[str]]]:
        for number, line in enumerate(islice(self._lines(), MAX_TITLE_LINES), start=1):
            for separator in _SEPARATORS:
                if line.count(separator) < MAX_COLUMNS:
                    cells = line.strip("#% \n")
                    titles = next(csv.reader([cells], delimiter=separator, skipinitialspace=True))
                    known = {column_titles.column(title) for title in titles} - {None}
                    # A sentence above the table may well hold some of the words.
                    if separator != " " or len(known) == len(titles):
                        yield len(known), number, separator, titles

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line and the known cells of each row that is neither blank nor a comment."""
        lines = (
            "\n" if line.startswith("#") and line[1:2] in "# " else line
            for line in islice(self._lines(), self._header, None)
        )
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        width = len(self._titles)
        try:
            for cells in reader:
                line = self._header + reader.line_num
                if cells == self._titles or not "".join(cells).strip():
                    continue
                if "".join(cells[width:]).strip():
                    raise InputError(
                        f"line {line} has {len(cells)} cells under {width} titles. "
                        "If commas mark the decimals, separate the cells with semicolons."
                    )
                cells += [""] * (width - len(cells))
                yield line, [cells[index] for index in self._indices]
        except csv.Error as error:
            raise InputError(f"line {self._header + reader.line_num}: {error}.") from None

    def _decimal_mark(self) -> str:
        """Return the mark of the first number that can be read in only one way."""
        doubtful = None
        for line, cells in self._rows():
            for cell in cells:
                if "." in cell or "," in cell:
                    mark = max(".,", key=cell.rfind)
                    if not _GROUPED[mark].fullmatch(cell.strip().translate(_PLAIN)):
                        return mark
                    if mark == "," or self._separator == ";":
                        doubtful = doubtful or (line, cell)
        if doubtful:
            raise InputError(
                f"line {doubtful[0]}: {reprlib.repr(doubtful[1])} may have decimals or thousands, "
                "and no other number tells which. Drop the mark, or add a fourth decimal."
            )
        return "."

    def _number(self, line: int, column: int, cell: str, mark: str) -> float:
        other = "," if mark == "." else "."
        text = cell.strip().translate(_PLAIN)
        if grouped := _GROUPED[other].match(text):
            text = grouped[0].replace(other, "") + text[grouped.end() :]
        where = f"line {line}, column {reprlib.repr(self._titles[self._indices[column]])}"
        if not text:
            raise InputError(f"{where}: the cell is empty. Every row needs a number there.")
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            raise InputError(f"{where}: {reprlib.repr(cell)} is not a number.") from None
        if other in text:
            raise InputError(
                f'{where}: {reprlib.repr(cell)} has "{other}" where earlier numbers mark their '
                f'decimals with "{mark}". Use one mark throughout.'
            )
        return value
