"""The events of the study. Each function makes one trial on an arm that is tracking."""

import json
import math
import os
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from svmrl_ros.bench.faults.runs import MAX_GAP_SECONDS, MAX_TRAVEL
from svmrl_ros.bench.stops.cell import ACTIVATE, CRUISE_SECONDS, FINISH_SECONDS, Cell
from svmrl_ros.bench.stops.processes import (
    START_SECONDS,
    busy_processes,
    paused,
    small_disk,
    visitors,
    wait_for,
)
from svmrl_ros.bench.stops.trial import Trial
from svmrl_ros.files import MEGABYTE
from svmrl_ros.motion.paths import PERIOD
from svmrl_ros.recording.bag.decoding import joint_samples
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.run_folder import MODEL_NAME, REPORT_NAME
from svmrl_ros.topics import SIM_NAMESPACE, STATES

SLOW, FAST = MAX_TRAVEL
GUARD = "svmrl_guard"
# A joint that goes this fast, in rad/s, on a path at `SLOW` has had a bump.
BUMP_SPEED = 3 * SLOW
REPLACEMENT_SECONDS = 3.0
# The longest break after which a path must be finished, less what a sleep may overshoot.
BREAK_SECONDS = 0.48


def _finishes(event: Callable[[Trial], None], max_gap: float, trial: Trial) -> None:
    """Let the event strike a moving arm, which must finish its path without a bump."""
    trial.cell.stroke(SLOW, trial.rng)
    trial.begin()
    try:
        event(trial)
        trial.cell.await_arrival()
    finally:
        trial.measure(max_gap, BUMP_SPEED)


def _stops(event: Callable[[Cell], object], speed: float, trial: Trial) -> None:
    """Let the event strike a moving arm, which must be braked and held."""
    trial.cell.stroke(speed, trial.rng)
    trial.begin()
    try:
        event(trial.cell)
        time.sleep(0.3)
        trial.cell.await_rest()
    finally:
        trial.measure()
        trial.measure_travel(MAX_TRAVEL[speed])


def _kill(cell: Cell) -> None:
    os.kill(int(cell.status["pid"]), signal.SIGKILL)


def _pause(pid: int, seconds: float) -> None:
    with paused(pid):
        time.sleep(seconds)


def _restart(trial: Trial) -> None:
    """Give the arm to a new controller, which has learned nothing."""
    cell = trial.cell
    trial.begin()
    if cell.status:
        _kill(cell)
    cell.start_control()
    trial.measure()


def _killed(speed: float, trial: Trial) -> None:
    _stops(_kill, speed, trial)
    _restart(trial)


def _ctrl_c(trial: Trial) -> None:
    _stops(lambda cell: cell.control.press_ctrl_c(), FAST, trial)
    _restart(trial)


def _stop_and_pause(trial: Trial) -> None:
    cell = trial.cell
    _stops(lambda cell: cell.operator.call("trigger", "stop"), SLOW, trial)
    _pause(int(cell.status["pid"]), 0.2)
    time.sleep(1.0)
    trial.measure()
    trial.require(not cell.tracking, "it went on without an activation")
    cell.activate()


def _blocked_terminal(trial: Trial) -> None:
    cell = trial.cell
    cell.control.block_terminal(True)

    def warn(_: Trial) -> None:
        cell.operator.follow([f"joint_{trial.rng.integers(10**9)}"], [1.0], [[0.0]], [[0.0]])

    _finishes(warn, MAX_GAP_SECONDS, trial)
    _stops(_kill, SLOW, trial)
    cell.control.block_terminal(False)
    shown = cell.control.output
    wait_for(lambda: any("rejected" in text for _, text in shown), 5.0, "the warning was lost")
    _restart(trial)


def _random_stop(trial: Trial) -> None:
    """Stop either process for longer than any gap may be, so that every held lock shows."""
    cell, rng = trial.cell, trial.rng
    trial.begin()
    if cell.resting:
        # Breaks that follow each other may add up to one after which it waits.
        if not cell.tracking and (cell.operator.call("transition", ACTIVATE) or cell.tracking):
            trial.own = 1.0
        cell.move_to(cell.lap.at(rng.uniform(0, PERIOD)).position)
        time.sleep(0.1)
    controller = rng.random() < 0.5
    pid = int(cell.status["pid"]) if controller else cell.pid(GUARD)
    _pause(pid, rng.uniform(0.11, 0.15))
    time.sleep(rng.uniform(0.02, 0.5 if controller else 0.05))
    trial.measure()


def _pause_neighbours(trial: Trial) -> None:
    cell = trial.cell
    with paused(cell.pid("recorder"), cell.control.popen.pid, cell.operator.process.pid):
        time.sleep(trial.rng.uniform(0.2, 1.0))


def _lose_guard(number: int, trial: Trial) -> None:
    cell = trial.cell
    controller, lost = int(cell.status["pid"]), cell.pid(GUARD)

    def lose(_: Trial) -> None:
        os.kill(lost, number)
        began = time.monotonic()
        # Long enough for a guard to take over, if there were one.
        _pause(controller, 0.075)
        known = (None, "0", str(lost))
        wait_for(lambda: cell.status.get("guard_pid") not in known, 15.0, "no new guard came")
        trial.own = time.monotonic() - began
        trial.require(trial.own <= REPLACEMENT_SECONDS, "the new guard came late")

    try:
        _finishes(lose, MAX_GAP_SECONDS, trial)
        # Only a guard that works can fill this gap.
        _finishes(lambda _: _pause(controller, 0.3), MAX_GAP_SECONDS, trial)
    finally:
        with suppress(ProcessLookupError):
            os.kill(lost, signal.SIGCONT)
    wait_for(lambda: not cell.control.owns(lost), 5.0, "the old guard stayed")


def _two_arms(trial: Trial) -> None:
    """Both take their paths from the one topic. Our arm's guard must heed only its own."""
    cell, trial.reusable = trial.cell, False
    with Cell(replace(cell.settings, topics="other_"), cell.folder, beside=cell) as other:
        other.start_control()
        trial.require(not cell.operator.call("trigger", "release"), "one call released both")
        _stops(_kill, SLOW, trial)
        theirs = Trial(other, trial.rng)
        theirs.begin()
        _kill(other)
        other.start_control()
        time.sleep(1.0)
        trial.measure()
        trial.measure_travel(MAX_TRAVEL[SLOW])
        theirs.measure()
        trial.require(not theirs.problems, "a gap in the other arm's commands")


def _ignored(trial: Trial) -> None:
    cell, rng, faults = trial.cell, trial.rng, trial.cell.driver.faults
    seconds = rng.uniform(0.5, 2.0)
    goal = cell.lap.at(rng.uniform(0, PERIOD)).position
    faults["ignoring"] = True
    faults["carried"] = np.clip((goal - cell.position) / seconds, -SLOW, SLOW)
    time.sleep(seconds)
    faults["carried"] = 0.0
    time.sleep(rng.uniform(0.02, 1.0))
    trial.begin()
    faults["ignoring"] = False
    try:
        time.sleep(0.3)
        cell.await_rest()
    finally:
        torques = trial.measure(max_speed=BUMP_SPEED)["torque"]
        trial.measure_travel(MAX_TRAVEL[SLOW])
    trial.own = np.abs(torques[0] - torques[-100:].mean(axis=0)).max()
    if not cell.tracking:
        cell.activate()


def _pause_controller(trial: Trial) -> None:
    cell = trial.cell
    before = int(cell.status.get("breaks", 0))
    seconds = math.exp(trial.rng.uniform(math.log(0.05), math.log(BREAK_SECONDS)))
    _pause(int(cell.status["pid"]), seconds)
    trial.measure_travel(MAX_TRAVEL[SLOW])
    if seconds > MAX_GAP_SECONDS:
        wait_for(lambda: int(cell.status.get("breaks", 0)) > before, 3.0, "no break was counted")


def _pause_guard(trial: Trial) -> None:
    _pause(trial.cell.pid(GUARD), 0.3)


def _step_stamps(trial: Trial) -> None:
    seconds = trial.rng.choice((-1, 1)) * 10 ** trial.rng.uniform(-2, 3)
    faults = trial.cell.driver.faults
    # A clock that was reset has no room to go back.
    stamp = trial.cell.driver.steps(-1)["stamp"][0]
    faults["stamp_offset"] += seconds if stamp + seconds > 0 else -seconds


def _reset_stamps(trial: Trial) -> None:
    trial.cell.driver.faults["stamp_offset"] -= trial.cell.driver.steps(-1)["stamp"][0]


def _stamp_ahead(trial: Trial) -> None:
    trial.cell.driver.faults["next_stamp_error"] = 10 ** trial.rng.uniform(0, 6)


def _for_a_while(fault: str, shortest: float, longest: float, trial: Trial) -> None:
    trial.cell.driver.faults[fault] = True
    time.sleep(trial.rng.uniform(shortest, longest))
    trial.cell.driver.faults[fault] = False


def _commands_lost(trial: Trial) -> None:
    """The arm coasts, so it may pass a limit and be held. Otherwise it must finish."""
    cell = trial.cell
    cell.stroke(SLOW, trial.rng)
    trial.begin()
    _for_a_while("deaf", 0.1, 0.4, trial)
    time.sleep(1.0)
    cell.await_arrival() if cell.tracking else cell.await_rest()
    trial.measure()
    trial.own = float(not cell.tracking)
    if not cell.tracking:
        cell.activate()


def _false_states(fault: str, seconds: float, trial: Trial) -> None:
    cell, trial.reusable = trial.cell, False
    cell.stroke(SLOW, trial.rng)
    trial.begin()
    cell.driver.faults[fault] = True
    began = time.monotonic()
    try:
        wait_for(lambda: cell.status.get("reason"), seconds, "it did not say so")
        trial.own = time.monotonic() - began
        time.sleep(max(seconds - trial.own, 0))
    finally:
        # Without positions no controller can hold an arm, so only its torque can be judged.
        blind = fault == "frozen"
        steps = trial.measure(*((math.inf, math.inf) if blind else (MAX_GAP_SECONDS, BUMP_SPEED)))
        trial.require((np.abs(steps["torque"]) < 0.9 * cell.limits.torque).all(), "full torque")
    cell.driver.faults["frozen"] = False
    cell.await_rest()


def _busy(trial: Trial) -> None:
    """Without priority, the arm may be held and commands may be late. It must not flail."""
    cell, privileged = trial.cell, trial.cell.settings.may_take_priority
    cell.stroke(SLOW, trial.rng)
    trial.begin()
    try:
        with busy_processes(4 * len(os.sched_getaffinity(0))):
            time.sleep(3.0)
        cell.await_arrival() if privileged else cell.await_rest()
    finally:
        steps = trial.measure(MAX_GAP_SECONDS if privileged else math.inf, BUMP_SPEED)
        trial.gap = steps["gap"].max()
    trial.own = float(not (cell.arrived and cell.tracking))
    if not privileged:
        trial.require(cell.status.get("priority") == "normal", "it did not say so")
        if not cell.tracking:
            cell.activate()


def _invalid_requests(trial: Trial) -> None:
    # The valid ones in the state `active` are deactivate and shutdown.
    for number in trial.rng.choice([0, 1, 2, 3, 5, 6, 8, 10, 30, 255], 3):
        trial.require(not trial.cell.operator.call("transition", int(number)), "it was accepted")


def _jitter(trial: Trial) -> None:
    """Compare the torque's RMS second difference with jitter and without, a stroke each way."""
    cell, noise = trial.cell, {}
    # Tuning adds a random torque of its own.
    for _ in range(20):
        if not any(json.loads(cell.status["gains"])[-1]):
            break
        cell.stroke(SLOW, trial.rng)
        cell.await_arrival()
    for jitter in trial.rng.permutation((0.0, 200e-6)):
        cell.driver.faults["jitter"], changes = jitter, []
        for _ in range(2):
            _finishes(lambda _: None, MAX_GAP_SECONDS, trial)
            cruise = cell.since(trial.event)[: round(CRUISE_SECONDS / 2 * cell.settings.rate)]
            # A command that misses its period makes a spike in either case.
            punctual = sliding_window_view(cruise["commands"] == 1, 3).all(axis=1)
            changes.append(np.diff(cruise["torque"], 2, axis=0)[punctual])
        noise[jitter] = np.sqrt(np.mean(np.concatenate(changes) ** 2))
    cell.driver.faults["jitter"] = 0.0
    trial.own = noise[200e-6] / noise[0.0]
    trial.require(trial.own <= 2, "more than twice the torque noise")


def _release(trial: Trial, status: int) -> None:
    cell, trial.reusable = trial.cell, False
    # As the advice says, another controller takes the arm first.
    cell.driver.faults["ignoring"] = True
    cell.operator.call("trigger", "release")
    wait_for(lambda: cell.control.popen.poll() is not None, START_SECONDS, "it did not end")
    trial.require(cell.control.popen.returncode == status, f"the exit status was not {status}")
    for name in (MODEL_NAME, REPORT_NAME):
        trial.require((cell.out / name).exists(), f"there is no {name}")


def _recording(trial: Trial) -> None:
    cell, first = trial.cell, trial.cell.driver.count
    for _ in range(3):
        _finishes(lambda _: None, MAX_GAP_SECONDS, trial)
    sent = cell.since(first)["stamp"]
    _release(trial, 0)
    topic = f"{SIM_NAMESPACE}/{STATES.name}"
    blocks = Bag(cell.out).blocks([topic])
    stamps = np.concatenate([part.stamp for b in blocks for part in joint_samples(b[topic])]) * 1e-9
    kept = (stamps >= sent.min()) & (stamps <= sent.max())
    trial.own = len(sent) - kept.sum()
    trial.require(trial.own <= 0, "states are missing from the bag")


def _full_disk(trial: Trial) -> None:
    cell = trial.cell
    disk = cell.enter_context(small_disk(cell.folder, 40))
    _kill(cell)
    cell.start_control(disk / "run")

    def fill(_: Trial) -> None:
        (disk / "other").write_bytes(bytes(shutil.disk_usage(disk).free - 25 * MEGABYTE))

    _finishes(fill, MAX_GAP_SECONDS, trial)
    _release(trial, 1)


def _endurance(trial: Trial) -> None:
    cell = trial.cell
    cell.move_to(cell.lap.at(0.0).position)
    cell.await_arrival("even without a fault")
    before = int(cell.status.get("breaks", 0))
    # Laps end at rest where they began. A last point elsewhere shows that the path was finished.
    times = np.linspace(0, PERIOD * math.ceil(trial.seconds / PERIOD), 1 + round(4 * trial.seconds))
    points = [cell.lap.at(seconds)[:2] for seconds in times[1:]]
    points.append((cell.lap.at(PERIOD / 3).position, 0 * cell.position))
    with visitors(cell.environment) as visits, busy_processes(1):
        cell.follow(np.append(times[1:], times[-1] + 3), *np.swapaxes(points, 0, 1))
        end = time.monotonic() + times[-1]
        while time.monotonic() < end or not cell.arrived:
            trial.begin()
            time.sleep(2.0)
            # The visitors can hold up the driver's own middleware, so a gap is no failure of ours.
            trial.gap = np.fmax(trial.gap, trial.measure(math.inf)["gap"].max())
            trial.own = int(cell.status.get("breaks", 0)) - before
            wait_for(lambda: not cell.resting or cell.arrived, 2 * FINISH_SECONDS, "it gave up")
        cell.await_arrival()
    trial.require(visits, "no visitor came")
    trial.require(not any(visits), f"{sum(map(bool, visits))} of {len(visits)} visitors failed")


class Row(NamedTuple):
    """An event, and how it is tried.

    Attributes:
        own: The name of `Trial.own`.
        cell: What differs from the default `CellSettings`.
    """

    event: str
    run: Callable[[Trial], None]
    trials: int
    own: str = ""
    cell: tuple[tuple[str, object], ...] = ()


def _survives(event: Callable[[Trial], None], max_gap: float = MAX_GAP_SECONDS) -> "partial[None]":
    return partial(_finishes, event, max_gap)


_KILOHERTZ = ("rate", 1000.0)
_NOTICED = "s until it says so"
_REPLACED = "s until a new guard"

ROWS = {
    "none": Row("Nothing, for comparison", _survives(lambda _: None), 20),
    "terminal": Row("Ctrl-S, a warning, and then a kill", _blocked_terminal, 10),
    "sigstop": Row(
        "SIGSTOP of controller or guard, 110 to 150 ms", _random_stop, 10_000, "activations"
    ),
    "neighbours": Row(
        "SIGSTOP of recorder, launcher and a subscriber", _survives(_pause_neighbours), 30
    ),
    "guard_killed": Row(
        "Guard killed, then a hiccup", partial(_lose_guard, signal.SIGKILL), 20, _REPLACED
    ),
    "guard_frozen": Row(
        "Guard frozen, then a hiccup", partial(_lose_guard, signal.SIGSTOP), 20, _REPLACED
    ),
    "two_arms": Row("Two arms in a namespace, both controllers killed", _two_arms, 5),
    "killed_slow": Row("Controller killed at 0.5 rad/s", partial(_killed, SLOW), 20),
    "killed_fast": Row("Controller killed at 1.1 rad/s", partial(_killed, FAST), 20),
    "ctrl_c": Row("Ctrl-C at 1.1 rad/s, early in learning, then a kill", _ctrl_c, 20),
    "stop": Row("~/stop, then a pause of the controller", _stop_and_pause, 10),
    "ignored": Row(
        "Another controller moves the arm, then the driver switches",
        _ignored,
        20,
        "Nm between first and holding torque",
    ),
    "controller_paused": Row("Controller paused, 50 to 480 ms", _survives(_pause_controller), 50),
    "guard_paused": Row("Guard paused, 300 ms", _survives(_pause_guard), 20),
    "stamps_step": Row("Stamps step by 10 ms to 1,000 s", _survives(_step_stamps), 30),
    "stamps_reset": Row("Stamps start again at 0", _survives(_reset_stamps), 10),
    "stamp_ahead": Row("One stamp far ahead", _survives(_stamp_ahead), 10),
    "simulator_paused": Row(
        "Simulator paused, 0.05 to 2 s",
        _survives(partial(_for_a_while, "paused", 0.05, 2.0), math.inf),
        20,
    ),
    "states_lost": Row(
        "No states, 20 to 150 ms",
        _survives(partial(_for_a_while, "silent", 0.02, 0.15), math.inf),
        20,
    ),
    "commands_lost": Row("No commands arrive, 0.1 to 0.4 s", _commands_lost, 20, "paths given up"),
    "positions_frozen": Row(
        "Positions freeze for 0.5 s", partial(_false_states, "frozen", 0.5), 10, _NOTICED
    ),
    "velocities_zero": Row(
        "Velocities are 0 from now on", partial(_false_states, "no_velocity", 2.0), 10, _NOTICED
    ),
    "busy": Row("1 kHz, 4 busy processes a core", _busy, 10, "paths given up", (_KILOHERTZ,)),
    "busy_no_priority": Row(
        "The same without real-time priority",
        _busy,
        10,
        "paths given up",
        (_KILOHERTZ, ("may_take_priority", False)),
    ),
    "lifecycle": Row("Invalid lifecycle requests by id", _survives(_invalid_requests), 10),
    "jitter": Row(
        "Stamps jitter by ±200 µs, with 23-bit encoders",
        _jitter,
        10,
        "times the noise",
        (("fine_sensors", True),),
    ),
    "recording": Row("1 kHz recorded", _recording, 3, "states missing", (_KILOHERTZ,)),
    "full_disk": Row("The disk fills up", _full_disk, 3),
    "endurance": Row(
        "1 kHz beside ROS traffic and a busy core", _endurance, 1, "breaks", (_KILOHERTZ,)
    ),
}
