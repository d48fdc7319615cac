"""Which columns of a trajectory's or a log's table are read."""

import difflib
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from svmrl_ros.errors import InputError
from svmrl_ros.motion.csv_titles import Rank, Title, key
from svmrl_ros.motion.csv_units import Column

CLOCKS = ("time", "time_fraction", "stamp", "stamp_fraction")
_LISTED = 6

Meanings = Mapping[int, Title]


class Wanted(NamedTuple):
    """What is to be read from a table.

    Attributes:
        prismatic: Whether each joint slides, as far as that is known.
        numbered: The joints that q1, q2 and so on stand for.
        log: Only measured values will do, and they may be those of only some joints.
        others: The arm's joints that are not wanted.
    """

    joints: Sequence[str]
    quantities: Sequence[str]
    prismatic: Mapping[str, bool]
    numbered: Sequence[str]
    log: bool = False
    others: Sequence[str] = ()


def joint_columns(
    row: Sequence[str], meanings: Meanings, wanted: Wanted
) -> tuple[dict[int, Column], list[str]]:
    """Return the joints' columns by their index, and sentences on how they were chosen."""
    found = {i: title for i, title in meanings.items() if title.quantity in wanted.quantities}
    found = {i: title for i, title in found.items() if title.joint or title.number is not None}
    measured = {i: title for i, title in found.items() if title.rank < Rank.DESIRED}
    if any(title.quantity == "position" for title in measured.values()):
        found = measured
    elif wanted.log and (desired := [row[i] for i in found if found[i].quantity == "position"]):
        raise InputError(
            f"it has only desired positions ({listed(desired)}), and a fit needs measured ones."
        )
    notes = []
    if any(title.joint and title.quantity == "position" for title in found.values()):
        found = {i: title for i, title in found.items() if title.joint}
    elif found := _numbered(row, found, wanted):
        pairs = [f"{row[i]} is {t.joint}" for i, t in found.items() if t.quantity == "position"]
        notes.append(f"Its joints are taken in order: {', '.join(pairs)}.")
    columns = _best(row, found)
    _check_positions(row, columns, wanted)
    _check_counting(row, columns, wanted)
    return columns, notes


def clock_columns(row: Sequence[str], meanings: Meanings, source: str) -> dict[int, Column]:
    """Return the columns of the rows' times, and of the stamps of the joints' `source`."""
    found = {
        index: title
        for index, title in meanings.items()
        if title.quantity in CLOCKS and (title.quantity[0] == "t" or title.source == source)
    }
    if any(title.quantity == "time" and not title.source for title in found.values()):
        found = {i: t for i, t in found.items() if t.quantity[0] != "t" or not t.source}
    columns = _best(row, found)
    if not any(column.quantity in ("time", "stamp") for column in columns.values()):
        raise InputError('no column is named "time". Add one, with the time of each row in s.')
    # So writes `rostopic echo -p`.
    return {i: c._replace(unit="ns") for i, c in columns.items()} if source == "field" else columns


def listed(titles: Iterable[str]) -> str:
    """Return the first few of some titles."""
    shown = [" ".join(title.split())[:60] for title in titles]
    more = f" and {len(shown) - _LISTED} more" if shown[_LISTED:] else ""
    return ", ".join(shown[:_LISTED]) + more


def _best(row: Sequence[str], found: Meanings) -> dict[int, Column]:
    """Keep the column of the lowest rank for each thing."""
    best: dict[tuple[str, str], int] = {}
    for index in sorted(found, key=lambda index: found[index].rank):
        quantity, joint, *_ = found[index]
        first = best.setdefault((quantity, joint), index)
        if first != index and found[first].rank == found[index].rank:
            raise InputError(
                f"columns {first + 1} and {index + 1} both hold the {quantity}"
                f"{' of ' if joint else ''}{joint}: {listed((row[first], row[index]))}. Remove one."
            )
    return {i: Column(*found[i][:2], found[i].unit, row[i]) for i in sorted(best.values())}


def _numbered(row: Sequence[str], found: Meanings, wanted: Wanted) -> dict[int, Title]:
    """Give the columns q1 to qN, or q0 to qN−1, and those that go with them their joints."""
    series: dict[tuple[Rank, str, str], dict[int, int]] = {}
    for index, title in found.items():
        if title.quantity == "position" and title.number is not None:
            series.setdefault((title.rank, title.source, title.series), {})[title.number] = index
    if not series:
        return {}
    joints = wanted.numbered

    def merit(kind: tuple[Rank, str, str]) -> tuple[bool, Rank, bool, int]:
        # Franka has q for its links and theta for its motors.
        return len(series[kind]) != len(joints), kind[0], "theta" in kind[2], -len(series[kind])

    best, *others = sorted(series, key=merit)
    (_, source, name), places = best, series[best]
    if others and merit(others[0]) == merit(best):
        titles = [row[min(series[kind].values())] for kind in (best, others[0])]
        raise InputError(
            f"two sets of columns hold positions, from {titles[0]} and from {titles[1]} on. "
            "Remove one."
        )
    first, shown = min(places), listed(row[index] for index in places.values())
    if name.startswith("position") and source:
        raise InputError(
            f"{shown} do not say which joint is which, and a message may have any order. Put each "
            f"joint's name into its titles, as in {joints[0]}_position."
        )
    fewer = wanted.log and len(places) < len(joints)
    if (
        first > 1
        or max(places) - first + 1 != len(places)
        or not (fewer or len(places) == len(joints))
    ):
        raise InputError(
            f"{shown} are {len(places)} numbered joints, and must count from 0 or 1 through the "
            f"{len(joints)} joints {', '.join(joints)}. Name them in the titles, or choose the "
            "joints with --joints."
        )
    chosen = {index: title for index, title in found.items() if title.joint}
    for index, title in found.items():
        goes_with = title.source == source and title.quantity != "position"
        if title.number in places and (goes_with or index in places.values()):
            chosen[index] = title._replace(joint=joints[(title.number or 0) - first])
    return chosen


def _check_positions(row: Sequence[str], columns: Mapping[int, Column], wanted: Wanted) -> None:
    present = {column.joint for column in columns.values() if column.quantity == "position"}
    if wanted.log and not present:
        raise InputError(
            f"no column is named after a joint of the URDF: {', '.join(wanted.joints)}. "
            "Is it another arm's URDF? Otherwise rename the columns."
        )
    if not wanted.log and (missing := [joint for joint in wanted.joints if joint not in present]):
        others = {key(title[:200]): title for i, title in enumerate(row) if i not in columns}
        close = difflib.get_close_matches(key(missing[0]), others, 1, 0.75)
        raise InputError(
            f"no column is named {', '.join(missing)}. "
            + (f"Is {reprlib.repr(others[close[0]])} misspelt? " if close else "")
            + "Give the position of every controlled joint, or control fewer with --joints."
        )


def _check_counting(row: Sequence[str], columns: Mapping[int, Column], wanted: Wanted) -> None:
    """Refuse joint0, joint1 and so on for an arm that starts at joint1: each may be one off."""
    spelt = {key(title[:200]): title for title in row}
    known = set(map(key, (*wanted.joints, *wanted.others)))
    for column in columns.values():
        own, title = key(column.joint), key(column.title)
        zeroth = own[:-1] + "0"
        is_first = own.endswith("1") and own in title and zeroth not in known
        if is_first and (other := spelt.get(title.replace(own, zeroth))):
            raise InputError(
                f"the arm has no joint for {reprlib.repr(other)}, so its joints may be counted "
                "from 0. If so, name them q0, q1 and so on. Otherwise remove that column."
            )
