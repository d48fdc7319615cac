"""Support vector machines with a squared loss, trained in the primal by Newton's method.

A classifier, a regression and a plane of a twin machine differ only in the interval in which each
sample's f(x) should lie. The samples that lie outside theirs are the support vectors.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve

from svmrl_ros.arrays import Matrix, Vector

# Newton's method ends once the support vectors stay the same, mostly within ten steps.
_MAX_STEPS = 30
_STEP_SIZES = 0.5 ** np.arange(12)


class Intervals(NamedTuple):
    """Where f should lie at each sample, and the cost c of missing that. An end may be infinite."""

    low: Vector
    high: Vector
    costs: Vector

    def excess(self, values: Vector) -> Vector:
        """Return by how much each value lies above its interval, or below it if negative."""
        return values - np.clip(values, self.low, self.high)


def fit_svm(features: Matrix, intervals: Intervals) -> tuple[Vector, float]:
    """Return the w and b of f = wᵀφ + b that minimise |w|² + b² + Σ cᵢ excess(f(xᵢ))².

    Args:
        features: φ, with a row for each sample.
    """
    design = np.column_stack([features, np.ones(len(features))])
    identity = np.eye(design.shape[1])

    def objective(weights: Vector) -> float:
        return float(weights @ weights + intervals.costs @ intervals.excess(design @ weights) ** 2)

    weights = np.zeros(len(identity))
    for _ in range(_MAX_STEPS):
        excess = intervals.excess(design @ weights)
        support = (excess != 0) | (intervals.low == intervals.high)
        rows = design[support] * np.sqrt(intervals.costs[support, None])
        gradient = weights + (intervals.costs * excess) @ design
        direction = solve(identity + rows.T @ rows, -gradient, assume_a="pos")
        before = objective(weights)
        trials = (weights + size * direction for size in _STEP_SIZES)
        weights = next((trial for trial in trials if objective(trial) < before), weights)
        if np.array_equal(np.sign(intervals.excess(design @ weights)), np.sign(excess)):
            break
    return weights[:-1], float(weights[-1])
