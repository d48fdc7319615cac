"""The user's URDF with the masses and the friction that were learned."""

from pathlib import Path
from typing import NamedTuple
from xml.dom import minidom

import numpy as np
import pinocchio

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.physics.model import PhysicalModel
from svmrl_ros.identification.inertias import nearest_possible, possible
from svmrl_ros.identification.parameters import straight_friction
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.description import IDENTIFIED, INERTIA_ENTRIES, Link

# Links that are fixed to a joint's own keep the first of these shares of their mass that leaves it
# a possible body.
KEPT_SHARES = 1.0, 0.75, 0.5, 0.25


class Identified(NamedTuple):
    """The text of a URDF, and the rotors' inertia in kg m², which it cannot hold."""

    urdf: str
    rotor_inertia: Vector


def identify(physics: PhysicalModel, speeds: Vector, folder: Path | None) -> Identified:
    """Return the model's URDF, changed only in <inertial>, <dynamics> and the paths of meshes.

    Args:
        speeds: How fast each joint has been seen to move, in rad/s.
        folder: Where the URDF's file is, if that is known.
    """
    features, model = physics.features, physics.features.model
    own = np.r_[tuple(map(features.own_columns, ("coulomb", "viscous", "rotor")))]
    coulomb, viscous, rotor = np.maximum(straight_friction(physics, speeds)[0][own], 0.0).reshape(
        3, -1
    )
    # A URDF has no torque constants, so the masses stand in for them as well as they can.
    known = np.r_[features.own_columns("rotor"), features.own_columns("torque constant")]
    mean, covariance, bodies = (
        features.origin + physics.fit.mean,
        physics.fit.covariance,
        features.bodies,
    )
    gain = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known, bodies]).T
    mean = mean[bodies] + gain @ (np.append(rotor, 0 * rotor) - mean[known])
    found = nearest_possible(mean, covariance[bodies, bodies] - gain @ covariance[known, bodies])
    document = minidom.parseString(model.urdf.lstrip())
    robot = document.documentElement
    assert robot is not None
    for name in model.description.links:
        _child(robot, "link", name)
    for name, link in _links(model, found.reshape(-1, 10)).items():
        inertial = _child(_child(robot, "link", name), "inertial")
        _set(_child(inertial, "origin"), xyz=link.xyz, rpy=link.rpy)
        _set(_child(inertial, "mass"), value=link.mass)
        _set(_child(inertial, "inertia"), **dict(zip(INERTIA_ENTRIES, link.inertia, strict=True)))
    for name, friction, damping in zip(model.joints, coulomb, viscous / model.scales, strict=True):
        dynamics = _child(_child(robot, "joint", name), "dynamics")
        _set(dynamics, damping=damping, friction=friction)
        dynamics.setAttribute(IDENTIFIED, "true")
    for mesh in robot.getElementsByTagName("mesh") if folder else ():
        assert folder is not None
        if (file := folder / mesh.getAttribute("filename").removeprefix("package://")).is_file():
            mesh.setAttribute("filename", str(file.absolute()))
    text = "".join(f"{node.toxml()}\n" for node in document.childNodes)
    return Identified(f'<?xml version="1.0"?>\n{text}', rotor / model.scales)


def _links(model: ArmModel, bodies: Matrix) -> dict[str, Link]:
    """Return each moving link, so that those on one joint add up to its body."""
    description, links = model.description, {}
    carriers = description.carriers()
    for joint, body, before in zip(
        model.tree_joints, bodies, model.inertial_parameters(), strict=True
    ):
        main = description.links[description.movable[joint].child]
        others = before - _parameters(main)
        share = next((share for share in KEPT_SHARES if possible(body - share * others)), 0.0)
        for name in (name for name, carrier in carriers.items() if carrier == joint):
            link = description.links[name]
            inertia = tuple(share * entry for entry in link.inertia)
            links[name] = Link(name, share * link.mass, link.xyz, link.rpy, inertia)
        rest = pinocchio.Inertia.FromDynamicParameters(body - share * others)
        inertia = tuple(rest.inertia[np.triu_indices(3)])
        links[main.name] = Link(main.name, rest.mass, tuple(rest.lever), (0.0,) * 3, inertia)
    return links


def _parameters(link: Link) -> Vector:
    rotation = pinocchio.rpy.rpyToMatrix(*link.rpy)
    tensor = rotation @ link.tensor @ rotation.T
    return pinocchio.Inertia(
        link.mass, np.array(link.xyz), (tensor + tensor.T) / 2
    ).toDynamicParameters()


def _child(parent: minidom.Element, tag: str, name: str = "") -> minidom.Element:
    """Return the first such child, which is added if there is none."""
    for node in parent.childNodes:
        if (
            isinstance(node, minidom.Element)
            and node.tagName == tag
            and name in ("", node.getAttribute("name"))
        ):
            return node
    assert parent.ownerDocument is not None
    parent.appendChild(child := parent.ownerDocument.createElement(tag))
    if name:
        child.setAttribute("name", name)
    return child


def _set(element: minidom.Element, **attributes: float | tuple[float, ...]) -> None:
    for name, values in attributes.items():
        element.setAttribute(name, " ".join(f"{value:.10g}" for value in np.ravel(values)))
