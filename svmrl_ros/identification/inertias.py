"""The most likely inertial parameters that real bodies can have."""

import numpy as np
from scipy.linalg import block_diag

from svmrl_ros.arrays import Matrix, Vector

# The weight of the barrier that keeps each body inside the possible, in turn. The last moves no
# parameter by more than a tenth of its deviation.
BARRIERS = np.geomspace(1e6, 0.01, 9)
NEWTON_STEPS = 30
# No body is taken to be lighter than this many kg, or smaller than this many m.
LEAST_MASS, LEAST_SIZE = 1e-4, 1e-3
_UNITS = LEAST_MASS * LEAST_SIZE ** np.array((0, 1, 1, 1, 2, 2, 2, 2, 2, 2))


def pseudo_inertia(body: Vector) -> Matrix:
    """Return ∫ (r, 1)(r, 1)ᵀ dm, which is positive definite for a real body (Wensing et al., 2018).

    Args:
        body: m, mc, Ixx, Ixy, Iyy, Ixz, Iyz and Izz.
    """
    tensor, moment = np.take(body, [[4, 5, 7], [5, 6, 8], [7, 8, 9]]), body[1:4, None]
    return np.block([[np.trace(tensor) / 2 * np.eye(3) - tensor, moment], [moment.T, body[0]]])


_BASIS = np.array([pseudo_inertia(unit) for unit in np.eye(10)])


def possible(body: Vector) -> bool:
    """Tell whether some spread of mass has these parameters."""
    return bool(np.linalg.eigvalsh(pseudo_inertia(body))[0] > 0)


def nearest_possible(mean: Vector, covariance: Matrix) -> Vector:
    """Return the most likely parameters, ten for each body, with which each is possible.

    So a body is corrected in those directions in which the log says least.
    """
    least = np.resize(_UNITS, len(mean))
    spreads = np.sqrt(np.maximum(covariance.diagonal(), 0.0) + least**2)
    values, vectors = np.linalg.eigh((covariance + np.diag(least**2)) / np.outer(spreads, spreads))
    root = spreads[:, None] * vectors * np.sqrt(np.maximum(values, 1e-12))
    place = np.linalg.solve(root, np.concatenate([*map(_inflated, mean.reshape(-1, 10))]) - mean)

    def cost(place: Vector, barrier: float) -> float:
        sizes = np.linalg.eigvalsh(np.tensordot((mean + root @ place).reshape(-1, 10), _BASIS, 1))
        return place @ place / 2 - barrier * np.log(sizes).sum() if sizes.min() > 0 else np.inf

    for barrier in BARRIERS:
        for _ in range(NEWTON_STEPS):
            slope, curvature = _log_barrier(mean + root @ place)
            gradient = place + barrier * root.T @ slope
            step = np.linalg.solve(
                np.eye(len(mean)) + barrier * root.T @ curvature @ root, gradient
            )
            now, shares = cost(place, barrier), 0.5 ** np.arange(30)
            better = (s for s in shares if cost(place - s * step, barrier) < now)
            if gradient @ step < 0.01 * barrier or not (share := next(better, 0.0)):
                break
            place = place - share * step
    return mean + root @ place


def _inflated(body: Vector) -> Vector:
    """Return a possible body near this one."""
    values, vectors = np.linalg.eigh(pseudo_inertia(body))
    matrix = vectors * np.maximum(np.abs(values), 1e-4 * max(abs(body[0]), LEAST_MASS)) @ vectors.T
    return np.linalg.lstsq(_BASIS.reshape(10, -1).T, matrix.ravel(), rcond=None)[0]


def _log_barrier(point: Vector) -> tuple[Vector, Matrix]:
    """Return the gradient and the Hessian of −Σ log det J."""
    products = np.linalg.inv(np.tensordot(point.reshape(-1, 10), _BASIS, 1))[:, None] @ _BASIS
    curvatures = np.einsum("bkij,blji->bkl", products, products)
    return -np.einsum("bkii->bk", products).ravel(), block_diag(*curvatures)
