"""One seeded run of the fault campaign: an arm, a path, one or two faults, and a verdict."""

import math
import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmrl_ros.bench.faults.system import System
from svmrl_ros.bench.mismatch import mismatch
from svmrl_ros.control.arm_controller import ArmController, Mode
from svmrl_ros.control.motions import MotionHandle
from svmrl_ros.control.safety.stop_reason import Cause
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.motion.paths import default_path
from svmrl_ros.motion.waypoints import Waypoints
from svmrl_ros.sim.imperfect_plant import ImperfectPlant

# Each cruising speed in rad/s, and how far in rad a failure of ours may then carry a joint.
# A wrist that is catching up with its path is faster, and may go further in proportion.
MAX_TRAVEL = {0.5: 0.15, 1.1: 0.3}
MAX_GAP_SECONDS = 0.1
# In rad/s, for every arm. Some URDFs allow less than the higher speed.
VELOCITY_LIMIT = 2.0
# A path must be finished after a break this short, in s.
SHORT_SECONDS = 0.5
# The arm rests, and then speeds up, cruises and slows down, for these many seconds.
REST_SECONDS, RAMP_SECONDS, CRUISE_SECONDS = 0.12, 0.4, 0.35
# An arm is watched for at least this long after a fault has begun, in s.
WATCH_SECONDS = 0.6


def _freeze(system: System, guard: bool, seconds: float, rng: np.random.Generator) -> None:
    process = system.guards[-1] if guard else system.controller
    if process in system.senders and rng.random() < 0.5:
        process.freeze_before_sending = seconds
    else:
        process.frozen_until = max(process.frozen_until, system.now + seconds)


def _step_clock(system: System, seconds: float, rng: np.random.Generator) -> None:
    system.stamp += round(1e9 * seconds * rng.choice((-1000, -1, 1, 1000)))


def _restart_driver(system: System, seconds: float, _: np.random.Generator) -> None:
    system.lost_until, system.stamp = system.now + seconds, 0


def _until(name: str) -> Callable[[System, float, np.random.Generator], None]:
    return lambda system, seconds, _: setattr(system, name, system.now + seconds)


# Each takes the system, a duration in s and the run's generator. The first four are ours.
FAULTS: dict[str, Callable[[System, float, np.random.Generator], None]] = {
    "controller killed": lambda system, *_: system.controller.kill(),
    "controller frozen": lambda system, *rest: _freeze(system, False, *rest),
    "guard killed": lambda system, *_: system.guards[-1].kill(),
    "guard frozen": lambda system, *rest: _freeze(system, True, *rest),
    "states lost": _until("lost_until"),
    "states late": _until("late_until"),
    "commands lost": _until("deaf_until"),
    "driver restarted": _restart_driver,
    "simulator paused": _until("paused_until"),
    "clock stepped": _step_clock,
    "one stamp far ahead": lambda system, *_: setattr(system, "stamp_error", 3600 * 10**9),
}
OURS = tuple(FAULTS)[:4]
_BREAKS = ("controller frozen", "states lost", "states late", "commands lost", "driver restarted")


class Fault(NamedTuple):
    """What happens, when, and for how many seconds if it lasts."""

    name: str
    time: float
    seconds: float


class Result(NamedTuple):
    """What came of a run.

    Attributes:
        gap: The longest time without a command while states came and a process ran, in s.
        travel: How far a joint went while the controller was not tracking, in rad.
        problems: Each requirement that it failed.
    """

    seed: int
    arm: str
    speed: float
    faults: tuple[Fault, ...]
    gap: float
    travel: float
    finished: bool
    problems: tuple[str, ...]


def draw(seed: int, urdfs: Sequence[str]) -> tuple[ControllerSettings, float, tuple[Fault, ...]]:
    """Return a run's settings, its speed and its faults. A third of the runs have two."""
    rng = np.random.default_rng(seed)
    urdf, speed = str(rng.choice(urdfs)), float(rng.choice(list(MAX_TRAVEL)))
    settings = ControllerSettings(
        urdf=urdf,
        controller=str(rng.choice(("krls_ff", "computed_torque", "pid"), p=(0.8, 0.1, 0.1))),
        rate=float(rng.choice((500, 1000), p=(0.9, 0.1))),
        driver_adds_gravity=bool(rng.random() < 0.3),
        seed=seed,
    )
    settings = settings.updated({"limits.velocity": VELOCITY_LIMIT, "joint_count": 7})
    first = REST_SECONDS + RAMP_SECONDS + rng.uniform(0.0, CRUISE_SECONDS)
    # Our own failures are drawn twice as often, and most faults are short.
    faults = tuple(
        Fault(str(rng.choice((*FAULTS, *OURS))), time, math.exp(rng.uniform(-4.0, 0.0)))
        for time in (first, first + rng.uniform(0.0, 0.3))[: 1 + (rng.random() < 1 / 3)]
    )
    return settings, speed, faults


def run(seed: int, urdfs: Sequence[str]) -> Result:
    """Make the run of this seed on one of these arms."""
    settings, speed, faults = draw(seed, urdfs)
    gap, travel, problems, motion = _simulate(settings, speed, faults)
    single = faults[0].name if len(faults) == 1 else ""
    lasting = single in _BREAKS and faults[0].seconds > SHORT_SECONDS
    given_up = single not in ("", "controller killed") and not (lasting or motion.done)
    if single not in OURS and motion.reason:
        # While the driver fails, the last torque stays on, and may take the arm past a limit.
        # Friction may then also stop a joint as if it were blocked.
        limit = motion.reason.cause in (Cause.VELOCITY_LIMIT, Cause.POSITION_LIMIT)
        far = "too far from its path" in motion.reason.message
        given_up &= not (limit or far or single == "commands lost")
    # With no time to learn, a light wrist passes a limit on some paths even if nothing fails.
    feasible = not given_up or _simulate(settings, speed, ())[3].done
    problems |= {f"did not finish: {motion.reason}"} if given_up and feasible else set()
    problems -= set() if single in OURS else {"moved too far"}
    return Result(
        seed,
        "/".join(Path(settings.urdf).parts[-2:]),
        speed,
        faults,
        gap,
        travel,
        motion.done,
        (*problems,),
    )


def _simulate(
    settings: ControllerSettings, speed: float, faults: Sequence[Fault]
) -> tuple[float, float, set[str], MotionHandle]:
    rng = np.random.default_rng((settings.seed, 1))
    arm = ArmController(settings, load_model(settings.urdf))
    flaws = mismatch(settings, arm.model)
    flaws = replace(flaws, gravity_compensation=settings.driver_adds_gravity)
    plant = ImperfectPlant("rk4", arm.model, arm.model.urdf, flaws, arm.period)
    path = _path(arm, speed, rng)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(System(arm, plant, path.positions[0], Path(folder, "board"))) as system,
    ):
        system.start(rng)
        while system.now < REST_SECONDS:
            system.step()
        motion = arm.follow(path)
        return *_watch(system, motion, speed, faults, rng), motion


@cache
def load_model(urdf: str) -> ArmModel:
    """Return an arm with at most its first seven joints, which leaves a gripper out."""
    return ControllerSettings(urdf=urdf, joint_count=7).build_model()


def _path(arm: ArmController, speed: float, rng: np.random.Generator) -> Waypoints:
    """Return a path on which every joint cruises at this speed, each in a direction of its own."""
    limits = arm.limits
    middle = default_path(limits.lower, limits.upper, limits.velocity).at(0.0).position
    velocity = speed * rng.choice((-1.0, 1.0), len(middle))
    times = np.cumsum((0.0, RAMP_SECONDS, CRUISE_SECONDS, RAMP_SECONDS))
    distances = np.cumsum((0.0, RAMP_SECONDS / 2, CRUISE_SECONDS, RAMP_SECONDS / 2))
    home = middle + rng.uniform(-0.3, 0.3, len(middle)) - distances[-1] / 2 * velocity
    return Waypoints(times, home + np.outer(distances, velocity), np.outer((0, 1, 1, 0), velocity))


def _watch(
    system: System,
    motion: MotionHandle,
    speed: float,
    faults: Sequence[Fault],
    rng: np.random.Generator,
) -> tuple[float, float, set[str]]:
    """Run until the path is finished or the arm is held. Return the gap, travel and problems."""
    controller, limit = system.controller, system.controller.arm.limits.torque
    coming, problems = list(faults), set()
    lasting = [fault for fault in faults if fault.name in (*_BREAKS, "simulator paused")]
    end = max(
        [
            0.0,
            *(f.time + WATCH_SECONDS for f in faults),
            *(f.time + f.seconds + 0.4 for f in lasting),
        ]
    )
    gap = travel = answered_at = 0.0
    overlap, left = 0, system.plant.true_state
    while system.now < end or (motion.running and controller.frozen_until < math.inf):
        if coming and system.now >= coming[0].time:
            FAULTS[coming[0].name](system, coming.pop(0).seconds, rng)
        system.step()
        now, position = system.now, system.plant.true_state.position
        silent = now < max(system.lost_until, system.late_until, system.paused_until)
        nobody = all(now < process.frozen_until for process in system.processes)
        answered_at = now if system.senders or silent or nobody else answered_at
        gap = max(gap, now - answered_at)
        if controller in system.senders and controller.arm.mode is Mode.TRACKING:
            left = system.plant.true_state
        moved = np.abs(position - left.position)
        travel = max(travel, float(moved.max()))
        if (moved > MAX_TRAVEL[speed] * np.maximum(np.abs(left.velocity) / speed, 1.0)).any():
            problems.add("moved too far")
        overlap = overlap + 1 if len(system.senders) > 1 else 0
        if overlap > 1:
            problems.add("two processes commanded")
        if system.torque is None or not (np.abs(system.torque) <= limit).all():
            problems.add("a torque past its limit")
        if now > end + 5:
            return gap, travel, {*problems, "the path neither ended nor was aborted"}
    return gap, travel, problems | ({"a gap in the commands"} if gap >= MAX_GAP_SECONDS else set())
