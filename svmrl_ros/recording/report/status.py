"""What the controller and the guard said about themselves."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.recording.bag.decoding import decoded
from svmrl_ros.recording.bag.reader import Batch
from svmrl_ros.recording.report.envelope import Envelope
from svmrl_ros.topics import DIAGNOSTICS

STATUS_NAME = "svmrl_controller"
MAX_EVENTS = 500
_MAX_TEXT = 1000


class Event(NamedTuple):
    """A change of the controller's mode, of its supervisor's verdict, or of the guard."""

    time: float
    subject: str
    state: str
    reason: str


class Stop(NamedTuple):
    """A time in which the controller had given up its reference, to brake and hold the arm."""

    start: float
    end: float
    reason: str


class StatusLog:
    """Changes over a run, and the dictionary's growth.

    Attributes:
        events: The first `MAX_EVENTS` changes, of `event_count` in all.
        latest: The values of the controller's last status.
        oscillation: Which joints have oscillated, and at what frequency.
    """

    def __init__(self) -> None:
        self.dictionary_size = Envelope(1)
        self.events: list[Event] = []
        self.event_count = 0
        self.stops: list[Stop] = []
        self.latest: Mapping[str, str] = {}
        self.oscillation = ""
        self._states = {"supervisor": ("ok", ""), "guard": ("released", "")}

    def add_diagnostics(self, time: Vector, arrays: Any) -> None:
        """Take in a DiagnosticArray for each time."""
        sizes = np.full((len(time), 1), np.nan)
        for row, array in enumerate(arrays):
            for values in _statuses(array):
                self._note(time[row], "mode", values.get("mode"), values.get("reason", ""))
                self._note(time[row], "supervisor", values.get("supervisor"))
                self._note_stop(time[row], values)
                sizes[row] = _number(values.get("dictionary_size", ""))
                self.latest = values
                self.oscillation = values.get("oscillation") or self.oscillation
        self.dictionary_size.add(time, sizes)

    def add_guard(self, time: Vector, flags: Any) -> None:
        """Take in a Bool for each time."""
        for moment, flag in zip(time, flags, strict=True):
            self._note(moment, "guard", "holding the arm" if flag.data else "released")

    def _note_stop(self, time: float, values: Mapping[str, str]) -> None:
        stopped = bool(self.stops) and self.stops[-1].end == math.inf
        if values.get("mode") == "holding" and not stopped:
            self.stops.append(Stop(float(time), math.inf, values.get("reason", "")))
        elif values.get("mode") != "holding" and stopped:
            self.stops[-1] = self.stops[-1]._replace(end=float(time))

    def _note(self, time: float, subject: str, state: str | None, reason: str = "") -> None:
        if state and self._states.get(subject) != (state, reason):
            self._states[subject] = state, reason
            self.event_count += 1
            if len(self.events) < MAX_EVENTS:
                self.events.append(Event(float(time), subject, state, reason))


def last_status(batch: Batch) -> Mapping[str, str]:
    """Return the values of the controller's last status among DiagnosticArrays, if it has one."""
    backward = Batch(batch.arrival[::-1], batch.data[::-1])
    arrays = decoded(backward, DIAGNOSTICS.message_type, STATUS_NAME.encode())
    return next((values for _, array in arrays for values in _statuses(array)), {})


def _statuses(array: Any) -> Iterator[dict[str, str]]:
    for status in array.status:
        if status.name.endswith(STATUS_NAME):
            yield {entry.key: entry.value[:_MAX_TEXT] for entry in status.values}


def _number(text: str) -> float:
    return float(text) if text.isdecimal() and len(text) < 10 else math.nan
