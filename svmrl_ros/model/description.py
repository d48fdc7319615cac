"""A URDF, checked so that every fault names its link or joint, and cut down to its dynamics."""

import math
import reprlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from svmrl_ros.arrays import Matrix
from svmrl_ros.errors import InputError
from svmrl_ros.model.urdf import parse_xml, uses_xacro

MAX_LINKS = 1000
MAX_MOVABLE_JOINTS = 128
JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed")
INERTIA_ENTRIES = ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
# The attribute of <dynamics> that says that its friction was measured.
IDENTIFIED = "identified"

# No length, mass or inertia of an arm comes near this, and products of larger ones overflow.
_LARGEST = 1e9


@dataclass(frozen=True)
class Link:
    """A rigid body in SI units. `xyz` and `rpy` place its centre of mass and its inertia."""

    name: str
    mass: float
    xyz: tuple[float, ...]
    rpy: tuple[float, ...]
    inertia: tuple[float, ...]

    @property
    def tensor(self) -> Matrix:
        """The inertia as a 3 × 3 matrix."""
        return np.take(self.inertia, [[0, 1, 2], [1, 3, 4], [2, 4, 5]])


@dataclass(frozen=True)
class Mimic:
    """The rule q = multiplier × (the position of `joint`) + offset."""

    joint: str
    multiplier: float
    offset: float


@dataclass(frozen=True)
class Joint:
    """A joint in SI units. A limit that the URDF leaves out is 0, as the format has it.

    Attributes:
        soft_lower, soft_upper: Of `<safety_controller>`, and infinite without one.
        deceleration, velocity_offset: a and v₀ of `<position_based_velocity_limits>`, which allow
            a speed of √(2ad) − v₀ at a distance d before `lower` or `upper`.
        rotor_inertia: `motor_inertia` × `gear_ratio`² of `<dynamics>`.
    """

    name: str
    kind: str
    parent: str
    child: str
    xyz: tuple[float, ...] = (0.0, 0.0, 0.0)
    rpy: tuple[float, ...] = (0.0, 0.0, 0.0)
    axis: tuple[float, ...] = (1.0, 0.0, 0.0)
    lower: float = 0.0
    upper: float = 0.0
    velocity: float = 0.0
    effort: float = 0.0
    damping: float = 0.0
    friction: float = 0.0
    mimic: Mimic | None = None
    identified: bool = False
    soft_lower: float = -math.inf
    soft_upper: float = math.inf
    deceleration: float = math.inf
    velocity_offset: float = 0.0
    rotor_inertia: float = 0.0


@dataclass(frozen=True)
class Description:
    """A tree of links. Every joint comes after the joint that carries its parent.

    Attributes:
        effort_joints: Those that have an effort command interface in `<ros2_control>`.
    """

    links: Mapping[str, Link]
    joints: tuple[Joint, ...]
    effort_joints: frozenset[str] = frozenset()

    @property
    def movable(self) -> dict[str, Joint]:
        """The joints that are not fixed, mimic joints included, from base to tip."""
        return {joint.name: joint for joint in self.joints if joint.kind != "fixed"}

    @property
    def driven(self) -> tuple[str, ...]:
        """The joints that a motor drives, from base to tip: neither fixed nor mimic."""
        return tuple(name for name, joint in self.movable.items() if joint.mimic is None)

    def chains(self) -> dict[str, tuple[str, ...]]:
        """Return, for each movable joint, the movable joints from the base up to and with it."""
        carriers, chains = self.carriers(), dict[str, tuple[str, ...]]()
        for name, joint in self.movable.items():
            chains[name] = (*chains.get(carriers.get(joint.parent, ""), ()), name)
        return chains

    def rule(self, name: str) -> tuple[str, float, float]:
        """Return the leader, factor and offset that give a joint's position, through any mimics."""
        movable, factor, offset = self.movable, 1.0, 0.0
        while name in movable and (mimic := movable[name].mimic):
            name, offset = mimic.joint, offset + factor * mimic.offset
            factor *= mimic.multiplier
        return name, factor, offset

    def carriers(self) -> dict[str, str]:
        """Return, for each link that moves, the nearest movable joint towards the base."""
        carriers: dict[str, str] = {}
        for joint in self.joints:
            if joint.kind != "fixed":
                carriers[joint.child] = joint.name
            elif joint.parent in carriers:
                carriers[joint.child] = carriers[joint.parent]
        return carriers

    def to_xml(self) -> Element:
        """Return a URDF that Pinocchio and PyBullet read alike: no meshes, stops or friction."""
        robot = Element("robot", name="arm")
        for link in self.links.values():
            inertial = SubElement(SubElement(robot, "link", name=link.name), "inertial")
            SubElement(inertial, "origin", xyz=spaced(link.xyz), rpy=spaced(link.rpy))
            SubElement(inertial, "mass", value=str(link.mass))
            entries = zip(INERTIA_ENTRIES, map(str, link.inertia), strict=True)
            SubElement(inertial, "inertia", dict(entries))
        for joint in self.joints:
            # Pinocchio would store a continuous joint's angle as a cosine and a sine.
            kind = "revolute" if joint.kind == "continuous" else joint.kind
            element = SubElement(robot, "joint", name=joint.name, type=kind)
            SubElement(element, "parent", link=joint.parent)
            SubElement(element, "child", link=joint.child)
            SubElement(element, "origin", xyz=spaced(joint.xyz), rpy=spaced(joint.rpy))
            SubElement(element, "axis", xyz=spaced(joint.axis))
            SubElement(element, "limit", lower="-1e9", upper="1e9", effort="1e9", velocity="1e9")
        return robot

    def to_urdf(self) -> str:
        """Return `to_xml` as text."""
        return ElementTree.tostring(self.to_xml(), encoding="unicode")


def spaced(values: tuple[float, ...]) -> str:
    """Return numbers as a URDF attribute holds them."""
    return " ".join(str(float(value)) for value in values)


def parse_description(urdf: str, source: str) -> Description:
    """Read a URDF, or raise an `InputError` that starts with `source`."""
    robot = parse_xml(urdf, source)
    try:
        if uses_xacro(robot):
            raise InputError("it is still xacro. Expand it, or give it as a file with --urdf.")
        if robot.tag != "robot":
            raise InputError(f"its root element is <{robot.tag[:40]}>, and a URDF's is <robot>.")
        links = {name: _link(name, element) for name, element in _named(robot, "link").items()}
        joints = [_joint(name, element) for name, element in _named(robot, "joint").items()]
        links = _with_root(links, joints)
        commanded = robot.iterfind("ros2_control/joint/command_interface[@name='effort']/..")
        effort_joints = frozenset(joint.get("name", "") for joint in commanded)
        description = Description(links, _from_base_to_tip(links, joints), effort_joints)
        _check_movable(description.movable)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return description


def _named(robot: Element, tag: str) -> dict[str, Element]:
    elements = robot.findall(tag)
    if len(elements) > MAX_LINKS:
        raise InputError(f"it has {len(elements)} {tag}s, and the limit is {MAX_LINKS}.")
    names = [element.get("name", "") for element in elements]
    for name, count in Counter(names).items():
        if not name.strip() or not name.isprintable():
            raise InputError(f"<{tag}> number {names.index(name) + 1} has no readable name.")
        if count > 1:
            raise InputError(f'{count} {tag}s are named "{name}". Each needs its own name.')
    return dict(zip(names, elements, strict=True))


def _numbers(
    owner: Element, path: str, attribute: str, default: str, largest: float = _LARGEST
) -> tuple[float, ...]:
    element = owner.find(path)
    text = default if element is None else element.get(attribute, default)
    count = len(default.split())
    try:
        values = tuple(float(word) for word in text.split())
    except ValueError:
        values = ()
    if len(values) != count or not all(abs(value) <= largest for value in values):
        raise InputError(
            f'{owner.tag} "{owner.get("name")}": <{path.rpartition("/")[2]} {attribute}> is '
            f"{reprlib.repr(text)}. It must be {'a number' if count == 1 else f'{count} numbers'}"
            " in SI units."
        )
    return values


def _link(name: str, element: Element) -> Link:
    (mass,) = _numbers(element, "inertial/mass", "value", "0")
    inertia = [_numbers(element, "inertial/inertia", entry, "0")[0] for entry in INERTIA_ENTRIES]
    if min(mass, inertia[0], inertia[3], inertia[5]) < 0:
        raise InputError(f'link "{name}" has a negative mass or moment of inertia.')
    xyz, rpy = (_numbers(element, "inertial/origin", key, "0 0 0") for key in ("xyz", "rpy"))
    return Link(name, mass, xyz, rpy, tuple(inertia))


def _joint(name: str, element: Element) -> Joint:
    kind = element.get("type", "")
    if kind not in JOINT_TYPES:
        raise InputError(
            f'joint "{name}" has the type {reprlib.repr(kind)}. '
            f"A fixed-base arm has only these: {', '.join(JOINT_TYPES)}. "
            "If it carries the base, make it fixed."
        )
    parent, child = (
        next((end.get("link", "") for end in element.findall(tag)), "")
        for tag in ("parent", "child")
    )
    if not parent or not child:
        raise InputError(f'joint "{name}" needs both <parent link> and <child link>.')
    xyz, rpy = (_numbers(element, "origin", key, "0 0 0") for key in ("xyz", "rpy"))
    if kind == "fixed":
        return Joint(name, kind, parent, child, xyz, rpy)

    axis = _numbers(element, "axis", "xyz", "1 0 0")
    length = math.hypot(*axis)
    if length < 1e-9:
        raise InputError(f'joint "{name}" moves, so its <axis xyz> must not be zero.')
    lower, upper, velocity, effort = (
        _numbers(element, "limit", key, "0", math.inf)[0]
        for key in ("lower", "upper", "velocity", "effort")
    )
    if kind == "continuous":
        lower, upper = -math.inf, math.inf
    if lower > upper or lower == math.inf or upper == -math.inf:
        raise InputError(
            f'joint "{name}": the lower limit {lower} is not below the upper, {upper}.'
        )
    damping, friction, motor = (
        _numbers(element, "dynamics", key, "0")[0]
        for key in ("damping", "friction", "motor_inertia")
    )
    if min(damping, friction, motor) < 0:
        raise InputError(
            f'joint "{name}" has a negative damping, friction or motor_inertia in <dynamics>.'
        )
    return Joint(
        name,
        kind,
        parent,
        child,
        xyz,
        rpy,
        tuple(entry / length for entry in axis),
        lower,
        upper,
        # Gazebo's -1 for "no limit" is no limit to control a motor by.
        velocity if 0 < velocity < math.inf else 0.0,
        effort if 0 < effort < math.inf else 0.0,
        damping,
        friction,
        _mimic(element),
        element.find(f"dynamics[@{IDENTIFIED}='true']") is not None,
        *_soft_limits(element, lower, upper),
        *_velocity_envelope(element),
        motor and motor * _numbers(element, "dynamics", "gear_ratio", "1")[0] ** 2,
    )


def _soft_limits(joint: Element, lower: float, upper: float) -> tuple[float, float]:
    low, high = (
        _numbers(joint, "safety_controller", f"soft_{end}_limit", default, math.inf)[0]
        for end, default in (("lower", "-inf"), ("upper", "inf"))
    )
    # Exporters write two zeros for "none", and a continuous joint has no limits of either kind.
    meant = joint.get("type") != "continuous" and max(low, lower) < min(high, upper)
    return (low, high) if meant else (-math.inf, math.inf)


def _velocity_envelope(joint: Element) -> tuple[float, float]:
    tag = "position_based_velocity_limits"
    (deceleration,) = _numbers(joint, tag, "deceleration_limit", "inf", math.inf)
    (offset,) = _numbers(joint, tag, "velocity_offset", "0")
    if deceleration <= 0 or offset < 0:
        raise InputError(
            f'joint "{joint.get("name")}": <{tag}> has a deceleration_limit of {deceleration:g} '
            f"and a velocity_offset of {offset:g}. The first must be above 0, and the second at "
            "least 0."
        )
    return deceleration, offset


def _mimic(joint: Element) -> Mimic | None:
    element = joint.find("mimic")
    if element is None:
        return None
    (multiplier,) = _numbers(joint, "mimic", "multiplier", "1")
    (offset,) = _numbers(joint, "mimic", "offset", "0")
    return Mimic(element.get("joint", ""), multiplier, offset)


def _with_root(links: dict[str, Link], joints: list[Joint]) -> dict[str, Link]:
    """Add a root, such as "world", from which all links hang but which is never declared."""
    roots = {*links, *(joint.parent for joint in joints)} - {joint.child for joint in joints}
    if len(roots) == 1 and (root := roots.pop()) not in links:
        return {root: _link(root, Element("link")), **links}
    return links


def _from_base_to_tip(links: Mapping[str, Link], joints: list[Joint]) -> tuple[Joint, ...]:
    """Order the joints depth first, and branches as the file has them."""
    below: dict[str, list[Joint]] = {name: [] for name in links}
    above: dict[str, str] = {}
    for joint in joints:
        for end in (joint.parent, joint.child):
            if end not in links:
                raise InputError(
                    f'joint "{joint.name}" names the link "{end}", which is never declared. '
                    f'Add <link name="{end}"/>, or correct the name.'
                )
        if above.setdefault(joint.child, joint.name) != joint.name:
            raise InputError(
                f'link "{joint.child}" is the child of both "{above[joint.child]}" and '
                f'"{joint.name}". A URDF must be a tree.'
            )
        below[joint.parent].append(joint)
    roots = [name for name in links if name not in above]
    if len(roots) > 1:
        raise InputError(f'no joint connects the links "{roots[0]}" and "{roots[1]}".')
    ordered: dict[str, Joint] = {}
    pending = below[roots[0]][::-1] if roots else []
    while pending:
        joint = pending.pop()
        ordered[joint.name] = joint
        pending += below[joint.child][::-1]
    for joint in joints:
        if joint.name not in ordered:
            raise InputError(f'joint "{joint.name}" hangs on a closed loop. A URDF must be a tree.')
    return tuple(ordered.values())


def _check_movable(movable: Mapping[str, Joint]) -> None:
    if not movable:
        raise InputError("it has no revolute, continuous or prismatic joint.")
    if len(movable) > MAX_MOVABLE_JOINTS:
        raise InputError(f"{len(movable)} of its joints move. The limit is {MAX_MOVABLE_JOINTS}.")
    for joint in movable.values():
        leader, seen = joint, {joint.name}
        while leader.mimic and leader.mimic.joint in movable:
            leader = movable[leader.mimic.joint]
            if leader.name in seen:
                raise InputError(f'joint "{leader.name}" mimics itself, or one of its followers.')
            seen.add(leader.name)
