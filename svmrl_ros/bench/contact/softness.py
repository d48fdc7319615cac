"""The trials of impedance control and of hand guiding."""

import math
from typing import NamedTuple

import numpy as np

from svmrl_ros.bench.contact.collisions import PART
from svmrl_ros.bench.contact.workcell import Workcell
from svmrl_ros.control.terms.physics.features import OWN_SPREADS, TEXTBOOK_TERMS
from svmrl_ros.sim.surroundings import Surroundings

STIFFNESS, PUSH = 500.0, 40.0
MODELS = ("learned", "least squares", "URDF")
# A guiding hand is a spring and a damper in N/m and N s/m. It moves at this many m/s, this many s.
HAND_STIFFNESS, HAND_DAMPING, HAND_SPEED, HAND_SECONDS = 600.0, 100.0, 0.08, 3.0
DRIFT_SECONDS = 10.0
# The poses for guiding are this many times as far from home as those of learning.
FAR = 1.8


def soft_error(cell: Workcell, model: str) -> float:
    """Return the tool's RMS error in mm on new moves, as a spring on one of `MODELS`."""
    cell.arm.set_impedance(mode="tool", stiffness=STIFFNESS)
    free = cell.arm.touch.estimate.free
    fit, extra = free.model.fit, free.features.own_columns([*OWN_SPREADS][TEXTBOOK_TERMS]).start
    if model != "learned":
        # Given that the further terms are zero, the posterior is that of a fit without them.
        gone = slice(extra if model == "least squares" else 0, None)
        gain = np.linalg.lstsq(fit.covariance[gone, gone], fit.covariance[gone], rcond=None)[0].T
        fit.mean = (fit.mean - gain.dot(fit.mean[gone])) * (gone.start > 0)
        fit.covariance[:] = fit.prior[:] = 0.0
        # A rival is not stopped, however far it strays or whatever it then takes for a contact.
        cell.arm.limits.error[:], cell.arm.touch.on = np.inf, False
    cell.run(1.0)
    return cell.tool_error(cell.poses(4, 4))


def deflections(cell: Workcell) -> list[float]:
    """Return the tool's deflection under a push along x, y and z, over F/k."""
    cell.arm.set_impedance(mode="tool", stiffness=STIFFNESS)
    cell.run(1.0)
    shares = []
    for axis in np.eye(3):
        pushed = cell.copy()
        start = pushed.motion_of()[0]
        for time in pushed.steps(3.0):
            pushed.plant.surroundings = Surroundings(push=tuple(min(time, 1.0) * PUSH * axis))
        shares.append((pushed.motion_of()[0] - start).dot(axis) * STIFFNESS / PUSH)
    return shares


def friction_shares(cell: Workcell) -> list[float]:
    """Return the most by which friction at rest can change those deflections, as a share."""
    model, true = cell.model, cell.plant.true_model
    drive = cell.plant.settings
    friction = drive.breakaway * (
        true.friction + drive.load_friction * np.abs(true.gravity(cell.home))
    )
    forces = np.abs(np.linalg.pinv(model.link_motion(model.tool, cell.home)[1].T)[:3]).dot(friction)
    return (forces / PUSH).tolist()


class Guided(NamedTuple):
    """What a guiding hand felt, and what the arm did without it.

    Attributes:
        first, force: The hand's highest force, and its mean in the second half of the move, in N.
        coasting: How far the tool went on when it was let go in mid-motion, in mm.
        drift: The most that it moved in 10 s at rest, before or after that, in mm.
    """

    first: float
    force: float
    coasting: float
    drift: float


def guided(cell: Workcell, with_part: bool = False, gravity_alone: bool = False) -> Guided:
    """Pull the tool from a far pose towards home, and let go."""
    arm = cell.arm
    if with_part:
        arm.set_payload(PART)
        cell.plant.part = PART
    target = cell.poses(2, 5, FAR)[int(with_part)]
    cell.visit(np.array(((cell.home + target) / 2, target)))
    if gravity_alone:
        arm.compliance.floating.kept_share = 1.0
    arm.guide()
    before, forces = _drift(cell, DRIFT_SECONDS), []
    start = cell.motion_of()[0]
    direction = cell.model.link_motion(cell.model.tool, cell.home)[0].translation - start
    direction /= np.linalg.norm(direction)
    for time in cell.steps(HAND_SECONDS):
        place, speed = cell.motion_of()
        stretch = HAND_SPEED * time - direction.dot(place - start)
        forces.append(HAND_STIFFNESS * stretch + HAND_DAMPING * (HAND_SPEED - direction.dot(speed)))
        cell.plant.surroundings = Surroundings(push=tuple(forces[-1] * direction))
    cell.plant.surroundings = Surroundings()
    coasting, after = _drift(cell, 1.0), _drift(cell, DRIFT_SECONDS)
    drift = max(before, after) if arm.guiding else math.inf
    return Guided(max(forces), float(np.mean(forces[len(forces) // 2 :])), coasting, drift)


def _drift(cell: Workcell, seconds: float) -> float:
    start = cell.motion_of()[0]
    cell.run(seconds)
    return 1e3 * math.dist(start, cell.motion_of()[0])
