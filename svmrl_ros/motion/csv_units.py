"""The units that a table's columns may have."""

import math
import reprlib
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from svmrl_ros.errors import InputError

MOTION = ("position", "velocity", "acceleration")
AMPERES = {"a": 1.0, "ma": 1e-3}
SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **{"ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9, "min": 60.0},
}
_ANGLES = {
    **{"rad": 1.0, "deg": math.pi / 180, "radian": 1.0, "radians": 1.0},
    **dict.fromkeys(("degree", "degrees"), math.pi / 180),
}
_LENGTHS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
_TORQUES = {
    **{"nm": 1.0, "ncm": 1e-2, "mnm": 1e-3, "nmm": 1e-3},
    **{f"n{mark}m": 1.0 for mark in "·*.-"},
}


def _units(distances: dict[str, float], efforts: dict[str, float]) -> dict[str, dict[str, float]]:
    return {
        "time": SECONDS,
        "position": distances,
        "velocity": {f"{unit}/s": size for unit, size in distances.items()},
        "acceleration": {
            f"{unit}/s{square}": size for square in ("^2", "2") for unit, size in distances.items()
        },
        "effort": efforts | AMPERES,
        "current": AMPERES,
    }


# By whether the joint is prismatic, which None leaves open.
_UNITS = {
    False: _units(_ANGLES, _TORQUES),
    True: _units(_LENGTHS, {"n": 1.0}),
    None: _units(_LENGTHS | _ANGLES, {"n": 1.0} | _TORQUES),
}
_ALL = {unit for units in _UNITS[None].values() for unit in units}


class Column(NamedTuple):
    """A column that is read. `joint` is empty for a time, and `unit` where none is given."""

    quantity: str
    joint: str
    unit: str
    title: str


def plain(text: str) -> str:
    """Return a text with one spelling for signs that look alike."""
    return unicodedata.normalize("NFKC", text.replace("º", "°")).replace("°", " deg").strip()


def unit_of(text: str) -> str:
    """Return a unit as it is spelt here."""
    return plain(text).strip("()[]- ").casefold().removeprefix("in ").replace(" ", "")


def is_unit(text: str) -> bool:
    """Tell whether a text is a unit of any quantity."""
    return unit_of(text) in _ALL


def scale(column: Column, prismatic: bool | None = None) -> float:
    """Return the factor that takes a column to SI units, if its unit suits its joint."""
    quantity, joint, unit, title = column
    units = _UNITS[prismatic][quantity if joint else "time"]
    if unit and unit not in units:
        kind = {None: "", False: ", which turns", True: ", which slides"}[prismatic]
        raise InputError(
            f"column {reprlib.repr(title)}: {reprlib.repr(unit)} is no unit of "
            f"{f'{quantity} for {joint}{kind}' if joint else 'time'}. "
            f"Use one of {', '.join(list(units)[:10])}."
        )
    return units.get(unit, 1.0)


def scales(columns: Sequence[Column], prismatic: Mapping[str, bool]) -> list[float]:
    """Return the `scale` of each joint's column, unless only some of them name their units."""
    factors = [scale(column, prismatic.get(column.joint)) for column in columns]
    if any(f != 1 and c.quantity in MOTION for f, c in zip(factors, columns, strict=True)):
        for quantity, joint, unit, _ in columns:
            if quantity in MOTION and not unit:
                usual = list(_UNITS[prismatic.get(joint, False)][quantity])[:2]
                raise InputError(
                    f"some columns are not in SI units, and the {quantity} of {joint} has no unit. "
                    f"Add one to its title, such as ({usual[0]}) or ({usual[1]})."
                )
    return factors
