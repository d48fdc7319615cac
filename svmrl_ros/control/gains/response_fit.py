"""How a joint's velocity answers its torque, at the frequencies where its loop could ring."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dtrtri

from svmrl_ros.arrays import Matrix, Vector


class Response(NamedTuple):
    """P(ω) in rad/s per Nm, with its standard deviation, and the velocity's noise in rad/s."""

    mean: NDArray[np.complex128]
    deviation: Vector
    noise: float


class ResponseFit:
    """Fits v[k] = Σ aᵢ v[k − i] + Σ bᵢ τ[k − i] by least squares (an ARX model; Ljung, 1999).

    So few numbers describe any delay, filter and resonance, however sharp.

    Args:
        frequencies: Where to give the response, in rad a sample.
        order: The number of earlier samples that each depends on.
        memory: The number of samples after which one has lost most of its weight.

    Attributes:
        samples, weight: How many it has taken in, and what they still count for.
        sums: Of their products.
    """

    def __init__(self, frequencies: Vector, order: int, memory: float) -> None:
        self._order, self._memory = order, memory
        self._shifts = np.exp(-1j * np.outer(frequencies, np.arange(order, 0, -1)))
        self.clear()

    def clear(self) -> None:
        """Forget all samples."""
        self.sums = np.zeros((2 * self._order + 1, 2 * self._order + 1))
        self.samples, self.weight = 0, 0.0

    def add(self, signals: Matrix) -> int:
        """Take in rows of torque, velocity and whether they count. Return how many did."""
        windows = sliding_window_view(signals, self._order + 1, axis=0)
        windows = windows[windows[:, 2].all(axis=1)]
        rows = np.concatenate((windows[:, 0, :-1], windows[:, 1]), axis=1)
        kept = np.exp(-len(rows) / self._memory)
        self.sums = kept * self.sums + rows.T.dot(rows)
        self.weight = kept * self.weight + len(rows)
        self.samples += len(rows)
        return len(rows)

    def response(self) -> Response | None:
        """Return the response, once the samples determine it."""
        freedom = self.weight - 2 * self._order
        if freedom < self._order:
            return None
        # Exact signals would leave the sums singular.
        factor, failed = dpotrf(self.sums + np.diag(1e-8 * self.sums.diagonal()), lower=True)
        if failed:
            return None
        root = dtrtri(factor[:-1, :-1], lower=True)[0]
        parameters, noise = factor[-1, :-1].dot(root), factor[-1, -1] / freedom**0.5
        poles = 1 - self._shifts.dot(parameters[self._order :])
        mean = self._shifts.dot(parameters[: self._order]) / poles
        slopes = np.concatenate((self._shifts, mean[:, None] * self._shifts), axis=1)
        spread = np.linalg.norm(slopes.dot(root.T), axis=1)
        return Response(mean, noise * spread / np.abs(poles), noise)
