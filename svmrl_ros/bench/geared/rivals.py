"""The best gains that a search finds for `observer` and `adaptive`, which know the true rotors."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from svmrl_ros.bench.geared.arms import true_arm
from svmrl_ros.bench.geared.runs import JUDGED_MOVES, Case, controller_settings, run

RIVALS = ("observer", "adaptive")
# Neighbours on the grid differ by this factor. Gains are tried on this many moves.
STEP, SEARCH_MOVES = 1.3, JUDGED_MOVES + 2
# A step must lower the error to this share.
BETTER = 0.97
# Where a search starts at 500 Hz, in 1/s: Kv over the inertia, Λ, and g for each shape of Kv.
CROSSOVER, SLOPE, BANDWIDTHS = 70.0, 18.0, {"links": 15.0, "rotors": 5.0}


class Gains(NamedTuple):
    """A point of the grid, in steps from its start.

    Attributes:
        shape: Kv is in proportion to M(q) with its "links", or to the "rotors" alone.
    """

    shape: str
    gain: int = 0
    slope: int = 0
    bandwidth: int = 0

    def directions(self) -> Iterator[tuple[str, int]]:
        """Yield each way to go. With the links' shape, Λ goes with the gain."""
        return product(("gain", "bandwidth", *["slope"] * (self.shape == "rotors")), (1, -1))

    def moved(self, name: str, steps: int) -> "Gains":
        """Return the point this many steps along one axis."""
        return self._replace(**{name: getattr(self, name) + steps})


def with_gains(case: Case, rival: str, gains: Gains) -> Case:
    """Return the case for a rival that is told the arm's rotors."""
    model = controller_settings(case).build_model()
    rotors = true_arm(model, case.drive, 1 / case.rate, case.seed).rotor_inertia
    pace = min(case.rate / 500, 1.0) ** 0.7
    crossover = pace * CROSSOVER * STEP**gains.gain
    settings: dict[str, Any] = {
        "controller": rival,
        "rotor_inertia": rotors,
        "observer_bandwidth": pace * BANDWIDTHS[gains.shape] * STEP**gains.bandwidth,
    }
    if gains.shape == "links":
        settings["pd.bandwidth"] = crossover / 2
    else:
        settings["pd.gain"] = (crossover * np.array(rotors)).tolist()
        settings["pd.slope"] = pace * SLOPE * STEP**gains.slope
    return case._replace(settings=settings)


def best_gains(job: tuple[Case, str]) -> Gains:
    """Walk downhill on the grid of each shape.

    Gains that set off the oscillation watch count too. It then tunes single joints, which no such
    grid could.
    """
    case, rival = job

    @cache
    def error(gains: Gains) -> float:
        return run(with_gains(case, rival, gains)._replace(moves=SEARCH_MOVES)).error

    def descend(gains: Gains) -> Gains:
        start = None
        while gains != start:
            start = gains
            for name, step in gains.directions():
                while error(further := gains.moved(name, step)) < BETTER * error(gains):
                    gains = further
        return gains

    return min((descend(Gains(shape)) for shape in BANDWIDTHS), key=error)
