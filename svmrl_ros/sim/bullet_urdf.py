"""The URDF that PyBullet is given."""

import dataclasses
import math
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pinocchio

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.description import Description, Joint, Link, spaced
from svmrl_ros.model.urdf import parse_xml

_COLOURS = ("0.12 0.47 0.71 1", "1 0.5 0.05 1")


def bullet_description(model: ArmModel) -> Description:
    """Return the arm with principal inertias, and with the joints that stand still made fixed."""
    rest = model.tree_position(np.zeros(len(model.joints)))
    locked = {
        name: position
        for name, position, row in zip(model.tree_joints, rest, model.coupling, strict=True)
        if not row.any()
    }
    return Description(
        {name: _principal(link) for name, link in model.description.links.items()},
        tuple(
            _fixed(joint, locked[joint.name]) if joint.name in locked else joint
            for joint in model.description.joints
        ),
    )


def bullet_urdf(description: Description, visual_urdf: str | None) -> str:
    """Return a URDF without end stops, with the shapes of `visual_urdf` if that is given."""
    robot = description.to_xml()
    for joint in robot.iterfind("joint[@type='revolute']"):
        joint.set("type", "continuous")
    if visual_urdf is not None:
        _add_visuals(robot, description, parse_xml(visual_urdf, "the URDF"))
    # PyBullet breaks a line after 8 kB, also in the middle of a name or a number.
    ElementTree.indent(robot)
    return ElementTree.tostring(robot, encoding="unicode")


def _principal(link: Link) -> Link:
    # PyBullet's own search for the principal axes stops early.
    moments, axes = np.linalg.eigh(link.tensor)
    axes[:, 2] = np.cross(axes[:, 0], axes[:, 1])
    rpy = pinocchio.rpy.matrixToRpy(pinocchio.rpy.rpyToMatrix(*link.rpy) @ axes)
    x, y, z = moments.tolist()
    return dataclasses.replace(link, rpy=tuple(rpy), inertia=(x, 0.0, 0.0, y, 0.0, z))


def _fixed(joint: Joint, position: float) -> Joint:
    rotation, travel = pinocchio.rpy.rpyToMatrix(*joint.rpy), position * np.array(joint.axis)
    if joint.kind == "prismatic":
        return dataclasses.replace(joint, kind="fixed", xyz=tuple(joint.xyz + rotation @ travel))
    rpy = pinocchio.rpy.matrixToRpy(rotation @ pinocchio.exp3(travel))
    return dataclasses.replace(joint, kind="fixed", rpy=tuple(rpy))


def _add_visuals(robot: Element, description: Description, original: Element) -> None:
    """Give each link its boxes, cylinders and spheres, or else rods to the next links."""
    robot.extend(original.iterfind("material[color]"))
    shapes = {link.get("name"): link.findall("visual") for link in original.iterfind("link")}
    radius = 0.05 * max(0.1, *(math.hypot(*joint.xyz) for joint in description.joints))
    for index, link in enumerate(robot.iterfind("link")):
        name = link.attrib["name"]
        visuals = shapes.get(name, [])
        if visuals and all(visual.find("geometry/mesh") is None for visual in visuals):
            link.extend(visuals)
            continue
        ends = [joint.xyz for joint in description.joints if joint.parent == name]
        for end in {*(ends or [description.links[name].xyz])} - {(0.0, 0.0, 0.0)}:
            link.append(_rod(np.array(end), radius, index % len(_COLOURS)))


def _rod(end: Vector, radius: float, colour: int) -> Element:
    visual = Element("visual")
    turn = (0.0, math.atan2(math.hypot(end[0], end[1]), end[2]), math.atan2(end[1], end[0]))
    SubElement(visual, "origin", xyz=spaced(tuple(end / 2)), rpy=spaced(turn))
    geometry = SubElement(visual, "geometry")
    SubElement(geometry, "capsule", radius=str(radius), length=str(math.hypot(*end)))
    material = SubElement(visual, "material", name=f"svmrl_rod_{colour}")
    SubElement(material, "color", rgba=_COLOURS[colour])
    return visual
