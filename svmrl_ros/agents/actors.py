"""The support vector machines that can be the actor of `svm_a2c`, fitted to a critic's values.

Each has one function for each action. An et al. use the classifier, and name the regression and
non-parallel machines as future work.
"""

from collections.abc import Callable

import numpy as np

from svmrl_ros.agents.kernel_policy import KernelPolicy
from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.kernels.batch_krls import Basis
from svmrl_ros.kernels.batch_svm import Intervals, fit_svm

# The most states that an actor is fitted to, which bounds the cost of a fit.
MAX_SAMPLES = 2000
# The soft margin's C, for a sample of the mean advantage.
COST = 1.0
# The regression ignores errors below this share of the mean advantage.
_TUBE = 0.05


def _classifier(own: Vector, largest: Vector) -> Intervals:
    """Ask for f ≥ 1 where the action is best and f ≤ −1 elsewhere, as firmly as A is large."""
    best = own == largest
    return Intervals(np.where(best, 1.0, -np.inf), np.where(best, np.inf, -1.0), COST * largest)


def _regression(own: Vector, largest: Vector) -> Intervals:
    """Ask for f within a tube around the action's advantage."""
    return Intervals(own - _TUBE, own + _TUBE, np.full(len(own), COST))


def _twin(own: Vector, largest: Vector) -> Intervals:
    """Ask for a plane f = 0 through the states where the action is best, and f ≤ −1 elsewhere."""
    best = own == largest
    return Intervals(np.where(best, 0.0, -np.inf), np.where(best, 0.0, -1.0), COST * largest)


_INTERVALS: dict[str, Callable[[Vector, Vector], Intervals]] = {
    "classifier": _classifier,
    "svr": _regression,
    "twin": _twin,
}


def fit_actor(
    kind: str, basis: Basis, states: Matrix, values: Matrix, first_action: int
) -> KernelPolicy:
    """Return the actor that follows a critic.

    Args:
        values: Q, with a row for each of the states. A state whose actions all tie says nothing.
    """
    decided = np.ptp(values, axis=1) > 0
    advantages = (values - values.mean(axis=1, keepdims=True))[decided]  # Eq. 13
    if decided.any():
        advantages /= np.abs(advantages).mean()
    largest = np.maximum(advantages.max(axis=1), 0.0)
    features = basis.features(states[decided]).T.astype(float)
    fits = [fit_svm(features, _INTERVALS[kind](own, largest)) for own in advantages.T]
    weights, biases = (np.array(part) for part in zip(*fits, strict=True))
    return KernelPolicy(basis.expansion(weights, biases), first_action, nearest=kind == "twin")
