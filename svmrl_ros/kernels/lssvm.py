"""Least-squares support vector regression (Suykens and Vandewalle, 1999), on a sliding window."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import daxpy, ddot, dsymv, dsyr

from svmrl_ros.arrays import Matrix, Snapshot, Vector, require_shape
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.gaussian import GaussianDictionary
from svmrl_ros.kernels.snapshot import check_saved_setting, saved_array
from svmrl_ros.kernels.symmetric import GrowingSymmetric, triangle
from svmrl_ros.settings import checked_argument


class LsSvm:
    """f(x) = Σ αᵢ k(x, xᵢ) + b, where (K + I/C)α + b = y and Σ αᵢ = 0.

    Each of the newest samples is a support vector. With H = (K + I/C)⁻¹, the solution is
    b = 1ᵀHy / 1ᵀH1 and α = Hy − b H1. A new sample takes the place of the oldest through two
    rank-one updates of H, so an update costs the square of the window, as one of KRLS does.

    Args:
        inputs: The length of x.
        variance: σ² of the Gaussian kernel.
        penalty: C, the weight of the squared errors against smoothness.
        window: The number of samples that it keeps.
        outputs: The length of y.
    """

    def __init__(
        self, inputs: int, variance: float, penalty: float, window: int, outputs: int = 1
    ) -> None:
        window = checked_argument("window", window, int, minimum=1)
        outputs = checked_argument("outputs", outputs, int, minimum=1)
        self._penalty = checked_argument("penalty", penalty, float, above=0)
        self._inverse = GrowingSymmetric(window)
        max_width = self._inverse.max_width
        self._dictionary = GaussianDictionary(inputs, variance, window, max_width)
        self._solutions = np.zeros((1 + outputs, max_width))  # H1, then Hy for each output.
        self._targets = np.ones(1 + outputs)
        self._weights = np.zeros((outputs, max_width))
        self._bias = np.zeros(outputs)
        self._column = np.zeros(max_width)
        self._slot = 0

    @property
    def size(self) -> int:
        """The number of support vectors."""
        return self._dictionary.size

    def predict(self, x: ArrayLike) -> Vector | Matrix:
        """Return f(x) for one input, or a row of outputs for each row of inputs."""
        return self._dictionary.expand(x, self._weights) + self._bias

    def update(self, x: ArrayLike, y: ArrayLike) -> None:
        """Learn from one sample of finite numbers, and forget the oldest if the window is full."""
        if getattr(x, "shape", None) != self._dictionary.input_shape:
            require_shape("x", x, self._dictionary.input_shape)
        if not (isinstance(y, float) and len(self._weights) == 1):
            require_shape("y", y, (len(self._weights),))
        slot, window = self._slot, self._dictionary.capacity
        if slot < self.size:
            self._remove(slot)
        self._targets[1:] = y
        self._insert(slot, x)
        self._slot = (slot + 1) % window
        self._solve()

    def _remove(self, slot: int) -> None:
        """H ← H − hhᵀ/hᵢ, where h is column i of H. That leaves row and column i empty."""
        inverse, column = self._inverse.upper, self._column
        column[:slot] = inverse[:slot, slot]
        column[slot : len(inverse)] = inverse[slot, slot:]
        scale = -1.0 / column[slot]
        dsyr(scale, column, 0, 1, 0, len(inverse), inverse, 1)
        for solution in self._solutions:
            daxpy(column, solution, len(column), scale * solution[slot])
        inverse[:slot, slot] = inverse[slot, slot:] = self._solutions[:, slot] = 0.0

    def _insert(self, slot: int, x: ArrayLike) -> None:
        """H ← H + wwᵀ/δ, where w is Hk with −1 in the empty slot, and δ = 1 + 1/C − kᵀHk."""
        self._inverse.reserve(slot + 1)
        inverse, column, values = self._inverse.upper, self._column, self._dictionary.values
        self._dictionary.evaluate(x)
        dsymv(1.0, inverse, values, 0.0, column, 0, 1, 0, 1, 0, 1)
        scale = 1.0 / (1.0 + 1.0 / self._penalty - ddot(values, column))
        column[slot] = -1.0
        dsyr(scale, column, 0, 1, 0, len(inverse), inverse, 1)
        for solution, target in zip(self._solutions, self._targets, strict=True):
            daxpy(column, solution, len(column), scale * (ddot(values, solution) - target))
        self._dictionary.put(slot, x)

    def _solve(self) -> None:
        sums = np.add.reduce(self._solutions, 1)
        self._bias[:] = sums[1:] / sums[0] if sums[0] else 0.0
        np.multiply(self._bias[:, None], self._solutions[0], out=self._weights)
        np.subtract(self._solutions[1:], self._weights, out=self._weights)

    def export_state(self) -> Snapshot:
        """Return a copy of the window, H1, Hy, and the upper triangle of H by columns."""
        size = self.size
        return {
            **self._dictionary.export_state(),
            "penalty": np.array(self._penalty),
            "window": np.array(self._dictionary.capacity, dtype=np.int64),
            "slot": np.array(self._slot, dtype=np.int64),
            "solutions": self._solutions[:, :size].copy(),
            "inverse": self._inverse.packed(size),
        }

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        window = self._dictionary.capacity
        check_saved_setting(snapshot, "window", window)
        check_saved_setting(snapshot, "penalty", self._penalty)
        points = self._dictionary.saved_points(snapshot)
        size = len(points)
        solutions = saved_array(snapshot, "solutions", (len(self._targets), size))
        inverse = saved_array(snapshot, "inverse", (triangle(size),))
        slot = int(saved_array(snapshot, "slot", (), np.int64))
        if not (0 <= slot < window if size == window else slot == size):
            raise InputError(f"the saved slot {slot} does not go with {size} samples.")
        self._dictionary.assign(points)
        self._slot = slot
        self._solutions.fill(0.0)
        self._solutions[:, :size] = solutions
        self._column.fill(0.0)
        self._inverse.unpack(size, inverse)
        self._solve()
