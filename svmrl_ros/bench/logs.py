"""`svmrl fit` on the public logs of three real arms, beside the URDF and least squares."""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.identification.validation import TITLES, geometric_means
from svmrl_ros.model.arm_model import joint_names
from svmrl_ros.model.urdf import read_urdf
from svmrl_ros.motion.csv_table import write_table
from svmrl_ros.recording.fit.outputs import Fit, fit
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.recording.text import text_table

# Time, positions and efforts.
Rows = tuple[Vector, Matrix, Matrix]

# The TX40's gears. Its last motor also turns with the fifth joint.
TX40_GEARS = np.diag((32.0, 32.0, 45.0, -48.0, 45.0, 32.0)) + np.diag((0, 0, 0, 0, 32.0), -1)
TX40_ZERO, TX40_RATE = np.array((0, -1, 1, 0, 0, 0)) * np.pi / 2, 5000
# As FIGAROH's example gives them for this arm. Joints 5 and 6 share a further 1.95 Nm, 0.616
# Nm s/rad and 0.0096 kg m² through the last motor.
TX40_PUBLISHED = {
    "Coulomb friction": (7.14, 8.26, 6.34, 2.48, 3.03, 0.282),
    "viscous friction": (8.05, 5.53, 1.97, 1.11, 1.86, 0.65),
    "rotor inertia": (0.362, 0.362, 0.0988, 0.0313, 0.0468, 0.0105),
}
HEADER = ("Arm", *TITLES.values(), "Learned / least squares")


def _kuka(folder: Path, run: int) -> Rows:
    with np.load(folder / f"measurements_{run}.npz") as arrays:
        return arrays["times"], arrays["positions"], arrays["torques"]


def _dfki(folder: Path, run: int) -> Rows:
    table = np.loadtxt(folder / f"trajectory_{run:02}.csv", delimiter=",", skiprows=1)
    return table[:, 0], table[:, 1:3], table[:, 13:15]


def _tx40(folder: Path, _: int) -> Rows:
    motors, torques = (
        np.loadtxt(folder / name, delimiter=",", skiprows=1)
        for name in ("pos_read_data.csv", "curr_data.csv")
    )
    positions = np.linalg.solve(TX40_GEARS, motors.T).T + TX40_ZERO
    return np.arange(len(motors)) / TX40_RATE, positions, torques @ TX40_GEARS


class Case(NamedTuple):
    """The runs to learn from and to predict, and the Hz below which errors count."""

    urdf: str
    read: Callable[[Path, int], Rows]
    training: Sequence[int]
    validation: Sequence[int]
    cutoff: float = 4.0


CASES = {
    "KUKA LWR4+, run 1 to run 3": Case("kuka_lwr4/kuka_lwr4.urdf", _kuka, [1], [3]),
    "KUKA LWR4+, run 3 to run 1": Case("kuka_lwr4/kuka_lwr4.urdf", _kuka, [3], [1]),
    "DFKI pendulum, 00-03 to 04-05": Case("dfki/pendubot.urdf", _dfki, range(4), [4, 5], 10.0),
    "TX40, the last quarter": Case("tx40/tx40_mdh_modified.urdf", _tx40, [0], []),
}


def fit_case(case: Case, data: Path) -> Fit:
    """Write the runs as a user's CSV files, and fit those with default settings."""
    urdf = data / case.urdf
    joints = joint_names(read_urdf(urdf))
    with tempfile.TemporaryDirectory() as folder:
        files = {run: Path(folder, f"run_{run}.csv") for run in (*case.training, *case.validation)}
        for run, file in files.items():
            try:
                time, *columns = case.read(urdf.parent, run)
            except (OSError, ValueError, KeyError) as error:
                raise InputError(f"{urdf.parent}: run {run} cannot be read: {error}") from None
            titles = [name + end for end in ("", "_effort") for name in joints]
            write_table(file, titles, time, np.hstack(columns), digits=10)
        return fit([files[n] for n in case.training], urdf, [files[n] for n in case.validation])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "data", type=Path, metavar="DIR", help="the folder with kuka_lwr4, dfki and tx40"
    )


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Write each fit's files, and a page that compares them."""
    rows = []
    for number, (name, case) in enumerate(CASES.items(), start=1):
        found = fit_case(case, arguments.data)
        found.save(out / f"{number}-{Path(case.urdf).parent}")
        errors = geometric_means(found.validation.errors(case.cutoff))
        rows.append((name, *errors.values(), errors["learned"] / errors["least_squares"]))
    published = [
        (
            f"{p.joint}, {p.name}",
            p.value,
            p.margin,
            TX40_PUBLISHED[p.name][found.joints.index(p.joint)],
        )
        for p in found.parameters
        if p.name in TX40_PUBLISHED
    ]
    page = Page("Fits to the logs of real arms")
    for header, table in (
        (HEADER, rows),
        (("TX40", "Learned", "± (95 %)", "Published"), published),
    ):
        page.table(header, table)
        print(text_table(header, table))
    page.save(out / REPORT_NAME)
    return 0
