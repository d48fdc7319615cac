"""A symmetric matrix that grows in place, in the form that BLAS works on without a copy."""

import math

import numpy as np
from scipy.linalg.lapack import dtpttr, dtrttp

from svmrl_ros.arrays import Matrix, Vector

# BLAS wants a contiguous matrix, so the columns move apart whenever it has grown by this many.
_BLOCK = 8


class GrowingSymmetric:
    """Storage for the largest size, of which only the start is in use.

    Attributes:
        upper: A Fortran-ordered square, padded with zeros. Only its upper triangle counts.
        max_width: The largest width of `upper`, and so the length for a vector that goes with it.
    """

    def __init__(self, capacity: int) -> None:
        self.max_width = _padded(capacity)
        self._storage = np.zeros(self.max_width**2)
        self.upper = self._square(_BLOCK)

    def reserve(self, size: int) -> None:
        """Make `upper` at least this wide."""
        narrow = self.upper
        if size > len(narrow):
            self.upper = wide = self._square(_padded(size))
            wide[:, len(narrow) :] = 0.0
            # From the last column to the first, so that none lands on one that has yet to move.
            for column in range(len(narrow) - 1, 0, -1):
                wide[: column + 1, column] = narrow[: column + 1, column]

    def packed(self, size: int) -> Vector:
        """Return a copy of the upper triangle of the first `size` columns, column by column."""
        return dtrttp(self.upper)[0][: triangle(size)]

    def unpack(self, size: int, packed: Vector) -> None:
        """Replace the matrix by one that `packed` returned."""
        self.upper = self._square(_padded(max(size, 1)))
        self.upper.fill(0.0)
        if size:
            self.upper[:size, :size] = dtpttr(size, packed)[0]

    def _square(self, width: int) -> Matrix:
        return self._storage[: width * width].reshape(width, width).T

    def __setstate__(self, state: dict[str, object]) -> None:
        # A copy turns a view into an array of its own, so it is made again.
        vars(self).update(state)
        self.upper = self._square(len(self.upper))


def triangle(size: int) -> int:
    """Return the number of entries in one triangle of a square, with its diagonal."""
    return size * (size + 1) // 2


def _padded(size: int) -> int:
    return math.ceil(size / _BLOCK) * _BLOCK
