"""Whether krls_ff's error, step time and memory stay as they are over a long run."""

import argparse
import math
import resource
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.mismatch import IIWA, REST, follow, mismatch
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.errors import SvmrlError
from svmrl_ros.files import MEGABYTE
from svmrl_ros.motion.paths import PERIOD
from svmrl_ros.recording.page import Page, new_figure
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.sim.settings import SimulatorSettings, two_link
from svmrl_ros.sim.simulation import Simulation

# The laps of 10 s that make one round of each run.
TWO_LINK = "two-link arm at 100 Hz, still for half of the time"
SEVEN_JOINTS = "iiwa at 1 kHz with a full dictionary"
ROUNDS = {TWO_LINK: (*[0] * 6, *[REST] * 6), SEVEN_JOINTS: (0, 3, 8, 5, 11)}


class Round(NamedTuple):
    """What one round of laps measured. Times are CPU time in µs.

    Attributes:
        step_time: The mean for the whole loop: limits, reference, act, learn and prepare.
        plant_time: The mean for the simulated arm, which shows how fast the machine was just then.
    """

    steps: int
    rms_error: float
    finite: bool
    dictionary_size: int
    step_time: float
    step_time_99_9: float
    plant_time: float
    megabytes: float


def build(name: str) -> Simulation:
    """Return the simulation of one of `ROUNDS`."""
    if name == TWO_LINK:
        simulator, controller = two_link()
        return Simulation(
            simulator, controller.updated({"controller": "krls_ff", "path": "default"})
        )
    # So low a threshold fills the dictionary, and keeps entries being replaced.
    controller = ControllerSettings(urdf=IIWA, rate=1000.0).updated({"feedforward.novelty": 1e-6})
    return Simulation(SimulatorSettings(imperfections=mismatch(controller)), controller)


def run_case(case: tuple[str, int]) -> list[Round]:
    """Run whole rounds without a break, until at least this many steps are done."""
    name, steps = case
    with closing(build(name)) as simulation:
        follow(simulation, ROUNDS[name])
        arm, task = simulation.arm, simulation.task
        arm.begin_episode("nominal")
        simulation.controller.start_episode(arm.measurement, task.motion, task.end)
        return [_run_round(simulation) for _ in range(math.ceil(steps / task.steps))]


def _run_round(simulation: Simulation) -> Round:
    arm, controller = simulation.arm, simulation.controller
    step_times, plant_time, squares = np.zeros(simulation.task.steps), 0.0, 0.0
    for step in range(len(step_times)):
        start = time.thread_time()
        command = controller.command(arm.measurement)
        error = controller.reference.position - arm.plant.true_state.position
        controller.learn()
        middle = time.thread_time()
        arm.step(command)
        plant_time += time.thread_time() - middle
        step_times[step] = middle - start
        squares += error.dot(error) / len(error)
    if controller.reason:
        raise SvmrlError(f"the arm was stopped within {arm.steps} steps: {controller.reason}")
    learned = controller.terms.export_state().values()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return Round(
        arm.steps,
        math.sqrt(squares / len(step_times)),
        all(np.isfinite(array).all() for array in learned if array.dtype.kind == "f"),
        controller.terms.dictionary_size,
        1e6 * float(step_times.mean()),
        1e6 * float(np.quantile(step_times, 0.999)),
        1e6 * plant_time / len(step_times),
        pages * resource.getpagesize() / MEGABYTE,
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_count(parser, "--minutes", 60, "of the two-link run")
    add_count(parser, "--steps", 1_000_000, "of the iiwa")
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the study, and write its page and its numbers."""
    two_link_steps = round(60 * arguments.minutes * two_link()[1].rate)
    cases = [(TWO_LINK, two_link_steps), (SEVEN_JOINTS, arguments.steps)]
    results = sweep(run_case, cases, "endurance", arguments.jobs, arguments.scheduler)
    page = Page("krls_ff over a long run")
    for name, rounds in zip(ROUNDS, results, strict=True):
        page.heading(f"The {name}")
        page.paragraph(f"A round takes {len(ROUNDS[name]) * PERIOD:g} s of simulated time.")
        _compare(page, rounds)
    page.save(out / REPORT_NAME)
    rows = ((name, *row) for name, rounds in zip(ROUNDS, results, strict=True) for row in rounds)
    write_csv(out / "rounds.csv", ("run", *Round._fields), rows)
    return 0


def _compare(page: Page, rounds: list[Round]) -> None:
    """Show the round that ends a tenth of the run beside the last, and the course between."""
    series: dict[str, list[float]] = {
        "RMS error (rad)": [row.rms_error for row in rounds],
        "Step time over the plant's": [row.step_time / row.plant_time for row in rounds],
        "Memory (MB)": [row.megabytes for row in rounds],
        "Step time (µs)": [row.step_time for row in rounds],
        "Its 99.9th percentile (µs)": [row.step_time_99_9 for row in rounds],
        "Dictionary size": [row.dictionary_size for row in rounds],
    }
    early = math.ceil(len(rounds) / 10) - 1
    page.table(
        ("", f"After {rounds[early].steps:,} steps", f"After {rounds[-1].steps:,}", "Ratio"),
        [(name, row[early], row[-1], row[-1] / row[early]) for name, row in series.items()],
    )
    if all(row.finite for row in rounds):
        page.paragraph("Every learned number was finite after every round.")
    else:
        page.notice("Some learned numbers were not finite.")
    figure, axes = new_figure(1, 3)
    for panel, (name, values) in zip(axes.flat, series.items(), strict=False):
        panel.plot([row.steps / 1000 for row in rounds], values, ".-")
        panel.set(xlabel="thousand steps", ylabel=name, ylim=(0, 1.1 * max(values)))
    page.figure(figure)
