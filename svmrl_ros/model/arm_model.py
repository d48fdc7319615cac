"""The rigid-body model of a fixed-base arm."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pinocchio

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.errors import InputError
from svmrl_ros.model.description import Description, parse_description
from svmrl_ros.model.state import per_joint
from svmrl_ros.model.tool_link import tool_link
from svmrl_ros.settings import SettingError

# m/s², down the z axis of the URDF's root link.
GRAVITY = 9.8
# A size in rad stands for this many metres on a prismatic joint.
METRES_PER_RADIAN = 0.2


def joint_names(urdf: str, source: str = "the URDF") -> tuple[str, ...]:
    """Return the joints that a motor drives, from base to tip: neither fixed nor mimic."""
    return parse_description(urdf, source).driven


class ArmModel:
    """τ = (M(q) + diag(rotor inertia)) q̈ + C(q, q̇) q̇ + g(q) for some joints of a URDF.

    A mimic joint follows its leader. Any other joint stands still, at the position nearest to zero
    until `place_other_joints` says otherwise. The equation leaves out the URDF's `<dynamics>`,
    which is often a number that suits a simulator and not the arm's true friction.

    Args:
        urdf: The description as text. Its meshes are never opened.
        joints: The joints to control, in any order. Empty means all of `joint_names`.
        rotor_inertia: Each motor's inertia as its joint feels it, in kg m². Empty: the URDF's.
        source: What errors call the description.
        tool: The link that is the tool's frame. Empty: the last one, short of any fingers.

    Attributes:
        lower, upper: Position limits in rad. Infinite for a continuous joint, and both 0 for
            another joint that has none in the URDF.
        velocity_limit, effort_limit: In rad/s and Nm, and 0 where the URDF gives none.
        damping, friction: From `<dynamics>`, in Nm s/rad and Nm.
        identified: Whether those two were measured, as `svmrl fit` notes.
        scales: What stands for 1 rad on each joint, wherever a size is given in rad.
        other_joints: The joints of `joint_names` that are not in `joints`.
        tree_joints: Every movable joint, in the order of `tree_position` and `tree_torque`.
        coupling: S in (the velocity of the tree joints) = S q̇.
    """

    def __init__(
        self,
        urdf: str,
        joints: Sequence[str] = (),
        rotor_inertia: Sequence[float] = (),
        source: str = "the URDF",
        tool: str = "",
    ) -> None:
        self.urdf = urdf
        self.description = parse_description(urdf, source)
        self.joints = _chosen(self.description, joints, source)
        self.other_joints = tuple(n for n in self.description.driven if n not in self.joints)
        self.tool = tool_link(self.description, self.joints, tool)

        movable = self.description.movable
        ours = [movable[name] for name in self.joints]
        rotors = rotor_inertia if len(rotor_inertia) else [joint.rotor_inertia for joint in ours]
        self.rotor_inertia = per_joint("rotor_inertia", rotors, self.joints)
        self.lower = np.array([joint.lower for joint in ours])
        self.upper = np.array([joint.upper for joint in ours])
        self.velocity_limit = np.array([joint.velocity for joint in ours])
        self.effort_limit = np.array([joint.effort for joint in ours])
        self.damping = np.array([joint.damping for joint in ours])
        self.friction = np.array([joint.friction for joint in ours])
        self.identified = np.array([joint.identified for joint in ours])
        self.continuous = np.array([joint.kind == "continuous" for joint in ours])
        self.prismatic = np.array([joint.kind == "prismatic" for joint in ours])

        self.scales = np.where(self.prismatic, METRES_PER_RADIAN, 1.0)

        self._build_tree()
        self.tree_joints = tuple(self._tree.names)[1:]
        self._rules = [self.description.rule(name) for name in self.tree_joints]
        self.coupling = np.array(
            [[factor * (leader == n) for n in self.joints] for leader, factor, _ in self._rules]
        )
        self._coupled = self.tree_joints != self.joints
        self._rotor_matrix = np.diag(self.rotor_inertia)
        self._has_rotors = bool(self.rotor_inertia.any())
        self._others = {
            name: min(max(0.0, movable[name].lower), movable[name].upper)
            for name in self.other_joints
        }
        self._place()
        self._check_inertia(source)

    @property
    def other_positions(self) -> dict[str, float]:
        """Where each of `other_joints` is taken to be."""
        return dict(self._others)

    @property
    def left_out(self) -> str:
        """Which joints are controlled and which are not, in words. Nothing if all are."""
        if not self.other_joints:
            return ""
        return (
            f"Controlling {', '.join(self.joints)}. Left out: {', '.join(self.other_joints)}. "
            "--joints chooses others."
        )

    def vector(self, name: str, values: Sequence[float] | Vector) -> Vector:
        """Return a copy of a caller's numbers, or raise `InputError` unless each joint has one."""
        try:
            return np.array(values, dtype=float).reshape(len(self.joints))
        except (TypeError, ValueError):
            raise InputError(
                f"{name}: give one number for each of {', '.join(self.joints)}."
            ) from None

    def place_other_joints(self, positions: Mapping[str, float]) -> None:
        """Say where some of `other_joints` are. Other names and NaN are passed over.

        A position past the URDF's limits is taken at the limit, since it may be in another unit.
        """
        moved = {
            name: self._within_range(name, position)
            for name, position in positions.items()
            if self._others.get(name, position) != position and abs(position) < 1e9
        }
        if moved:
            self._others.update(moved)
            self._place()

    def tree_position(self, position: Vector) -> Vector:
        """Return the position of every one of `tree_joints`."""
        return self.coupling.dot(position) + self._rest if self._coupled else position

    def tree_torque(self, position: Vector, velocity: Vector, acceleration: Vector) -> Vector:
        """Return the torque on every one of `tree_joints` that moves the links so, rotors aside."""
        if self._coupled:
            position = self.coupling.dot(position) + self._rest
            velocity, acceleration = self.coupling.dot(velocity), self.coupling.dot(acceleration)
        return pinocchio.rnea(self._tree, self._data, position, velocity, acceleration)

    def inverse_dynamics(self, position: Vector, velocity: Vector, acceleration: Vector) -> Vector:
        """Return the torque in Nm that gives this acceleration."""
        torque = self.tree_torque(position, velocity, acceleration)
        if self._coupled:
            torque = torque.dot(self.coupling)
        return torque + self.rotor_inertia * acceleration if self._has_rotors else torque

    def bias(self, position: Vector, velocity: Vector) -> Vector:
        """Return C(q, q̇) q̇ + g(q) in Nm."""
        if not self._coupled:
            return pinocchio.nonLinearEffects(self._tree, self._data, position, velocity)
        return pinocchio.nonLinearEffects(
            self._tree, self._data, self.tree_position(position), self.coupling.dot(velocity)
        ).dot(self.coupling)

    def gravity(self, position: Vector) -> Vector:
        """Return the torque in Nm that holds the arm still."""
        position = self.tree_position(position)
        torque = pinocchio.computeGeneralizedGravity(self._tree, self._data, position)
        return torque.dot(self.coupling) if self._coupled else torque

    def inertia(self, position: Vector) -> Matrix:
        """Return the symmetric inertia matrix in kg m², rotors included."""
        matrix = pinocchio.crba(self._tree, self._data, self.tree_position(position))
        if self._coupled:
            matrix = self.coupling.T.dot(matrix).dot(self.coupling)
        # Pinocchio's bindings turn a 1 × 1 matrix into a vector, and the sum turns it back.
        return matrix + self._rotor_matrix

    def regressor(self, position: Vector, velocity: Vector, acceleration: Vector) -> Matrix:
        """Return Y, whose product with the flattened `inertial_parameters` is the links' torque."""
        if self._coupled:
            position = self.coupling.dot(position) + self._rest
            velocity, acceleration = self.coupling.dot(velocity), self.coupling.dot(acceleration)
        motion = position, velocity, acceleration
        matrix = pinocchio.computeJointTorqueRegressor(self._tree, self._data, *motion)
        return self.coupling.T.dot(np.atleast_2d(matrix)) if self._coupled else matrix

    def inertial_parameters(self) -> Matrix:
        """Return m, mc, Ixx, Ixy, Iyy, Ixz, Iyz and Izz about each of `tree_joints`, as rows."""
        return np.array([body.toDynamicParameters() for body in self._tree.inertias][1:])

    def outermost_bodies(self) -> list[bool]:
        """Tell for each of `tree_joints` whether it is ours, and carries no other of ours."""
        ours = {self._tree.getJointId(name) for name in self.joints}
        bodies = range(1, len(self.tree_joints) + 1)
        return [ours & set(self._tree.subtrees[body]) == {body} for body in bodies]

    def changed(self, description: Description) -> "ArmModel":
        """Return the model of this arm with other masses or further fixed links."""
        model = copy.copy(self)
        model.description, model._others = description, dict(self._others)
        model._build_tree()
        return model

    def heavier(self, factors: Vector) -> "ArmModel":
        """Return the model in which the body on each joint has its mass and inertia scaled."""
        links = dict(self.description.links)
        for name, carrier in self.description.carriers().items():
            if carrier in self.joints:
                factor, link = float(factors[self.joints.index(carrier)]), links[name]
                inertia = tuple(factor * entry for entry in link.inertia)
                links[name] = dataclasses.replace(link, mass=factor * link.mass, inertia=inertia)
        return self.changed(Description(links, self.description.joints))

    def link_poses(self, position: Vector) -> dict[str, Matrix]:
        """Return the 4 × 4 pose of each link in the frame of the root link."""
        pinocchio.framesForwardKinematics(self._tree, self._data, self.tree_position(position))
        return {
            frame.name: np.array(pose.homogeneous)
            for frame, pose in zip(self._tree.frames, self._data.oMf, strict=True)
            if frame.type == pinocchio.FrameType.BODY
        }

    def link_positions(self, link: str, positions: Matrix) -> Matrix:
        """Return where a link's origin is in the frame of the root link, for each row, in m."""
        frame = self._tree.getFrameId(link, pinocchio.FrameType.BODY)
        places = np.empty((len(positions), 3))
        for place, position in zip(places, positions, strict=True):
            pinocchio.forwardKinematics(self._tree, self._data, self.tree_position(position))
            place[:] = pinocchio.updateFramePlacement(self._tree, self._data, frame).translation
        return places

    def link_motion(self, link: str, position: Vector) -> tuple[pinocchio.SE3, Matrix]:
        """Return a link's pose, and the Jacobian of its origin's velocity and its turning rate.

        All are along the axes of the root link.
        """
        frame = self._tree.getFrameId(link, pinocchio.FrameType.BODY)
        jacobian = pinocchio.computeFrameJacobian(
            self._tree,
            self._data,
            self.tree_position(position),
            frame,
            pinocchio.ReferenceFrame.LOCAL_WORLD_ALIGNED,
        ).reshape(6, -1)
        pose = pinocchio.updateFramePlacement(self._tree, self._data, frame).copy()
        return pose, jacobian.dot(self.coupling) if self._coupled else jacobian

    def joint_motions(self, position: Vector) -> tuple[list[pinocchio.SE3], Matrix]:
        """Return the poses of `tree_joints`, and each one's twist at the root's origin, as columns.

        The poses change with the next call of any method.
        """
        twists = pinocchio.computeJointJacobians(
            self._tree, self._data, self.tree_position(position)
        )
        return list(self._data.oMi)[1:], twists.reshape(6, -1)

    def supports(self) -> Matrix:
        """Return a row for each of `tree_joints`, with 1 for each of them that moves its body."""
        bodies = range(1, len(self.tree_joints) + 1)
        return np.array(
            [[float(j in self._tree.supports[body]) for j in bodies] for body in bodies]
        )

    def fixed_body(self, link: str, inertia: pinocchio.Inertia) -> Vector:
        """Return what a body, given in a link's frame, adds to the inertial parameters."""
        frame = self._tree.frames[self._tree.getFrameId(link, pinocchio.FrameType.BODY)]
        parameters = np.zeros((len(self.tree_joints), 10))
        parameters[frame.parentJoint - 1] = frame.placement.act(inertia).toDynamicParameters()
        return parameters.ravel()

    def _build_tree(self) -> None:
        self._tree = pinocchio.buildModelFromXML(self.description.to_urdf())
        self._tree.gravity.linear = np.array([0.0, 0.0, -GRAVITY])
        self._data = self._tree.createData()

    def _within_range(self, name: str, position: float) -> float:
        joint = self.description.movable[name]
        if joint.lower < joint.upper:
            return min(max(position, joint.lower), joint.upper)
        return 0.0 if joint.kind == "prismatic" else position

    def _place(self) -> None:
        self._rest = np.array(
            [factor * self._others.get(name, 0.0) + offset for name, factor, offset in self._rules]
        )

    def _check_inertia(self, source: str) -> None:
        # An arbitrary pose, because a straight arm of point masses is singular for good reason.
        inertia = self.inertia(np.sin(np.arange(1.0, len(self.joints) + 1)))
        movable = self.description.movable
        bodies = dict(zip(self.tree_joints, list(self._tree.inertias)[1:], strict=True))
        heavy = [name for name in self.joints if bodies[name].mass > 0]
        for index, name in enumerate(self.joints):
            moved = f'{source}: link "{movable[name].child}", which joint "{name}" moves,'
            if name not in heavy:
                remedy = (
                    f"Give it an <inertial>, or leave the joint out with --joints {','.join(heavy)}"
                    if heavy
                    else "Nor has any other. Torque control needs an <inertial> in each of them."
                )
                raise InputError(f"{moved} has no mass. {remedy}")
            block = inertia[: index + 1, : index + 1]
            if np.linalg.eigvalsh(block)[0] <= 1e-13 * max(block.max(), 1e-3):
                raise InputError(
                    f"{moved} has no inertia of its own about that joint. "
                    "Correct its <inertia>, or give the setting `rotor_inertia` in a --config "
                    "file. To rehearse a small arm, 0.01 will do."
                )


def _chosen(description: Description, joints: Sequence[str], source: str) -> tuple[str, ...]:
    driven = description.driven
    if not driven:
        raise InputError(f"{source}: every movable joint is a mimic joint, so none can be driven.")
    kinds = {j.name: "a mimic joint" if j.mimic else "a fixed joint" for j in description.joints}
    for index, name in enumerate(joints):
        if name not in driven:
            raise SettingError(
                "joints",
                f'"{name}" is {kinds.get(name, "not a joint")} of {source}. '
                f"Its movable joints are {', '.join(driven)}.",
            )
        if name in joints[:index]:
            raise SettingError("joints", f'"{name}" is listed twice.')
    return tuple(joints) or driven
