"""Weighted sums of kernels, on inputs that are scaled from the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Matrix, Snapshot, Vector
from svmrl_ros.kernels.snapshot import saved_array

# The narrow Gaussian of the kernel has a third of the wide one's width.
_NARROW_EXPONENT = 9.0
# Smaller kernel values change no sum, and their products are subnormal in single precision.
_LEAST_EXPONENT = -40.0
# In widths. An input that far out is near no point, and its square must fit single precision.
_FARTHEST = 1e4
# Values that differ by less than this share of their size differ only by rounding.
_ROUNDING = 1e-12
# A value is wild, as 9999 for "no reading" is, if it lies this many times further from the
# median than all but this share of the values do.
_WILD_FACTOR, _WILD_SHARE = 100.0, 0.05
# In widths. Wild values are put here, where single precision still gives k(x, x) = 1.
_WILD_REACH = 30.0


@dataclass(frozen=True, eq=False)
class ScaledKernel:
    """k(x, p) = (1 − c) exp(−d²/2) + c exp(−9d²/2), where d = |(x − p) / widths|.

    The narrow Gaussian lets a function turn sharply, where the wide one alone would overshoot.

    Attributes:
        centre: Subtracted from the inputs first, so that an offset costs no precision.
        detail: c.
        reach: Inputs are clipped to this many widths from the centre.
    """

    centre: Vector
    widths: Vector
    detail: float
    reach: float = _FARTHEST

    @classmethod
    def of(cls, inputs: Matrix, width: float, detail: float) -> "ScaledKernel":
        """Return a kernel whose widths are width · n standard deviations of each of n inputs.

        With more inputs the samples lie further apart, and fewer points cover each input.
        Wild values have no say in the scale, in which they would hide all the others.
        """
        median = np.median(inputs, axis=0)
        distance = np.abs(inputs - median)
        usual = np.quantile(distance, 1 - _WILD_SHARE, axis=0)
        wild = (distance > _WILD_FACTOR * usual) & (usual > _ROUNDING * np.abs(median))
        inputs = np.where(wild, median, inputs)
        centre = inputs.mean(axis=0)
        spread = (inputs - inputs[0]).std(axis=0)
        varies = spread > _ROUNDING * np.abs(centre)
        widths = np.where(varies, spread, np.abs(centre) + 1.0) * width * len(centre)
        return cls(centre, widths, detail, _WILD_REACH if wild.any() else _FARTHEST)

    def scaled(self, inputs: Vector | Matrix) -> Vector | Matrix:
        """Return z = (x − centre) / widths."""
        return np.maximum(np.minimum((inputs - self.centre) / self.widths, self.reach), -self.reach)

    def lifted(self, inputs: Matrix) -> Matrix:
        """Return (z, 1, −|z|²/2) for each row of inputs, as `between` takes them."""
        rows = np.ones((len(inputs), inputs.shape[1] + 2))
        scaled = self.scaled(inputs)
        rows[:, :-2] = scaled
        rows[:, -1] = -0.5 * np.add.reduce(scaled * scaled, 1)
        return rows

    def between(self, rows: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
        """Return k for each pair of lifted inputs, in their precision."""
        swapped = np.concatenate([columns[:, :-2], columns[:, :-3:-1]], axis=1)
        values = rows @ swapped.T
        narrow = np.maximum(values * _NARROW_EXPONENT, _LEAST_EXPONENT)
        np.exp(np.maximum(values, _LEAST_EXPONENT, out=values), out=values)
        np.exp(narrow, out=narrow)
        narrow -= values
        narrow *= self.detail
        values += narrow
        return values


@dataclass(frozen=True, eq=False)
class Expansion:
    """f(x) = b + Σ αᵢ k(x, pᵢ).

    Attributes:
        weights: α, with a row for each point and a column for each output.
    """

    kernel: ScaledKernel
    points: Matrix
    weights: Matrix
    bias: Vector

    @classmethod
    def zero(cls, inputs: int, outputs: int) -> "Expansion":
        """Return the function that is 0 everywhere."""
        kernel = ScaledKernel(np.zeros(inputs), np.ones(inputs), 0.0)
        return cls(kernel, np.zeros((0, inputs)), np.zeros((0, outputs)), np.zeros(outputs))

    def __call__(self, inputs: Matrix) -> Matrix:
        """Return a row of outputs for each row of inputs."""
        values = self.kernel.between(self.kernel.lifted(inputs), self._lifted_points)
        return values @ self.weights + self.bias

    def export_state(self) -> Snapshot:
        """Return a copy of all that defines it."""
        arrays = {**vars(self.kernel), "points": self.points, "weights": self.weights}
        return {name: np.array(array) for name, array in {**arrays, "bias": self.bias}.items()}

    @classmethod
    def restored(cls, snapshot: Snapshot) -> "Expansion":
        """Return the function of `export_state`, or raise `InputError` if it is not whole."""
        points = saved_array(snapshot, "points", (None, None))
        weights = saved_array(snapshot, "weights", (len(points), None))
        kernel = ScaledKernel(
            saved_array(snapshot, "centre", points.shape[1:]),
            saved_array(snapshot, "widths", points.shape[1:]),
            float(saved_array(snapshot, "detail", ())),
            float(saved_array(snapshot, "reach", ())),
        )
        return cls(kernel, points, weights, saved_array(snapshot, "bias", weights.shape[1:]))

    @cached_property
    def _lifted_points(self) -> Matrix:
        return self.kernel.lifted(self.points)
