"""Numbers as spreadsheets write them, with either decimal mark."""

import math
import re
import reprlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timezone

from svmrl_ros.errors import InputError

# A number whose commas or points may all be marks between thousands.
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(?!\d)") for mark in ".,"}
_PLAIN = str.maketrans("−", "-", "'’\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}")
_MISSING = {"", "na", "n/a", "null", "none"}
_DATE = re.compile(r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d)([.,]\d+)?Z?([-+]\d\d:\d\d)?")


def is_number(cell: str) -> bool:
    """Tell whether a cell is a plain number, with either decimal mark."""
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def decimal_mark(rows: Iterable[tuple[int, list[str]]], separator: str) -> str:
    """Return the mark of the first number that can be read in only one way.

    Args:
        rows: The number of each line, and its cells.
    """
    doubtful = None
    for line, cells in rows:
        for cell in cells:
            if ("." in cell or "," in cell) and not _DATE.match(cell):
                mark = max(".,", key=cell.rfind)
                if not _GROUPED[mark].fullmatch(cell.strip().translate(_PLAIN)):
                    return mark
                if mark == "," or separator == ";":
                    doubtful = doubtful or (line, cell)
    if doubtful:
        raise InputError(
            f"line {doubtful[0]}: {reprlib.repr(doubtful[1])} may have decimals or thousands, "
            "and no other number tells which. Drop the mark, or add a fourth decimal."
        )
    return "."


def number(cell: str, mark: str) -> float:
    """Return a cell's number, or NaN if it is empty or says that it has none."""
    if cell.strip().casefold() in _MISSING:
        return math.nan
    other = "," if mark == "." else "."
    text = cell.partition(" #")[0].strip().translate(_PLAIN)
    if grouped := _GROUPED[other].match(text):
        text = grouped[0].replace(other, "") + text[grouped.end() :]
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{reprlib.repr(cell)} is not a number.") from None
    if other in text:
        raise InputError(
            f'{reprlib.repr(cell)} has "{other}" where earlier numbers mark their '
            f'decimals with "{mark}". Use one mark throughout.'
        )
    return value


def instant(cell: str, mark: str) -> float:
    """Return a cell's `number`, or the Unix time in s of one such as 2024-01-31 12:00:00.25."""
    if date := _DATE.fullmatch(cell.strip()):
        with suppress(ValueError, OverflowError):
            whole = datetime.fromisoformat(date[1] + (date[3] or ""))
            fraction = float((date[2] or "0").replace(",", "."))
            return whole.replace(tzinfo=whole.tzinfo or timezone.utc).timestamp() + fraction
    if ":" in cell:
        raise InputError(
            f"{reprlib.repr(cell)} is no time. Give seconds, or a date as 2024-01-31 12:00:00.25."
        )
    return number(cell, mark)
