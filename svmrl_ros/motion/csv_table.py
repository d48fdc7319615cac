"""Tables of numbers in bounded memory, as a script, a logger or a spreadsheet saves them."""

import csv
import io
import math
import re
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.files import opened_text, replacing
from svmrl_ros.motion.csv_clock import Clock
from svmrl_ros.motion.csv_columns import Wanted
from svmrl_ros.motion.csv_header import MAX_TITLE_LINES, find_header
from svmrl_ros.motion.csv_layouts import layout_of
from svmrl_ros.motion.csv_numbers import decimal_mark, instant, number
from svmrl_ros.motion.csv_plain import plain_numbers
from svmrl_ros.motion.csv_units import is_unit, scales, unit_of

MAX_LINE_LENGTH = 500_000
BLOCK_CHARACTERS = 2_000_000

_WRITTEN_ROWS = 10_000
_DEGREES = re.compile(r"(\bdeg(ree)?s?\b|°)(?!.?(of.freedom|c\b|celsius))", re.IGNORECASE)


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


class Rows(NamedTuple):
    """Each row's line in the file, its time in ticks, and its values in SI units or NaN."""

    lines: NDArray[np.intp]
    ticks: Vector
    values: Matrix


class _Block(NamedTuple):
    """Some thousand lines, the number of those before them, and the way to those after them."""

    before: int
    lines: list[str]
    later: Iterator[str]


class CsvTable:
    """The wanted columns of a CSV file, below its row of titles. Errors leave out its path.

    Args:
        kind: What errors call the file.

    Attributes:
        layout: Its `columns` are those of each row's values.
        characters: How many `blocks` has read.
        tick: The seconds in a unit of the rows' time, once `blocks` has begun.
    """

    def __init__(self, path: Path, kind: str, wanted: Wanted) -> None:
        self._path, self._kind, self.characters, self.tick = path, kind, 0, 1.0
        first = next((block.lines for block in self._line_blocks(0)), [])
        self._header, self._separator, self._titles, meanings = find_header(first, wanted.joints)
        try:
            self.layout = layout = layout_of(self._titles, meanings, wanted)
        except InputError as error:
            raise InputError(f"line {self._header}: {error}") from None
        for line, cells in islice(self._all_rows(), 1):
            if any(cells) and all(is_unit(cell) or not unit_of(cell) for cell in cells):
                self._header, units = line, map(unit_of, cells)
                for columns in (layout.clocks, layout.columns):
                    columns[:] = [c._replace(unit=next(units) or c.unit) for c in columns]
        self._check_stray_unit(first[: self._header - 1])
        self._factors = scales(layout.columns, wanted.prismatic)

    def blocks(self) -> Iterator[Rows]:
        """Yield the rows, some thousand at a time."""
        mark, clock = decimal_mark(self._all_rows(), self._separator), None
        count = len(self.layout.clocks)
        placed = np.array([column.quantity == "position" for column in self.layout.columns])
        for block in self._line_blocks(self._header):
            self.characters += sum(map(len, block.lines))
            lines, numbers = self._numbers(block, mark)
            filled = ~np.isnan(numbers).all(axis=1)
            lines, clocks, values = lines[filled], numbers[filled, :count], numbers[filled, count:]
            with np.errstate(all="ignore"):
                if clock is None and (used := ~np.isnan(values[:, placed]).all(axis=1)).any():
                    clock = Clock(self.layout.clocks, clocks[used])
                    self.tick = clock.tick
                rows = clock and Rows(lines, clock.counts(clocks), values * self._factors)
            if rows:
                yield rows
        if clock is None:
            joints = ", ".join(dict.fromkeys(column.joint for column in self.layout.columns))
            raise InputError(f"it has no rows with a position of {joints}.")

    def _check_stray_unit(self, above: Sequence[str]) -> None:
        """Refuse positions without a unit, if the file speaks of one somewhere else."""
        bare = [c for c in self.layout.columns if c.quantity == "position" and not c.unit]
        in_column = any(title.strip().lower() in ("unit", "units") for title in self._titles)
        if bare and (in_column or _DEGREES.search(" ".join(above))):
            where = "a column of units" if in_column else "degrees above its titles"
            raise InputError(
                f"it has {where}, but {bare[0].title} has no unit. Give each title its own, as in "
                f"{bare[0].title} (deg) or {bare[0].title} (rad)."
            )

    def _line_blocks(self, skipped: int) -> Iterator[_Block]:
        """Yield the lines after the first few."""
        before = 0
        with opened_text(self._path, self._kind) as file:
            readline = partial(file.readline, MAX_LINE_LENGTH + 1)

            def later() -> Iterator[str]:
                nonlocal before
                for line in iter(readline, ""):
                    before += 1
                    yield line

            while text := file.read(BLOCK_CHARACTERS) + readline():
                lines = text.removesuffix("\n").split("\n")
                if max(map(len, lines)) > MAX_LINE_LENGTH:
                    line = before + 1 + lines.index(max(lines, key=len))
                    raise InputError(f"line {line} has over {MAX_LINE_LENGTH:,} characters.")
                first, before = before, before + len(lines)
                # A logger that was killed may have left half a number.
                if text.endswith(("e", "E", "+", "-")) and before > MAX_TITLE_LINES:
                    lines[-1] = re.sub(r"(?<![^\s,;|])[-+]?([\d.]+[eE][-+]?)?$", "", lines[-1])
                if lines := lines[max(skipped - first, 0) :]:
                    yield _Block(max(first, skipped), lines, later())

    def _numbers(self, block: _Block, mark: str) -> tuple[NDArray[np.intp], Matrix]:
        plain = plain_numbers(block.lines, self._separator, mark, self.layout)
        if plain is not None:
            return block.before + 1 + np.arange(len(plain)), plain
        rows = list(self._rows(block))
        numbers = [self._row_numbers(line, cells, mark) for line, cells in rows]
        shape = len(rows), len(self.layout.clocks) + len(self.layout.columns)
        return np.array([line for line, _ in rows], np.intp), np.reshape(numbers, shape)

    def _row_numbers(self, line: int, cells: list[str], mark: str) -> list[float]:
        if mark == ".":
            with suppress(ValueError):
                return [float(cell) if cell else math.nan for cell in cells]
        numbers = []
        for cell, column in zip(cells, (*self.layout.clocks, *self.layout.columns), strict=True):
            try:
                numbers.append((number if column.joint else instant)(cell, mark))
            except InputError as error:
                title = reprlib.repr(column.title)
                raise InputError(f"line {line}, column {title}: {error}") from None
        return numbers

    def _all_rows(self) -> Iterator[tuple[int, list[str]]]:
        for block in self._line_blocks(self._header):
            yield from self._rows(block)

    def _rows(self, block: _Block) -> Iterator[tuple[int, list[str]]]:
        """Yield the line and the wanted cells of each row that is neither blank nor a comment."""
        # The reader goes on past the block if its last row ends in the middle of a quoted cell.
        lines = _uncommented(chain(block.lines, block.later))
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        width = self.layout.width
        try:
            while reader.line_num < len(block.lines):
                cells = next(reader)
                line = block.before + reader.line_num
                if not "".join(cells).strip() or _is_repeated(cells, self._titles):
                    continue
                if width and "".join(cells[width:]).strip():
                    raise InputError(
                        f"line {line} has {len(cells)} cells under {width} titles. "
                        "If commas mark the decimals, separate the cells with semicolons."
                    )
                if places := self.layout.places(cells):
                    cells += [""] * (max(len(self._titles) - len(cells), 0) + 1)
                    yield line, [cells[place] for place in places]
        except csv.Error as error:
            raise InputError(f"line {block.before + reader.line_num}: {error}.") from None


def _uncommented(lines: Iterable[str]) -> Iterator[str]:
    return ("" if line.startswith("#") and line[1:2] in "# " else line for line in lines)


def _is_repeated(cells: Sequence[str], titles: Sequence[str]) -> bool:
    """Tell whether a row has the titles again, as in two logs that were joined."""
    return cells[0].strip("#% ") == titles[0].strip() and cells[1:] == titles[1:]
