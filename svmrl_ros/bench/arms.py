"""krls_ff with its default settings on arms that differ from their URDF, beside the baselines."""

import argparse
import math
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.mismatch import REST, add_arms, follow, mismatch
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, count, sweep
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.sim.plant import DivergedError
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import Simulation

FIRST_PATH, SECOND_PATH, THIRD_PATH = 0, 3, 8
BASELINES = ("pd", "pid", "pd_sign", "krls_q")
# Each controller's laps of 10 s, in one run without a break.
LAPS = {
    **dict.fromkeys(BASELINES, (FIRST_PATH,)),
    "computed_torque": (FIRST_PATH, SECOND_PATH, THIRD_PATH),
    "krls_ff": (*[FIRST_PATH] * 6, SECOND_PATH, *[REST] * 12, FIRST_PATH, THIRD_PATH),
}
# The lap of krls_ff, and the lap of computed_torque on the same path.
COMPARISONS = {
    "First 10 s": (0, 0),
    "50 to 60 s": (5, 0),
    "New path": (6, 1),
    "After 2 min at rest": (19, 0),
    "Then another new path": (20, 2),
}


class Case(NamedTuple):
    """One controller on one arm with one seed."""

    urdf: str
    joint_count: int
    rate: float
    controller: str
    seed: int


def build(case: Case) -> Simulation:
    """Return the simulation of a case, or raise `InputError` if the arm cannot be controlled."""
    controller = ControllerSettings().updated(case._asdict())
    return Simulation(SimulatorSettings(imperfections=mismatch(controller)), controller)


def lap_errors(simulation: Simulation, laps: tuple[int, ...]) -> list[float]:
    """Return each lap's true RMS error over all joints. It is infinite once the arm was stopped."""
    steps = follow(simulation, laps)
    squares = np.zeros(len(laps))
    position, lap = np.array(simulation.settings.reference_position), 0
    try:
        for step, (_, desired, _) in enumerate(simulation.steps()):
            lap, error = step // steps, desired - position
            if simulation.controller.reason:
                squares[lap:] = math.inf
                break
            squares[lap] += error.dot(error)
            position = simulation.arm.plant.true_state.position
    except DivergedError:
        squares[lap:] = math.inf
    return np.sqrt(squares / (steps * len(position))).tolist()


def run_case(case: Case) -> list[float]:
    """Return the error in each of the controller's `LAPS`."""
    with closing(build(case)) as simulation:
        return lap_errors(simulation, LAPS[case.controller])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_arms(parser)
    parser.add_argument(
        "--joint-count", type=count, metavar="N", help="control only this many joints of each arm"
    )
    parser.add_argument("--rate", type=float, default=500.0, metavar="HZ", help="default: 500")
    add_count(parser, "--seeds", 3, "true arms for each URDF, with 2, 1 and 0 steps of delay")
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the study, and write its page and its numbers."""
    arms = [(urdf, arguments.joint_count or 0, arguments.rate) for urdf in arguments.urdf]
    for arm in arms:
        build(Case(*arm, "krls_ff", 0)).close()
    seeds = range(arguments.seeds)
    cases = [Case(*arm, name, seed) for arm in arms for name in LAPS for seed in seeds]
    errors = sweep(run_case, cases, "arms", arguments.jobs, arguments.scheduler)
    runs = dict(zip(cases, errors, strict=True))
    first_laps, gains = [], []
    for arm in arms:
        laps = {name: np.array([runs[Case(*arm, name, s)] for s in seeds]) for name in LAPS}
        first_laps.append([arm[0], *(_error_text(np.median(run[:, 0])) for run in laps.values())])
        pairs = [
            (laps["computed_torque"][:, b], laps["krls_ff"][:, a]) for a, b in COMPARISONS.values()
        ]
        gains.append([arm[0], *(_gain_text(*errors) for errors in pairs)])
    page = Page("Arms that differ from their URDF")
    page.paragraph(
        f"At {arguments.rate:g} Hz with the default settings, on {arguments.seeds} true arms for "
        "each URDF. Their masses are off by 20 %, and they have a payload, rotors, sticking "
        "friction, noisy sensors and 0 to 2 steps of delay. Errors are the RMS over all joints."
    )
    page.table(
        ("URDF", *COMPARISONS),
        gains,
        "How many times less krls_ff errs than computed_torque: the median, and the worst seed.",
    )
    page.table(("URDF", *LAPS), first_laps, "The median error in the first 10 s, in mrad.")
    page.save(out / REPORT_NAME)
    rows = ((*case, *lap) for case, run in runs.items() for lap in enumerate(run, 1))
    write_csv(out / "laps.csv", (*Case._fields, "lap", "rms_error"), rows)
    return 0


def _error_text(error: float) -> str:
    return f"{1000 * error:.3g}" if math.isfinite(error) else "stopped"


def _gain_text(baseline: Vector, learner: Vector) -> str:
    if not np.isfinite(learner).all():
        return "krls_ff was stopped"
    if not np.isfinite(baseline).all():
        return "computed_torque was stopped"
    return f"{np.median(baseline / learner):.3g} ({(baseline / learner).min():.3g})"
