"""Array types that every layer shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]

# A learner's whole state: named arrays of numbers or text, which a checkpoint holds without pickle.
Snapshot: TypeAlias = dict[str, NDArray[Any]]
