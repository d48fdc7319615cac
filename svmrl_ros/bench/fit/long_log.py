"""What a long log costs its fit."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from svmrl_ros.arrays import Matrix
from svmrl_ros.bench.fit.runs import RIGID, excitation_of, true_simulator
from svmrl_ros.bench.geared.runs import Case
from svmrl_ros.bench.mismatch import IIWA
from svmrl_ros.bench.recording import RATE, Steps, write_long_bag
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import SvmrlError
from svmrl_ros.files import MEGABYTE
from svmrl_ros.motion.trajectory import interpolate

HEADER = "Log", "s", "MB", "Time, s", "CPU time, s", "Peak memory, MB"


def costs(folder: Path, seconds: int) -> list[list[str | float]]:
    """Fit a bag and a CSV file in which an iiwa repeats its excitation path at 1 kHz."""
    model, rng = ControllerSettings(urdf=IIWA).build_model(), np.random.default_rng(0)
    path, flaws = (
        interpolate(excitation_of(IIWA)),
        true_simulator(Case(IIWA, RIGID, RATE, 0, {})).imperfections,
    )
    motions = [path.at(step / RATE) for step in range(round(path.duration * RATE))]
    position, velocity, _ = np.swapaxes(motions, 0, 1)
    torque = np.array([model.inverse_dynamics(*motion) for motion in motions])
    torque += np.sign(velocity) * flaws.coulomb_friction + velocity * flaws.viscous_friction

    def second_of(second: int) -> Steps:
        rows = (second * RATE + np.arange(RATE)) % len(position)
        noise: Matrix = rng.normal(size=(2, RATE, len(model.joints)))
        return Steps(
            position[rows] + 1e-5 * noise[0],
            position[rows],
            velocity[rows],
            torque[rows] + 0.1 * noise[1],
        )

    write_long_bag(bag := folder / "bag", seconds, model.joints, second_of)
    with (table := folder / "log.csv").open("w") as stream:
        titles = (name + end for end in ("", "_velocity", "_effort") for name in model.joints)
        print("time", *titles, sep=",", file=stream)
        for second in range(seconds):
            steps, times = second_of(second), second + np.arange(RATE) / RATE
            np.savetxt(stream, np.column_stack((times, steps.position, *steps[2:])), "%.6f", ",")
    sizes = sum(file.stat().st_size for file in bag.iterdir()), table.stat().st_size
    return [
        [log.name, seconds, size / MEGABYTE, *_cost(log)]
        for log, size in zip((bag, table), sizes, strict=True)
    ]


def _cost(log: Path) -> tuple[float, float, float]:
    command = [sys.executable, "-m", "svmrl_ros.cli", "fit", str(log), "--urdf", IIWA]
    start = time.monotonic()
    with subprocess.Popen([*command, "--out", f"{log}-fit"], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SvmrlError(f"the fit to {log} failed.")
    return (
        time.monotonic() - start,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * 1024 / MEGABYTE,
    )
