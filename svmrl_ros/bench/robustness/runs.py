"""The cells of the robustness study, and one run in one of them."""

from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.bench.robustness.levels import IMPERFECTIONS
from svmrl_ros.bench.tracking import LOST, median, metrics_of, trace_episode
from svmrl_ros.control.settings import RECIPES
from svmrl_ros.motion.metrics import Metrics
from svmrl_ros.sim.settings import two_link
from svmrl_ros.sim.simulation import Simulation

EPISODES = 3
STABLE_RADIANS = 0.5


class Cell(NamedTuple):
    """A multiple of one imperfection's realistic level. The perfect arm has none."""

    imperfection: str
    multiple: float
    rate: float


class Case(NamedTuple):
    """One controller in one cell with one seed."""

    cell: Cell
    controller: str
    seed: int
    episodes: int


def axis(name: str) -> list[Cell]:
    """Return the cells of an imperfection, after the perfect arm at the same rate."""
    _, rate, multiples, _ = IMPERFECTIONS[name]
    return [Cell("none", 0.0, rate), *(Cell(name, multiple, rate) for multiple in multiples)]


def cases(
    imperfections: Sequence[str], controllers: Sequence[str], seeds: int, episodes: int
) -> list[Case]:
    """Return every case. PD always takes part, since the others are judged against it."""
    return [
        Case(cell, controller, seed, episodes)
        for seed in range(seeds)
        for cell in dict.fromkeys(cell for name in imperfections for cell in axis(name))
        for controller in dict.fromkeys(["pd", *controllers])
    ]


def run_case(case: Case) -> list[Metrics]:
    """Return the metrics of each episode. A controller that does not learn runs only the last."""
    cell = case.cell
    changes = IMPERFECTIONS[cell.imperfection].changes(cell.multiple) if cell.multiple else {}
    simulator, controller = two_link()
    simulator = simulator.updated({f"imperfections.{k}": value for k, value in changes.items()})
    # The controller is not told of the delay, or of anything else.
    controller = controller.updated(
        {"controller": case.controller, "seed": case.seed, "rate": cell.rate}
    )
    episodes = case.episodes if RECIPES[case.controller].learns else 1
    metrics: list[Metrics] = []
    with closing(Simulation(simulator, controller)) as simulation:
        simulation.arm.episodes = case.episodes - episodes
        while len(metrics) < episodes and (trace := trace_episode(simulation)):
            metrics.append(metrics_of(trace))
    return metrics + [LOST] * (episodes - len(metrics))


class Results:
    """The metrics of all cases of a study."""

    def __init__(
        self, study: Sequence[Case], metrics: Sequence[list[Metrics]], imperfections: Sequence[str]
    ) -> None:
        self.runs = dict(zip(study, metrics, strict=True))
        self.imperfections = list(dict.fromkeys(imperfections))
        self.cells = list(dict.fromkeys(case.cell for case in study))
        self.controllers = list(dict.fromkeys(case.controller for case in study))
        self.seeds = len({case.seed for case in study})
        self.episodes = study[0].episodes

    def _of(self, cell: Cell, controller: str) -> list[list[Metrics]]:
        return [self.runs[Case(cell, controller, s, self.episodes)] for s in range(self.seeds)]

    def median(self, cell: Cell, controller: str) -> Metrics:
        """Return the median over the seeds for the last episode."""
        return median([episodes[-1] for episodes in self._of(cell, controller)])

    def worst_rms(self, cell: Cell, controller: str) -> Vector:
        """Return each link's largest RMS error in any episode of any seed."""
        return np.max([one.rms for episodes in self._of(cell, controller) for one in episodes], 0)

    def pd_is_stable(self, cell: Cell) -> bool:
        """Tell whether PD keeps both links within `STABLE_RADIANS`."""
        return bool(self.median(cell, "pd").max_error.max() < STABLE_RADIANS)
