"""The torque that the URDF gets wrong, as a linear function of physical parameters."""

from itertools import product

import numpy as np
from scipy.linalg import block_diag

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.payload import point_mass, tip_of
from svmrl_ros.model.state import Reference

# Prior standard deviations. A body may be heavier as a whole by the first share, and each of its
# parameters may be off by the second share of m, mL or mL², for its size L.
BODY_SPREAD, PARAMETER_SPREAD = 0.2, 0.15
# The outermost bodies may carry a tool of this share of the arm's mass, this many m away.
TOOL_SHARE, TOOL_REACH = 0.05, 0.1
# A part as heavy may lie within about this many m of the tip.
PART_REACH = 0.04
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
    "lubricant": 0.01,
    "short reversal": 0.005,
    "long reversal": 0.005,
}
TEXTBOOK_TERMS = 4
FRICTION_TERMS = OWN_SPREADS.keys() - {"rotor", "offset", "torque constant"}
# These multiply the load as a share of the torque limit.
LOAD_TERMS = "load friction", "torque constant", "load breakaway"
# Friction turns round within the first of these, in rad. Seals and a gear's twist let parts of it
# take the other two.
REVERSALS = np.array((1e-5, 3e-3, 3e-2))
# In rad/s. Its two rises fade over the first two, and a lubricant's drag levels off at the last.
BREAKAWAY_SPEED, SLOW_SPEED, LUBRICANT_SPEED = 0.02, 0.1, 1.5
_POWERS_OF_SIZE = np.array((0, 1, 1, 1, 2, 2, 2, 2, 2, 2))


class PhysicalFeatures:
    """Φ in τ − τ_URDF = Φθ: each body's ten inertial parameters, and then each joint's own terms.

    Args:
        max_torque: In Nm. It sizes the prior of the joints' own terms.
        textbook: Keep to Coulomb and viscous friction, rotor inertia and an offset.

    Attributes:
        terms: The names of the joints' own terms.
        prior: The covariance of θ, which is the sum of `prior_parts`.
        prior_parts: Of whole bodies, their single parameters, a tool, a part and each term.
        load_variances: The part of its diagonal that a new payload or a push brings back.
        static, frictional: The parameters that carry weight, and those of friction.
        bodies: Where in θ the inertial parameters are.
        origin: The URDF's and the settings' own parameters, to which θ adds.
        still: The directions of friction before any motion.
    """

    def __init__(self, model: ArmModel, max_torque: Vector, textbook: bool = False) -> None:
        self.model, self.max_torque, self._textbook = model, max_torque, textbook
        self.terms = [*OWN_SPREADS][: TEXTBOOK_TERMS if textbook else None]
        count, parts = len(model.joints), _body_priors(model)
        self.bodies, self._inverse_scales = slice(len(parts[0])), 1 / model.scales
        parts += [np.diag((OWN_SPREADS[term] * max_torque) ** 2) for term in self.terms]
        places = 4 * [self.bodies] + [self.own_columns(term) for term in self.terms]
        self.prior_parts = list(zip(places, parts, strict=True))
        self.prior = block_diag(sum(parts[:4]), *parts[4:])
        self.load_variances, self.origin = np.zeros((2, len(self.prior)))
        offsets = self.own_columns("offset")
        self.load_variances[self.bodies] = parts[2].diagonal()
        self.load_variances[offsets] = self.prior.diagonal()[offsets]
        self.origin[self.bodies] = model.inertial_parameters().ravel()
        self.origin[self.own_columns("rotor")] = model.rotor_inertia * model.scales
        self.static = np.zeros(len(self.prior), bool)
        for columns in (self.bodies, offsets, self.own_columns("torque constant")):
            self.static[columns] = True
        self.frictional = np.zeros(len(self.prior), bool)
        for term in FRICTION_TERMS & {*self.terms}:
            self.frictional[self.own_columns(term)] = True
        self._own = np.ones((len(self.terms), count))
        rows = np.tile(np.arange(count), len(self.terms))
        self._own_places = rows, self.bodies.stop + np.arange(len(rows))
        self._per_reversal = self._inverse_scales / REVERSALS[:, None]
        self.still = 0 * self._per_reversal

    def own_columns(self, term: str) -> slice:
        """Return where in θ each joint has this one of `OWN_SPREADS`."""
        start = self.bodies.stop + list(OWN_SPREADS).index(term) * len(self.max_torque)
        return slice(start, start + len(self.max_torque))

    def fill(
        self, features: Matrix, motion: Reference, directions: Matrix, load: Vector, mean: Vector
    ) -> None:
        """Write Φ into the first columns of `features`, whose other entries must stay zero.

        Args:
            load: The torque that the URDF gives for this motion, in Nm.
            mean: θ as it is known so far, since friction also grows with a payload's load.
        """
        features[:, self.bodies] = regressor = self.model.regressor(*motion)
        self._write_own(self._own, motion, directions, load + regressor.dot(mean[self.bodies]))
        features[self._own_places] = self._own.ravel()

    def own_terms(self, motions: Reference, directions: Matrix, loads: Matrix) -> Matrix:
        """Return the joints' own columns of Φ for many motions, by motion, term and joint."""
        own = np.ones((len(self.terms), *loads.shape))
        self._write_own(own, motions, directions.swapaxes(0, 1), loads)
        return own.swapaxes(0, 1)

    def load_gains(self, own_terms: Matrix, mean: Vector) -> Matrix:
        """Return how the own terms' torque grows with the load, for each motion and joint."""
        own = mean[self.bodies.stop :].reshape(self._own.shape)
        direction, breakaway, load = own_terms.swapaxes(0, 1)[[0, 4, 7]]
        return (
            own[7] + np.sign(load) * (own[6] * direction + own[8] * breakaway)
        ) / self.max_torque

    def joined(self, regressors: Matrix, own_terms: Matrix) -> Matrix:
        """Return each motion's Φ."""
        features = np.zeros((*regressors.shape[:2], len(self.prior)), regressors.dtype)
        features[..., self.bodies] = regressors
        features[(..., *self._own_places)] = own_terms.reshape(len(own_terms), -1)
        return features

    def _write_own(self, own: Matrix, motion: Reference, directions: Matrix, load: Vector) -> None:
        direction, velocity = directions[0], motion.velocity * self._inverse_scales
        own[0], own[1], own[2] = direction, velocity, motion.acceleration * self._inverse_scales
        if not self._textbook:
            speed = np.abs(velocity)
            own[4] = direction * np.exp(speed * speed * (-1 / BREAKAWAY_SPEED**2))
            own[5] = direction * np.exp(speed * (-1 / SLOW_SPEED))
            own[7] = load / self.max_torque
            own[6] = direction * np.abs(own[7])
            own[8] = own[4] * np.abs(own[7])
            own[9] = velocity / (speed + LUBRICANT_SPEED)
            own[10:] = directions[1:] - direction

    def friction(self, mean: Vector, variances: Vector) -> tuple[Vector, Vector]:
        """Return friction at rest plus a deviation, and its fall, for θ at the last `fill`."""
        shape, load, split = self._own.shape, np.abs(self._own[7]), self.bodies.stop
        own = mean[split:].reshape(shape)
        breakaway = np.maximum(own[4] + own[8] * load, 0.0)
        doubt = np.sqrt(np.abs(variances[split:].reshape(shape)[0]))
        resting = own[0] + own[5] + own[6] * load + breakaway
        return np.maximum(resting, 0.0) + doubt, breakaway

    def directions(self, before: Matrix, travel: Vector) -> Matrix:
        """Return the direction of friction, from −1 to 1, for each of `REVERSALS` after a travel.

        It follows the travel in rad, as in Dahl's model, and so stays as it is at rest.
        """
        turned = np.tanh(travel * self._per_reversal)
        return before + turned - np.abs(turned) * before


def _body_priors(model: ArmModel) -> list[Matrix]:
    """Return the covariances of whole bodies, of their single parameters, of a tool and a part."""
    parameters = model.inertial_parameters()
    masses = parameters[:, :1]
    # The radius of gyration about the joint, from the trace of the inertia.
    sizes = np.sqrt(parameters[:, (4, 6, 9)].sum(axis=1)[:, None] / (2 * np.maximum(masses, 1e-12)))
    tool = TOOL_SHARE * masses.sum() * TOOL_REACH**_POWERS_OF_SIZE
    last, tip = tip_of(model)
    part = np.zeros((27, *parameters.shape))
    places = tip + PART_REACH * np.array([*product((-1, 0, 1), repeat=3)])
    part[:, model.tree_joints.index(last.name)] = [tool[0] * point_mass(place) for place in places]
    return [
        block_diag(*(BODY_SPREAD**2 * np.outer(body, body) for body in parameters)),
        np.diag(np.square(PARAMETER_SPREAD * masses * sizes**_POWERS_OF_SIZE).ravel()),
        np.diag(np.outer(model.outermost_bodies(), tool**2).ravel()),
        part.reshape(len(part), -1).T @ part.reshape(len(part), -1) / len(part),
    ]
