"""The best gains that a search finds for `observer` and `adaptive`, which know the true rotors."""

import math
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from svmrl_ros.bench.geared.arms import true_arm
from svmrl_ros.bench.geared.runs import JUDGED_MOVES, Case, build, calm_error, controller_settings

RIVALS = ("observer", "adaptive")
# Neighbours on the grid differ by this factor. Gains are tried on this many moves.
STEP, SEARCH_MOVES = 1.3, JUDGED_MOVES + 2
# A step must lower the error to this share. Gains that oscillate go down by at most so many.
BETTER, MOST_STEPS_DOWN = 0.97, 8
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

    def softer(self, steps: int) -> "Gains":
        """Return the point with a lower gain, and a slower observer."""
        return self.moved("gain", -steps).moved("bandwidth", -steps)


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
    """Walk downhill on the grid of each shape. Gains at which the arm oscillates do not count.

    The best are then tried on a run of full length.
    """
    case, rival = job

    @cache
    def error(gains: Gains, moves: int = SEARCH_MOVES) -> float:
        with closing(build(with_gains(case, rival, gains)._replace(moves=moves))) as simulation:
            return calm_error(simulation)

    def lowered(gains: Gains, moves: int) -> Gains:
        """Go down to the first gains at which the arm is calm."""
        lower = (gains.softer(steps) for steps in range(MOST_STEPS_DOWN))
        return next((g for g in lower if error(g, moves) < math.inf), gains)

    def descend(gains: Gains) -> Gains:
        start = None
        while gains != start:
            start = gains
            for name, step in gains.directions():
                while error(further := gains.moved(name, step)) < BETTER * error(gains):
                    gains = further
        return gains

    found = [descend(lowered(Gains(shape), SEARCH_MOVES)) for shape in BANDWIDTHS]
    return lowered(min(found, key=error), case.moves)
