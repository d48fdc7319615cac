"""One run of the study: a fresh controller learns from a stream, whose last lap counts."""

import math
import time
from contextlib import closing
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix
from svmrl_ros.bench.geared.runs import Case, build, judge
from svmrl_ros.bench.streams.senders import SENDERS
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.model.state import Motion
from svmrl_ros.motion.paths import PERIOD, default_path
from svmrl_ros.motion.tool_frames import ToolFrames
from svmrl_ros.sim.simulation import Episode

PLANNED = "the path, known ahead"
# A message is on its way for up to this long, in s.
JITTER_SECONDS = 0.002


class Run(NamedTuple):
    """An arm, the name of one of `SENDERS` or `PLANNED`, and the seconds of the run."""

    case: Case
    form: str
    seconds: float


class Result(NamedTuple):
    """Over the last lap of the path, or the second half of a shorter run.

    Attributes:
        lag: Of the measured tool behind the sender's path, in ms.
        error: The RMS of what that lag leaves unexplained, in mm.
        noise: Of the torque, in % of its limit.
        trouble: Why the arm was stopped, if it was.
    """

    lag: float
    error: float
    noise: float
    trouble: str = ""


class Feeder:
    """Gives an arm the messages that have reached it.

    Attributes:
        seconds: The time spent in `follow`.
    """

    def __init__(self, arm: ArmController, path: Motion, form: str) -> None:
        self._arm, self._path, self._sender = arm, path, SENDERS[form]
        self._frames, self._rng = ToolFrames(arm.model), np.random.default_rng(arm.settings.seed)
        self._sent, self._arrival, self.seconds = 0, 0.0, 0.0

    def feed(self) -> None:
        """Pass on the newest message, if one has come. The states' clock starts at zero."""
        arm, rate, before = self._arm, self._sender.rate, self._sent
        while self._arrival <= arm.time:
            self._sent += 1
            self._arrival = self._sent / rate + self._rng.uniform(0.0, JITTER_SECONDS)
        if self._sent > before and arm.active:
            message = self._sender.message(self._path, (self._sent - 1) / rate, self._frames)
            began = time.perf_counter()
            arm.follow(*message)
            self.seconds += time.perf_counter() - began


def run(job: Run) -> Result:
    """Make a run."""
    with closing(build(job.case)) as simulation:
        arm, limits = simulation.controller, simulation.controller.limits
        path = default_path(limits.lower, limits.upper, limits.velocity)
        steps = round(job.seconds / arm.period)
        simulation.task = simulation.task._replace(motion=path, steps=steps)
        feeder = None if job.form == PLANNED else Feeder(arm, path, job.form)
        rows = []
        for state, reference, torque in simulation.steps():
            rows.append((*state, reference, torque))
            if feeder:
                feeder.feed()
    if arm.reason:
        return Result(math.inf, math.inf, math.inf, str(arm.reason))
    episode = Episode(arm.period * np.arange(float(steps)), *np.array(rows).transpose(1, 0, 2))
    last = slice(-min(round(PERIOD / arm.period), steps // 2), None)
    wanted = np.array([path.at(now).position for now in episode.time[last].tolist()])
    tool = (arm.model.link_positions(arm.model.tool, q) for q in (wanted, episode.position[last]))
    lag, error = lag_and_error(next(tool), next(tool), arm.period)
    return Result(1e3 * lag, 1e3 * error, judge(simulation, episode).noise)


def lag_and_error(wanted: Matrix, actual: Matrix, period: float) -> tuple[float, float]:
    """Return the delay in s that fits best, of up to 0.3 s, and the RMS distance that it leaves."""
    times = period * np.arange(len(wanted))
    inner, velocity = (times > 0.3) & (times < times[-1] - 0.1), np.gradient(wanted, period, axis=0)
    lag = 0.0
    for _ in range(6):
        delayed, speed = (
            np.transpose([np.interp(times[inner] - lag, times, column) for column in table.T])
            for table in (wanted, velocity)
        )
        rest = delayed - actual[inner]
        lag += float((rest * speed).sum() / (speed * speed).sum())
    return lag, math.sqrt(np.square(rest).sum(axis=1).mean())


def microseconds_a_step(case: Case, form: str, seconds: float) -> float:
    """Return the mean time in which messages are taken in and the reference is made.

    That is all that a stream adds to a step, so the torque is left out.
    """
    with closing(build(case)) as simulation:
        arm, limits = simulation.controller, simulation.controller.limits
        path = default_path(limits.lower, limits.upper, limits.velocity)
        simulation.task = simulation.task._replace(motion=path, steps=1)
        simulation.run_episode()
    feeder, spent = None if form == PLANNED else Feeder(arm, path, form), 0.0
    stamp, steps = arm.timeline.sample.stamp, round(seconds / arm.period)
    for step in range(steps):
        arm.timeline.time = now = step * arm.period
        arm.timeline.sample = arm.timeline.sample._replace(stamp=stamp + round(now * 1e9))
        if feeder:
            feeder.feed()
        began = time.perf_counter()
        arm.motions.poll(now)
        arm.motions.route.at(now + arm.period)
        arm.motions.route.at(now + 1.5 * arm.period)
        spent += time.perf_counter() - began
    return 1e6 * (spent + (feeder.seconds if feeder else 0.0)) / steps
