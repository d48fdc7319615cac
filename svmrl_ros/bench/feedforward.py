"""krls_ff on the two-link arm: learning, a payload and a new path, with clean and noisy sensors."""

import argparse
import math
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from svmrl_ros.arrays import Matrix
from svmrl_ros.bench.csv_file import write_csv
from svmrl_ros.bench.sweep import add_count, add_sweep_arguments, sweep
from svmrl_ros.bench.tracking import (
    COLOURS,
    LINK_COLUMNS,
    Trace,
    link_rows,
    median,
    metrics_of,
    pair,
    trace_episode,
)
from svmrl_ros.model.state import Reference
from svmrl_ros.motion.metrics import Metrics
from svmrl_ros.recording.page import Page, new_figure
from svmrl_ros.recording.run_folder import REPORT_NAME
from svmrl_ros.sim.settings import two_link
from svmrl_ros.sim.simulation import Simulation

CONTROLLERS = ("pd", "pid", "computed_torque", "krls_ff")
PLANTS: dict[str, dict[str, object]] = {
    "rk4": {},
    "pybullet": {"plant": "pybullet"},
    "noisy": {"imperfections.position_noise": 1e-4, "imperfections.velocity_noise": 0.01},
}
TRIALS = ("episode 1", "episode 5", "payload", "new path")


class NewPath:
    """Starts as the paper's path does, then goes faster and to other poses."""

    def at(self, time: float) -> Reference:
        """Return (sin 2t / 2 + 0.6 cos 0.9t − 0.6, 1.2 cos 0.7t − 0.2) in rad."""
        rates = np.array((2.0, 0.9, 0.7))
        angles = rates * time - (math.pi / 2, 0.0, 0.0)
        mix = np.array(((0.5, 0.6, 0.0), (0.0, 0.0, 1.2)))
        return Reference(
            mix @ np.cos(angles) - (0.6, 0.2),
            -mix @ (rates * np.sin(angles)),
            -mix @ (rates**2 * np.cos(angles)),
        )


class Case(NamedTuple):
    """One controller on one of `PLANTS` with one seed."""

    plant: str
    controller: str
    seed: int


def run_case(case: Case) -> dict[str, Trace | None]:
    """Return each of `TRIALS`. The last two both start from what five episodes have taught."""
    simulator, controller = two_link()
    controller = controller.updated({"controller": case.controller, "seed": case.seed})
    with closing(Simulation(simulator.updated(PLANTS[case.plant]), controller)) as simulation:
        episodes = [trace_episode(simulation) for _ in range(5 if controller.recipe.learns else 1)]
        learned = simulation.controller.terms.export_state()
        payload = trace_episode(simulation, "payload")
        simulation.controller.terms.restore_state(learned)
        simulation.task = simulation.task._replace(motion=NewPath())
        traces = (episodes[0], episodes[-1], payload, trace_episode(simulation))
    return dict(zip(TRIALS, traces, strict=True))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add_count(parser, "--seeds", 10, "runs of each kind")
    add_sweep_arguments(parser)


def main(arguments: argparse.Namespace, out: Path) -> int:
    """Run the study, and write its page and its numbers."""
    seeds = range(arguments.seeds)
    cases = [Case(plant, name, seed) for plant in PLANTS for name in CONTROLLERS for seed in seeds]
    traces = sweep(run_case, cases, "feedforward", arguments.jobs, arguments.scheduler)
    runs = dict(zip(cases, traces, strict=True))

    def metrics(plant: str, controller: str, trial: str) -> list[Metrics]:
        return [metrics_of(runs[Case(plant, controller, seed)][trial]) for seed in seeds]

    def gains(plant: str, controller: str, trial: str) -> Matrix:
        errors = [run.rms for run in metrics(plant, controller, trial)]
        return median(metrics(plant, "pd", trial)).rms / np.array(errors)

    header = ("Plant", "Trial", "pd (rad)", *CONTROLLERS[1:], "krls_ff, worst seed")
    rows = [
        (
            plant,
            trial,
            pair(median(metrics(plant, "pd", trial)).rms),
            *(pair(np.median(gains(plant, name, trial), axis=0)) for name in CONTROLLERS[1:]),
            pair(gains(plant, "krls_ff", trial).min(axis=0)),
        )
        for plant in PLANTS
        for trial in TRIALS
    ]
    changes = [
        (
            plant,
            *(pair(median(metrics(plant, c, TRIALS[1])).rms_torque_change) for c in CONTROLLERS),
        )
        for plant in PLANTS
    ]
    page = Page("The learned feed-forward on the two-link arm")
    page.paragraph(
        f"Link 1 / link 2, as the median of {arguments.seeds} seeds. Only computed_torque is given "
        "a model. The noisy plant is rk4 with noise of 1e-4 rad and 0.01 rad/s on its sensors."
    )
    page.table(
        header, rows, "PD's RMS error of the true position, and how many times less others'."
    )
    page.table(("Plant", *CONTROLLERS), changes, "RMS torque change per step in episode 5, in Nm.")
    page.figure(error_plot(runs), "The first seed on rk4.")
    page.save(out / REPORT_NAME)
    numbers: list[tuple[object, ...]] = []
    for case, run in runs.items():
        for trial, trace in run.items():
            numbers += link_rows(metrics_of(trace), *case, trial)
    write_csv(out / "trials.csv", (*Case._fields, "trial", *LINK_COLUMNS), numbers)
    return 0


def error_plot(runs: dict[Case, dict[str, Trace | None]]) -> Figure:
    """Plot the error of link 1 in the first episode and with the payload."""
    figure, axes = new_figure(1, 2, 3.0)
    rate = two_link()[1].rate
    for panel, trial in zip(axes.flat, ("episode 1", "payload"), strict=True):
        for name in CONTROLLERS:
            if trace := runs[Case("rk4", name, 0)][trial]:
                time = np.arange(len(trace.error)) / rate
                width = 2.0 if name == "krls_ff" else 0.9
                panel.plot(time, trace.error[:, 0], color=COLOURS[name], lw=width, label=name)
        panel.set(title=trial, xlabel="time (s)", ylabel="error of link 1 (rad)")
    axes[0, 0].legend(fontsize="small", ncol=2, loc="lower right")
    return figure
