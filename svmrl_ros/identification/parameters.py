"""The numbers that an engineer asks of the physical model, with their uncertainty."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.physics.features import FRICTION_TERMS
from svmrl_ros.control.terms.physics.model import PhysicalModel
from svmrl_ros.model.state import Reference

# This many standard deviations to each side hold 95 %.
DEVIATIONS = 1.96
# A parameter was told if its deviation is below these shares of the usual prior's, or of itself.
TOLD_SHARES = 0.15, 0.33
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


def given(
    mean: Vector, covariance: Matrix, columns: NDArray[np.intp], values: Vector | float
) -> tuple[Vector, Matrix]:
    """Return a posterior once some parameters are known: what a fit of the others would find."""
    gain = np.linalg.solve(covariance[np.ix_(columns, columns)], covariance[columns]).T
    return mean + gain @ (values - mean[columns]), covariance - gain @ covariance[columns]


def with_straight_friction(physics: PhysicalModel) -> tuple[Vector, Matrix]:
    """Return the posterior of the parameters themselves, if viscous friction is a straight line."""
    features, fit = physics.features, physics.fit
    bend = np.r_[features.own_columns("lubricant")]
    return given(features.origin + fit.mean, fit.covariance, bend, 0.0)


def parameters(physics: PhysicalModel) -> list[Parameter]:
    """Return each joint's friction and rotor, each body's mass, and each tool's."""
    features, model = physics.features, physics.features.model
    mean, covariance = with_straight_friction(physics)
    variances, prior = np.maximum(covariance.diagonal(), 0.0), features.prior.diagonal()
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
    features, fit = physics.features, physics.fit
    directions = np.sign(speeds)[:, None] + features.still
    own = features.own_terms(Reference(speeds, speeds, 0 * speeds), directions, loads + 0 * speeds)
    own = own * [[term in FRICTION_TERMS] for term in features.terms]
    rows = features.joined(np.zeros((*speeds.shape, features.bodies.stop)), own)
    variances = np.maximum((rows @ fit.covariance * rows).sum(axis=2), 0.0)
    return rows @ fit.mean, DEVIATIONS * np.sqrt(variances)
