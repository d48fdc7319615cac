"""A log of an arm's positions and torques, thinned out as it is read."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector

# Rows are averaged over this many s, which keeps all that an arm's rigid-body model explains.
STEP_SECONDS = 0.01
# Larger numbers are taken for missing ones, so that their squares stay finite.
_LARGEST = 1e30


class Signal(NamedTuple):
    """One quantity, at rising times in s on its log's clock."""

    clock: Vector
    values: Vector


class Growing:
    """Numbers that are added to in place. Joining pieces at the end would take twice the memory."""

    def __init__(self) -> None:
        self._numbers = array("d")

    def add(self, numbers: Vector) -> None:
        """Append numbers."""
        self._numbers.frombytes(numbers.tobytes())

    def finish(self) -> Vector:
        """Return all of them."""
        return np.frombuffer(self._numbers) if self._numbers else np.empty(0)


class SignalBuilder:
    """Averages rows as they come, so that memory does not grow with their rate."""

    def __init__(self) -> None:
        self._means = Growing(), Growing()
        self._rest = Signal(np.empty(0), np.empty(0))

    def add(self, clock: Vector, values: Vector) -> None:
        """Take in further rows. Those without a number, or from an earlier time, are left out."""
        known = np.abs(values) < _LARGEST
        clock = np.concatenate((self._rest.clock, clock[known]))
        values = np.concatenate((self._rest.values, values[known]))
        if len(clock):
            kept = clock >= np.maximum.accumulate(clock)
            clock, values = clock[kept], values[kept]
            # A row that falls on a step's edge must not change sides with the rounding.
            steps = np.floor(clock / STEP_SECONDS + 0.013)
            starts = np.flatnonzero(np.diff(steps, prepend=-np.inf))
            sums = np.add.reduceat((clock, values), starts, axis=1)
            self._keep(sums[:, :-1] / np.diff(starts))
            self._rest = Signal(clock[starts[-1] :].copy(), values[starts[-1] :].copy())

    def finish(self) -> Signal | None:
        """Return the signal, or None if no row had a number."""
        if not len(self._rest.clock):
            return None
        self._keep(np.mean(self._rest, axis=1, keepdims=True))
        return Signal._make(numbers.finish() for numbers in self._means)

    def _keep(self, means: Matrix) -> None:
        for numbers, more in zip(self._means, means, strict=True):
            numbers.add(more)


def finished(builders: dict[str, SignalBuilder]) -> dict[str, Signal]:
    """Empty the builders into signals, of those that have had any number. Equal clocks are one."""
    signals: dict[str, Signal] = {}
    for name in list(builders):
        if signal := builders.pop(name).finish():
            same = (s.clock for s in signals.values() if np.array_equal(s.clock, signal.clock))
            signals[name] = signal._replace(clock=next(same, signal.clock))
    return signals


def signals_of(joints: Sequence[str], clock: Vector, rows: Matrix) -> dict[str, Signal]:
    """Return the signal in each column."""
    builders = {name: SignalBuilder() for name in joints}
    for builder, values in zip(builders.values(), rows.T, strict=False):
        builder.add(clock, values)
    return finished(builders)


@dataclass
class Log:
    """What was recorded of each joint, by its name.

    Attributes:
        source: What messages call it.
        time, clock: Each row's time in s as the file has it, and on a clock that never runs back.
        amperes: The joints whose efforts are said to be motor currents.
        commanded: The efforts are our controller's commands. The next three are then its own.
        joints: Those that it controlled.
        driver_adds_gravity: None where the log does not say.
        gains: Its rate in Hz, and the tuner's last summary.
        problems: A sentence for each thing that is missing or damaged.
    """

    source: str
    time: Vector
    clock: Vector
    positions: dict[str, Signal]
    efforts: dict[str, Signal]
    amperes: set[str] = field(default_factory=set)
    commanded: bool = False
    joints: tuple[str, ...] = ()
    driver_adds_gravity: bool | None = None
    gains: tuple[float, str] | None = None
    problems: list[str] = field(default_factory=list)

    @classmethod
    def from_rows(
        cls, source: str, joints: Sequence[str], time: Vector, positions: Matrix, efforts: Matrix
    ) -> "Log":
        """Return the log of arrays with a column for each joint, at times that rise."""
        signals = (signals_of(joints, time, rows) for rows in (positions, efforts))
        return cls(source, time, time.copy(), next(signals), next(signals))
