"""The numbers that an engineer asks of the physical model, with their uncertainty."""

from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.physics.features import FRICTION_TERMS, PhysicalFeatures
from svmrl_ros.control.terms.physics.model import PhysicalModel
from svmrl_ros.model.state import Reference

# This many standard deviations to each side hold 95 %.
DEVIATIONS = 1.96
# A parameter was told if its deviation is below these shares of the usual prior's, or of itself.
TOLD_SHARES = 0.15, 0.33
# The line of friction is fitted at the first of these shares of a joint's speed.
LINE_SHARES = np.linspace(0.35, 1.1, 8), np.linspace(0.7, 1.3, 8)
_OWN = {
    "coulomb": ("Coulomb friction", "Nm", "N"),
    "viscous": ("viscous friction", "Nm s/rad", "N s/m"),
    "load friction": ("friction per load", "", ""),
    "rotor": ("rotor inertia", "kg m²", "kg"),
    "offset": ("offset", "Nm", "N"),
}


class Parameter(NamedTuple):
    """One number of one joint, or of the body that it moves.

    Attributes:
        before: What the URDF or the settings say.
        margin: The 95 % interval reaches this far to each side of the value.
        told: The motion determines it. Otherwise it is mostly what was assumed.
    """

    joint: str
    name: str
    unit: str
    before: float
    value: float
    margin: float
    told: bool


def straight_friction(physics: PhysicalModel, speeds: Vector) -> tuple[Vector, Vector]:
    """Return the parameters themselves and their variances, with friction as a straight line.

    That line fits the learned curve without load, at the upper part of the speeds that were seen.
    How much it would differ for a higher part counts as doubt.
    """
    features, fit = physics.features, physics.fit
    lines = []
    for shares in LINE_SHARES:
        rows = _friction_rows(features, np.outer(shares, speeds), 0 * speeds)
        line = np.tensordot(np.linalg.pinv(np.vander(shares, 2, increasing=True)), rows, 1)
        line[1] *= (features.model.scales / speeds)[:, None]
        lines.append(np.concatenate(line))
    mean, variances = features.origin + fit.mean, fit.covariance.diagonal().copy()
    columns = np.r_[features.own_columns("coulomb"), features.own_columns("viscous")]
    mean[columns] = lines[0] @ fit.mean
    variances[columns] = (lines[0] @ fit.covariance * lines[0]).sum(axis=1)
    variances[columns] += np.square(lines[1] @ fit.mean - mean[columns])
    return mean, np.maximum(variances, 0.0)


def parameters(physics: PhysicalModel, speeds: Vector) -> list[Parameter]:
    """Return each joint's friction and rotor, each body's mass, and each tool's.

    Args:
        speeds: How fast each joint has been seen to move, in rad/s.
    """
    features, model = physics.features, physics.features.model
    (mean, variances), prior = straight_friction(physics, speeds), features.prior.diagonal()
    # Efforts that are off by a share make friction and rotors off by as much.
    gains = features.own_columns("torque constant")
    gain_doubt = (mean[gains] ** 2 + variances[gains]) / features.max_torque**2

    def told(column: int) -> bool:
        sizes = np.multiply(TOLD_SHARES, (np.sqrt(prior[column]), abs(mean[column])))
        return bool(np.sqrt(variances[column]) < sizes.max())

    found = []
    factors = {"viscous": 1 / model.scales, "rotor": 1 / model.scales}
    factors["load friction"] = 1 / features.max_torque
    stated = {"coulomb": model.friction, "viscous": model.damping, "rotor": model.rotor_inertia}
    for joint, name in enumerate(model.joints):
        for term, (title, *units) in _OWN.items():
            column = features.own_columns(term).start + joint
            factor = factors[term][joint] if term in factors else 1.0
            deviation = np.sqrt(variances[column] + gain_doubt[joint] * mean[column] ** 2)
            numbers = (
                round(stated[term][joint], 7) if term in stated else 0.0,
                factor * mean[column],
                factor * DEVIATIONS * deviation,
            )
            before, value, margin = map(float, numbers)
            unit = units[int(model.prismatic[joint])]
            found.append(Parameter(name, title, unit, before, value, margin, told(column)))
    for body, (name, tip) in enumerate(
        zip(model.tree_joints, model.outermost_bodies(), strict=True)
    ):
        before, mass = float(features.origin[10 * body]), float(mean[10 * body])
        margin = DEVIATIONS * float(np.sqrt(variances[10 * body]))
        if tip:
            found.append(
                Parameter(name, "payload", "kg", 0.0, mass - before, margin, told(10 * body))
            )
        else:
            # No motion tells such a mass from its neighbours'. Only the prior does.
            found.append(Parameter(name, "link mass", "kg", before, mass, margin, False))
    return found


def friction_curves(physics: PhysicalModel, speeds: Matrix, loads: Vector) -> tuple[Matrix, Matrix]:
    """Return each joint's friction in Nm at steady speeds under a load, and its 95 % margin."""
    fit, rows = physics.fit, _friction_rows(physics.features, speeds, loads)
    variances = np.maximum((rows @ fit.covariance * rows).sum(axis=2), 0.0)
    return rows @ fit.mean, DEVIATIONS * np.sqrt(variances)


def _friction_rows(features: PhysicalFeatures, speeds: Matrix, loads: Vector) -> Matrix:
    directions = np.sign(speeds)[:, None] + features.still
    own = features.own_terms(Reference(speeds, speeds, 0 * speeds), directions, loads + 0 * speeds)
    own = own * [[term in FRICTION_TERMS] for term in features.terms]
    return features.joined(np.zeros((*speeds.shape, features.bodies.stop)), own)
