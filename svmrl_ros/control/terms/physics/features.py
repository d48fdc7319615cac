"""The torque that the URDF gets wrong, as a linear function of physical parameters."""

import numpy as np
from scipy.linalg import block_diag

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import Reference

# Prior standard deviations. A body may be heavier as a whole by the first share, and each of its
# parameters may be off by the second share of m, mL or mL², for its size L.
BODY_SPREAD, PARAMETER_SPREAD = 0.2, 0.15
# The outermost bodies may carry a tool of this share of the arm's mass, this many m away.
TOOL_SHARE, TOOL_REACH = 0.05, 0.1
# Each joint's own terms, with the prior of each as a share of the torque limit at 1 rad/s, at
# 1 rad/s² or at the limit. The textbook's come first.
OWN_SPREADS = {
    "coulomb": 0.05,
    "viscous": 0.04,
    "rotor": 0.008,
    "offset": 0.01,
    "breakaway": 0.02,
    "slow friction": 0.005,
    "load friction": 0.05,
    "torque constant": 0.08,
    "load breakaway": 0.03,
}
TEXTBOOK_TERMS = 4
# Friction turns round within this many rad, and its two rises fade over these many rad/s.
REVERSAL = 1e-5
BREAKAWAY_SPEED, SLOW_SPEED = 0.02, 0.1
_POWERS_OF_SIZE = np.array((0, 1, 1, 1, 2, 2, 2, 2, 2, 2))


class PhysicalFeatures:
    """Φ in τ − τ_URDF = Φθ: each body's ten inertial parameters, and then each joint's own terms.

    Args:
        max_torque: In Nm. It sizes the prior of the joints' own terms.
        textbook: Keep to Coulomb and viscous friction, rotor inertia and an offset.

    Attributes:
        prior: The covariance of θ.
        load_variances: The part of its diagonal that a new payload or a push brings back.
        static: The parameters that carry weight.
    """

    def __init__(self, model: ArmModel, max_torque: Vector, textbook: bool = False) -> None:
        self._model, self._max_torque, self._textbook = model, max_torque, textbook
        count, (bodies, tools) = len(model.joints), _body_priors(model)
        own = np.outer([*OWN_SPREADS.values()][: TEXTBOOK_TERMS if textbook else None], max_torque)
        self._split, self._inverse_scales = 10 * len(bodies), 1 / model.scales
        self.load_variances = np.concatenate((tools.ravel(), np.zeros(own.size)))
        self.prior = block_diag(*bodies, np.diag(np.square(own).ravel()))
        self.prior += np.diag(self.load_variances)
        offsets = self.own_columns("offset")
        self.load_variances[offsets] = self.prior.diagonal()[offsets]
        static = ("offset",) if textbook else ("offset", "torque constant")
        self.static = np.arange(len(self.prior)) < self._split
        for name in static:
            self.static[self.own_columns(name)] = True
        self._own = np.ones((len(own), count))
        rows = np.tile(np.arange(count), len(own))
        self._own_places = rows, self._split + np.arange(own.size)

    def own_columns(self, term: str) -> slice:
        """Return where in θ each joint has this one of `OWN_SPREADS`."""
        start = self._split + list(OWN_SPREADS).index(term) * len(self._max_torque)
        return slice(start, start + len(self._max_torque))

    def fill(self, features: Matrix, motion: Reference, direction: Vector, load: Vector) -> None:
        """Write Φ into the first columns of `features`, whose other entries must stay zero.

        Args:
            load: The torque that the URDF gives for this motion, in Nm.
        """
        features[:, : self._split] = self._model.regressor(*motion)
        own, velocity = self._own, motion.velocity * self._inverse_scales
        own[0], own[1], own[2] = direction, velocity, motion.acceleration * self._inverse_scales
        if not self._textbook:
            speed = np.abs(velocity)
            own[4] = direction * np.exp(speed * speed * (-1 / BREAKAWAY_SPEED**2))
            own[5] = direction * np.exp(speed * (-1 / SLOW_SPEED))
            own[7] = load / self._max_torque
            own[6] = direction * np.abs(own[7])
            own[8] = own[4] * np.abs(own[7])
        features[self._own_places] = own.ravel()

    def friction(self, mean: Vector, variances: Vector) -> tuple[Vector, Vector]:
        """Return friction at rest plus a deviation, and its fall, for θ at the last `fill`."""
        shape, load = self._own.shape, np.abs(self._own[7])
        own = mean[self._split :].reshape(shape)
        breakaway = np.maximum(own[4] + own[8] * load, 0.0)
        doubt = np.sqrt(np.abs(variances[self._split :].reshape(shape)[0]))
        resting = own[0] + own[5] + own[6] * load + breakaway
        return np.maximum(resting, 0.0) + doubt, breakaway

    def direction(self, before: Vector, travel: Vector) -> Vector:
        """Return the direction of friction, from −1 to 1, after a travel in rad.

        It follows the travel, as in Dahl's model, and so stays as it is at rest.
        """
        turned = np.tanh(travel * self._inverse_scales * (1 / REVERSAL))
        return before + turned - np.abs(turned) * before


def _body_priors(model: ArmModel) -> tuple[list[Matrix], Matrix]:
    """Return each body's covariance, and the variances that a tool adds to it."""
    parameters = model.inertial_parameters()
    masses = parameters[:, 0]
    # The radius of gyration about the joint, from the trace of the inertia.
    sizes = np.sqrt(parameters[:, (4, 6, 9)].sum(axis=1) / (2 * np.maximum(masses, 1e-12)))
    bodies = [
        BODY_SPREAD**2 * np.outer(body, body)
        + np.diag((PARAMETER_SPREAD * body[0] * size**_POWERS_OF_SIZE) ** 2)
        for body, size in zip(parameters, sizes, strict=True)
    ]
    tool = TOOL_SHARE * masses.sum() * TOOL_REACH**_POWERS_OF_SIZE
    return bodies, np.outer(model.outermost_bodies(), tool**2)
