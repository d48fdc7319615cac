"""Support vector classifiers on a grid, which learn from one labelled point at a time."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from svmrl_ros.arrays import Snapshot, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.settings import checked_argument

Point: TypeAlias = tuple[int, int]

# Rows further away than this many kernel widths are left out of a sum: the kernel is below 3e-18.
_REACH = 9
# What the rows left out could add is far smaller than this.
_RELIABLE = 1e-12
_CACHED_POINTS = 256


class OnlineSvm:
    """Classifiers f(x) = Σ αᵢ yᵢ exp(−|x − xᵢ|² / 2σ²) that share their points xᵢ.

    A point is a (row, column) of whole numbers, and is kept once, with its latest label. Training
    descends the dual objective of the soft-margin machine, one multiplier at a time (An et al.,
    eq. 14 to 18).

    Args:
        classes: The number of classifiers.
        width: σ, in grid cells.
        max_multiplier: The upper bound C on each α.
    """

    def __init__(self, classes: int, width: float, max_multiplier: float) -> None:
        self._classes = classes = checked_argument("classes", classes, int, minimum=1)
        width = checked_argument("width", width, float, above=0)
        self._exponent = -0.5 / width**2
        self._reach = math.ceil(_REACH * width)
        self._max_multiplier = checked_argument("max_multiplier", max_multiplier, float, above=0)
        self._multipliers: dict[Point, list[float]] = {}
        # These three are in the points' sorted order, so that near rows are one slice.
        self._points: list[Point] = []
        self._coordinates = np.zeros((2, 0))
        self._weights = np.zeros((0, classes))
        self._kernels: dict[Point, tuple[Vector, Vector]] = {}

    def add(self, point: Point, multipliers: Sequence[float]) -> None:
        """Keep a new point, as yet without a label."""
        if len(point) != 2 or point in self._multipliers:
            raise InputError(f"point: {point} must be a (row, column) that has not been added yet.")
        if len(multipliers) != self._classes:
            raise InputError(f"multipliers: {len(multipliers)} given for {self._classes} classes.")
        index = bisect_left(self._points, point)
        self._multipliers[point] = [self._bounded(multiplier) for multiplier in multipliers]
        self._points.insert(index, point)
        self._coordinates = np.insert(self._coordinates, index, point, axis=1)
        self._weights = np.insert(self._weights, index, 0.0, axis=0)
        self._kernels.clear()

    def decision(self, point: Point) -> list[float]:
        """Return f(x) of each classifier."""
        if point not in self._kernels:
            if len(self._kernels) == _CACHED_POINTS:
                self._kernels.clear()
            near = slice(
                bisect_left(self._points, (point[0] - self._reach,)),
                bisect_left(self._points, (point[0] + self._reach + 1,)),
            )
            self._kernels[point] = np.exp(self._exponents(point, near)), self._weights[near]
        kernel, weights = self._kernels[point]
        return kernel.dot(weights).tolist()

    def side(self, point: Point, bias: float = 0.0) -> int:
        """Return the sign of f(x) + b for the first classifier, even where f underflows."""
        value = self.decision(point)[0] + bias
        if abs(value) < _RELIABLE and not bias:
            support = self._weights[:, 0].nonzero()[0]
            if not support.size:
                return 0
            exponents = self._exponents(point, support)
            value = float(np.exp(exponents - exponents.max()).dot(self._weights[support, 0]))
        return (value > 0) - (value < 0)

    def train(
        self, point: Point, classifier: int, label: int, step: float, bias: float = 0.0
    ) -> None:
        """Give a point the label y for one classifier, then let α ← α + step · (1 − y (f(x) + b)).

        A label of 0 takes the point out of that classifier and leaves its α as it is.
        """
        if label not in (-1, 0, 1):
            raise InputError(f"label: {label!r} is not allowed. It must be -1, 0 or 1.")
        if not 0 <= classifier < self._classes:
            raise InputError(f"classifier: {classifier} is not one of 0 to {self._classes - 1}.")
        if point not in self._multipliers:
            self.add(point, [0.0] * self._classes)
        multipliers = self._multipliers[point]
        entry = bisect_left(self._points, point), classifier
        self._weights[entry] = multipliers[classifier] * label
        if label:
            margin = label * (self.decision(point)[classifier] + bias)
            multipliers[classifier] = self._bounded(multipliers[classifier] + step * (1 - margin))
            self._weights[entry] = multipliers[classifier] * label

    def export_state(self) -> Snapshot:
        """Return the points xᵢ, and their weights αᵢ yᵢ with a column per classifier."""
        return {"points": self._coordinates.T.copy(), "weights": self._weights.copy()}

    def _bounded(self, multiplier: float) -> float:
        return min(max(multiplier, 0.0), self._max_multiplier)

    def _exponents(self, point: Point, chosen: slice | np.ndarray) -> Vector:
        rows, columns = self._coordinates[:, chosen]
        return ((rows - point[0]) ** 2 + (columns - point[1]) ** 2) * self._exponent
