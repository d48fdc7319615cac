"""Reading a log from a rosbag2 bag of any recorder."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from svmrl_ros.errors import InputError
from svmrl_ros.identification.log import Growing, Log, SignalBuilder, finished
from svmrl_ros.recording.bag.decoding import JointSamples, command_rows, joint_samples
from svmrl_ros.recording.bag.notes import controller_settings
from svmrl_ros.recording.bag.reader import Bag, Batch
from svmrl_ros.recording.report.arms import find_arms
from svmrl_ros.recording.report.states import StateClock
from svmrl_ros.recording.report.status import last_status
from svmrl_ros.topics import COMMANDS, DIAGNOSTICS, REFERENCE, STATES

# A command counts as the answer to a state that came at most this many ns before it.
MAX_ANSWER_NANOSECONDS = 100_000_000


def read_bag_log(path: Path, joints: Sequence[str], progress: Callable[[int], object]) -> Log:
    """Return what a bag holds of these joints. `progress` is given the bytes as they are read."""
    bag = Bag(path)
    topics = _arm(bag, joints)
    reader = _Reader(joints, _commanded_joints(bag, topics))
    status: Mapping[str, str] = {}
    roles = {topics[t.role]: t for t in (STATES, COMMANDS, DIAGNOSTICS) if t.role in topics}
    shown = 0
    for block in bag.blocks(roles):
        batches = {roles[name]: batch for name, batch in block.items()}
        reader.add(batches.get(STATES), batches.get(COMMANDS))
        status = (DIAGNOSTICS in batches and last_status(batches[DIAGNOSTICS])) or status
        progress(bag.findings.bytes_read - shown)
        shown = bag.findings.bytes_read
    log = reader.finish(str(path))
    log.problems = bag.findings.problems
    if log.commanded and (settings := controller_settings(bag.run)):
        log.driver_adds_gravity = settings.driver_adds_gravity
        log.gains = settings.rate, status.get("gains", "")
    return log


def _arm(bag: Bag, joints: Sequence[str]) -> Mapping[str, str]:
    """Return the topics of the arm whose states have most of the joints, and then efforts."""
    arms = find_arms(bag)
    if len(arms) == 1:
        return arms[0]

    def merit(topics: Mapping[str, str]) -> tuple[int, bool]:
        groups = _first_samples(bag, topics[STATES.role])
        names = {name for samples in groups for name in samples.names}
        efforts = any(np.nan_to_num(samples.values[:, 2]).any() for samples in groups)
        return len(names & set(joints)), efforts

    return max(arms, key=merit)


def _first_samples(bag: Bag, topic: str) -> list[JointSamples]:
    return next((joint_samples(block[topic]) for block in bag.blocks([topic])), [])


def _commanded_joints(bag: Bag, topics: Mapping[str, str]) -> tuple[str, ...]:
    """Return the order of our controller's commands. Nothing tells that of another's."""
    if bag.run and bag.run.settings.joints:
        return bag.run.settings.joints
    with suppress(KeyError, IndexError):
        return _first_samples(bag, topics[REFERENCE.role])[0].names
    return ()


class _Reader:
    """Puts the states of all publishers, and the commands, on one clock."""

    def __init__(self, joints: Sequence[str], commanded: tuple[str, ...]) -> None:
        self._joints, self._commanded = set(joints), commanded
        self._clocks: dict[frozenset[str], StateClock] = {}
        self._positions: dict[str, SignalBuilder] = defaultdict(SignalBuilder)
        self._efforts: dict[str, SignalBuilder] = defaultdict(SignalBuilder)
        self._commands: dict[str, SignalBuilder] = defaultdict(SignalBuilder)
        # Of the first publisher: each row's stamp and time, and the last arrivals with their times.
        self._stamps, self._clock = Growing(), Growing()
        self._arrivals, self._times = np.empty(0, np.int64), np.empty(0)
        self._first_arrival = 0
        self._waiting = Batch(self._arrivals, [])
        self._seen: set[str] = set()

    def add(self, states: Batch | None, commands: Batch | None) -> None:
        for samples in joint_samples(states) if states else ():
            self._seen.update(samples.names[:20])
            if self._joints & set(samples.names):
                self._add_states(samples)
        if commands and self._commanded:
            arrival = np.concatenate((self._waiting.arrival, commands.arrival))
            self._waiting = Batch(arrival, self._waiting.data + commands.data)
        if len(self._arrivals):
            self._add_commands()

    def finish(self, source: str) -> Log:
        if not self._clocks:
            seen = ", ".join(sorted(self._seen)[:20]) or "no others either"
            raise InputError(
                f"{source}: its joint states name none of the URDF's joints, but {seen}. "
                "Is it another arm's URDF?"
            )
        time, clock = self._stamps.finish(), self._clock.finish()
        commands = finished(self._commands)
        log = Log(
            source, time, clock, finished(self._positions), commands or finished(self._efforts)
        )
        log.commanded, log.joints = bool(commands), self._commanded if commands else ()
        return log

    def _add_states(self, samples: JointSamples) -> None:
        self._first_arrival = self._first_arrival if self._clocks else int(samples.arrival[0])
        start = (int(samples.arrival[0]) - self._first_arrival) * 1e-9
        clock = self._clocks.setdefault(frozenset(samples.names), StateClock(start))
        times = clock.times(samples.stamp, samples.arrival)
        for name, values in zip(samples.names, samples.values.T, strict=True):
            if name in self._joints:
                self._positions[name].add(times, values[0])
                if not self._commands:
                    self._efforts[name].add(times, values[2])
        if clock is next(iter(self._clocks.values())):
            self._stamps.add(np.where(samples.stamp > 0, samples.stamp, samples.arrival) * 1e-9)
            self._clock.add(times)
            kept = -2 * len(times) - 1000
            self._arrivals = np.maximum.accumulate(
                np.append(self._arrivals[kept:], samples.arrival)
            )
            self._times = np.append(self._times[kept:], times)

    def _add_commands(self) -> None:
        """Give each command the time of the newest state, once a later state has come."""
        arrival, data = self._waiting
        due = int(np.count_nonzero(arrival < self._arrivals[-1]))
        self._waiting = Batch(arrival[due:], data[due:])
        rows = self._arrivals.searchsorted(arrival[:due], "right") - 1
        answers = (rows >= 0) & (arrival[:due] - self._arrivals[rows] < MAX_ANSWER_NANOSECONDS)
        torques = command_rows(Batch(arrival[:due], data[:due]), len(self._commanded))
        for name, values in zip(self._commanded, torques[answers].T, strict=True):
            self._commands[name].add(self._times[rows[answers]], values)
