"""Tables of numbers in bounded memory, as a script or a spreadsheet saves them."""

import csv
import io
import math
import re
import reprlib
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.files import opened_text, replacing
from svmrl_ros.motion.csv_columns import Column, ColumnTitles, is_unit, unit_of

MAX_COLUMNS = 1000
MAX_LINE_LENGTH = 100_000
MAX_TITLE_LINES = 100
BLOCK_CHARACTERS = 2_000_000

_WRITTEN_ROWS = 10_000
_SEPARATORS = ",;\t| "
# A number whose commas or points may all be marks between thousands.
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?!\d)") for mark in ".,"}
_PLAIN = str.maketrans("−", "-", "'’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}")


def write_table(path: Path, titles: Sequence[str], time: Vector, rows: Matrix, digits: int) -> None:
    """Write a column "time" in s and one for each title, whole or not at all."""
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(("time", *titles))
    line = ",".join(["%.6f", *[f"%.{digits}g"] * len(titles)]) + "\n"
    with replacing(path) as stream:
        stream.write(header.getvalue().encode())
        for first in range(0, len(time), _WRITTEN_ROWS):
            block = np.column_stack([x[first : first + _WRITTEN_ROWS] for x in (time, rows)])
            stream.write((line * len(block) % tuple(block.ravel().tolist())).encode())


class CsvTable:
    """The known columns of a CSV file, below its row of titles. Errors leave out its path.

    Args:
        kind: What errors call the file.
        choose: Gives the columns to read for a row of titles, by their index.
        gaps: An empty cell is NaN, and no error.

    Attributes:
        characters: How many `blocks` has read.
    """

    def __init__(
        self,
        path: Path,
        kind: str,
        joints: Sequence[str],
        choose: Callable[[ColumnTitles, Sequence[str]], dict[int, Column]],
        gaps: bool = False,
    ) -> None:
        self._path, self._kind, self._gaps, self.characters = path, kind, gaps, 0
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
            found = choose(column_titles, self._titles)
        except InputError as error:
            raise InputError(f"line {self._header}: {error}") from None
        self._indices, self.columns = list(found), list(found.values())
        for line, cells in islice(self._all_rows(), 1):
            if any(cells) and all(is_unit(cell) or not unit_of(cell) for cell in cells):
                self._header = line
                self.columns = [
                    Column(quantity, joint, unit_of(cell) or unit)
                    for (quantity, joint, unit), cell in zip(self.columns, cells, strict=True)
                ]

    def blocks(self) -> Iterator[tuple[Matrix, Sequence[int]]]:
        """Yield the known columns and the line of each row, some thousand rows at a time."""
        mark, empty = self._decimal_mark(), True
        for before, lines in self._line_blocks(self._header):
            self.characters += sum(map(len, lines))
            if mark == "." and (plain := self._plain_numbers(lines)) is not None:
                yield plain, range(before + 1, before + 1 + len(lines))
            elif rows := list(self._rows(before, lines)):
                numbers = [self._numbers(line, cells, mark) for line, cells in rows]
                yield np.array(numbers), [line for line, _ in rows]
            else:
                continue
            empty = False
        if empty:
            raise InputError("it has no rows of numbers below the names of its columns.")

    def _line_blocks(self, skipped: int) -> Iterator[tuple[int, list[str]]]:
        """Yield the lines after the first few in blocks, each with the number before it."""
        before = 0
        with opened_text(self._path, self._kind) as file:
            while text := file.read(BLOCK_CHARACTERS) + file.readline(MAX_LINE_LENGTH + 1):
                # A quoted cell may go on in the next line.
                for _ in range(MAX_TITLE_LINES):
                    if '"' not in text or text.count('"') % 2 == 0:
                        break
                    text += file.readline(MAX_LINE_LENGTH + 1)
                # A logger that was killed may have left half a number.
                text = text.rstrip("eE+-") if self._gaps and before + text.count("\n") else text
                lines = text.removesuffix("\n").split("\n")
                if max(map(len, lines)) > MAX_LINE_LENGTH:
                    number = before + 1 + lines.index(max(lines, key=len))
                    raise InputError(f"line {number} has over {MAX_LINE_LENGTH:,} characters.")
                yield max(before, skipped), lines[max(skipped - before, 0) :]
                before += len(lines)

    def _header_candidates(
        self, column_titles: ColumnTitles
    ) -> Iterator[tuple[int, int, str, list[str]]]:
        _, lines = next(self._line_blocks(0), (0, []))
        for number, line in enumerate(lines[:MAX_TITLE_LINES], start=1):
            for separator in _SEPARATORS:
                if line.count(separator) < MAX_COLUMNS:
                    cells = line.strip("#% ")
                    titles = next(csv.reader([cells], delimiter=separator, skipinitialspace=True))
                    known = [column_titles.column(title) for title in titles]
                    # A sentence above the table may well hold some of the words.
                    if separator != " " or len({*known} - {None}) == len(titles):
                        yield len({*known} - {None}), number, separator, titles

    def _plain_numbers(self, lines: list[str]) -> Matrix | None:
        """Return what NumPy reads, which is ten times quicker, if each line is a plain row."""
        separator, marks = self._separator, len(self._titles) - 1
        if lines and all(line.count(separator) == marks for line in lines):
            with suppress(ValueError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                numbers = np.loadtxt(lines, delimiter=separator, usecols=self._indices, ndmin=2)
                return numbers if len(numbers) == len(lines) else None
        return None

    def _all_rows(self) -> Iterator[tuple[int, list[str]]]:
        for block in self._line_blocks(self._header):
            yield from self._rows(*block)

    def _rows(self, before: int, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Yield the line and the known cells of each row that is neither blank nor a comment."""
        lines = ("" if line.startswith("#") and line[1:2] in "# " else line for line in lines)
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        width = len(self._titles)
        try:
            for cells in reader:
                line = before + reader.line_num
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
            raise InputError(f"line {before + reader.line_num}: {error}.") from None

    def _numbers(self, line: int, cells: list[str], mark: str) -> list[float]:
        if mark == ".":
            with suppress(ValueError):
                return list(map(float, cells))
        return [self._number(line, column, cell, mark) for column, cell in enumerate(cells)]

    def _decimal_mark(self) -> str:
        """Return the mark of the first number that can be read in only one way."""
        doubtful = None
        for line, cells in self._all_rows():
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
        if self._gaps and not cell.strip():
            return math.nan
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
