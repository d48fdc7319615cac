"""One pass over a bag, which puts an arm's topics on the time of its states."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.cdr import NANOSECONDS
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.payload import Tool
from svmrl_ros.recording.bag.decoding import JointSamples, command_rows, decoded, joint_samples
from svmrl_ros.recording.bag.notes import RunNotes
from svmrl_ros.recording.bag.reader import Bag, Batch
from svmrl_ros.recording.report.contact import ContactLog
from svmrl_ros.recording.report.states import RECENT_STATES, Source, Stamps
from svmrl_ros.recording.report.status import STATUS_NAME, StatusLog
from svmrl_ros.recording.report.tracking import Episode, Tracking
from svmrl_ros.topics import (
    COMMANDS,
    DESCRIPTION,
    DIAGNOSTICS,
    EXTERNAL_TORQUE,
    EXTERNAL_WRENCH,
    GUARD,
    REFERENCE,
    STATES,
)

MAX_SOURCES = 8
# How long before its state a message may have been recorded.
_MAX_LEAD_NANOSECONDS = NANOSECONDS // 2
# Only the geometry counts, but a link without inertia is refused unless it has a rotor.
_ANY_ROTOR = (1.0,)
# How old the state of another publisher may be, to count for a reference.
_MAX_AGE_NANOSECONDS = NANOSECONDS // 10
_MAX_WAITING = 50_000


class _Waiting:
    """Rows of messages whose states may be yet to come. The first column is their arrival."""

    def __init__(self) -> None:
        self._pieces: list[tuple[NDArray[Any], ...]] = []

    def add(self, *columns: NDArray[Any]) -> None:
        self._pieces.append(columns)

    def take(self, until: float) -> tuple[NDArray[Any], ...]:
        """Remove and return the rows that arrived up to a time. No rows give no columns."""
        columns = [np.concatenate(column) for column in zip(*self._pieces, strict=True)]
        if not columns:
            return ()
        due = int(np.count_nonzero(columns[0] <= until))
        due = max(due, len(columns[0]) - _MAX_WAITING)
        self._pieces = [tuple(column[due:] for column in columns)]
        return tuple(column[:due] for column in columns) if due else ()


class Analysis:
    """All that a report says about one arm of a bag.

    Args:
        topics: The name of the topic in each role.

    Attributes:
        sources: The joint states, for each set of joints that they name.
        tracking: None if no reference belongs to a state.
        episodes: Those of `tracking`.
        first_arrival: When the first state came, in ns.
        urdf: The last description that was published, if any.
        recent_commands: The times and torques of the last commands.
    """

    def __init__(self, bag: Bag, topics: Mapping[str, str]) -> None:
        self.bag = bag
        self.topics = topics
        self.run = bag.run or RunNotes()
        self.sources: list[Source] = []
        self.tracking: Tracking | None = None
        self.status = StatusLog()
        self._joints = self.run.settings.joints
        self.contact = ContactLog()
        self._felt = {
            EXTERNAL_TORQUE: self.contact.add_torques,
            EXTERNAL_WRENCH: self.contact.add_wrenches,
        }
        later = REFERENCE, COMMANDS, DIAGNOSTICS, GUARD, *self._felt
        self._waiting = {topic: _Waiting() for topic in later}
        self._left_out: Counter[str] = Counter()
        self._commanded = self.run.settings.lockstep
        self.first_arrival, self.urdf, self._new_urdf = 0, "", False
        self.recent_commands = np.empty(0), np.empty((0, 0))
        read = {
            t: topics[t.role] for t in (DESCRIPTION, STATES, *self._waiting) if t.role in topics
        }
        for block in bag.blocks(set(read.values())):
            for topic, name in read.items():
                if name in block:
                    self._decode(topic.role, block[name])
            self._place(final=False)
        self._place(final=True)
        if self.tracking and not self.tracking.steps:
            self.tracking = None
        self.episodes: list[Episode] = (
            self.tracking.episodes(self.status.stops) if self.tracking else []
        )

    @property
    def problems(self) -> list[str]:
        """A sentence for each thing that the report lacks."""
        counted = [f"{what}: {count:,}." for what, count in self._left_out.items() if count]
        return [*self.bag.findings.problems, *counted]

    def _decode(self, role: str, batch: Batch) -> None:
        if role in (STATES.role, REFERENCE.role):
            groups = joint_samples(batch)
            what = f"Messages on {self.topics[role]} that are damaged or name no joints"
            self._left_out[what] += len(batch.data) - sum(len(samples.stamp) for samples in groups)
            for samples in groups:
                (self._add_states if role == STATES.role else self._add_references)(samples)
        elif role == DESCRIPTION.role:
            for _, message in decoded(batch, DESCRIPTION.message_type, b""):
                self.urdf, self._new_urdf = message.data, True
        elif role == COMMANDS.role:
            # They are decoded later, since the number of joints may not be known yet.
            self._waiting[COMMANDS].add(batch.arrival, np.array(batch.data, dtype=object))
            self._commanded = True
        elif felt := next((topic for topic in self._felt if topic.role == role), None):
            self._waiting[felt].add(batch.arrival, np.array(batch.data, dtype=object))
        else:
            topic, mark = (GUARD, "") if role == GUARD.role else (DIAGNOSTICS, STATUS_NAME)
            if found := list(decoded(batch, topic.message_type, mark.encode())):
                arrival, messages = zip(*found, strict=True)
                self._waiting[topic].add(np.array(arrival), np.array(messages, dtype=object))

    def _add_states(self, samples: JointSamples) -> None:
        for source in self.sources:
            if set(source.names) == set(samples.names):
                source.add(samples)
                return
        if len(self.sources) == MAX_SOURCES:
            what = f"States beyond the first {MAX_SOURCES} sets of joint names are left out"
            self._left_out[what] += len(samples.stamp)
            return
        if not self.sources:
            self.first_arrival = int(samples.arrival[0])
        start = (int(samples.arrival[0]) - self.first_arrival) / NANOSECONDS
        self.sources.append(Source(samples.names, None if self.run.settings.lockstep else start))
        self.sources[-1].add(samples)

    def _add_references(self, samples: JointSamples) -> None:
        self._joints = self._joints or samples.names
        values = np.full((len(samples.stamp), 3, len(self._joints)), np.nan)
        ours, theirs = _shared(self._joints, samples.names)
        values[:, :, ours] = samples.values[:, :, theirs]
        self._waiting[REFERENCE].add(samples.arrival, samples.stamp, values)

    def _place(self, final: bool) -> None:
        """Put each waiting message on the time axis, once the state that it belongs to is read."""
        sources = [s for s in self.sources if set(s.names) & set(self._joints)] or self.sources
        if not sources:
            for waiting in self._waiting.values():
                waiting.take(-np.inf)
            return
        busiest = max(sources, key=lambda source: source.count)
        until = np.inf if final else int(busiest.recent.arrival[-1]) - _MAX_LEAD_NANOSECONDS
        due = {
            topic: waiting.take(until if self._joints or topic != COMMANDS else -np.inf)
            for topic, waiting in self._waiting.items()
        }
        if self._joints and self.tracking is None:
            self.tracking = Tracking(self._joints, self.run.settings)
        if self.tracking and self._new_urdf:
            # Another arm's description, or one that we cannot use, only costs the tool's error.
            with suppress(InputError):
                self.tracking.tool = Tool(ArmModel(self.urdf, self._joints, _ANY_ROTOR))
            self._new_urdf = False
        if self.tracking and due[REFERENCE]:
            self._place_references(self.tracking, sources, *due[REFERENCE])
        if self.tracking and due[COMMANDS]:
            arrival, data = due[COMMANDS]
            torque = command_rows(Batch(arrival, data.tolist()), len(self._joints))
            what = "Commands that do not hold a finite number for each joint"
            self._left_out[what] += int(np.isnan(torque).any(axis=1).sum())
            self.tracking.add_torque(time := busiest.times_at(arrival), torque)
            earlier, torques = (column[-RECENT_STATES:] for column in self.recent_commands)
            torques = np.append(torques.reshape(-1, len(self._joints)), torque, axis=0)
            self.recent_commands = np.append(earlier, time), torques
        for topic, add in self._felt.items():
            if due[topic]:
                arrival, data = due[topic]
                add(busiest.times_at(arrival), Batch(arrival, data.tolist()))
        if due[DIAGNOSTICS]:
            self.status.add_diagnostics(busiest.times_at(due[DIAGNOSTICS][0]), due[DIAGNOSTICS][1])
        if due[GUARD]:
            self.status.add_guard(busiest.times_at(due[GUARD][0]), due[GUARD][1])

    def _place_references(
        self,
        tracking: Tracking,
        sources: list[Source],
        arrival: Stamps,
        stamp: Stamps,
        values: NDArray[np.float64],
    ) -> None:
        time = np.full(len(stamp), np.nan)
        position = np.full((len(stamp), len(self._joints)), np.nan)
        best_age = np.full(position.shape, _MAX_AGE_NANOSECONDS)
        for source in sources:
            rows = source.rows_at(stamp, arrival)
            age = stamp - source.recent.stamp[rows]
            time = np.where(age == 0, source.recent.time[rows], time)
            for ours, theirs in zip(*_shared(self._joints, source.names), strict=True):
                fresher = (age >= 0) & (age < best_age[:, ours])
                position[fresher, ours] = source.recent.position[rows[fresher], theirs]
                best_age[fresher, ours] = age[fresher]
        found = ~np.isnan(time)
        what = "References that have no state with their stamp are left out"
        self._left_out[what] += int((~found).sum())
        tracking.add_motion(time[found], values[found, 0], position[found])
        if not self._commanded:
            # Our controller repeats each command as the effort of its reference.
            tracking.add_torque(time[found], values[found, 2])


def _shared(ours: tuple[str, ...], theirs: tuple[str, ...]) -> tuple[list[int], list[int]]:
    """Return where the names that both have stand in each."""
    names = [name for name in ours if name in theirs]
    return [ours.index(name) for name in names], [theirs.index(name) for name in names]
