"""An arm that keeps wall time as a real one does, and the memory through which it is watched."""

import mmap
import os

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Vector
from svmrl_ros.model.state import JointState
from svmrl_ros.sim.imperfect_plant import ImperfectPlant

# Two minutes at 1 kHz.
KEPT_STEPS = 120_000


class DriverMemory:
    """What a driver's process shares with the one that tests it. Times are `time.monotonic`'s.

    Attributes:
        faults: The driver reads these in each step. All are 0 on a sound driver.
            `paused`: Time stands still, as a simulator's may.
            `silent`: The arm moves on, but no state is sent.
            `deaf`: Commands come, but the last torque stays on.
            `frozen`: The last positions and velocities are sent again, with new stamps.
            `no_velocity`: Velocities are sent as 0.
            `stamp_offset`, `next_stamp_error`: Added to every stamp, or to one, in s.
            `jitter`: Stamps are off by up to this, in s.
            `ignoring`, `carried`: Another controller moves the arm, at this velocity.
    """

    def __init__(self, descriptor: int, joints: int) -> None:
        vector = float, (joints,)
        switches = ("paused", "silent", "deaf", "frozen", "no_velocity", "ignoring")
        amounts = ("stamp_offset", "next_stamp_error", "jitter")
        faults = [*((name, float) for name in switches + amounts), ("carried", *vector)]
        step = [(name, float) for name in ("time", "late", "gap", "stamp", "commands")]
        vectors = [(name, *vector) for name in ("position", "velocity", "torque")]
        layout = np.dtype(
            [("count", np.int64), ("faults", faults), ("steps", [*step, *vectors], (KEPT_STEPS,))]
        )
        os.ftruncate(descriptor, layout.itemsize)
        memory = np.frombuffer(mmap.mmap(descriptor, layout.itemsize), layout)
        self._count, self._steps = memory["count"], memory["steps"][0]
        self.faults = memory["faults"][0]

    @property
    def count(self) -> int:
        """The steps so far."""
        return int(self._count[0])

    def append(self, *step: object) -> None:
        """Add a step, with the fields that `steps` lists."""
        self._steps[self.count % KEPT_STEPS] = step
        self._count += 1

    def steps(self, first: int) -> NDArray[np.void]:
        """Return a copy of the steps from this number on, or of the last -`first`.

        The fields are `time`; `late`, by how much the driver was; `gap`, the longest that it had
        been without a command; `stamp` of the state sent, or NaN; the number of `commands` that
        came; the true `position` and `velocity`; and the `torque` that was commanded last.
        """
        count = self.count
        first = max(first + count * (first < 0), count - KEPT_STEPS + 1, 0)
        return self._steps[np.arange(first, count) % KEPT_STEPS]


class WallClockArm:
    """Stands on its brakes until the first command, and then applies the last one for ever.

    Args:
        now: Here and below, `time.monotonic`.
        epoch: The first stamp in s.

    Attributes:
        due: When the next step is.
    """

    def __init__(
        self,
        plant: ImperfectPlant,
        start: JointState,
        period: float,
        memory: DriverMemory,
        now: float,
        epoch: float,
    ) -> None:
        self._plant, self._period, self._memory = plant, period, memory
        self._rng = np.random.default_rng(0)
        self._measured = self._reported = plant.reset(start, self._rng)
        self._torque = self._commanded = np.zeros(len(start.position))
        self._commanded_at: float | None = None
        self._gap, self._commands = 0.0, 0
        self._clock = round(epoch * 1e9)
        self.due = now + period

    def command(self, torque: Vector, arrival: float) -> None:
        """Take a command, with the time at which it reached this machine's middleware."""
        if self._commanded_at is not None:
            self._gap = max(self._gap, arrival - self._commanded_at)
        self._commanded_at, self._commands = arrival, self._commands + 1
        self._commanded = torque

    def advance(self, now: float) -> tuple[int, JointState] | None:
        """Catch up with the clock, and return the stamp and state to send, if any."""
        faults, late = self._memory.faults, now - self.due
        steps = int(late / self._period) + 1
        self.due += steps * self._period
        if faults["paused"]:
            self._torque = self._commanded
        else:
            self._clock += round(steps * self._period * 1e9)
            for left in reversed(range(steps)):
                # A driver that is late has not yet applied what came meanwhile.
                if self._commands and not (left or faults["deaf"]):
                    self._torque = self._commanded
                self._move()
        report = None if faults["paused"] or faults["silent"] else self._report()
        if self._commanded_at is not None:
            self._gap = max(self._gap, now - self._commanded_at)
        stamp = report[0] * 1e-9 if report else np.nan
        state = self._plant.true_state
        self._memory.append(now, late, self._gap, stamp, self._commands, *state, self._commanded)
        self._gap, self._commands = 0.0, 0
        return report

    def _move(self) -> None:
        plant, faults = self._plant, self._memory.faults
        if faults["ignoring"] or self._commanded_at is None:
            velocity = faults["carried"].copy()
            position = plant.true_state.position + self._period * velocity
            self._measured = plant.reset(JointState(position, velocity), self._rng)
            # The other controller leaves the torque that carries the arm.
            self._torque = plant.true_model.gravity(position)
        else:
            self._measured = plant.step(self._torque)

    def _report(self) -> tuple[int, JointState]:
        faults = self._memory.faults
        if not faults["frozen"]:
            position, velocity = self._measured
            self._reported = JointState(position, velocity * (not faults["no_velocity"]))
        error = faults["stamp_offset"] + faults["jitter"] * self._rng.uniform(-1, 1)
        if faults["next_stamp_error"]:
            error, faults["next_stamp_error"] = error + faults["next_stamp_error"], 0.0
        return max(self._clock + round(error * 1e9), 0), self._reported
