"""Errors and torques over a whole bag, and their metrics per episode."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.payload import Tool
from svmrl_ros.motion.metrics import Metrics, MetricSums
from svmrl_ros.recording.report.envelope import Trace
from svmrl_ros.recording.report.status import Stop
from svmrl_ros.recording.settings import RecorderSettings

# What stands in for an episode in a run that has none.
WINDOW_SECONDS = 10.0
# The tool's place is worked out once in this many s, since an hour's steps would take a minute.
TOOL_SECONDS = 0.02
# A command has the time of the newest state, which may be that of a slower publisher.
_FIRST_COMMAND_LEAD = 0.1
# Stamps are whole nanoseconds, so an episode's first may lie just before it.
_ROUNDING = 1e-6


class Episode(NamedTuple):
    """An episode or a window.

    Attributes:
        number: Counted from 1.
        start, end: Its bounds in s. Those of a partial one end with its last step.
        steps: The number of states that had a reference.
        stopped: The controller braked and held the arm in it. Its reference is then the pose that
            it holds, so a small error says nothing about tracking.
        moving_steps: In how many steps the reference moved.
        tool_error: The RMS distance of the tool from its place in mm, or NaN without a URDF.
    """

    number: int
    start: float
    end: float
    steps: int
    complete: bool
    stopped: bool
    moving_steps: int
    metrics: Metrics
    tool_error: float = math.nan


def representative_episodes(episodes: Sequence[Episode]) -> Sequence[Episode]:
    """Return those that are complete, in motion and without a stop, or else the next best."""
    unstopped = [episode for episode in episodes if not episode.stopped]
    # A real arm waits between its paths, and the error of standing still would flatter it.
    busiest = max((episode.moving_steps for episode in unstopped), default=0)
    moving = [episode for episode in unstopped if 2 * episode.moving_steps >= busiest]
    return [episode for episode in moving if episode.complete] or moving or episodes[:1]


class _Sums(MetricSums):
    steps = 0
    moving_steps = 0
    latest = -np.inf
    tool_steps, tool_squares = 0, 0.0


class Tracking:
    """What the controller asked of its joints, and what they did.

    Attributes:
        motion: The reference positions, then the actual ones, then the errors.
        unit: What the metrics are given for: "episode" or "window".
        tool: Once it is set, its error is measured too.
    """

    def __init__(self, joints: tuple[str, ...], settings: RecorderSettings) -> None:
        self.joints = joints
        self.motion = Trace(3 * len(joints))
        self.torque = Trace(len(joints))
        self.unit = "episode" if settings.episode_states else "window"
        self.tool: Tool | None = None
        self._tool_tick = np.inf
        self._settings = settings
        self._length = settings.episode_states / settings.rate or WINDOW_SECONDS
        self._origin = 0.0 if settings.lockstep else np.nan
        self._sums: dict[int, _Sums] = {}
        self._whole = _Sums(len(joints))
        self._no_rows = np.empty((0, len(joints)))

    @property
    def steps(self) -> int:
        """The number of states that had a reference."""
        return self._whole.steps

    def add_motion(self, time: Vector, reference: Matrix, position: Matrix) -> None:
        """Take in further steps."""
        if np.isnan(self._origin) and len(time):
            self._origin = float(time[0])
        error = reference - position
        self.motion.add(time, np.hstack([reference, position, error]))
        for sums, rows in self._pieces(time):
            sums.add(error[rows], self._no_rows)
            sums.steps += len(time[rows])
            sums.moving_steps += int(np.diff(reference[rows], axis=0).any(axis=1).sum())
            sums.latest = max(sums.latest, time[rows].max())
        if self.tool is not None:
            ticks = np.floor(time / TOOL_SECONDS + _ROUNDING)
            chosen = (np.diff(ticks, prepend=self._tool_tick) != 0) & np.isfinite(error).all(axis=1)
            self._tool_tick = ticks[-1]
            errors = self.tool.errors(position[chosen], reference[chosen])
            for sums, rows in self._pieces(time[chosen]):
                sums.tool_steps += len(errors[rows])
                sums.tool_squares += float(errors[rows].dot(errors[rows]))

    def add_torque(self, time: Vector, torque: Matrix) -> None:
        """Take in further commands. Those before the first reference are another node's."""
        self.torque.add(time, torque)
        ours = time >= self._origin - _FIRST_COMMAND_LEAD
        time, torque = time[ours], torque[ours]
        for sums, rows in self._pieces(time):
            sums.add(self._no_rows, torque[rows])

    def overall(self) -> Metrics:
        """Return the metrics of the whole bag."""
        return self._whole.metrics()

    def episodes(self, stops: Sequence[Stop]) -> list[Episode]:
        """Return every episode or window in which the controller was active."""
        found = []
        stop_ends = [stop.end for stop in stops]
        for index, sums in sorted(self._sums.items()):
            if sums.steps:
                start = self._origin + index * self._length
                end = start + self._length
                if self._settings.lockstep and self._settings.episode_states:
                    complete = sums.steps == self._settings.episode_states
                else:
                    complete = bool(sums.latest >= end - self._slack(sums, start))
                end = end if complete else min(end, sums.latest + self._period(sums, start))
                later = bisect_right(stop_ends, start + _ROUNDING)
                stopped = later < len(stops) and bool(stops[later].start <= sums.latest)
                facts = index + 1, start, end, sums.steps, complete, stopped, sums.moving_steps
                tool = 1e3 * math.sqrt(sums.tool_squares / (sums.tool_steps or math.nan))
                found.append(Episode(*facts, sums.metrics(), tool))
        return found

    def _period(self, sums: _Sums, start: float) -> float:
        return max(sums.latest - start, 0) / max(sums.steps - 1, 1)

    def _slack(self, sums: _Sums, start: float) -> float:
        """A free-running controller may miss the last states of an episode."""
        return max(0.01 * self._length, 1.5 * self._period(sums, start))

    def _pieces(self, time: Vector) -> Iterator[tuple[_Sums, slice]]:
        """Yield the sums that these times belong to, each with its rows."""
        if not len(time):
            return
        indices = np.floor(np.maximum(time - self._origin + _ROUNDING, 0) / self._length)
        firsts = np.flatnonzero(np.diff(indices, prepend=-1)).tolist()
        for first, stop in zip(firsts, [*firsts[1:], len(time)], strict=True):
            index = int(indices[first])
            if index not in self._sums:
                self._sums[index] = _Sums(len(self.joints))
            yield self._sums[index], slice(first, stop)
        yield self._whole, slice(None)
