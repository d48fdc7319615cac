"""One simulated arm: its excitation, a fit to that, and what the fit's files are worth."""

import math
import tempfile
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.bench.geared.arms import true_arm
from svmrl_ros.bench.geared.runs import DWELL_SECONDS, MOVE_SECONDS, Case, Moves, poses_of
from svmrl_ros.bench.geared.runs import controller_settings as geared_settings
from svmrl_ros.bench.mismatch import mismatch
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.identification.excitation import ExcitationSettings, excitation
from svmrl_ros.identification.fitting import FitSettings, fit_logs
from svmrl_ros.identification.log import Log
from svmrl_ros.identification.parameters import parameters
from svmrl_ros.model.payload import Tool
from svmrl_ros.motion.waypoints import Waypoints
from svmrl_ros.parameter_files import node_values
from svmrl_ros.recording.fit.identified import save_identified
from svmrl_ros.recording.run_folder import SETTINGS_NAME, URDF_NAME
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import Simulation

RIGID = "rigid"
# The payload's share of the arm's moving mass.
PAYLOAD_SHARE = 0.1
# This many moves take a minute. Of the first few, those after the tuning count.
MINUTE_MOVES, FEW_MOVES, TUNING_MOVES = 29, 8, 4
KINDS = "Coulomb friction", "viscous friction", "payload"


class Result(NamedTuple):
    """What a fit has found.

    Attributes:
        errors, held: For each of `KINDS`, each value's error as a share of the truth, and whether
            its interval holds the truth.
        computed_torque: Its tool's RMS error in mm, with the given URDF and the identified one.
        first_move: That of `krls_ff` in one move: fresh, loaded, and after a minute of learning.
    """

    errors: dict[str, list[float]]
    held: dict[str, list[bool]]
    computed_torque: tuple[float, ...] = ()
    first_move: tuple[float, ...] = ()


@cache
def excitation_of(urdf: str) -> Waypoints:
    """Return the default path of `svmrl excite`."""
    return excitation(ControllerSettings(urdf=urdf, joint_count=7), ExcitationSettings())[1]


def true_simulator(case: Case) -> SimulatorSettings:
    """Return the arm of a case, which carries a payload that its URDF lacks."""
    settings = geared_settings(case)
    model = settings.build_model()
    if case.drive == RIGID:
        plant, flaws = "rk4", mismatch(settings, model)
        flaws = replace(flaws, mass_error=tuple(np.divide(flaws.mass_error, 2)))
    else:
        plant, flaws = "mujoco", true_arm(model, case.drive, 1 / case.rate, case.seed)
    flaws = replace(flaws, payload=PAYLOAD_SHARE * model.inertial_parameters()[:, 0].sum())
    return SimulatorSettings(plant=plant, plant_urdf=case.urdf, imperfections=flaws)


def record(case: Case) -> Log:
    """Return what a bag would hold of `krls_ff` on the excitation path."""
    with closing(Simulation(true_simulator(case), geared_settings(case))) as simulation:
        arm = simulation.controller
        path = arm.planner.plan_from_start(excitation_of(case.urdf))
        steps = round(path.duration * case.rate)
        simulation.task = simulation.task._replace(motion=path, end=path.duration, steps=steps)
        episode = simulation.run_episode()
    log = Log.from_rows("the run", arm.model.joints, episode.time, episode.position, episode.torque)
    log.commanded, log.joints, log.driver_adds_gravity = True, arm.model.joints, False
    log.gains = case.rate, arm.terms.tuner.summary() if arm.terms.tuner else ""
    return log


def run(job: tuple[Case, bool]) -> Result:
    """Fit a case, and if asked also track with the fit's files."""
    case, track = job
    arm = fit_logs([record(case)], [], geared_settings(case), FitSettings()).arm
    model, flaws = arm.model, true_simulator(case).imperfections
    # The last link's own error cannot be told from a payload.
    tip = model.outermost_bodies().index(True)
    own = flaws.per_joint("mass_error", model.joints)[-1] * model.inertial_parameters()[tip, 0]
    truths = (
        model.friction + flaws.per_joint("coulomb_friction", model.joints),
        model.damping + flaws.per_joint("viscous_friction", model.joints),
        [flaws.payload + own],
    )
    result, found = Result({}, {}), parameters(arm.physics, arm.speeds)
    for kind, truth in zip(KINDS, truths, strict=True):
        values, margins = np.transpose([(p.value, p.margin) for p in found if p.name == kind])
        result.errors[kind] = np.abs(values / truth - 1).tolist()
        result.held[kind] = (np.abs(values - truth) <= margins).tolist()
    if not track:
        return result
    with tempfile.TemporaryDirectory() as folder:
        save_identified(arm, Path(folder))
        arm.controller.save(checkpoint := Path(folder, "model.npz"))
        identified = node_values(Path(folder, SETTINGS_NAME), "svmrl_controller")
        identified["urdf"] = str(Path(folder, URDF_NAME))
        textbook = [
            _move_errors(case, FEW_MOVES, controller="computed_torque", **given)[TUNING_MOVES:]
            for given in ({}, identified)
        ]
        loaded = _move_errors(case, 1, load=str(checkpoint))[0]
    fresh, *_, learned = _move_errors(case, MINUTE_MOVES + 1)
    return result._replace(
        computed_torque=tuple(math.sqrt(np.mean(errors**2)) for errors in textbook),
        first_move=(fresh, loaded, learned),
    )


def _move_errors(case: Case, moves: int, **settings: Any) -> Vector:
    """Return the tool's RMS error in each move, in mm. The first comes again after a minute."""
    given = geared_settings(case._replace(settings=settings))
    with closing(Simulation(true_simulator(case), given)) as simulation:
        arm = simulation.controller
        poses = poses_of(arm.limits, arm.model.scales, case._replace(moves=MINUTE_MOVES - 1))
        steps = moves * round((MOVE_SECONDS + DWELL_SECONDS) * case.rate)
        simulation.task = simulation.task._replace(
            motion=Moves(np.vstack((poses, poses[:2]))), steps=steps
        )
        episode = simulation.run_episode()
    errors = Tool(arm.model).errors(episode.position, episode.reference).reshape(moves, -1)
    return 1e3 * np.sqrt(np.mean(errors**2, axis=1)) + (math.inf if arm.reason else 0.0)
