"""From a driver's joint state messages, with all their habits, to one clean state per period."""

import math
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState

# Over less, jitter in the stamps becomes noise. Over more, the lag eats the loop's phase margin.
VELOCITY_WINDOW_NANOSECONDS = 5_500_000
# After this many samples without a velocity, the driver is taken to have none.
STRAY_SAMPLES = 2
RATE_SAMPLES = 50
# No joint gets this far or fast, and beyond it arithmetic could overflow.
_MAX_VALUE = 1e6


class Sample(NamedTuple):
    """A state of all our joints, and its stamp in nanoseconds."""

    stamp: int
    state: JointState


class _Part:
    """The joints that one publisher reports, and their recent past."""

    def __init__(self, joints: NDArray[np.intp], continuous: NDArray[np.bool_]) -> None:
        self.joints = joints
        self.continuous = continuous if continuous.any() else None
        self.turns = np.zeros(len(joints))
        self.history: deque[tuple[int, Vector]] = deque()
        self.position: Vector | None = None
        self.without_velocity = STRAY_SAMPLES

    def unwrapped(self, position: Vector) -> Vector:
        """Undo the jump of a continuous joint that the driver wraps."""
        if self.continuous is None:
            return position
        if self.position is not None:
            jump = (self.position - position) * self.continuous
            self.turns = math.tau * np.rint(jump / math.tau)
        self.position = position + self.turns
        return self.position

    def remember(self, stamp: int, position: Vector) -> None:
        """Keep just enough positions to span the velocity window."""
        self.history.append((stamp, position))
        while len(self.history) > 2 and stamp - self.history[1][0] >= VELOCITY_WINDOW_NANOSECONDS:
            self.history.popleft()

    def estimated_velocity(self) -> Vector | None:
        """Return the slope of the remembered positions, or None if there is only one."""
        (then, before), (now, after) = self.history[0], self.history[-1]
        return (after - before) * (1e9 / (now - then)) if now > then else None


class StateStream:
    """Matches joints by name, merges publishers, and skips what cannot be trusted.

    Attributes:
        latest: The newest whole state.
        skipped: How many messages were skipped.
        problem: Why the last of them was.
    """

    def __init__(self, model: ArmModel, period: float) -> None:
        self._model = model
        self._max_skew = int(0.75e9 * period)
        self._parts: dict[bytes, _Part] = {}
        self._layout = lru_cache(maxsize=64)(self._find_layout)
        self._stamps = np.zeros(len(model.joints), dtype=np.int64)
        self._position = np.zeros(len(model.joints))
        self._velocity = np.zeros(len(model.joints))
        self._recent: deque[int] = deque(maxlen=RATE_SAMPLES)
        self._others: dict[str, tuple[Sequence[float], int]] = {}
        self._named: set[str] = set()
        self.latest: Sample | None = None
        self.skipped = 0
        self.problem = ""

    def push(
        self, stamp: int, names: Sequence[str], position: Sequence[float], velocity: Sequence[float]
    ) -> Sample | None:
        """Take in a message. Return the state that it completes, if any."""
        part, columns, others = self._layout(tuple(names))
        if len(position) != len(names):
            return self._skip("its positions do not match its names") if part else None
        for name, column in others:
            self._others[name] = (position, column)
        if part is None:
            return None
        if stamp <= (part.history[-1][0] if part.history else 0):
            return self._skip("its stamp is zero, repeated or backward")
        ours = np.asarray(position, dtype=float).take(columns)
        if not _plausible(ours):
            return self._skip("a position is not finite")
        ours = part.unwrapped(ours)
        part.remember(stamp, ours)

        rates = None
        if len(velocity) == len(names):
            rates = np.asarray(velocity, dtype=float).take(columns)
        if rates is not None and _plausible(rates):
            part.without_velocity = 0
        else:
            part.without_velocity += 1
            rates = part.estimated_velocity() if part.without_velocity > STRAY_SAMPLES else None
            if rates is None or not _plausible(rates):
                return self._skip("a velocity is not finite")
        return self._merge(part, stamp, JointState(ours, rates))

    def _merge(self, part: _Part, stamp: int, state: JointState) -> Sample | None:
        if len(part.joints) < len(self._stamps):
            self._stamps[part.joints] = stamp
            self._position[part.joints], self._velocity[part.joints] = state
            oldest, stamp = int(self._stamps.min()), int(self._stamps.max())
            if oldest == 0 or stamp - oldest > self._max_skew:
                return None
            age = (stamp - self._stamps) * 1e-9
            state = JointState(self._position + age * self._velocity, self._velocity.copy())
            self._stamps[:] = 0
        if self.latest is not None and stamp <= self.latest.stamp:
            return None
        self._recent.append(stamp)
        self.latest = Sample(stamp, state)
        return self.latest

    def _skip(self, problem: str) -> Sample | None:
        self.skipped += 1
        self.problem = problem
        return None

    def _find_layout(
        self, names: tuple[str, ...]
    ) -> tuple[_Part | None, NDArray[np.intp], list[tuple[str, int]]]:
        self._named.update(set(names) & set(self._model.joints))
        joints = np.flatnonzero([joint in names for joint in self._model.joints])
        columns = np.array([names.index(self._model.joints[joint]) for joint in joints], np.intp)
        others = [(name, names.index(name)) for name in self._model.other_joints if name in names]
        if not len(joints):
            return None, columns, others
        part = _Part(joints, self._model.continuous[joints])
        return self._parts.setdefault(joints.tobytes(), part), columns, others

    def restart(self) -> None:
        """Forget all stamps after a silence, since the driver's clock may have started afresh."""
        for part in self._parts.values():
            part.history.clear()
        self._stamps[:] = 0
        self.latest = None

    def as_reported(self, position: Vector) -> Vector:
        """Return a position with its continuous joints wrapped as the driver has them now."""
        for part in self._parts.values():
            if part.continuous is not None:
                position = position.copy()
                position[part.joints] -= part.turns
        return position

    def other_positions(self) -> dict[str, float]:
        """Return the last reported position of each joint of the URDF that is not ours."""
        reported = {name: float(values[column]) for name, (values, column) in self._others.items()}
        return {name: value for name, value in reported.items() if abs(value) < _MAX_VALUE}

    @property
    def rate(self) -> float | None:
        """The rate of whole states by their stamps in Hz, once enough have come."""
        stamps = list(self._recent)
        if len(stamps) < RATE_SAMPLES and (len(stamps) < 3 or stamps[-1] - stamps[0] < 1e9):
            return None
        # Over several periods, because some drivers stamp in bursts.
        stride = max(len(stamps) // 7, 1)
        span = median(later - earlier for earlier, later in pairwise(stamps[::stride]))
        return stride * 1e9 / span if span > 0 else None

    @property
    def obstacle(self) -> str:
        """Why there is no whole state yet."""
        missing = [joint for joint in self._model.joints if joint not in self._named]
        if missing and self._layout.cache_info().currsize:
            return f"the joint states never name {', '.join(missing)}"
        if self.skipped:
            return f"no usable joint states: the last was skipped because {self.problem}"
        return "no joint states arrive"


def _plausible(values: Vector) -> bool:
    # False for NaN too. At this size Python is quicker than NumPy.
    return math.hypot(*values.tolist()) < _MAX_VALUE
