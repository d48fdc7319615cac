"""The trials of collision detection and of the force estimate."""

import math
from typing import NamedTuple

import numpy as np

from svmrl_ros.bench.contact.workcell import Workcell, seconds_of
from svmrl_ros.control.safety.stop_reason import Cause
from svmrl_ros.sim.surroundings import Surroundings

HAND, TABLE = 2000.0, 100_000.0
# In m/s, and the m that the arm goes before the obstacle and would go into it.
BRISK, SLOW, GAP, DEPTH = 0.17, 0.003, 0.06, 0.1
LIGHT_FORCE, PUSH, PART = 20.0, 20.0, 2.0
# The arm counts as moving while a joint of its reference is this quick, in rad/s.
MOVING_SPEED = 0.2
MOVES_WITH_PART = 3


class Hit(NamedTuple):
    """What an obstacle felt.

    Attributes:
        peak: In N. It is infinite if the arm was not stopped by a collision.
        seconds: From the peak until the force stayed below `LIGHT_FORCE`.
        speed: The highest of the touched point once the obstacle is gone, 0.5 s after the peak.
    """

    peak: float
    seconds: float
    speed: float


def hit(cell: Workcell, stiffness: float, speed: float = BRISK, elbow: bool = False) -> Hit:
    """Move the tool down onto an obstacle, or the elbow forward into one."""
    model, direction = cell.model, np.array((0.0, 0.0, -1.0))
    link = model.tool
    if elbow:
        link = model.description.movable[model.joints[(len(model.joints) - 1) // 2]].child
        forward = model.link_motion(link, cell.home)[1][:3, 1]
        direction = forward / np.linalg.norm(forward)
    gap = min(GAP, speed)
    surface = cell.motion_of(link)[0] + gap * direction
    cell.plant.surroundings = Surroundings(link, tuple(surface), tuple(-direction), stiffness)
    cell.move_straight(link, speed * direction, gap + DEPTH)
    peak = peak_at = heavy_at = 0.0
    for time in cell.steps((gap + DEPTH) / speed + 1.0):
        force = math.hypot(*cell.plant.contact_force)
        peak, peak_at = max((peak, peak_at), (force, time)) if force else (peak, peak_at)
        heavy_at = time if force > LIGHT_FORCE else heavy_at
        if cell.arm.reason and time > peak_at + 0.5:
            break
    cell.plant.surroundings = Surroundings()
    freed = max(math.hypot(*cell.motion_of(link)[1]) for _ in cell.steps(1.0))
    noticed = cell.arm.reason is not None and cell.arm.reason.cause is Cause.COLLISION
    return Hit(peak if noticed else math.inf, heavy_at - peak_at, freed)


def next_pass(learned: Workcell, speed: float) -> float:
    """Return the error of a pass after a hand has stopped the arm, over that without it."""
    poses, touched = learned.poses(4, 1), learned.copy()
    hit(touched, HAND, speed)
    touched.arm.activate()
    touched.visit(touched.home[None])
    untouched = learned.copy()
    untouched.visit(untouched.home[None])
    return touched.tool_error(poses) / untouched.tool_error(poses)


def push_errors(cell: Workcell) -> tuple[float, float]:
    """Return the median and the 95th percentile of the estimate's error under a push, in N."""
    push = np.random.default_rng(cell.case.seed).normal(size=3)
    push *= PUSH / np.linalg.norm(push)
    cell.plant.surroundings = Surroundings(push=tuple(push))
    errors = [
        np.linalg.norm(cell.arm.external_wrench[:3] - push)
        for step, _ in enumerate(cell.moves(cell.poses(4, 2)))
        if step % 10 == 0 and np.abs(cell.arm.reference.velocity).max() > MOVING_SPEED
    ]
    median, high = np.percentile(errors, (50, 95))
    return (math.inf, math.inf) if cell.arm.reason else (median, high)


def false_alarms(cell: Workcell, minutes: float) -> list[str]:
    """Make random moves, and by turns pick a part and place it. Return why it was ever stopped."""
    reasons, rounds = [], math.ceil(60 * minutes / (seconds_of(MOVES_WITH_PART) + 0.5))
    for number, poses in enumerate(np.split(cell.poses(rounds * MOVES_WITH_PART, 3), rounds)):
        cell.plant.part = PART * (number % 2)
        cell.visit(poses)
        if cell.arm.reason:
            reasons.append(str(cell.arm.reason))
            cell.arm.activate()
            cell.run(0.5)
    return reasons
