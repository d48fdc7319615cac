"""What a run of `krls_ff` has learned, for its report."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.identification.fitting import LEAST_SECONDS
from svmrl_ros.identification.learned_arm import LearnedArm
from svmrl_ros.identification.log import Log, Signal, signals_of
from svmrl_ros.identification.parameters import parameters
from svmrl_ros.identification.samples import make_samples
from svmrl_ros.identification.track import make_track
from svmrl_ros.identification.validation import Validation, rivals, split
from svmrl_ros.recording.fit.section import describe_learned
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.report.analysis import Analysis


def describe_run_model(
    page: Page, analysis: Analysis, settings: ControllerSettings, checkpoint: Path
) -> LearnedArm:
    """Add the section on a run's checkpoint, and return its arm, or raise `InputError`."""
    assert analysis.tracking is not None
    settings = replace(
        settings, joints=analysis.tracking.joints, load=str(checkpoint), simulation="lockstep"
    )
    arm = LearnedArm(ArmController(settings, settings.build_model(analysis.urdf)))
    validation = _validation(analysis, arm)
    describe_learned(
        page,
        arm,
        parameters(arm.physics, arm.speeds),
        validation,
        "It is that of the run's last quarter, within its last minute or two. Least squares has "
        "learned from the three quarters before it, and the controller from all of the run.",
    )
    return arm


def _validation(analysis: Analysis, arm: LearnedArm) -> Validation | None:
    """Return None if the arm has hardly moved of late."""
    positions: dict[str, Signal] = {}
    for source in analysis.sources:
        positions |= signals_of(source.names, source.recent.time, source.recent.position)
    if not all(name in positions and len(positions[name].clock) > 2 for name in arm.model.joints):
        return None
    efforts = signals_of(arm.model.joints, *analysis.recent_commands)
    log = Log("", np.empty(0), np.empty(0), positions, efforts)
    if not len((track := make_track(log, arm.features)).clock):
        return None
    training, validated = split(track)
    samples = make_samples(training, arm.features)
    if samples.seconds < LEAST_SECONDS:
        return None
    arm.note_speeds(samples)
    return Validation(arm, rivals(arm, samples), validated)
