"""Numbers and tables as text."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any


def cell_text(value: Any) -> str:
    """Return a table's cell: four digits of a real number, and a dash for None or NaN."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        number = float(value)
        if math.isnan(number):
            return "–"
        return f"{number:,.0f}" if 1e3 <= abs(number) < 1e9 else f"{number:.4g}"
    return "–" if value is None else str(value)


def text_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return a table for a terminal, whose first column holds names and the others numbers."""
    lines = [list(map(cell_text, row)) for row in (header, *rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    padded = ((name.ljust(first), *map(str.rjust, cells, widths)) for name, *cells in lines)
    return "\n".join("  " + "   ".join(cells) for cells in padded)
