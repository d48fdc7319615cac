"""What the last states say of an arm that another controller holds."""

import numpy as np
import pinocchio

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.arm_controller import ArmController

# An arm stands still if it has moved less than this many rad in this many s.
STILL_RADIANS, STILL_SECONDS = 0.004, 0.2
# Reported efforts count as torques if the URDF's gravity is within this share of them.
AGREEMENT = 0.5
# Standard deviations: of a link's mass as a share of it, of a payload as a share of the arm's mass,
# of that payload's centre in m, and of friction and offsets as a share of the torque limit.
MASS_SHARE, PAYLOAD_SHARE, CENTRE, NOISE_SHARE = 0.2, 0.25, 0.05, 0.015


def moving_joint(arm: ArmController, positions: Matrix) -> str:
    """Name a joint that has moved in these states, which have a row each and may hold NaN."""
    travel = positions - np.nanmedian(positions, axis=0)
    travel = np.where(arm.model.continuous, np.sin(travel), travel)
    spread = (np.nanmax(travel, axis=0) - np.nanmin(travel, axis=0)) / arm.model.scales
    return arm.model.joints[spread.argmax()] if spread.max() > STILL_RADIANS else ""


def holding_torque(arm: ArmController, efforts: Matrix) -> Vector | None:
    """Return the torque that carries the arm, payload included, if the reported efforts are that.

    Many drivers report currents, zeros or the opposite sign. Where the robot adds gravity, what
    it reports would be counted twice.
    """
    assert arm.states.latest is not None
    if arm.settings.driver_adds_gravity or not np.isfinite(efforts).any(axis=0).all():
        return None
    torque, gravity = np.nanmedian(efforts, axis=0), arm.model.gravity(arm.states.latest.state[0])
    if not np.linalg.norm(torque - gravity) <= AGREEMENT * np.linalg.norm(torque) < np.inf:
        return None
    load = _weight_in(torque - gravity, arm, arm.states.latest.state.position)
    return gravity + np.clip(load, -arm.limits.learned, arm.limits.learned)


def _weight_in(surplus: Vector, arm: ArmController, position: Vector) -> Vector:
    """Return the likeliest share of a torque that comes from other masses than the URDF's.

    The rest is friction, which holds by itself, or an offset, which would throw a light wrist.
    """
    model, parameters = arm.model, arm.model.inertial_parameters()
    regressor = model.regressor(position, 0 * position, 0 * position)
    links = (regressor.reshape(len(position), *parameters.shape) * parameters).sum(axis=2)
    bodies = (pinocchio.Inertia(1.0, centre, np.zeros((3, 3))) for centre in np.eye(4, 3, -1))
    centred, *shifted = (regressor.dot(model.fixed_body(model.tool, body)) for body in bodies)
    payload = PAYLOAD_SHARE * parameters[:, 0].sum()
    noise, mass = np.diag((NOISE_SHARE * arm.limits.torque) ** 2), 0.0
    # Only a payload that has a mass can be off centre, so the mass is found first.
    for _ in range(2):
        moments = CENTRE * mass * (np.array(shifted) - centred)
        causes = np.vstack([payload * centred, MASS_SHARE * links.T, moments])
        amounts = causes.dot(np.linalg.solve(causes.T.dot(causes) + noise, surplus))
        mass = payload * amounts[0]
    return amounts.dot(causes)
