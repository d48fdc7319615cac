"""Means, sums and medians of the runs, with 95 % confidence intervals."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from svmrl_ros.arrays import Vector
from svmrl_ros.bench.randomwalk.runs import Run


class Estimate(NamedTuple):
    """A figure with its 95 % confidence interval, and how many runs have converged."""

    value: float
    low: float
    high: float
    converged: int
    runs: int

    def text(self, digits: int = 1, symmetric: bool = True) -> str:
        """Return it for a table. Runs that have not converged are never passed over in silence."""
        if not math.isfinite(self.value):
            return f"– ({self.converged} of {self.runs} converge)"
        text = f"{self.value:,.{digits}f}"
        if not math.isnan(self.low):
            bounds = f" [{self.low:,.{digits}f}, {self.high:,.{digits}f}]"
            text += f" ± {self.high - self.value:,.{digits}f}" if symmetric else bounds
        if self.converged < self.runs:
            text += f" ({self.converged} of {self.runs} converge)"
        return text


def mean(values: Vector) -> Estimate:
    """Return the mean of the runs that have converged, with Student's interval."""
    kept = values[~np.isnan(values)]
    centre = float(kept.mean()) if kept.size else math.nan
    margin = math.nan
    if kept.size > 1:
        margin = float(stats.t.ppf(0.975, kept.size - 1) * kept.std(ddof=1) / kept.size**0.5)
    return Estimate(centre, centre - margin, centre + margin, kept.size, values.size)


def total(terms: Sequence[Estimate]) -> Estimate:
    """Return the sum of independent means."""
    value = sum(term.value for term in terms)
    margin = math.hypot(*(term.high - term.value for term in terms))
    counts = sum(term.converged for term in terms), sum(term.runs for term in terms)
    return Estimate(value, value - margin, value + margin, *counts)


def median(values: Vector) -> Estimate:
    """Return the median, with failed runs as infinite, and the interval of the sign test."""
    failed = np.isnan(values)
    ordered = np.sort(np.where(failed, np.inf, values))
    rank = int(stats.binom.ppf(0.025, values.size, 0.5))
    low, high = (ordered[rank - 1], ordered[-rank]) if rank else (math.nan, math.nan)
    converged = values.size - int(failed.sum())
    return Estimate(float(np.median(ordered)), float(low), float(high), converged, values.size)


class Results:
    """All runs, by study, task and entrant."""

    def __init__(self, runs: Iterable[Run]) -> None:
        self._runs: dict[tuple[str, int | str, str], list[Run]] = defaultdict(list)
        for run in runs:
            self._runs[run.study, run.task, run.entrant].append(run)

    def values(self, study: str, task: int | str, entrant: str, measure: str) -> Vector:
        """Return one field of `Run` for each seed."""
        return np.array([getattr(run, measure) for run in self._runs[study, task, entrant]], float)

    def means(self, study: str, sizes: Iterable[int], entrant: str, measure: str) -> list[Estimate]:
        """Return the mean on each chain."""
        return [mean(self.values(study, size, entrant, measure)) for size in sizes]
