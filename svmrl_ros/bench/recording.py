"""What a kill costs a recording, and what a long recording costs its report."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import trange

from svmrl_ros.arrays import Matrix
from svmrl_ros.bench.sweep import add_count
from svmrl_ros.cdr import NANOSECONDS, JointStateLayout
from svmrl_ros.cli.bringup.processes import require_ros
from svmrl_ros.errors import InputError, SvmrlError
from svmrl_ros.files import MEGABYTE
from svmrl_ros.recording.bag.contents import Message, Topic
from svmrl_ros.recording.bag.mcap_output import TYPES
from svmrl_ros.recording.bag.notes import RunNotes
from svmrl_ros.recording.bag.reader import Bag
from svmrl_ros.recording.bag.writer import BagWriter
from svmrl_ros.recording.page import Page
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.recording.settings import RecorderSettings
from svmrl_ros.recording.text import cell_text
from svmrl_ros.topics import COMMANDS, REFERENCE, STATES

RATE = 1000
JOINTS = [f"arm_joint_{number}" for number in range(1, 8)]
_SVMRL = [sys.executable, "-m", "svmrl_ros.cli"]
_TOPICS = (STATES, COMMANDS, REFERENCE)
_STEPS_PER_BATCH = 30
_PATIENCE_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the study's options."""
    add_count(parser, "--minutes", 60, "length of the longer bag")
    add_count(parser, "--kills", 10, "number of runs to kill")


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Measure both, and write a page."""
    require_ros()
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        lost = [_lost_to_a_kill(Path(scratch, f"killed_{n}"), n) for n in range(arguments.kills)]
        lengths = 6 * arguments.minutes, 60 * arguments.minutes
        costs = [_report_cost(Path(scratch, f"bag_{n}"), out / f"{n}_s", n) for n in lengths]
    tables = {
        "Lost to SIGKILL of every process": (
            ["Kills", "Median, ms", "Most, ms"],
            [[len(lost), 1000 * float(np.median(lost)), 1000 * max(lost)]],
        ),
        f"A report on {len(JOINTS)} joints at {RATE} Hz": (
            ["Bag, s", "Bag, MB", "CPU time, s", "Peak memory, MB", "Page, MB"],
            costs,
        ),
    }
    page = Page("Recordings")
    for title, (header, rows) in tables.items():
        page.heading(title)
        page.table(header, rows)
        print(title)
        for row in rows:
            print(
                "  " + "; ".join(f"{h}: {cell_text(c)}" for h, c in zip(header, row, strict=True))
            )
    page.save(out / REPORT_NAME)
    return 0


def _lost_to_a_kill(folder: Path, number: int) -> float:
    """Kill a free-running simulation, and return the seconds since the last state in its bag."""
    options = ["--realtime", "--rate", str(RATE), "--controller", "krls_ff", "--episodes", "10"]
    with subprocess.Popen(
        [*_SVMRL, "run", *options, "--out", str(folder)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as run:
        try:
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while not _last_arrival(folder, COMMANDS.role):
                if run.poll() is not None or time.monotonic() > deadline:
                    raise SvmrlError(f"'svmrl run {' '.join(options)}' recorded no command.")
                time.sleep(0.5)
            time.sleep(np.random.default_rng(number).uniform(1, 3))
        finally:
            killed = time.time_ns()
            with suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
    return (killed - _last_arrival(folder, STATES.role)) / NANOSECONDS


def _last_arrival(folder: Path, role: str) -> int:
    with suppress(InputError):
        if (bag := Bag(folder)).run:
            topic = bag.run.topics[role]
            return max((int(block[topic].arrival[-1]) for block in bag.blocks([topic])), default=0)
    return 0


def _report_cost(bag: Path, out: Path, seconds: int) -> list[float]:
    write_long_bag(bag, seconds)
    command = [*_SVMRL, "report", str(bag), "--out", str(out)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as report:
        _, status, usage = os.wait4(report.pid, 0)
    if status:
        raise SvmrlError(f"the report on {bag} failed.")
    return [
        seconds,
        sum(file.stat().st_size for file in bag.iterdir()) / MEGABYTE,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * 1024 / MEGABYTE,
        (out / REPORT_NAME).stat().st_size / MEGABYTE,
    ]


class Steps(NamedTuple):
    """A second of an arm, with a row for each step."""

    position: Matrix
    reference: Matrix
    velocity: Matrix
    torque: Matrix


def _noisy_sines(seconds: int, second: int) -> Steps:
    """Return sines, with an error of 0.05 rad in one single step."""
    phase = second + np.arange(RATE)[:, None] / RATE + np.arange(len(JOINTS))
    error, jitter, chatter = np.random.default_rng(second).normal(size=(3, *phase.shape))
    error[0, 0] += 500 * (second == seconds // 2)
    sine = np.sin(phase)
    return Steps(sine - 1e-4 * error, sine, np.cos(phase) + 0.01 * jitter, 10 * sine + chatter)


def write_long_bag(
    folder: Path,
    seconds: int,
    joints: Sequence[str] = tuple(JOINTS),
    second_of: Callable[[int], Steps] | None = None,
) -> None:
    """Write a motion as the recorder would. By default it is made of noisy sines."""
    names = {topic.role: "/" + topic.name for topic in _TOPICS}
    topics = [Topic(names[topic.role], topic.message_type) for topic in _TOPICS]
    settings = RecorderSettings(rate=RATE)
    split = round(settings.split_size * MEGABYTE)
    writer = BagWriter(folder, topics, RunNotes(settings, names).encoded(), split)
    start = time.time_ns()
    for second in trange(seconds, unit="s", leave=False, disable=None):
        steps = second * RATE + np.arange(RATE)
        stamps = start + steps * (NANOSECONDS // RATE)
        position, reference, velocity, torque = (second_of or partial(_noisy_sines, seconds))(
            second
        )
        columns = (
            _joint_states(joints, stamps, position, velocity, torque),
            _commands(torque),
            _joint_states(joints, stamps, reference, velocity, torque),
        )
        messages: list[Message] = [
            (topic.name, stamp + order, stamp + order, data)
            for stamp, *step in zip(stamps.tolist(), *columns, strict=True)
            for order, (topic, data) in enumerate(zip(topics, step, strict=True))
        ]
        size = _STEPS_PER_BATCH * len(topics)
        for first in range(0, len(messages), size):
            writer.write(messages[first : first + size])
    writer.close()


def _joint_states(joints: Sequence[str], stamps: NDArray[np.int64], *fields: Matrix) -> list[bytes]:
    """Serialize the first step, and put the other steps' numbers in its place."""
    kinds = TYPES.types
    header = kinds["std_msgs/msg/Header"](kinds["builtin_interfaces/msg/Time"](0, 0), "")
    message = kinds[STATES.message_type](header, list(joints), *(field[0] for field in fields))
    first = bytes(TYPES.serialize_cdr(message, STATES.message_type))
    table = np.tile(np.frombuffer(first, np.uint8), (len(stamps), 1))
    table[:, 4:12] = np.column_stack(divmod(stamps, NANOSECONDS)).astype(np.int32).view(np.uint8)
    for (start, length), field in zip(JointStateLayout(first).arrays, fields, strict=True):
        table[:, start : start + 8 * length] = field.view(np.uint8)
    return [row.tobytes() for row in table]


def _commands(torque: Matrix) -> list[bytes]:
    kinds = TYPES.types
    message = kinds[COMMANDS.message_type](kinds["std_msgs/msg/MultiArrayLayout"]([], 0), torque[0])
    head = bytes(TYPES.serialize_cdr(message, COMMANDS.message_type))[: -torque[0].nbytes]
    return [head + row.tobytes() for row in torque]
