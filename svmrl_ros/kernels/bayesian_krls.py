"""KRLS in its Bayesian form, with a predictive variance, forgetting and a fixed budget."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import daxpy, dger, dscal, dsymv, dsyr

from svmrl_ros.arrays import Matrix, Snapshot, Vector, require_shape
from svmrl_ros.errors import InputError
from svmrl_ros.kernels.snapshot import saved_array
from svmrl_ros.settings import checked_argument

# The matrices grow by this many rows at a time, so that a small dictionary costs little.
_BLOCK = 16
# Added to the diagonal of K, as a share of it. It bounds the condition number.
_JITTER = 1e-7


class Kernel(Protocol):
    """A covariance function on inputs of `width` numbers."""

    width: int

    def __call__(self, entries: Matrix, x: Vector) -> Vector:
        """Return k(entry, x) for each row of `entries`. A row of zeros must give a finite value."""


class Forecast(NamedTuple):
    """What the model expects at one input, and the by-products that an update needs.

    Attributes:
        variance: Of the function at x, without noise, in the kernel's units.
        prior: k(x, x).
        values: k, the kernel between x and the dictionary.
        projection: a = K⁻¹k.
        covariance: Σa, between the function at x and at the dictionary.
        novelty: δ = k(x, x) − kᵀa, the part of x that the dictionary cannot express.
    """

    x: Vector
    mean: Vector
    variance: float
    prior: float
    values: Vector
    projection: Vector
    covariance: Vector
    novelty: float


class BayesianKrls:
    """A sparse online Gaussian process whose outputs share one dictionary.

    It keeps the kernel matrix K, its inverse, the covariance Σ of the function at the entries,
    and the weights α of the mean kᵀα (Csató and Opper, 2002; Van Vaerenbergh et al., 2012). Only
    the upper triangles are used. There is always one free slot, whose rows are zero: a new entry
    takes it, and when the dictionary is full the least useful entry then gives up its own.

    Args:
        kernel: Such as `GaussianKernel`. Its k(x, x) is the prior variance of each output.
        outputs: The length of y.
        capacity: The most entries that the dictionary keeps.
        novelty: ν. An input joins the dictionary if δ > ν k(x, x).

    Attributes:
        size: The number of entries.
        readout: `predict` returns the means times this matrix, and a full dictionary keeps the
            entries that matter most to that product. It starts as the identity.
    """

    def __init__(self, kernel: Kernel, outputs: int, capacity: int, novelty: float) -> None:
        self._kernel = kernel
        self._capacity: int = checked_argument("capacity", capacity, int, minimum=1)
        self._novelty: float = checked_argument("novelty", novelty, float, above=0, maximum=1)
        outputs = checked_argument("outputs", outputs, int, minimum=1)
        slots = self._capacity + 1
        # `full` rather than `zeros`, so that no page is first touched inside a control step.
        self._matrix_store = np.full((3, slots * slots), 0.0)
        self._entry_store = np.full((slots, kernel.width), 0.0)
        self._weight_store = np.full((slots, outputs), 0.0)
        self.readout: Matrix = np.eye(outputs)
        self.size = 0
        self._free = 0
        self._lay_out()

    def predict(self, x: ArrayLike) -> Vector | Matrix:
        """Return the mean for one input, or a row of means for each row of inputs."""
        x = np.asarray(x, float)
        if x.ndim == 2:
            return np.array([self.predict(row) for row in x]).reshape(-1, self.readout.shape[1])
        x = self._checked_input(x)
        return self._kernel(self._entries, x).dot(self._weights).dot(self.readout)

    def forecast(self, x: ArrayLike) -> Forecast:
        """Return each output's mean and their variance at x, until the model next changes."""
        self._entries[self._free] = x = self._checked_input(np.asarray(x, float))
        values = self._kernel(self._entries, x)
        prior = values[self._free] * (1 + _JITTER)
        values[self._free] = values[self.size + 1 :] = 0.0
        projection = dsymv(1.0, self._inverse, values)
        if prior - values.dot(projection) > self._novelty * prior:
            # This input may enter K⁻¹. Refining a keeps rounding errors from feeding on themselves.
            projection += dsymv(1.0, self._inverse, values - dsymv(1.0, self._gram, projection))
        covariance = dsymv(1.0, self._covariance, projection)
        novelty = max(prior - values.dot(projection), 0.0)
        variance = novelty + max(projection.dot(covariance), 0.0)
        mean = values.dot(self._weights)
        return Forecast(x, mean, variance, prior, values, projection, covariance, novelty)

    def update(self, x: Forecast | ArrayLike, y: ArrayLike, noise: float) -> None:
        """Learn from one sample, whose numbers must be finite.

        Args:
            x: The input, or its current `forecast`, which saves computing that again.
            noise: The variance of the noise on y.
        """
        forecast = x if isinstance(x, Forecast) else self.forecast(x)
        require_shape("y", y, forecast.mean.shape)
        if noise < 0:
            raise InputError(f"noise: {noise} is not allowed. A variance must be at least 0.")
        covariance = forecast.covariance
        joins = forecast.novelty > self._novelty * forecast.prior
        if joins:
            covariance = self._add(forecast)
        total = forecast.variance + noise
        gain = dsymv(1 / total, self._inverse, covariance)
        dger(1.0, np.subtract(y, forecast.mean), gain, a=self._weights.T, overwrite_a=True)
        dsyr(-1 / total, covariance, a=self._covariance, overwrite_a=True)
        if joins:
            self._free_a_slot()

    def forget(self, share: float) -> None:
        """Give up this share of the certainty, and keep the mean: Σ ← (1 − s)Σ + sK."""
        if share < 0 or share > 1:
            raise InputError(f"share: {share} is not allowed. It must be from 0 to 1.")
        used = self._gram.size
        gram, _, covariance = self._matrix_store[:, :used]
        daxpy(gram, dscal(1 - share, covariance), a=share)

    def export_state(self) -> Snapshot:
        """Return a copy of the whole model."""
        slots = self.size + 1
        return {
            "free": np.array(self._free),
            "entries": self._entries[:slots].copy(),
            "weights": self._weights[:slots].copy(),
            "matrices": self._all_matrices[:, :slots, :slots].copy(),
        }

    def restore_state(self, snapshot: Snapshot) -> None:
        """Carry on from `export_state`, or raise `InputError` if the snapshot does not fit."""
        entries = saved_array(snapshot, "entries", (None, self._kernel.width))
        slots = len(entries)
        if slots > self._capacity + 1:
            raise InputError(
                f"it holds {slots - 1} entries, and dictionary_size is {self._capacity}. "
                "Raise that setting."
            )
        weights = saved_array(snapshot, "weights", (slots, self._weights.shape[1]))
        matrices = saved_array(snapshot, "matrices", (3, slots, slots))
        free = int(saved_array(snapshot, "free", (), np.integer))
        if not 0 <= free < slots:
            raise InputError(f"the saved free slot {free} is not one of its {slots}.")
        self.size, self._free = slots - 1, free
        for store in (self._matrix_store, self._entry_store, self._weight_store):
            store.fill(0.0)
        self._lay_out()
        self._entries[:slots], self._weights[:slots] = entries, weights
        for matrix, saved in zip(self._matrices, matrices, strict=True):
            matrix[:slots, :slots] = saved.T

    def _checked_input(self, x: Vector) -> Vector:
        if x.shape == (self._kernel.width,):
            return x
        require_shape("x", x, (self._kernel.width,))
        return x.reshape(1)

    def _lay_out(self) -> None:
        """View the stores as contiguous arrays, which BLAS can update in place."""
        rows = min((self.size // _BLOCK + 1) * _BLOCK, self._capacity + 1)
        self._all_matrices = self._matrix_store[:, : rows * rows].reshape(3, rows, rows)
        self._matrices = [matrix.T for matrix in self._all_matrices]
        self._gram, self._inverse, self._covariance = self._matrices
        self._entries = self._entry_store[:rows]
        self._weights = self._weight_store[:rows]

    def _add(self, forecast: Forecast) -> Vector:
        """Put the input in the free slot, and return its covariance with all entries."""
        slot = self._free
        direction = forecast.projection.copy()
        direction[slot] = -1.0
        dsyr(1 / forecast.novelty, direction, a=self._inverse, overwrite_a=True)
        values, covariance = forecast.values.copy(), forecast.covariance.copy()
        values[slot], covariance[slot] = forecast.prior, forecast.variance
        self._gram[slot] = self._gram[:, slot] = values
        self._covariance[slot] = self._covariance[:, slot] = covariance
        return covariance

    def _free_a_slot(self) -> None:
        if self.size == self._capacity:
            self._remove(self._least_useful())
            return
        self.size = self._free = self.size + 1
        rows = len(self._gram)
        if self.size == rows:
            old = self._matrices
            self._lay_out()
            for matrix, smaller in zip(self._matrices, old, strict=True):
                matrix[:rows, :rows] = smaller
                matrix[rows:] = matrix[:, rows:] = 0.0

    def _least_useful(self) -> int:
        """Return the entry with the least |αᵢ|/K⁻¹ᵢᵢ, by which the mean there would change.

        **Ours:** each output's changes are scaled to the same sum of squares, so that a small
        output counts as much as a large one.
        """
        squares = np.square(self._weights.dot(self.readout))
        scales = self._inverse.diagonal() ** -2
        return int((scales * squares.dot(1 / (scales.dot(squares) + 1e-300))).argmin())

    def _remove(self, slot: int) -> None:
        column = np.concatenate((self._inverse[:slot, slot], self._inverse[slot, slot:]))
        dger(-1.0, self._weights[slot] / column[slot], column, a=self._weights.T, overwrite_a=True)
        dsyr(-1 / column[slot], column, a=self._inverse, overwrite_a=True)
        for matrix in self._matrices:
            matrix[slot] = matrix[:, slot] = 0.0
        self._weights[slot] = 0.0
        self._free = slot
