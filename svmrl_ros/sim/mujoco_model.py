"""An arm as MuJoCo takes it, with a rotor and a gear on each controlled joint."""

from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.arm_model import GRAVITY, ArmModel
from svmrl_ros.model.description import Joint, Link, spaced

# MuJoCo's constraints are soft. These are its hardest, for sticking friction and mimic joints.
_HARD = "0.9999 0.9999 0.001"


class Gears(NamedTuple):
    """One value for each controlled joint. A stiffness of 0 is a rigid gear."""

    stiffness: Vector
    damping: Vector
    backlash: Vector


def twist_name(joint: str) -> str:
    """Return the name of the joint by which a gear lets the link turn against its rotor."""
    return f"{joint} twist"


def build(arm: ArmModel, gears: Gears, step: float) -> mujoco.MjModel:
    """Return MuJoCo's model, for steps of this many seconds.

    A joint of the URDF becomes its rotor, with the rotor's inertia as armature. A flexible gear is
    a second joint on the same axis, which a tendon with a dead band pulls back.
    """
    root = Element("mujoco")
    options = SubElement(root, "option", timestep=str(step), gravity=f"0 0 {-GRAVITY}")
    SubElement(options, "flag", contact="disable", autoreset="disable")
    world, tendons, mimics = (SubElement(root, tag) for tag in ("worldbody", "tendon", "equality"))
    zero = np.zeros(len(arm.joints))
    poses = arm.link_poses(zero)
    bodies: dict[str, Element] = {}
    rest = dict(zip(arm.tree_joints, arm.tree_position(zero), strict=True))
    factors = dict(zip(arm.tree_joints, arm.coupling, strict=True))
    reference = f"{2 * step} 1"
    for joint in arm.description.joints:
        pose: Matrix = np.linalg.inv(poses[joint.parent]).dot(poses[joint.child])
        body = bodies[joint.child] = SubElement(
            bodies.get(joint.parent, world), "body", _placed(pose[:3, 3], pose[:3, :3])
        )
        link = arm.description.links[joint.child]
        # MuJoCo refuses the inertias of many a URDF, so they are set after it has compiled this.
        inertial = _placed(np.array(link.xyz), _principal(link)[1])
        SubElement(body, "inertial", inertial, mass="1", diaginertia="4 3 2")
        if joint.name in arm.joints:
            index = arm.joints.index(joint.name)
            rotor = {"armature": str(arm.rotor_inertia[index]), "damping": str(arm.damping[index])}
            _hinge(body, joint, joint.name, solreffriction=reference, solimpfriction=_HARD, **rotor)
            if stiffness := gears.stiffness[index]:
                twist, play = twist_name(joint.name), gears.backlash[index] / 2
                _hinge(body, joint, twist, damping=str(gears.damping[index]))
                spring = {"stiffness": str(stiffness), "springlength": spaced((-play, play))}
                SubElement(SubElement(tendons, "fixed", spring), "joint", joint=twist, coef="1")
        elif joint.name in rest and factors[joint.name].any():
            index = int(np.abs(factors[joint.name]).argmax())
            _hinge(body, joint, joint.name)
            rule = {"polycoef": f"0 {factors[joint.name][index]} 0 0 0", "solref": reference}
            pair = {"joint1": joint.name, "joint2": arm.joints[index]}
            SubElement(mimics, "joint", rule | pair, solimp=_HARD)
    for name, body in bodies.items():
        body.set("name", f"{name} link")
    model = mujoco.MjModel.from_xml_string(ElementTree.tostring(root, encoding="unicode"))
    for name in bodies:
        link, found = arm.description.links[name], model.body(f"{name} link")
        found.mass, found.inertia = link.mass, _principal(link)[0]
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def _hinge(body: Element, joint: Joint, name: str, **attributes: str) -> None:
    kind = "slide" if joint.kind == "prismatic" else "hinge"
    SubElement(body, "joint", attributes, name=name, type=kind, axis=spaced(joint.axis))


def _placed(position: Vector, rotation: Matrix) -> dict[str, str]:
    return {
        "pos": spaced(tuple(position)),
        "quat": spaced(tuple(np.roll(Rotation.from_matrix(rotation).as_quat(), 1))),
    }


def _principal(link: Link) -> tuple[Vector, Matrix]:
    """Return a link's principal moments, and their axes in its own frame."""
    moments, axes = np.linalg.eigh(link.tensor)
    axes[:, 0] *= np.linalg.det(axes)
    return moments, Rotation.from_euler("xyz", link.rpy).as_matrix() @ axes
