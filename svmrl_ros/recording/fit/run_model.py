"""What a run of `krls_ff` has learned, for its report."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.identification.fitting import LEAST_SECONDS
from svmrl_ros.identification.learned_arm import LearnedArm
from svmrl_ros.identification.log import Log, SignalBuilder, finished
from svmrl_ros.identification.parameters import parameters
from svmrl_ros.identification.samples import make_samples
from svmrl_ros.identification.track import make_track
from svmrl_ros.identification.validation import Validation, split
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
    describe_learned(
        page,
        arm,
        parameters(arm.physics),
        _validation(analysis, arm),
        "It is that of the run's last quarter, within its last minute or two. Least squares has "
        "learned from the three quarters before it, and the controller from all of the run.",
    )
    return arm


def _validation(analysis: Analysis, arm: LearnedArm) -> Validation | None:
    """Return None if the arm has hardly moved of late."""
    positions, efforts = ({name: SignalBuilder() for name in arm.model.joints} for _ in range(2))
    for source in analysis.sources:
        for name, values in zip(source.names, source.recent.position.T, strict=True):
            if name in positions:
                positions[name].add(source.recent.time, values)
    time, torques = analysis.recent_commands
    for builder, values in zip(efforts.values(), torques.T, strict=False):
        builder.add(time, values)
    log = Log("", np.empty(0), np.empty(0), finished(positions), finished(efforts))
    if any(len(log.positions.get(name, [()])[0]) < 3 for name in positions):
        return None
    if not len((track := make_track(log, arm.features)).clock):
        return None
    training, validated = split(track)
    samples = make_samples(training, arm.features)
    return Validation(arm, samples, validated) if samples.seconds >= LEAST_SECONDS else None
