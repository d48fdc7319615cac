"""Finding a table's row of titles, and what separates its cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from svmrl_ros.errors import InputError
from svmrl_ros.motion.csv_layouts import ECHO_TITLES
from svmrl_ros.motion.csv_numbers import is_number
from svmrl_ros.motion.csv_titles import Title, Titles

MAX_COLUMNS = 5000
MAX_TITLE_LINES = 100
# Reading more titles than this in search of the best row would take seconds.
_MAX_TITLES = 4 * MAX_COLUMNS
_SEPARATORS = ",;\t| "


class Header(NamedTuple):
    """A row of titles. `line` counts from 1, and is the last one before the numbers."""

    line: int
    separator: str
    titles: list[str]
    meanings: dict[int, Title]


def find_header(lines: Sequence[str], joints: Sequence[str]) -> Header:
    """Return the row that names the most things among a file's first lines."""
    best = max(_candidates(lines[: MAX_TITLE_LINES + 2], Titles(joints)), key=_merit, default=None)
    if best is None or not best.meanings:
        wide = any(line.count(mark) >= MAX_COLUMNS for line in lines[:1] for mark in _SEPARATORS)
        raise InputError(
            f"it has more columns than the limit of {MAX_COLUMNS:,}."
            if wide
            else f"none of its first {MAX_TITLE_LINES} lines names the columns. "
            f"It needs a row such as: time,{','.join(joints)}"
        )
    return best


def _merit(header: Header) -> tuple[int, bool]:
    things = {title[:3] for title in header.meanings.values()}
    return len(things), header.separator != " "


def _candidates(lines: Sequence[str], titles: Titles) -> Iterator[Header]:
    budget, titled = _MAX_TITLES, False
    for number, line in enumerate(lines[:MAX_TITLE_LINES], start=1):
        for separator in _SEPARATORS:
            if not 0 < line.count(separator) < min(MAX_COLUMNS, budget):
                continue
            row = _cells(line.strip("#% "), separator)
            if _is_echo(row, titles.joints):
                if not titled:
                    yield _header(number - 1, separator, ECHO_TITLES, Titles(()))
                return
            budget -= sum(not is_number(cell) for cell in row)
            header = _header(number, separator, row, titles)
            # A sentence above the table may well hold some of the words.
            if separator != " " or _fits(header, lines[number:]):
                titled |= any(title.quantity == "position" for title in header.meanings.values())
                yield header


def _header(line: int, separator: str, row: list[str], titles: Titles) -> Header:
    texts = {i: cell for i, cell in enumerate(row) if not is_number(cell) or cell in titles.joints}
    meanings = {i: title for i, text in texts.items() if (title := titles.read(text))}
    return Header(line, separator, row, meanings)


def _cells(line: str, separator: str) -> list[str]:
    # Between spaces, a unit in brackets belongs to the title before it.
    line = re.sub(r"(?<=\S) +(?=[(\[])", "", line) if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _is_echo(row: Sequence[str], joints: Sequence[str]) -> bool:
    """Tell whether a row is a message: two whole numbers, a frame, and then names of joints."""
    if len(row) < 5 or not (row[0].isdecimal() and row[1].isdecimal()):
        return False
    return not set(joints).isdisjoint(row[3:]) and not is_number(row[3]) and row[0] not in joints


def _fits(header: Header, below: Sequence[str]) -> bool:
    """Tell whether titles that spaces separate are as many as the cells of a row of numbers."""
    rows = (_cells(line.strip(), " ") for line in below if line.strip()[:1] in "+-.0123456789")
    return len(header.meanings) > 1 and (
        len(header.meanings) == len(header.titles)
        or any(len(row) == len(header.titles) for row in rows)
    )
