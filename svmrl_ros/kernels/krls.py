"""Kernel recursive least squares (Engel, Mannor and Meir, 2004)."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import daxpy, dcopy, ddot, dgemm, dsymm, dsymv, dsyr, dsyrk, dtpmv, dtrmm
from scipy.linalg.lapack import dpotrf, dtpttr, dtrtri

from svmrl_ros.arrays import Matrix, Snapshot, Vector, require_shape
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.gaussian import GaussianDictionary
from svmrl_ros.kernels.snapshot import saved_array
from svmrl_ros.kernels.symmetric import GrowingSymmetric, triangle
from svmrl_ros.settings import checked_argument

# The samples that `update_many` takes at once. Fewer than the first are quicker one by one, and
# with more than the second their own covariance costs more than it saves.
_LEAST_BLOCK, _LARGEST_BLOCK = 8, 64


class Krls:
    """f(x) = Σ αᵢ k(x, xᵢ), fitted by least squares to every sample so far.

    A sample joins the dictionary if there is room and δ = k(x, x) − kᵀK⁻¹k > ν (the test for
    approximate linear dependence; Shah and Gopal, equation 6). Any other counts as its projection.

    It keeps the triangular U with K⁻¹ = UUᵀ in place of K⁻¹, and P for the orthonormal features
    φ = Uᵀk. That gives the same α with less rounding error, and a new entry only adds a column.
    An update works in place, in arrays that are allocated once.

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
        capacity = checked_argument("capacity", capacity, int, minimum=1)
        outputs = checked_argument("outputs", outputs, int, minimum=1)
        self._threshold = checked_argument("threshold", threshold, float, above=0, maximum=1)
        self._covariance = GrowingSymmetric(capacity)
        max_width = self._covariance.max_width
        self._dictionary = GaussianDictionary(inputs, variance, capacity, max_width)
        self._weights = np.zeros((outputs, max_width))
        self._factor = np.zeros(triangle(capacity))
        self._features = np.zeros(max_width)
        self._gain = np.zeros(max_width)
        self._target = np.zeros(outputs)

    @property
    def size(self) -> int:
        """The number of entries in the dictionary."""
        return self._dictionary.size

    def predict(self, x: ArrayLike) -> Vector | Matrix:
        """Return f(x) for one input, or a row of outputs for each row of inputs."""
        return self._dictionary.expand(x, self._weights)

    def update(self, x: ArrayLike, y: ArrayLike) -> None:
        """Learn from one sample, whose numbers must be finite."""
        if getattr(x, "shape", None) != self._dictionary.input_shape:
            require_shape("x", x, self._dictionary.input_shape)
        if not (isinstance(y, float) and len(self._weights) == 1):
            require_shape("y", y, (len(self._weights),))
        # The BLAS calls take their arguments by position, because keywords cost more than the
        # arithmetic of a small dictionary. The last argument of each means "in place".
        dictionary, features, gain = self._dictionary, self._features, self._gain
        size, covariance = dictionary.size, self._covariance.upper
        self._target[...] = y
        if size == 0:
            self._factor[0] = covariance[0, 0] = 1.0
            self._weights[:, 0] = self._target
            dictionary.put(0, x)
            return
        dictionary.evaluate(x)
        dcopy(dictionary.values, features, size)
        dtpmv(size, self._factor, features, 1, 0, 0, 1, 0, 1)  # φ = Uᵀk
        dsymv(1.0, covariance, features, 0.0, gain, 0, 1, 0, 1, 0, 1)  # g = Pφ
        spread = 1.0 + ddot(features, gain, size)
        distance = 1.0 - ddot(features, features, size)
        if distance > self._threshold and size < dictionary.capacity:
            self._add(x, distance, spread)
            return
        dsyr(-1.0 / spread, gain, 0, 1, 0, len(covariance), covariance, 1)
        dtpmv(size, self._factor, gain, 1, 0, 0, 0, 0, 1)  # Ug
        self._correct(gain, size, 1.0 / spread)

    def update_many(self, x: ArrayLike, y: ArrayLike) -> None:
        """Learn from rows of samples as `update` does from each in turn, but several times quicker.

        Args:
            x: A row for each sample.
            y: A row for each sample, or a number if there is one output.
        """
        inputs = _rows("x", x, self._dictionary.input_shape[0])
        targets = _rows("y", y, len(self._weights))
        if len(inputs) != len(targets):
            raise InputError(f"x has {len(inputs)} rows, and y has {len(targets)}.")
        # A block ends at a sample that joins, so it is as long as the run since the last one did.
        done = run = 0
        factor = None
        while done < len(inputs):
            size, taken = self.size, 0
            end = min(done + min(run, _LARGEST_BLOCK), len(inputs))
            if end - done >= _LEAST_BLOCK:
                factor = (
                    dtpttr(size, self._factor[: triangle(size)])[0] if factor is None else factor
                )
                taken = self._update_block(inputs[done:end], targets[done:end], factor)
            if done + taken < max(end, done + 1):
                self.update(inputs[done + taken], targets[done + taken])
                taken += 1
            done += taken
            run, factor = (run + taken, factor) if self.size == size else (0, None)

    def _update_block(self, inputs: Matrix, targets: Matrix, factor: Matrix) -> int:
        """Learn from the samples before the first that would join, and return their number.

        With LLᵀ = I + ΦᵀPΦ and W = PΦL⁻ᵀ, P −= WWᵀ and α += UWL⁻¹(y − Kᵀα). That is the matrix
        inversion lemma for all of them at once. `factor` is U as a square.
        """
        size, covariance = self.size, self._covariance.upper
        kernels = self._dictionary.between(inputs)
        features = dtrmm(1.0, factor, kernels.T, trans_a=1)
        count = len(inputs)
        if size < self._dictionary.capacity:
            joins = 1.0 - np.einsum("ij,ij->j", features, features) > self._threshold
            count = int(joins.argmax()) if joins.any() else count
        if count == 0:
            return 0
        padded = np.zeros((len(covariance), count), order="F")
        padded[:size] = features[:, :count]
        gains = dsymm(1.0, covariance, padded)
        spread = dgemm(1.0, padded, gains, 1.0, np.eye(count, order="F"), trans_a=1, overwrite_c=1)
        root, failed = dpotrf(spread, lower=1, overwrite_a=1)
        if failed:
            # Rounding has left P indefinite, which single updates bear.
            return 0
        inverse = dtrtri(root, lower=1, overwrite_c=1)[0]
        gains = dtrmm(1.0, inverse, gains, side=1, lower=1, trans_a=1, overwrite_b=1)
        dsyrk(-1.0, gains, 1.0, covariance, overwrite_c=1)
        weights = self._weights[:, :size]
        errors = targets[:count] - kernels[:count].dot(weights.T)
        weights += factor.dot(gains.dot(inverse.dot(errors))[:size]).T
        return count

    def _add(self, x: ArrayLike, distance: float, spread: float) -> None:
        """Extend P by (−g/√δ, (1 + φᵀg)/δ) and U by u = (−Uφ, 1)/√δ. Then α += u err/√δ."""
        size, scale = self.size, 1.0 / math.sqrt(distance)
        self._covariance.reserve(size + 1)
        np.multiply(self._gain[:size], -scale, out=self._covariance.upper[:size, size])
        self._covariance.upper[size, size] = spread / distance
        dtpmv(size, self._factor, self._features, 1, 0, 0, 0, 0, 1)
        column = self._factor[triangle(size) : triangle(size + 1)]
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

    def export_state(self) -> Snapshot:
        """Return a copy of the dictionary, α, and the upper triangles of U and P by columns."""
        size = self.size
        return {
            **self._dictionary.export_state(),
            "weights": self._weights[:, :size].copy(),
            "factor": self._factor[: triangle(size)].copy(),
            "covariance": self._covariance.packed(size),
        }

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        points = self._dictionary.saved_points(snapshot)
        size = len(points)
        weights = saved_array(snapshot, "weights", (len(self._target), size))
        factor = saved_array(snapshot, "factor", (triangle(size),))
        covariance = saved_array(snapshot, "covariance", (triangle(size),))
        self._dictionary.assign(points)
        for array in (self._weights, self._features, self._gain):
            array.fill(0.0)
        self._weights[:, :size] = weights
        self._factor[: len(factor)] = factor
        self._covariance.unpack(size, covariance)


def _rows(name: str, values: ArrayLike, width: int) -> Matrix:
    """Return a caller's samples as a matrix, or raise `InputError`."""
    try:
        rows = np.asarray(values, float)
    except (TypeError, ValueError):
        rows = np.array(np.nan)
    rows = rows.reshape(-1, width) if rows.ndim == 1 and (width == 1 or not rows.size) else rows
    if rows.shape[1:] != (width,) or not np.isfinite(rows).all():
        raise InputError(f"{name} must have a row of {width} finite numbers for each sample.")
    return rows
