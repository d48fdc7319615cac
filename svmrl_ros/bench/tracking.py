"""What the studies of the two-link arm share: an episode's true error, and how it is shown."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix
from svmrl_ros.control.settings import RECIPES
from svmrl_ros.motion.metrics import Metrics, tracking_metrics
from svmrl_ros.sim.plant import DivergedError
from svmrl_ros.sim.simulation import Simulation

# Twice the error of a start from rest. An arm that is this far off has lost its path.
LOST_RADIANS = 2.0
LOST = Metrics(*np.full((len(Metrics._fields), 2), np.inf))
LINK_COLUMNS = ("link", *Metrics._fields)

COLOURS = {
    "pd": "black",
    "pid": "tab:gray",
    "pd_random": "tab:olive",
    "pd_sign": "tab:brown",
    "computed_torque": "tab:cyan",
    "krls_q": "tab:blue",
    "lssvm_q": "tab:orange",
    "krls_ff": "tab:red",
    "krls_q_ff": "tab:purple",
}
# Those of the two-link studies. The others need a search for their gains, as in `bench.geared`.
CONTROLLERS = tuple(name for name in RECIPES if name in COLOURS)


class Trace(NamedTuple):
    """One row per step: the error of the true position in rad, and the command in Nm."""

    error: Matrix
    torque: Matrix


def trace_episode(simulation: Simulation, scenario: str = "nominal") -> Trace | None:
    """Run an episode, or return None as soon as the arm has lost its path.

    The error is that of the true position, so a noisy sensor does not hide how well it tracks.
    """
    plant = simulation.arm.plant
    errors, commands = [], []
    position = np.array(
        simulation.settings.start_position or simulation.settings.reference_position
    )
    try:
        for _, desired, command in simulation.steps(scenario):
            # By now the plant has moved on, so a step's position was kept in the step before.
            error = desired - position
            if not max(map(abs, error.tolist())) < LOST_RADIANS:
                return None
            position = plant.true_state.position
            errors.append(error)
            commands.append(command)
    except DivergedError:
        return None
    return Trace(np.array(errors), np.array(commands))


def metrics_of(trace: Trace | None) -> Metrics:
    """Return an episode's metrics, which are infinite if the arm lost its path."""
    return LOST if trace is None else tracking_metrics(*trace)


def median(runs: Sequence[Metrics]) -> Metrics:
    """Return each metric's median over the seeds, so a lost run counts as the worst."""
    return Metrics(*np.median(np.array(runs), axis=0))


def link_rows(metrics: Metrics, *keys: object) -> Iterator[tuple[object, ...]]:
    """Yield a CSV row for each link: the keys, and then `LINK_COLUMNS`."""
    for link, values in enumerate(np.array(metrics).T.tolist(), 1):
        yield *keys, link, *values


def pair(values: Sequence[float] | Matrix, digits: int = 3) -> str:
    """Return the values of link 1 and link 2 as the text of one cell."""
    return " / ".join(
        f"{float(f'{value:.{digits}g}'):g}" if np.isfinite(value) else "lost" for value in values
    )
