"""An arm's tip, where it carries its tool or payload."""

import numpy as np
import pinocchio

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.description import Description, Joint, Link
from svmrl_ros.model.tool_link import last_joint

PAYLOAD = "svmrl_payload"


def tip_of(model: ArmModel) -> tuple[Joint, Vector]:
    """Return the last joint, and the tip in its frame in m.

    The tip is the link frame or centre of mass, on the body of that joint, that lies farthest from
    it. A gripper's fingers do not count as the last joint.
    """
    description = model.description
    last = description.movable[last_joint(description, model.joints)]
    poses = model.link_poses(np.zeros(len(model.joints)))
    points = [
        np.linalg.solve(poses[last.child], poses[link] @ (*point, 1.0))[:3]
        for link, carrier in description.carriers().items()
        if carrier == last.name
        for point in ((0.0, 0.0, 0.0), description.links[link].xyz)
    ]
    return last, np.array(points)[np.square(points).sum(axis=1).argmax()]


def point_mass(place: Vector) -> Vector:
    """Return the ten inertial parameters of 1 kg at a place in m."""
    return pinocchio.Inertia(1.0, place, np.zeros((3, 3))).toDynamicParameters()


def with_payload(model: ArmModel, mass: float) -> ArmModel:
    """Return the model with a point mass in kg at its tip, as the link `PAYLOAD`."""
    description, (last, tip) = model.description, tip_of(model)
    link = Link(PAYLOAD, mass, (0.0,) * 3, (0.0,) * 3, (0.0,) * 6)
    mount = Joint(f"{PAYLOAD}_mount", "fixed", last.child, PAYLOAD, tuple(tip.tolist()))
    return model.changed(
        Description({**description.links, PAYLOAD: link}, (*description.joints, mount))
    )


class Tool:
    """The arm's tip, as `with_payload` finds it."""

    def __init__(self, model: ArmModel) -> None:
        self._model = with_payload(model, 0.0)

    def errors(self, positions: Matrix, references: Matrix) -> Vector:
        """Return how far it is from where it should be, in m, for each row of joint positions."""
        places = [self._model.link_positions(PAYLOAD, rows) for rows in (positions, references)]
        return np.linalg.norm(places[0] - places[1], axis=1)
