"""From logs to a learned arm, with every check on the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError
from svmrl_ros.identification import selection
from svmrl_ros.identification.learned_arm import LearnedArm
from svmrl_ros.identification.log import Log
from svmrl_ros.identification.plausibility import Comparison
from svmrl_ros.identification.posterior import fit_posterior, product
from svmrl_ros.identification.samples import make_samples
from svmrl_ros.identification.track import Track, joined, make_track
from svmrl_ros.identification.validation import Validation, rivals, split
from svmrl_ros.model.arm_model import ArmModel, joint_names
from svmrl_ros.model.description import parse_description
from svmrl_ros.model.urdf import read_urdf
from svmrl_ros.settings import SettingError, Settings, setting

LEAST_SECONDS = 2.0
# The fit is linearised anew until a step changes the links' torque by less than this many times
# the noise. A torque constant's share of that change is then far below the noise.
GAUSS_NEWTON_STEPS, SETTLED = 5, 3.0
# A joint without an effort limit is taken to have this many times its largest effort.
ASSUMED_LIMIT = 3.0
# A URDF may leave a joint without any inertia. It gets a rotor of this many kg m².
LEAST_ROTOR = 1e-8
# The time between two logs on their common clock, in s.
_LOG_GAP = 10.0


@dataclass(frozen=True)
class FitSettings(Settings):
    """How a log's efforts are to be read."""

    torque_constant: tuple[float, ...] = setting(
        (),
        "For efforts that are motor currents: Nm per A at each joint. -1 turns a sign round.",
        minimum=-1e9,
        maximum=1e9,
        option=("fit",),
    )
    force: bool = setting(False, "Fit although the efforts do not suit the URDF.", option=("fit",))

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 in self.torque_constant:
            raise SettingError("torque_constant", "0 would erase the efforts.")


class Prediction(NamedTuple):
    """The efforts that a log's motion should take, at the times of its rows, in Nm."""

    time: Vector
    efforts: Matrix


class Fitted(NamedTuple):
    """A learned arm, and how it does on motion that it has not seen.

    Attributes:
        notices: Sentences that its user must read.
        seconds: Of motion that it has learned from, at least.
    """

    arm: LearnedArm
    validation: Validation
    prediction: Prediction
    notices: list[str]
    seconds: float


def fit_logs(
    logs: list[Log],
    held_out: list[Log],
    settings: ControllerSettings,
    options: FitSettings,
    progress: Callable[[], object] = lambda: None,
) -> Fitted:
    """Learn from logs, or raise `InputError` with the likely cause. `progress` is called 4 times.

    Args:
        held_out: The logs to predict. Without any, the end of `logs` is held back.
    """
    arm = _new_arm(logs, settings, options, held_out)
    notices = [f"{log.source}: {text}" for log in (*logs, *held_out) for text in log.problems]
    if arm.model.other_joints:
        notices.append(
            f"These joints are taken to stand still: {', '.join(arm.model.other_joints)}."
        )
    track = _track(logs, arm)
    training, validated = (track, _track(held_out, arm)) if held_out else split(track)
    rows = _rows(held_out or logs, -np.inf if held_out else validated.clock[0])
    progress()
    try:
        others, seconds, doubts = _learn(arm, training, logs[0], settings, options, progress)
    except InputError as error:
        raise InputError(f"{', '.join(log.source for log in logs)}: {error}") from None
    progress()
    # A copy, which lets the rest of a long track go.
    validated = Track._make(map(np.copy, validated))
    del track, training
    validation = Validation(arm, others, validated)
    progress()
    if arm.lacks_gravity:
        notices.append("The efforts lack gravity, so the driver is taken to add the URDF's.")
    notices[:0] = filter(None, [doubts or validation.doubt(arm)])
    return Fitted(arm, validation, _predict(rows, validation), notices, seconds)


def _learn(
    arm: LearnedArm,
    track: Track,
    log: Log,
    settings: ControllerSettings,
    options: FitSettings,
    progress: Callable[[], object],
) -> tuple[list[Vector], float, str]:
    """Teach the arm. Return the rivals' θ, the seconds of motion, and any doubts."""
    samples, features = make_samples(track, arm.features), arm.features
    progress()
    if samples.seconds < LEAST_SECONDS:
        raise InputError(
            f"only {samples.seconds:.2g} s of motion with efforts are left to learn from, "
            f"between its gaps and rests. A fit needs {LEAST_SECONDS:g} s, and 30 s are better."
        )
    comparison = Comparison(samples, features)
    if log.driver_adds_gravity is None:
        arm.lacks_gravity = comparison.lacks_gravity(settings.driver_adds_gravity)
    if not options.force:
        comparison.check_size(arm.lacks_gravity)
    others, known = rivals(arm, samples), arm.known(samples.load, samples.gravity)
    posterior = fit_posterior(samples, known, features)
    for _ in range(GAUSS_NEWTON_STEPS):
        del samples
        samples, before = make_samples(track, features, posterior.mean), posterior.mean
        posterior = fit_posterior(samples, known, features)
        change = product(
            samples.features[..., features.bodies], (posterior.mean - before)[features.bodies]
        )
        if (np.sqrt(np.mean(change**2, axis=0)) < SETTLED * np.sqrt(posterior.noise)).all():
            break
    doubts = comparison.doubts(posterior, arm.lacks_gravity, options.force)
    arm.teach(posterior, samples, track)
    return others, samples.seconds, doubts


def _new_arm(
    logs: Sequence[Log], settings: ControllerSettings, options: FitSettings, held_out: Sequence[Log]
) -> LearnedArm:
    model = _model(logs[0], settings)
    for log in (*logs, *held_out):
        selection.check_motion(log, model)
        selection.to_torques(log, model, options.torque_constant)
        if bool(log.driver_adds_gravity) != bool(logs[0].driver_adds_gravity):
            raise InputError(
                f"of {logs[0].source} and {log.source}, only one holds commands to a driver that "
                "adds gravity. Fit them one at a time."
            )
    selection.check_travel(logs, model)
    for log in logs:
        selection.check_efforts(log, model)
    largest = [max(np.abs(log.efforts[name].values).max() for log in logs) for name in model.joints]
    assumed = ASSUMED_LIMIT * np.maximum(largest, 1e-3 * max(largest))
    limits = np.where(model.effort_limit > 0, model.effort_limit, assumed)
    rate, gains = logs[-1].gains or (settings.rate, "")
    settings = replace(
        settings,
        controller="krls_ff",
        model="full",
        load="",
        rate=rate,
        driver_adds_gravity=bool(logs[0].driver_adds_gravity),
    ).updated(
        {"limits.torque": settings.limits.torque or limits.tolist(), "limits.torque_only": False}
    )
    controller = ArmController(settings, model)
    if gains and controller.terms.tuner and logs[-1].joints == model.joints:
        controller.terms.tuner.adopt(gains)
    return LearnedArm(controller)


def _model(log: Log, settings: ControllerSettings) -> ArmModel:
    urdf, source = read_urdf(settings.urdf, settings.xacro_args), settings.urdf
    driven = joint_names(urdf, source)[: max(settings.joint_count, 0) or None]
    movable = (description := parse_description(urdf, source)).movable
    joints = settings.joints or selection.chosen_joints(description, driven, log)
    rotors = settings.rotor_inertia or [movable[n].rotor_inertia for n in joints if n in movable]
    model = ArmModel(urdf, joints, np.maximum(rotors, LEAST_ROTOR).tolist(), source)
    model.place_other_joints(
        {name: float(np.median(s.values)) for name, s in log.positions.items()}
    )
    return model


def _track(logs: Sequence[Log], arm: LearnedArm) -> Track:
    """Return the logs' steps on one clock. Their rows move to it too, and their signals go."""
    tracks, start = [], 0.0
    for log in logs:
        tracks.append(track := make_track(log, arm.features))
        if not len(track.clock):
            raise InputError(f"{log.source}: its positions have gaps or jumps everywhere.")
        shift = start - log.clock.min()
        track.clock[:] += shift
        log.clock += shift
        start, log.positions, log.efforts = log.clock.max() + _LOG_GAP, {}, {}
    return joined(tracks)


def _rows(logs: Sequence[Log], start: float) -> Matrix:
    """Take the time and the clock of the rows from a time on out of the logs."""
    rows = [[column[log.clock >= start] for column in (log.time, log.clock)] for log in logs]
    for log in logs:
        log.time = log.clock = np.empty(0)
    return np.hstack(rows)


def _predict(rows: Matrix, validation: Validation) -> Prediction:
    (time, clock), learned = rows, validation.predictions["learned"]
    efforts = np.empty((len(clock), learned.shape[1]))
    for effort, column in zip(efforts.T, learned.T, strict=True):
        effort[:] = np.interp(clock, validation.track.clock, column)
    return Prediction(time, efforts)
