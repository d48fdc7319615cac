"""Where a row of a table has each joint's values: under its title, or beside its name."""

import re
from collections.abc import Sequence
from itertools import takewhile

from svmrl_ros.motion.csv_columns import Meanings, Wanted, clock_columns, joint_columns, listed
from svmrl_ros.motion.csv_numbers import is_number
from svmrl_ros.motion.csv_titles import Rank, key
from svmrl_ros.motion.csv_units import Column

# The place of a value that a row lacks.
ABSENT = -1
# What the rows of `ros2 topic echo --csv` hold of a JointState. It writes no titles.
ECHO_TITLES = ["sec", "nanosec", "frame_id", "name0", "position0"]
_STATE_FIELDS = ("position", "velocity", "effort")
# Of the lists of names that are kept in mind. A real log has a few.
_MAX_KINDS = 1000
_NAME = re.compile(r"[^\s,;'\"()\[\]]+")


class Layout:
    """A column for each quantity of each joint.

    Attributes:
        clocks, columns: What is read of a row's time, and of its joints.
        width: The most cells that a row may have, or 0 for any number.
        notes: Sentences on how the table is read.
        unread: The titles or the joints that are left out.
        first_name: The place of a row's first name, if rows name their joints.
    """

    first_name: int | None = None

    def __init__(self, row: Sequence[str], meanings: Meanings, wanted: Wanted) -> None:
        columns, self.notes = joint_columns(row, meanings, wanted)
        source = next(meanings[i].source for i, c in columns.items() if c.quantity == "position")
        clocks = clock_columns(row, meanings, source)
        self.clocks, self.columns = list(clocks.values()), list(columns.values())
        self.width, self._places = len(row), [*clocks, *columns]
        self.unread = {
            title: None for i, title in enumerate(row) if title.strip() and i not in self._places
        }

    def names(self, cells: Sequence[str]) -> Sequence[str]:
        """Return the cells that name a row's joints."""
        return ()

    def places(self, cells: Sequence[str]) -> list[int]:
        """Return where a row has the clocks and the columns, or nothing if it is of no use."""
        return self._places


class _NamingRows(Layout):
    """Each row names its joints: one in a long table, or a list for its numbered columns."""

    def __init__(self, row: Sequence[str], meanings: Meanings, wanted: Wanted) -> None:
        self._fields: dict[str, list[int]] = {}
        for index, title in sorted(meanings.items(), key=lambda item: item[1].number or 0):
            if not title.joint and title.rank < Rank.DESIRED:
                self._fields.setdefault(title.quantity, []).append(index)
        clocks = clock_columns(row, meanings, meanings[self._fields["position"][0]].source)
        self.clocks, self._places = list(clocks.values()), list(clocks)
        self.width, self.notes, self.unread, self._joints = len(row), [], {}, set(wanted.joints)
        self.first_name = self._fields["name"][0]
        self._spelt = {key(joint): joint for joint in wanted.joints}
        firsts = {quantity: indices[0] for quantity, indices in self._fields.items()}
        self.columns = [
            Column(
                quantity,
                joint,
                meanings[firsts[quantity]].unit if quantity in firsts else "",
                joint,
            )
            for quantity in wanted.quantities
            if quantity in firsts or quantity in _STATE_FIELDS
            for joint in wanted.joints
        ]
        self._known: dict[tuple[object, ...], list[int]] = {}

    def names(self, cells: Sequence[str]) -> Sequence[str]:
        return [cells[index] for index in self._fields["name"] if index < len(cells)]

    def places(self, cells: Sequence[str]) -> list[int]:
        names = self.names(cells)
        if (kind := (len(cells), *names)) not in self._known:
            if len(self._known) > _MAX_KINDS:
                self._known.clear()
            if not all(key(name) in self._spelt for name in names):
                names = _NAME.findall(" ".join(names))
            names = [n if n in self._joints else self._spelt.get(key(n), n) for n in names]
            found = {
                (quantity, name): index
                for quantity, indices in self._indices(cells, len(names)).items()
                for name, index in zip(names, indices, strict=False)
            }
            if len(self.unread) < _MAX_KINDS:
                self.unread |= dict.fromkeys(name for name in names if name not in self._joints)
            places = [found.get(column[:2], ABSENT) for column in self.columns]
            self._known[kind] = self._places + places if self._joints & set(names) else []
        return self._known[kind]

    def _indices(self, cells: Sequence[str], count: int) -> dict[str, list[int]]:
        return self._fields


class _Messages(_NamingRows):
    """Each row is a JointState: all names, all positions and so on. Publishers may take turns."""

    def __init__(self, row: Sequence[str], meanings: Meanings, wanted: Wanted) -> None:
        super().__init__(row, meanings, wanted)
        self.width = 0
        # Titles follow the first message. Those of its empty arrays are left out.
        no_velocity = "effort" in self._fields and "velocity" not in self._fields
        self._order = ("position", "effort") if no_velocity else _STATE_FIELDS

    def names(self, cells: Sequence[str]) -> Sequence[str]:
        return list(takewhile(lambda c: c and not is_number(c), cells[self.first_name :]))

    def _indices(self, cells: Sequence[str], count: int) -> dict[str, list[int]]:
        start, found = self._fields["name"][0] + count, {}
        for quantity in self._order:
            if start < len(cells) and not cells[start].strip():
                start += 1
            else:
                found[quantity] = list(range(start, min(start + count, len(cells))))
                start += count
        return found


def layout_of(row: Sequence[str], meanings: Meanings, wanted: Wanted) -> Layout:
    """Return the layout that a row of titles shows, or raise `InputError`."""
    names = [index for index, title in meanings.items() if title.quantity == "name"]
    positions = {index: title for index, title in meanings.items() if title.quantity == "position"}
    # A column of names beside q1 and q2 holds those of poses, such as "home".
    own = [i for i, t in positions.items() if t.number is None or t.series.startswith("position")]
    if not names or not own or any(title.joint for title in positions.values()):
        return Layout(row, meanings, wanted)
    if meanings[names[0]].number is not None and own[0] == names[0] + len(names):
        return _Messages(row, meanings, wanted)
    return _NamingRows(row, meanings, wanted)


def unread_note(layout: Layout) -> list[str]:
    """Return a sentence that names what a table holds beside the columns that were read."""
    return [f"Left out: {listed(layout.unread)}."] if layout.unread else []
