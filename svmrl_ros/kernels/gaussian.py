"""The Gaussian kernel between an input and a set of stored points."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import ddot

from svmrl_ros.arrays import Matrix, Snapshot, Vector, require_shape
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import check_saved_setting, saved_array
from svmrl_ros.settings import checked_argument

# Far smaller kernel values change no sum, and their products are subnormal, which is slow.
_LEAST_EXPONENT = np.array(-100.0)


class GaussianKernel:
    """k(x, p) = exp(−|x − p|² / 2σ²), as a kernel for `BayesianKrls`.

    Args:
        inputs: The length of x.
        variance: σ².
    """

    def __init__(self, inputs: int, variance: float) -> None:
        self.width: int = checked_argument("inputs", inputs, int, minimum=1)
        self._scale = -0.5 / checked_argument("variance", variance, float, above=0)

    def __call__(self, entries: Matrix, x: Vector) -> Vector:
        """Return k(entry, x) for each row of `entries`."""
        exponents = self._scale * np.square(entries - x).sum(axis=1)
        return np.exp(np.maximum(exponents, _LEAST_EXPONENT))


class GaussianDictionary:
    """Points p with k(x, p) = exp(−|x − p|² / 2σ²), in arrays that are allocated once.

    The exponent is (x, |x|², 1) · (2p, −1, −|p|²) / 2σ², so one product gives it for all points.

    Args:
        capacity: The most points that it holds.
        padded: The length of `values`, which is at least that.

    Attributes:
        size: The number of points.
        values: k(x, p) for the x of the last `evaluate`, and 0 beyond `size`.
    """

    def __init__(self, inputs: int, variance: float, capacity: int, padded: int) -> None:
        inputs = checked_argument("inputs", inputs, int, minimum=1)
        self.variance: float = checked_argument("variance", variance, float, above=0)
        self.input_shape = (inputs,)
        self.capacity = capacity
        self.values: Vector = np.zeros(padded)
        self._points = np.zeros((capacity, inputs))
        self._rows = np.zeros((capacity, inputs + 2))
        self._lifted = np.ones(inputs + 2)
        self._input = self._lifted[:inputs]
        self._resize(0)

    def evaluate(self, x: ArrayLike) -> None:
        """Fill `values`, and allocate nothing."""
        self._input[...] = x
        self._lifted[-2] = ddot(self._input, self._input)
        values = self._used_values
        self._used_rows.dot(self._lifted, values)
        np.maximum(values, _LEAST_EXPONENT, out=values)
        np.exp(values, values)

    def expand(self, x: ArrayLike, weights: Matrix) -> Vector | Matrix:
        """Return Σ k(x, pᵢ) wᵢ for one x or for rows of them. `weights` has a row per output."""
        return self.between(x).dot(weights[:, : self.size].T)

    def between(self, x: ArrayLike) -> Vector | Matrix:
        """Return k(x, p) for each point, or a row of them for each row of x."""
        x = np.asarray(x, float)
        if x.shape[-1:] != self.input_shape:
            require_shape("x", x, (*x.shape[:-1], *self.input_shape))
            x = x.reshape(1)
        lifted = np.empty((*x.shape[:-1], len(self._lifted)))
        lifted[..., :-2] = x
        lifted[..., -2] = np.add.reduce(x * x, -1)
        lifted[..., -1] = 1.0
        values = lifted.dot(self._used_rows.T)
        np.maximum(values, _LEAST_EXPONENT, out=values)
        return np.exp(values, values)

    def put(self, index: int, point: ArrayLike) -> None:
        """Replace a point, or add one if `index` is `size`."""
        self._points[index] = point
        self._lift(self._points[index], self._rows[index])
        if index == self.size:
            self._resize(index + 1)

    def export_state(self) -> Snapshot:
        """Return a copy of the points, with the variance that they were chosen for."""
        return {"points": self._points[: self.size].copy(), "variance": np.array(self.variance)}

    def saved_points(self, snapshot: Snapshot) -> Matrix:
        """Return the points of a snapshot, or raise `InputError` if they do not fit here."""
        check_saved_setting(snapshot, "variance", float(self.variance))
        points = saved_array(snapshot, "points", (None, len(self._input)))
        if len(points) > self.capacity:
            raise InputError(
                f"it holds {len(points)} samples, and the settings allow {self.capacity}. "
                "Use the config.yaml that was written with it."
            )
        return points

    def assign(self, points: Matrix) -> None:
        """Replace all points."""
        self._resize(len(points))
        self.values.fill(0.0)
        self._points[: self.size] = points
        self._lift(points, self._used_rows)

    def _lift(self, points: Vector | Matrix, rows: Vector | Matrix) -> None:
        np.divide(points, self.variance, out=rows[..., :-2])
        rows[..., -2] = -0.5 / self.variance
        # A running sum rounds alike for one point and for many, so a restored learner is exact.
        rows[..., -1] = np.add.accumulate(points * points, -1)[..., -1] * (-0.5 / self.variance)

    def _resize(self, size: int) -> None:
        self.size = size
        self._used_rows = self._rows[:size]
        self._used_values = self.values[:size]

    def __setstate__(self, state: dict[str, object]) -> None:
        # A copy turns views into arrays of their own, so they are made again.
        vars(self).update(state)
        self._input = self._lifted[:-2]
        self._resize(self.size)
