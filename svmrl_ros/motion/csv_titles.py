"""What the title of one column means, as people and loggers write it."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from svmrl_ros.motion.csv_units import is_unit, plain, unit_of

_MAX_LENGTH = 200
_WORDS = {
    "position": ("position", "positions", "pos", "angle"),
    "velocity": ("velocity", "velocities", "vel", "speed"),
    "acceleration": ("acceleration", "accelerations", "accel", "acc"),
    "effort": ("effort", "efforts", "torque", "force", "tau"),
    "current": ("current",),
}
# These count only beside a joint's number.
_SYMBOLS = {
    "position": ("q", "theta"),
    "velocity": ("qd", "dq", "qdot"),
    "acceleration": ("qdd", "ddq", "qddot"),
    "name": ("name",),
}
_NUMBERED = {
    word: quantity
    for table in (_SYMBOLS, _WORDS)
    for quantity, words in table.items()
    for word in words
}
_JOINT_WORDS = {"joint", "j", "axis"}
_MEASURED = {"actual", "measured", "meas", "observation", "state", "states", "feedback"}
_DESIRED = {"desired", "des", "target", "goal", "setpoint", "reference", "ref", "action"}
_DESIRED |= {"command", "commands", "commanded", "cmd"}
_TIMES = ("time", "t", "timefromstart", "timestamp", "stamp", "seconds", "sec", "secs")
_FRACTIONS = ("nanosec", "nsec", "nsecs")
_NO_JOINT = {
    **{word: quantity for quantity, words in _WORDS.items() for word in words},
    **dict.fromkeys(("name", "names", "joint", "jointname", "jointnames"), "name"),
    **dict.fromkeys(_TIMES, "time"),
    **{time + end: "time_fraction" for time in ("", *_TIMES) for end in _FRACTIONS},
    **{"headerstamp": "stamp", **{f"headerstamp{end}": "stamp_fraction" for end in _FRACTIONS}},
}
_BRACKETED = re.compile(r"(.*)[(\[](?!\d+[)\]])([^(\[]*)[)\]]", re.DOTALL)
_TRAILING = re.compile(r"(.*?)(?:[ _/]+in)?[ _/.]+([^ _/.]+(?:/s\^?2?)?)", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+|[0-9]+")
_MARKS = re.compile(r"[\s_\-./:()\[\]\"']+")


class Rank(IntEnum):
    """Of the columns for one thing, that with the lowest rank is read."""

    PLAIN = 0
    MEASURED = 1
    OTHER = 2
    DESIRED = 3


class Title(NamedTuple):
    """The meaning of a title such as "Elbow (deg)", "actual_q_0" or "/joint_states/elbow/effort".

    Attributes:
        quantity: One of a joint, or a joint's "name", a row's "time" or a message's "stamp".
            The last two may have their nanoseconds in a column that ends in "_fraction".
        joint, number: The joint's name, or else its number, if it has either.
        source: The topic or the like that comes before it.
        series: What it shares with the titles that differ from it only in their number.
    """

    quantity: str
    joint: str = ""
    number: int | None = None
    unit: str = ""
    source: str = ""
    series: str = ""
    rank: Rank = Rank.PLAIN


class Titles:
    """Reads the titles of a table for these joints."""

    def __init__(self, joints: Sequence[str]) -> None:
        self.joints = joints
        meanings: dict[str, set[tuple[str, str]]] = {}
        for joint in joints:
            meanings.setdefault(key(joint), set()).add(("position", joint))
            for quantity, words in _WORDS.items():
                for word in words:
                    for spelt in (key(joint) + word, word + key(joint)):
                        meanings.setdefault(spelt, set()).add((quantity, joint))
        self._named = {spelt: found.pop() for spelt, found in meanings.items() if len(found) == 1}
        self._stems = {key(joint).rstrip("0123456789") for joint in joints}

    def read(self, text: str) -> Title | None:
        """Return what a title means, if it means anything."""
        if text.strip() in self.joints:
            return Title("position", text.strip())
        for source, name, unit in _readings(plain(text[:_MAX_LENGTH])):
            if title := self._meaning(name, source):
                return title._replace(unit=unit_of(unit), source=source)
        return None

    def _meaning(self, name: str, source: str) -> Title | None:
        # A namespace, such as /target_arm, says nothing of what a topic holds.
        rank = _rank(_WORD.findall(source.casefold().rpartition("/")[2]), bool(source))
        if name in self.joints:
            return Title("position", name, rank=rank)
        if (spelt := key(name)) in self._named:
            return Title(*self._named[spelt], rank=rank)
        if spelt in _NO_JOINT:
            return Title(_NO_JOINT[spelt], rank=rank)
        words = _WORD.findall(name.casefold())
        rank = max(rank, _rank(words, False))
        rest = [word for word in words if word not in _MEASURED and word not in _DESIRED]
        if rest != words and "".join(rest) in self._named:
            return Title(*self._named["".join(rest)], rank=rank)
        numbers = [int(word) for word in rest if word.isdecimal()]
        rest = [word for word in rest if not word.isdecimal()]
        symbols = [word for word in rest if word not in _JOINT_WORDS]
        # Beside joint3 and joint4, "joint1" is the name of another joint.
        if len(numbers) != 1 or not rest or not self._stems.isdisjoint(rest):
            return None
        if quantity := _NUMBERED.get(" ".join(symbols) or "position"):
            series = " ".join(word for word in words if not word.isdecimal())
            return Title(quantity, number=numbers[0], series=series, rank=rank)
        return None


def key(name: str) -> str:
    """Return a name without what spreadsheets and typing change: case, spaces and marks."""
    return _MARKS.sub("", plain(name).casefold())


def _readings(title: str) -> Iterator[tuple[str, str, str]]:
    """Yield each way to part a title into a source, a name and a unit. Long names come first."""
    names = [(title, "")]
    if match := _BRACKETED.fullmatch(title):
        names.append((match[1].strip(), match[2]))
    elif (match := _TRAILING.fullmatch(title)) and is_unit(match[2]):
        names.append((match[1], match[2]))
    # The last few parts of a path are enough for any joint's name and its quantity.
    for start in (0, *[mark.end() for mark in re.finditer("[/.]", title)][-6:]):
        for name, unit in names:
            if name[start:]:
                yield title[:start].rstrip("/."), name[start:], unit


def _rank(words: Sequence[str], has_source: bool) -> Rank:
    if not _DESIRED.isdisjoint(words):
        return Rank.DESIRED
    if not _MEASURED.isdisjoint(words) and "external" not in words:
        return Rank.MEASURED
    return Rank.OTHER if has_source else Rank.PLAIN
