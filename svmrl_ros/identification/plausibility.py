"""Holds a log against the URDF, since a fit with many parameters would explain almost any."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.physics.features import PhysicalFeatures
from svmrl_ros.errors import InputError
from svmrl_ros.identification.posterior import Posterior
from svmrl_ros.identification.samples import Samples

# Efforts may be between these many times the URDF's torque. Below the next, that is a doubt.
LEAST, MOST = 0.45, 2.5
USUAL = 0.7
# A factor counts as known if its standard error is below this. Samples overlap, and the URDF's
# errors last, so that error is this many times the textbook's.
KNOWN, LASTING = 0.15, 4.0
# The right URDF may miss its gravity and inertial torques by this share, in any shape.
CRUDE = 0.15
# Behind a driver that adds gravity, the efforts hold at least the first share of the inertial
# torque, and less than the second share as much of gravity.
INERTIA_SHARE, GRAVITY_SHARE = 0.6, 0.35
# A payload may then leave a torque of this share of that gravity.
PAYLOAD_SHARE = 0.6
# It is a doubt if the links short of the tip, or a torque constant, change gravity by this share.
CHANGED_SHARE = 0.4
# A joint whose friction would feed in this share of its effort has the wrong sign.
DRIVING_SHARE = 0.3
# It is a doubt if the fit leaves the first share of a joint's effort, and a refusal at the second.
UNEXPLAINED = 0.2, 0.55
# Only what lasts for this many samples counts in that. Noise does not.
SLOW_SAMPLES = 12
# Torques below this share of the largest joint's prove nothing. A third of it shows a sign.
SLIGHT_SHARE = 0.03
# It is a doubt if a joint is this many rad outside its limits.
OUTSIDE = 0.2
POSES = 200
_OVERRIDE = "If all that is right, add --force."


class Factor(NamedTuple):
    """How many times a part of the URDF's torque the efforts hold.

    Attributes:
        error: Its standard error.
        leak: How far the right URDF's own errors could move it. That is far where gravity and
            inertia cancel, as in a swing.
    """

    value: float
    error: float
    leak: float

    @property
    def known(self) -> bool:
        """Whether the log tells."""
        return self.error < KNOWN * max(abs(self.value), 1.0)

    def below(self, bound: float) -> bool:
        """Tell whether it is below a bound, and clearly not 1."""
        return self.value < bound and 1 - self.value > 2.5 * math.hypot(self.error, self.leak)


class Comparison:
    """Fits each joint's efforts with the URDF's gravity and inertia, friction and an offset.

    Attributes:
        gravity, inertia: For the arm as a whole. The second includes rotors that the URDF lacks.
    """

    def __init__(self, samples: Samples, features: PhysicalFeatures) -> None:
        self._features, model = features, features.model
        self._model, self._moving = model, samples.moving
        self._velocity, self._position = samples.velocity, samples.position
        own = samples.direction, samples.velocity, np.ones(samples.load.shape)
        # A glitch must not pass for the size of the efforts.
        effort = np.clip(samples.effort, *np.quantile(samples.effort, (0.01, 0.99), axis=0))
        columns = *own, samples.gravity, samples.load - samples.gravity, effort
        self._rows = (np.array(columns) * self._moving).T
        # What is left of gravity, inertia and effort once each joint's own terms are taken out.
        self._rests = [_beyond(rows[:, :3], rows[:, 3:]) for rows in self._rows]
        self.gravity, self.inertia = _factors(np.concatenate(self._rests))
        self._sizes = np.array(
            [self._size(_beyond(r[:, 2:3], r[:, 5]), j) for j, r in enumerate(self._rows)]
        )
        carried = np.maximum(self._sizes, samples.gravity.std(axis=0))
        self._slight = SLIGHT_SHARE * (carried * model.scales).max() / model.scales

    def lacks_gravity(self, stated: bool) -> bool:
        """Tell whether a driver adds gravity, as far as the log shows, and else as is stated."""
        gravity, inertia = self.gravity, self.inertia
        if stated or not gravity.known:
            return stated and not (gravity.known and gravity.value > USUAL)
        moves = inertia.known and inertia.value > INERTIA_SHARE
        # Another mounting, or a wrong zero, gives a gravity that is there but has another shape.
        left = [_beyond(r[:, :2], r[:, 5] - inertia.value * r[:, 4]) for r in self._rows]
        absent = np.linalg.norm(left) < PAYLOAD_SHARE * np.linalg.norm(self._rows[..., 3])
        return bool(moves and absent and gravity.below(min(GRAVITY_SHARE * inertia.value, USUAL)))

    def check_size(self, lacks_gravity: bool) -> None:
        """Raise `InputError` with the likely cause if sign or size cannot be right."""
        joints = enumerate(self._model.joints)
        backward = [name for joint, name in joints if self._backward(joint, lacks_gravity)]
        if self.gravity.value < 0 and self.inertia.value < -3 * self.inertia.error:
            backward = backward or list(self._model.joints)
        if backward:
            raise InputError(
                f"the efforts of {', '.join(backward)} seem to have the wrong sign: they act "
                "against what gravity or the motion needs. Give such a joint a negative "
                "--torque-constant, such as -1. Or its positions have another zero or direction "
                f"than the URDF's, or that is another arm's or mounted otherwise. {_OVERRIDE}"
            )
        by_gravity = self.gravity.leak < self.inertia.leak and not lacks_gravity
        factor = self.gravity if by_gravity else self.inertia
        if factor.below(LEAST) or (factor.known and self._too_weak(lacks_gravity)):
            raise InputError(
                f"the efforts are only {factor.value:.2g} times the torque that the URDF needs. "
                "Are they motor currents in amperes? Then give each joint's Nm per A with "
                "--torque-constant. Otherwise the URDF is another arm's or is mounted otherwise, "
                "the positions are in degrees or have other zeros, or the driver adds gravity "
                f"(--driver-adds-gravity). {_OVERRIDE}"
            )
        if by_gravity and factor.known and factor.value > MOST:
            raise InputError(
                f"the efforts are {factor.value:.3g} times the torque that the URDF needs. Are "
                "they in another unit, such as mA or per cent? Then give each joint's Nm per unit "
                f"with --torque-constant. Otherwise the URDF is another arm's. {_OVERRIDE}"
            )

    def doubts(self, posterior: Posterior, lacks_gravity: bool, force: bool) -> str:
        """Return the signs of another arm's URDF, if any, or raise `InputError` for several."""
        model, gravity, doubts = self._model, self.gravity, []
        rest = np.clip(posterior.rest, *np.quantile(posterior.rest, (0.02, 0.98), axis=0))
        left = np.array([self._size(self._uncoupled(rest, j), j) for j in range(len(model.joints))])
        shares = left / np.maximum(self._sizes, 1e-30) * (left > self._slight)
        if shares.max() > UNEXPLAINED[0]:
            name = model.joints[shares.argmax()]
            doubts.append(
                f"No masses or friction explain {shares.max():.0%} of the efforts of {name}."
            )
        weak = gravity.known and gravity.value < min(USUAL, 1 - gravity.leak) and not lacks_gravity
        changes = self._gravity_changes(posterior.mean)
        if weak:
            doubts.append(f"The efforts hold {gravity.value:.2g} times the URDF's gravity torque.")
        elif changes.max() > CHANGED_SHARE + gravity.leak - CRUDE:
            name = model.joints[changes.argmax()]
            doubts.append(f"Gravity on {name} is {changes.max():.0%} off, beyond any payload.")
        if self.inertia.below(LEAST):
            doubts.append(f"They hold only {self.inertia.value:.2g} times its inertial torque.")
        beyond = np.maximum(model.lower - self._position, self._position - model.upper).max(axis=0)
        ranges = model.upper - model.lower
        beyond[(ranges == 0) | (ranges > 6.28)] = 0.0
        for joint in np.flatnonzero(beyond > OUTSIDE * model.scales)[:1]:
            doubts.append(f"{model.joints[joint]} goes {beyond[joint]:.2g} past its limits.")
        if not doubts:
            return ""
        causes = (
            "Is it another arm's URDF? Or the efforts are not in Nm (amperes?), joints are mixed "
            "up or have other zeros, the arm is mounted otherwise, or something pushed it."
        )
        if not force and (len(doubts) > 1 or shares.max() > UNEXPLAINED[1]):
            raise InputError(f"it does not suit the URDF. {' '.join(doubts)} {causes} {_OVERRIDE}")
        return f"Do not trust this model yet. {' '.join(doubts)} {causes}"

    def _gravity_changes(self, mean: Vector) -> Vector:
        """Return the share of each joint's gravity that the fit has changed, tips aside."""
        features, model, still = self._features, self._model, 0 * self._model.scales
        poses = self._position[:: len(self._position) // POSES + 1]
        regressors = np.array(
            [np.atleast_2d(model.regressor(pose, still, still)) for pose in poses]
        )
        tips, learned = np.repeat(model.outermost_bodies(), 10), mean[features.bodies]
        expected = regressors @ (features.origin[features.bodies] + tips * learned)
        gain = 1 + mean[features.own_columns("torque constant")] / features.max_torque
        found = gain * (expected + regressors @ (~tips * learned))
        change, size = np.sqrt(np.mean(np.square((found - expected, expected)), axis=1))
        return change / np.maximum(size, 3 * self._slight)

    def _size(self, torque: Matrix, joint: int) -> float:
        return float(np.sqrt(torque @ torque / max(self._moving[:, joint].sum(), 1)))

    def _uncoupled(self, rest: Matrix, joint: int) -> Matrix:
        """Return its slow part, less the friction of a motor that two wrist joints may share."""
        own, others = (
            self._velocity[:, joint, None],
            self._velocity[:, max(joint - 1, 0) : joint + 2],
        )
        moving = self._moving[:, joint]
        columns = np.hstack((others, np.sign(others + own), np.sign(others - own)))
        if moving.sum() < 50:
            return np.zeros(1)
        return uniform_filter1d(_beyond(columns[moving], rest[moving, joint]), SLOW_SAMPLES)

    def _too_weak(self, lacks_gravity: bool) -> bool:
        """Tell whether the efforts are below even the errors that the right URDF may have."""
        gravity, inertia, effort = np.linalg.norm(np.concatenate(self._rests), axis=0)
        return bool(effort < CRUDE / 3 * math.hypot(gravity * (not lacks_gravity), inertia))

    def _backward(self, joint: int, lacks_gravity: bool) -> bool:
        rows, size = self._rows[joint], self._sizes[joint]
        if size < self._slight[joint] / 3:
            return False
        gravity, inertia = _factors(self._rests[joint])
        # Behind a driver that adds gravity, a lighter link also gives a factor below zero.
        falls = gravity.below(-LEAST) and not lacks_gravity
        falls &= (
            self.gravity.leak < LEAST
            and self._size(self._rests[joint][:, 0], joint) > DRIVING_SHARE * size
        )
        friction = rows[:, :2] @ np.linalg.lstsq(rows[:, :5], rows[:, 5], rcond=1e-9)[0][:2]
        fed = -friction @ rows[:, 0] / (rows[:, 0] @ rows[:, 0] + 1e-30)
        doubt = 2 * CRUDE * self._size(self._rests[joint][:, :2].ravel(), joint)
        pushes = inertia.known and inertia.value > LEAST
        return bool(falls or (fed > max(DRIVING_SHARE * size, doubt) and not pushes))


def _beyond(known: Matrix, columns: Matrix) -> Matrix:
    return columns - known @ np.linalg.lstsq(known, columns, rcond=1e-9)[0]


def _factors(rows: Matrix) -> list[Factor]:
    """Fit the third column with the first two. One that is empty gets a huge error."""
    columns, effort = rows[:, :2], rows[:, 2]
    covariance = np.linalg.inv(columns.T @ columns + 1e-9 * (effort @ effort + 1e-12) * np.eye(2))
    values, spreads = covariance @ columns.T @ effort, np.sqrt(covariance.diagonal())
    error = LASTING * np.std(effort - columns @ values) + CRUDE * np.std(effort)
    leak = CRUDE * np.linalg.norm(columns)
    return list(map(Factor, *np.array((values, error * spreads, leak * spreads)).tolist()))
