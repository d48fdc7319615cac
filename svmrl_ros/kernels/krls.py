"""Kernel recursive least squares (Engel, Mannor and Meir, 2004)."""

import math

import numpy as np
from scipy.linalg.blas import daxpy, dcopy, ddot, dsymv, dsyr, dtpmv

from svmrl_ros.arrays import Matrix, Snapshot, Vector
from svmrl_ros.kernels.gaussian import GaussianDictionary
from svmrl_ros.kernels.snapshot import saved_array

# BLAS wants P contiguous, so its columns move apart whenever it has grown by this many.
_BLOCK = 8


class Krls:
    """f(x) = Σ αᵢ k(x, xᵢ), fitted by least squares to every sample so far.

    A sample joins the dictionary if there is room and δ = k(x, x) − kᵀK⁻¹k > ν (the test for
    approximate linear dependence; Shah and Gopal, equation 6). Any other counts as its projection.

    It keeps the triangular U with K⁻¹ = UUᵀ in place of K⁻¹, and P for the orthonormal features
    φ = Uᵀk. That gives the same α with less rounding error, and a new entry only adds a column.
    An update allocates no array.

    Args:
        inputs: The length of x.
        variance: σ² of the Gaussian kernel.
        threshold: ν, between 0 and 1.
        capacity: The most entries that the dictionary may have.
        outputs: The length of y.
    """

    def __init__(
        self, inputs: int, variance: float, threshold: float, capacity: int, outputs: int = 1
    ) -> None:
        self._dictionary = GaussianDictionary(inputs, variance, capacity)
        self._threshold = threshold
        room = _padded(capacity)
        self._weights = np.zeros((outputs, room))
        self._factor = np.zeros(_triangle(capacity))
        self._storage = np.zeros(room * room)
        self._covariance = self._square(_BLOCK)
        self._features = np.zeros(room)
        self._gain = np.zeros(room)
        self._target = np.zeros(outputs)

    @property
    def size(self) -> int:
        """The number of entries in the dictionary."""
        return self._dictionary.size

    def predict(self, x: Vector | Matrix) -> Vector | Matrix:
        """Return f(x) for one input, or a row of outputs for each row of inputs."""
        return self._dictionary.expand(x, self._weights)

    def update(self, x: Vector, y: float | Vector) -> None:
        """Take in one sample."""
        # The BLAS calls take their arguments by position, because keywords cost more than the
        # arithmetic of a small dictionary. The last argument of each means "in place".
        dictionary, features, gain = self._dictionary, self._features, self._gain
        size = dictionary.size
        self._target[...] = y
        if size == 0:
            self._factor[0] = self._covariance[0, 0] = 1.0
            self._weights[:, 0] = self._target
            dictionary.put(0, x)
            return
        dictionary.evaluate(x)
        dcopy(dictionary.values, features, size)
        dtpmv(size, self._factor, features, 1, 0, 0, 1, 0, 1)  # φ = Uᵀk
        dsymv(1.0, self._covariance, features, 0.0, gain, 0, 1, 0, 1, 0, 1)  # g = Pφ
        spread = 1.0 + ddot(features, gain, size)
        distance = 1.0 - ddot(features, features, size)
        if distance > self._threshold and size < dictionary.capacity:
            self._add(x, distance, spread)
            return
        dsyr(-1.0 / spread, gain, 0, 1, 0, len(self._covariance), self._covariance, 1)
        dtpmv(size, self._factor, gain, 1, 0, 0, 0, 0, 1)  # Ug
        self._correct(gain, size, 1.0 / spread)

    def _add(self, x: Vector, distance: float, spread: float) -> None:
        """Extend P by (−g/√δ, (1 + φᵀg)/δ) and U by u = (−Uφ, 1)/√δ. Then α += u err/√δ."""
        size, scale = self.size, 1.0 / math.sqrt(distance)
        if size == len(self._covariance):
            self._widen()
        np.multiply(self._gain[:size], -scale, out=self._covariance[:size, size])
        self._covariance[size, size] = spread / distance
        dtpmv(size, self._factor, self._features, 1, 0, 0, 0, 0, 1)
        column = self._factor[_triangle(size) : _triangle(size + 1)]
        np.multiply(self._features[:size], -scale, out=column[:size])
        column[size] = scale
        self._correct(column, size + 1, scale)
        self._dictionary.put(size, x)

    def _correct(self, direction: Vector, length: int, scale: float) -> None:
        """Add scale · err · direction to each output's α, where err = y − kᵀα."""
        values = self._dictionary.values
        for output in range(len(self._target)):
            weights = self._weights[output]
            error = self._target.item(output) - ddot(values, weights, length)
            daxpy(direction, weights, length, scale * error)

    def _square(self, width: int) -> Matrix:
        """Return the start of the storage as a matrix, of which BLAS uses the upper triangle."""
        return self._storage[: width * width].reshape(width, width).T

    def _widen(self) -> None:
        narrow = self._covariance
        self._covariance = wide = self._square(len(narrow) + _BLOCK)
        wide[:, len(narrow) :] = 0.0
        # From the last column to the first, so that none lands on one that has yet to move.
        for column in range(len(narrow) - 1, 0, -1):
            wide[: column + 1, column] = narrow[: column + 1, column]

    def export_state(self) -> Snapshot:
        """Return a copy of the dictionary, α, and the upper triangles of U and P by columns."""
        size = self.size
        return {
            **self._dictionary.export_state(),
            "weights": self._weights[:, :size].copy(),
            "factor": self._factor[: _triangle(size)].copy(),
            "covariance": self._covariance.T[:size, :size][np.tri(size, dtype=bool)],
        }

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        points = self._dictionary.saved_points(snapshot)
        size = len(points)
        weights = saved_array(snapshot, "weights", (len(self._target), size))
        factor = saved_array(snapshot, "factor", (_triangle(size),))
        covariance = saved_array(snapshot, "covariance", (_triangle(size),))
        self._dictionary.assign(points)
        for array in (self._weights, self._storage, self._features, self._gain):
            array.fill(0.0)
        self._weights[:, :size] = weights
        self._factor[: len(factor)] = factor
        self._covariance = self._square(_padded(max(size, 1)))
        self._covariance.T[:size, :size][np.tri(size, dtype=bool)] = covariance

    def __setstate__(self, state: dict[str, object]) -> None:
        # A copy turns views into arrays of their own, so they are made again.
        vars(self).update(state)
        self._covariance = self._square(len(self._covariance))


def _triangle(size: int) -> int:
    return size * (size + 1) // 2


def _padded(size: int) -> int:
    return math.ceil(size / _BLOCK) * _BLOCK
