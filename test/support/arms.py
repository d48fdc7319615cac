"""Arms for tests: made-up ones as text, and those that others made."""

from pathlib import Path

import numpy as np
import pinocchio
import pybullet_data

from svmrl_ros.files import TWO_LINK_URDF
from svmrl_ros.model.arm_model import GRAVITY
from svmrl_ros.model.state import JointState
from svmrl_ros.model.urdf import read_urdf

TWO_LINK = read_urdf(TWO_LINK_URDF)
REAL_ARMS = ("panda", "ur5", "iiwa", "dfki")
BULLET_DATA = Path(pybullet_data.getDataPath())
IIWA = read_urdf(BULLET_DATA / "kuka_iiwa" / "model.urdf")
BULLET_PANDA = read_urdf(BULLET_DATA / "franka_panda" / "panda.urdf")
LIMIT = '<limit lower="-2" upper="2" effort="50" velocity="3"/>'


def real_arm(name, data):
    """Return the URDF of one of `REAL_ARMS`."""
    if name == "iiwa":
        return IIWA
    file = {"panda": "panda", "ur5": "ur5_robot", "dfki": "dfki_double_pendulum"}[name]
    urdf = read_urdf(data / "urdf" / f"{file}.urdf")
    return urdf.replace("</robot>", '<link name="world"/></robot>') if name == "dfki" else urdf


def link(name, mass=1.0, xyz="0.2 0.05 0.1", moment=0.01):
    return (
        f'<link name="{name}"><inertial><origin xyz="{xyz}" rpy="0.3 -0.2 0.5"/>'
        f'<mass value="{mass}"/><inertia ixx="{moment}" ixy="{moment / 10}" ixz="0" '
        f'iyy="{moment * 1.3}" iyz="0" izz="{moment * 0.8}"/></inertial></link>'
    )


def joint(
    name, parent, child, kind="revolute", axis="0 1 0", xyz="0.3 0 0.1", rpy="0 0 0", tags=LIMIT
):
    return (
        f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>'
        f'<origin xyz="{xyz}" rpy="{rpy}"/><axis xyz="{axis}"/>{tags}</joint>'
    )


def commands(interface, *names):
    joints = "".join(
        f'<joint name="{name}"><command_interface name="{interface}"/>'
        '<state_interface name="effort"/></joint>'
        for name in names
    )
    return f'<ros2_control name="a" type="system">{joints}</ros2_control>'


def robot(*parts):
    return f'<robot name="test"><link name="base"/>{"".join(parts)}</robot>'


def wheel(moment, tags=LIMIT):
    """Return one balanced joint about the vertical, with this inertia in kg m²."""
    return robot(
        f'<link name="disc"><inertial><mass value="1"/><inertia ixx="{moment}" iyy="{moment}" '
        f'izz="{moment}" ixy="0" ixz="0" iyz="0"/></inertial></link>',
        joint("spin", "base", "disc", axis="0 0 1", tags=tags),
    )


def _limit(effort):
    return f'<limit lower="-3" upper="3" effort="{effort}" velocity="3"/>'


# Six joints with the proportions of a 5 kg collaborative arm: a heavy shoulder and a light wrist.
COBOT = robot(
    link("turret", 3.5, "0 0 0.03", 0.01),
    link("upper", 8.0, "0.21 0.1 0", 0.12),
    link("fore", 2.3, "0.2 0 0", 0.04),
    link("wrist_a", 1.2, "0 0.08 0", 0.003),
    link("wrist_b", 1.2, "0 0 -0.08", 0.003),
    link("flange", 0.3, "0 0.03 0", 0.001),
    joint("pan", "base", "turret", axis="0 0 1", xyz="0 0 0.1", tags=_limit(150)),
    joint("lift", "turret", "upper", xyz="0 0 0.05", rpy="0 -0.7 0", tags=_limit(150)),
    joint("elbow", "upper", "fore", xyz="0.42 0 0", rpy="0 1.2 0", tags=_limit(150)),
    joint("pitch", "fore", "wrist_a", xyz="0.39 0 0", tags=_limit(28)),
    joint("yaw", "wrist_a", "wrist_b", axis="0 0 1", xyz="0 0.1 0", tags=_limit(28)),
    joint("roll", "wrist_b", "flange", xyz="0 0 -0.1", rpy="0 0 1", tags=_limit(28)),
)

# A tilted base, every kind of joint, a link without <inertial>, a branch and a mimic joint.
ODD_ARM = robot(
    '<link name="mount"/>',
    *map(link, ("upper", "slider", "hand", "tool", "camera", "thumb")),
    joint("wrist", "slider", "hand", "continuous", axis="1 2 2", rpy="0.4 0 1"),
    joint("tilt", "base", "mount", "fixed", rpy="0.5 0.9 0.2"),
    joint("shoulder", "mount", "upper"),
    joint("slide", "upper", "slider", "prismatic", axis="1 0 0"),
    joint("flange", "hand", "tool", "fixed", rpy="0 1 0"),
    joint("pan", "upper", "camera", axis="0 0 1", tags=LIMIT.replace('"-2"', '"0.4"')),
    joint(
        "follow",
        "tool",
        "thumb",
        tags=LIMIT + '<mimic joint="slide" multiplier="-2" offset="0.1"/>',
    ),
    commands("effort", "shoulder", "slide", "wrist", "pan"),
)


def pinocchio_torque(urdf, position, velocity, acceleration):
    """Return each joint's torque as Pinocchio reads the untouched URDF. Arguments map names."""
    model = pinocchio.buildModelFromXML(urdf)
    model.gravity.linear = np.array([0.0, 0.0, -GRAVITY])
    names = list(model.names)[1:]
    q, v, a = (np.array([x.get(n, 0.0) for n in names]) for x in (position, velocity, acceleration))
    q = pinocchio.integrate(model, pinocchio.neutral(model), q)
    return dict(zip(names, pinocchio.rnea(model, model.createData(), q, v, a), strict=True))


def state(position, velocity=0.0):
    position = np.array(position, float)
    return JointState(position, np.zeros_like(position) + velocity)
