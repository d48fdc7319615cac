"""The best gains that a search finds for `observer` and `adaptive`, which know the true rotors."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from svmrl_ros.bench.geared.arms import true_arm
from svmrl_ros.bench.geared.runs import JUDGED_MOVES, Case, controller_settings, run

RIVALS = ("observer", "adaptive")
# Neighbours on the grid differ by this factor. Gains are tried on this many moves.
STEP, SEARCH_MOVES = 1.3, JUDGED_MOVES + 2
# Where a search starts at 500 Hz, in 1/s: Kv over the inertia, Λ, and g for each shape of Kv.
CROSSOVER, SLOPE, BANDWIDTHS = 70.0, 18.0, {"links": 15.0, "rotors": 2.0}


class Gains(NamedTuple):
    """A point of the grid, in steps from its start.

    Attributes:
        shape: Kv is in proportion to M(q) with its "links", or to the "rotors" alone.
    """

    shape: str
    gain: int = 0
    slope: int = 0
    bandwidth: int = 0

    def neighbours(self) -> Iterator["Gains"]:
        """Yield the points one step away. With the links' shape, Λ goes with the gain."""
        for name in ("gain", "bandwidth", *["slope"] * (self.shape == "rotors")):
            for step in (1, -1):
                yield self._replace(**{name: getattr(self, name) + step})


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
    """Walk downhill on the grid of each shape. Gains at which the arm oscillates do not count."""
    case, rival = job

    @cache
    def error(gains: Gains) -> float:
        result = run(with_gains(case, rival, gains)._replace(moves=SEARCH_MOVES))
        return math.inf if result.trouble else result.error

    def descend(gains: Gains) -> Gains:
        while better := next((g for g in gains.neighbours() if error(g) < error(gains)), None):
            gains = better
        return gains

    return min((descend(Gains(shape)) for shape in BANDWIDTHS), key=error)
