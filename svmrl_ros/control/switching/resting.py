"""What the last states say of an arm that another controller holds."""

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.arm_controller import ArmController

# An arm stands still if it has moved less than this many rad in this many s.
STILL_RADIANS, STILL_SECONDS = 0.004, 0.2
# Reported efforts count as torques if the URDF's gravity is within this share of them.
AGREEMENT = 0.5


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
    return gravity + np.clip(torque - gravity, -arm.limits.learned, arm.limits.learned)
