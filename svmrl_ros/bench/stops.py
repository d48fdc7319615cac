"""How `svmrl control` holds and tracks over ROS, and how it stops the arm when things fail."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Matrix
from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.mismatch import IIWA
from svmrl_ros.cli.bringup.domain import private_domain
from svmrl_ros.cli.bringup.processes import Process, require_ros
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import InputError, SvmrlError
from svmrl_ros.model.limits import Limits
from svmrl_ros.motion.paths import default_path
from svmrl_ros.recording.bag.decoding import joint_samples
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.page import Page, cell_text
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.topics import COMMANDS, REFERENCE, SIM_NAMESPACE, STATES

HEADER = (
    "Arm",
    "Event",
    "Largest error before, rad",
    "Speed at the event, rad/s",
    "Longest wait for a command, ms",
    "Furthest from there, rad",
)
EVENTS = {"SIGKILL": signal.SIGKILL, "SIGSTOP": signal.SIGSTOP, "Ctrl-C": signal.SIGINT}
SPEED = 0.5
HOLD_SECONDS = 10.0
# The path rests for 2 s, speeds up for 0.5 s, and cruises for 1 s.
_TIMES = (0.0, 2.0, 2.5, 3.5, 4.0)
_DISTANCES = (0.0, 0.0, 0.25, 1.25, 1.5)
_SPEEDS = (0.0, 0.0, 1.0, 1.0, 0.0)
_EVENT_SECONDS = 2.9
_PATIENCE_SECONDS = 60.0

Times = NDArray[np.int64]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the study's options."""
    parser.add_argument(
        "--urdf", nargs="+", default=[IIWA], metavar="FILE", help="the arms (default: a KUKA iiwa)"
    )


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Put each arm through each event with default settings, and write a page."""
    require_ros()
    rows = []
    print("; ".join(HEADER))
    for urdf in arguments.urdf:
        for event, number in EVENTS.items():
            with tempfile.TemporaryDirectory(dir=out) as scratch:
                rows.append((Path(urdf).stem, event, *_trial(urdf, number, Path(scratch))))
            print("; ".join(map(cell_text, rows[-1])), flush=True)
    page = Page("Stopping the arm")
    page.table(HEADER, rows)
    page.save(out / REPORT_NAME)
    write_csv(out / "stops.csv", HEADER, rows)
    return 0


def _trial(urdf: str, number: int, folder: Path) -> list[float]:
    joints = _write_path(urdf, folder / "path.csv")
    command = [sys.executable, "-m", "svmrl_ros.cli", "control", "--driver", "generic"]
    command += ["--namespace", SIM_NAMESPACE, "--urdf", urdf, "--activate"]
    command += ["--trajectory", str(folder / "path.csv"), "--out", str(folder / "run")]
    with private_domain() as environment:
        driver = Process("arm_sim", ["--realtime", "--urdf", urdf], environment)
        quiet = subprocess.DEVNULL
        control = subprocess.Popen(
            command, env=environment, stdout=quiet, stderr=quiet, start_new_session=True
        )
        try:
            started = _first_command(folder / "run", control)
            time.sleep(max(started / 1e9 + _EVENT_SECONDS - time.time(), 0))
            # The controller is the first node that the command starts.
            children = Path(f"/proc/{control.pid}/task/{control.pid}/children").read_text()
            event = time.time_ns()
            if number == signal.SIGINT:
                os.killpg(control.pid, number)
            else:
                os.kill(int(children.split()[0]), number)
            time.sleep(HOLD_SECONDS + 0.5)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(control.pid, signal.SIGKILL)
            control.wait()
            driver.stop()
    return _measures(Bag(folder / "run"), joints, event)


def _write_path(urdf: str, path: Path) -> tuple[str, ...]:
    """Write a path on which every joint cruises at `SPEED`, or as near as its limits allow."""
    settings = ControllerSettings(urdf=urdf)
    model = settings.build_model()
    limits = Limits(settings.limits, model)
    home = default_path(model.lower, model.upper, limits.velocity).at(0.0).position
    speed = np.minimum(SPEED, np.minimum(limits.velocity, limits.upper - home) / 2)
    rows = [
        (seconds, *(home + distance * speed), *(share * speed))
        for seconds, distance, share in zip(_TIMES, _DISTANCES, _SPEEDS, strict=True)
    ]
    write_csv(path, ["time", *model.joints, *(f"{name} velocity" for name in model.joints)], rows)
    return model.joints


def _first_command(run: Path, control: "subprocess.Popen[bytes]") -> int:
    topic = f"{SIM_NAMESPACE}/{COMMANDS.name}"
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while control.poll() is None and time.monotonic() < deadline:
        time.sleep(0.5)
        with suppress(InputError):
            for block in Bag(run).blocks([topic]):
                return int(block[topic].arrival[0])
    raise SvmrlError("svmrl control sent no command. Try the arm with it by hand.")


def _measures(bag: Bag, joints: tuple[str, ...], event: int) -> list[float]:
    arrival, stamp, states = _joint_table(bag, STATES.name, joints)
    _, answered, references = _joint_table(bag, REFERENCE.name, joints)
    _, ours, theirs = np.intersect1d(stamp[arrival < event], answered, return_indices=True)
    error = np.abs(references[theirs, 0] - states[ours, 0]).max()
    at = int(np.searchsorted(arrival, event))
    topic = f"{SIM_NAMESPACE}/{COMMANDS.name}"
    commands = np.concatenate([block[topic].arrival for block in bag.blocks([topic])])
    end = event + round(HOLD_SECONDS * 1e9)
    waits = np.diff([event, *commands[(commands > event) & (commands < end)], end])
    drift = np.abs(states[at:, 0] - states[at, 0]).max()
    return [float(x) for x in (error, np.abs(states[at, 1]).max(), waits.max() / 1e6, drift)]


def _joint_table(bag: Bag, name: str, joints: tuple[str, ...]) -> tuple[Times, Times, Matrix]:
    topic = f"{SIM_NAMESPACE}/{name}"
    parts = [
        (part.arrival, part.stamp, part.values[:, :, [part.names.index(name) for name in joints]])
        for block in bag.blocks([topic])
        for part in joint_samples(block[topic])
    ]
    arrival, stamp, values = (np.concatenate(column) for column in zip(*parts, strict=True))
    return arrival, stamp, values
