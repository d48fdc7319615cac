"""The least force that can be told from a model's error, in simulation and on real arms' logs."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.bench.contact.workcell import Workcell
from svmrl_ros.bench.logs import Case
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.control.touch.estimator import TICK_SECONDS
from svmrl_ros.control.touch.sense import Touch
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.urdf import read_urdf

# The filters have settled after this many s of a log.
SETTLING_SECONDS = 0.2
# A single log is learned up to this share of it.
LEARNED_SHARE = 0.75
# In kg m². One of these URDFs gives a joint no inertia at all.
LEAST_ROTOR = 1e-6


def in_simulation(cell: Workcell, moves: int) -> tuple[float, float]:
    """Return the peak force in N that our model and the URDF see in new moves, without contact."""
    arm, ours = cell.arm, cell.arm.touch
    steps = (
        (arm.time, arm.terms.observation.state.position, arm.torque)
        for _ in cell.moves(cell.poses(moves, 6))
    )
    rival, peaks = Touch(arm.terms.context, arm.limits), np.zeros(2)
    for step in steps:
        if rival.follow(*step):
            peaks = np.maximum(peaks, _forces(ours, rival))
    return peaks[0], peaks[1]


def on_log(case: Case, data: Path) -> tuple[float, float]:
    """Return the same for a real arm's validation runs, after its training runs were learned."""
    folder = (data / case.urdf).parent
    runs = [case.read(folder, run) for run in (*case.training, *case.validation)]
    period = float(np.median(np.diff(runs[0][0])))
    # The logged efforts have acted, and come with no delay.
    stride = max(round(TICK_SECONDS / 4 / period), 1)
    model = ArmModel(read_urdf(data / case.urdf), rotor_inertia=(LEAST_ROTOR,))
    most = np.maximum(model.effort_limit, 2 * np.abs(runs[0][2]).max(axis=0))
    given = {"rate": 1 / (stride * period), "delay": 0.0, "limits.torque": most.tolist()}
    arm = ArmController(ControllerSettings().updated(given), model)
    ours, rival = (Touch(arm.terms.context, arm.limits) for _ in range(2))
    peaks = np.zeros(2)
    for number, (time, *columns) in enumerate(runs):
        ours.restart()
        rival.restart()
        learned = np.inf if number < len(case.training) else -np.inf
        learned = learned if case.validation else np.quantile(time, LEARNED_SHARE)
        for step in zip(*(_means(column, stride) for column in (time, *columns)), strict=True):
            if rival.follow(*step) & ours.follow(*step):
                ours.learn(soft=False)
                if step[0] > max(learned, time[0] + SETTLING_SECONDS):
                    peaks = np.maximum(peaks, _forces(ours, rival))
    return peaks[0], peaks[1]


def _means(column: Matrix, stride: int) -> Iterable[Vector]:
    whole = column[: len(column) // stride * stride]
    return whole.reshape(-1, stride, *column.shape[1:]).mean(axis=1)


def _forces(ours: Touch, rival: Touch) -> list[float]:
    """Return the forces that both see. The rival is a plain observer, which knows no friction."""
    if ours.estimate.evidence is None or rival.estimate.evidence is None:
        return [0.0, 0.0]
    return [ours.locate(t).size for t in (ours.estimate.torque, -rival.estimate.evidence.surplus)]
