"""An arm's tip, where it carries its tool or payload."""

import math
from collections.abc import Sequence

import numpy as np
import pinocchio

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.description import Description, Joint, Link
from svmrl_ros.model.tool_link import last_joint
from svmrl_ros.settings import SettingError, checked_argument

PAYLOAD = "svmrl_payload"
# In m. A wheel or a slide has no length in its URDF.
LEAST_REACH = 0.1
# No arm carries a part of more than this many times its own mass.
HEAVIEST = 2.0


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


def reach_of(model: ArmModel) -> float:
    """Return the length of the arm from its first joint to its tip, in m."""
    description, (joint, tip) = model.description, tip_of(model)
    poses, carriers = model.link_poses(np.zeros(len(model.joints))), description.carriers()
    length = float(np.linalg.norm(tip))
    while (parent := carriers.get(joint.parent)) is not None:
        inner = description.movable[parent]
        length += math.dist(poses[joint.child][:3, 3], poses[inner.child][:3, 3])
        joint = inner
    return max(length, LEAST_REACH)


def point_mass(place: Vector) -> Vector:
    """Return the ten inertial parameters of 1 kg at a place in m."""
    return pinocchio.Inertia(1.0, place, np.zeros((3, 3))).toDynamicParameters()


def announced(
    model: ArmModel, mass: float, centre: Sequence[float], inertia: Sequence[float]
) -> Vector:
    """Return what a part adds to the inertial parameters, or raise `InputError`.

    Args:
        centre: Of its mass, in the tool's frame in m.
        inertia: Ixx, Ixy, Ixz, Iyy, Iyz and Izz about that centre, in kg m².
    """
    heaviest, reach = HEAVIEST * model.inertial_parameters()[:, 0].sum(), reach_of(model)
    mass = checked_argument("mass", mass, float, minimum=0.0, maximum=heaviest, unit="kg")
    rows = []
    for name, values, count, most, unit in (
        ("centre", centre, 3, reach, "m"),
        ("inertia", inertia, 6, mass * reach**2, "kg m²"),
    ):
        if np.size(values) != count:
            raise SettingError(name, f"give {count} numbers.")
        rule = {"minimum": -most, "maximum": most, "unit": unit}
        rows.append(np.array([checked_argument(name, value, float, **rule) for value in values]))
    tensor = Link("", mass, (), (), tuple(rows[1])).tensor
    if np.linalg.eigvalsh(tensor)[0] < -1e-9:
        raise SettingError("inertia", "no body has a negative moment of inertia.")
    return model.fixed_body(model.tool, pinocchio.Inertia(mass, rows[0], tensor))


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
