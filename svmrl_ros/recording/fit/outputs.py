"""A fit from files to files."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError
from svmrl_ros.files import save_output
from svmrl_ros.identification.csv_log import read_csv_log
from svmrl_ros.identification.fitting import FitSettings, Fitted, fit_logs
from svmrl_ros.identification.log import Log
from svmrl_ros.identification.parameters import parameters
from svmrl_ros.identification.validation import geometric_means
from svmrl_ros.model.arm_model import joint_names
from svmrl_ros.model.description import parse_description
from svmrl_ros.model.urdf import read_urdf
from svmrl_ros.motion.csv_table import write_table
from svmrl_ros.recording.fit.bag_log import read_bag_log
from svmrl_ros.recording.fit.identified import save_identified
from svmrl_ros.recording.fit.section import describe_learned
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.run_folder import (
    IDENTIFIED_FILES,
    METRICS_NAME,
    MODEL_NAME,
    REPORT_NAME,
    output_folder,
    writing_to,
)
from svmrl_ros.settings import dotted

PREDICTION_NAME = "prediction.csv"
FIT_FILES = MODEL_NAME, *IDENTIFIED_FILES, METRICS_NAME, PREDICTION_NAME, REPORT_NAME
METRICS_VERSION = 1
_BAG_SUFFIXES = ".mcap", ".db3", ".zstd", ".yaml"

Paths = str | Path | Sequence[str | Path]


class Fit:
    """What was learned from logs.

    Attributes:
        joints: In the order of all arrays.
        errors: Each joint's RMS error in Nm on the validation, for "urdf", "least_squares",
            "regularised" and "learned".
        parameters: Friction, rotors and masses, each a `Parameter`.
        prediction: The `time` of each row of the validation, and its `efforts`.
        notices: Sentences that its user must read.
    """

    def __init__(self, fitted: Fitted, logs: Sequence[Path], held_out: Sequence[Path]) -> None:
        self._arm, self.validation, self.prediction, self.notices, self._seconds = fitted
        self._logs, self._held_out = list(map(str, logs)), list(map(str, held_out))
        self.joints, self.errors = self._arm.model.joints, self.validation.errors()
        self.parameters = parameters(self._arm.physics, self._arm.speeds)

    def save(self, out: str | Path | None = None) -> Path:
        """Write all files to a folder that has none of them, and return it."""
        folder = output_folder(out, FIT_FILES, "a fit", prefix="fit-")
        self._arm.controller.save(folder / MODEL_NAME)
        save_identified(self._arm, folder)
        save_output(folder / METRICS_NAME, json.dumps(self._metrics(), indent=2) + "\n")
        with writing_to(folder, "a fit"):
            titles = [f"{name}_effort" for name in self.joints]
            write_table(folder / PREDICTION_NAME, titles, *self.prediction, digits=6)
        page = Page(f"Fit to {', '.join(Path(log).name for log in self._logs[:5])}")
        for notice in self.notices:
            page.notice(notice)
        page.paragraph(
            f"It has learned from at least {self._seconds:,.0f} s of motion. The efforts lag the "
            f"positions by {1e3 * self._arm.lag:.1f} ms. For a prismatic joint, read N for Nm."
        )
        judged = ", ".join(self._held_out) or "the end of the log"
        describe_learned(
            page,
            self._arm,
            self.parameters,
            self.validation,
            f"No model has learned from {judged}.",
        )
        page.save(folder / REPORT_NAME)
        return folder

    def _metrics(self) -> dict[str, Any]:
        def plain(value: float) -> float | None:
            return value if math.isfinite(value) else None

        means = geometric_means(self.errors)
        return {
            "version": METRICS_VERSION,
            "kind": "fit",
            "logs": self._logs,
            "validation": self._held_out,
            "joints": self.joints,
            "problems": self.notices,
            "driver_adds_gravity": self._arm.lacks_gravity,
            "lag": self._arm.lag,
            "errors": {
                name: {"geometric_mean": plain(means[name]), "rms": list(map(plain, own.tolist()))}
                for name, own in self.errors.items()
            },
            "parameters": [parameter._asdict() for parameter in self.parameters],
        }


def fit(
    logs: Paths,
    urdf: str | Path,
    validate: Paths = (),
    *,
    torque_constant: float | Sequence[float] = (),
    force: bool = False,
    **settings: Any,
) -> Fit:
    """Learn an arm from bags or CSV files, as `svmrl fit` does. Call `save` for its files.

    Args:
        validate: The logs to predict. By default the last quarter is held back.
        torque_constant: For efforts that are motor currents, Nm per A at each joint.
        force: Fit although the efforts do not suit the URDF.
        settings: The controller's, such as `joints` or `driver_adds_gravity`.

    Raises:
        InputError: A file is wrong, or the log cannot be this arm's. The message names the cause.
    """
    options = FitSettings().updated({"torque_constant": torque_constant, "force": force})
    given = ControllerSettings().updated(dotted({"urdf": urdf, **settings}))
    return fit_files(_paths(logs), _paths(validate), given, options)


def fit_files(
    logs: Sequence[Path],
    held_out: Sequence[Path],
    settings: ControllerSettings,
    options: FitSettings,
) -> Fit:
    """Do the work of `fit`, with a progress bar on a terminal."""
    if not logs or not settings.urdf:
        raise InputError("a fit needs a log, and the arm's URDF with --urdf.")
    urdf = read_urdf(settings.urdf, settings.xacro_args)
    movable = parse_description(urdf, settings.urdf).movable
    joints = {name: movable[name].kind == "prismatic" for name in joint_names(urdf, settings.urdf)}
    numbered = [name for name in settings.joints or joints if name in joints]
    size = sum(map(_size, (*logs, *held_out)))
    # Reading takes about as long as the four steps that follow it.
    with tqdm(
        None, "fit", 2 * size, False, disable=None, bar_format="{l_bar}{bar}| {remaining}"
    ) as bar:
        read = [_read(path, joints, numbered or list(joints), bar) for path in (*logs, *held_out)]
        fitted = fit_logs(
            read[: len(logs)], read[len(logs) :], settings, options, lambda: bar.update(size // 4)
        )
    return Fit(fitted, logs, held_out)


def _paths(given: Paths) -> list[Path]:
    return [
        Path(path).expanduser() for path in ([given] if isinstance(given, (str, Path)) else given)
    ]


def _size(path: Path) -> int:
    files = [*path.glob("*"), *path.glob("bag/*")] if os.path.isdir(path) else [path]  # noqa: PTH112
    return sum(file.stat().st_size for file in files if os.path.isfile(file))  # noqa: PTH113


def _read(
    path: Path, prismatic: Mapping[str, bool], numbered: Sequence[str], bar: "tqdm[Any]"
) -> Log:
    if os.path.isdir(path) or path.suffix in _BAG_SUFFIXES:  # noqa: PTH112
        return read_bag_log(path, list(prismatic), bar.update)
    return read_csv_log(path, prismatic, numbered, bar.update)
