"""What the columns of a trajectory's or a log's table mean."""

import difflib
import math
import re
import reprlib
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from svmrl_ros.errors import InputError

QUANTITIES = ("position", "velocity", "acceleration")

_TIME_NAMES = ("time", "t", "timefromstart", "timestamp", "stamp", "seconds")
_SUFFIXES = {
    "position": ("", "position", "pos", "angle"),
    "velocity": ("velocity", "vel", "speed"),
    "acceleration": ("acceleration", "accel", "acc"),
    "effort": ("effort", "torque", "force", "tau"),
    "current": ("current",),
}
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **{"ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9, "min": 60.0},
}
_DISTANCES = {
    **dict.fromkeys(("rad", "radian", "radians", "m"), 1.0),
    **dict.fromkeys(("deg", "degree", "degrees"), math.pi / 180),
    **{"cm": 1e-2, "mm": 1e-3},
}
AMPERES = {"a": 1.0, "ma": 1e-3}
_TORQUES = {
    **{f"n{mark}m": 1.0 for mark in ("", "·", "*", ".", "-")},
    **{"n": 1.0, "ncm": 1e-2, "mnm": 1e-3, "nmm": 1e-3},
}
UNITS = {
    "time": _SECONDS,
    "position": _DISTANCES,
    "velocity": {f"{unit}/s": size for unit, size in _DISTANCES.items()},
    "acceleration": {
        f"{unit}/s{square}": size for unit, size in _DISTANCES.items() for square in ("2", "^2")
    },
    "effort": _TORQUES | AMPERES,
    "current": AMPERES,
}
_BRACKETED = re.compile(r"(.*)[(\[]([^(\[]*)[)\]]", re.DOTALL)
_TRAILING = re.compile(r"(.*?)(?:[ _/]+in)?[ _/]+([^ _/]+(?:/s\S{0,2})?)", re.DOTALL)


class Column(NamedTuple):
    """A column that we know. `joint` is empty for the time, and `unit` where none is given."""

    quantity: str
    joint: str
    unit: str


class ColumnTitles:
    """The titles that the columns for these joints may have."""

    def __init__(self, joints: Sequence[str]) -> None:
        self.joints = joints
        meanings: dict[str, set[tuple[str, str]]] = {}
        for joint in joints:
            for quantity, suffixes in _SUFFIXES.items():
                for suffix in suffixes:
                    for key in (_key(joint) + suffix, suffix + _key(joint)):
                        meanings.setdefault(key, set()).add((quantity, joint))
        self._loose = dict.fromkeys(_TIME_NAMES, ("time", ""))
        self._loose.update({key: found.pop() for key, found in meanings.items() if len(found) == 1})

    def column(self, title: str) -> Column | None:
        """Return what a title such as "Elbow velocity (deg/s)" means, if it means anything."""
        if title.strip() in self.joints:
            return Column("position", title.strip(), "")
        title = _plain(title[:200])
        readings = [(title, "")]
        if match := _BRACKETED.fullmatch(title):
            readings.append((match[1].strip(), match[2]))
        elif (match := _TRAILING.fullmatch(title)) and is_unit(match[2]):
            readings.append((match[1], match[2]))
        for name, unit in readings:
            if name in self.joints:
                return Column("position", name, unit_of(unit))
            if _key(name) in self._loose:
                return Column(*self._loose[_key(name)], unit_of(unit))
        return None

    def trajectory_columns(self, titles: Sequence[str]) -> dict[int, Column]:
        """Return the columns to read by their index, or raise `InputError` if any are amiss."""
        for title in titles:
            if self.column(title) is None:
                self._refuse_if_joint(title)
        columns = self.columns(titles, QUANTITIES)
        found = {column[:2] for column in columns.values()}
        for quantity in QUANTITIES:
            missing = [joint for joint in self.joints if (quantity, joint) not in found]
            if missing and (quantity == "position" or len(missing) < len(self.joints)):
                suffix = "" if quantity == "position" else f"_{quantity}"
                raise InputError(
                    f"no column is named {', '.join(joint + suffix for joint in missing)}. "
                    f"Give the {quantity} of every controlled joint (the setting `joints`)."
                )
        return columns

    def columns(self, titles: Sequence[str], quantities: Sequence[str]) -> dict[int, Column]:
        """Return the time's column and those of these quantities, by their index."""
        found: dict[tuple[str, str], int] = {}
        columns = {}
        for index, title in enumerate(titles):
            if (column := self.column(title)) and column.quantity in ("time", *quantities):
                first = found.setdefault(column[:2], index)
                if first != index:
                    raise InputError(
                        f"columns {first + 1} and {index + 1} both hold the {column.quantity}"
                        f"{' of ' if column.joint else ''}{column.joint}. Remove one."
                    )
                columns[index] = column
        if ("time", "") not in found:
            raise InputError('no column is named "time".')
        return columns

    def _refuse_if_joint(self, title: str) -> None:
        """Pass over notes and the like, but not over a misspelt joint or one of another arm."""
        key, known = _key(title[:200]), [_key(joint) for joint in self.joints]
        if "joint" in key or difflib.get_close_matches(key, known, cutoff=0.75):
            raise InputError(
                f"the column {reprlib.repr(title)} names an unknown joint. "
                f"Rename or remove it. The controlled joints are {', '.join(self.joints)}."
            )


def unit_of(text: str) -> str:
    """Return a unit as `UNITS` spells it."""
    return _plain(text).strip("()[]- ").casefold().removeprefix("in ").replace(" ", "")


def is_unit(text: str) -> bool:
    """Tell whether a text is a unit of any quantity."""
    return any(unit_of(text) in units for units in UNITS.values())


def scales(columns: Sequence[Column]) -> list[float]:
    """Return the factor that takes each column to SI units."""
    factors = []
    for quantity, joint, unit in columns:
        if unit and unit not in UNITS[quantity]:
            raise InputError(
                f"{reprlib.repr(unit)} is no unit of {quantity}{' for ' if joint else ''}{joint}. "
                f"Use one of {', '.join(list(UNITS[quantity])[:12])}."
            )
        factors.append(UNITS[quantity].get(unit, 1.0))
    if any(f != 1 and c.quantity in QUANTITIES for f, c in zip(factors, columns, strict=True)):
        for quantity, joint, unit in columns:
            if quantity in QUANTITIES and not unit:
                raise InputError(
                    f"some columns are not in SI units, and the {quantity} of {joint} has no unit. "
                    "Add one to its title, such as (rad) or (deg)."
                )
    return factors


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text.replace("º", "°")).replace("°", " deg").strip()


def _key(name: str) -> str:
    """Return a name without what spreadsheets and typing change: case, spaces and marks."""
    return re.sub(r"[\s_\-./:()\[\]\"']+", "", _plain(name).casefold())
