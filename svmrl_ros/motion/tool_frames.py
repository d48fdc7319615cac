"""The tool's pose as seven numbers in the root link's frame: x, y, z and a quaternion's x to w."""

import math

import numpy as np
import pinocchio

from svmrl_ros.arrays import Vector
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.motion.targets import PoseTarget, checked_numbers

# A quaternion that is shorter than this has no direction to speak of.
_LEAST_LENGTH = 1e-6


class ToolFrames:
    """The frames in which the tool's pose may be given.

    Attributes:
        root: The name of the URDF's root link.
    """

    def __init__(self, model: ArmModel) -> None:
        self._model, joints = model, model.description.joints
        self.root = joints[0].parent
        poses = model.link_poses(np.zeros(len(model.joints)))
        self._fixed = {self.root: pinocchio.SE3.Identity()}
        for joint in joints:
            if joint.kind == "fixed" and joint.parent in self._fixed:
                self._fixed[joint.child] = pinocchio.SE3(poses[joint.child])

    def tool_pose(self, position: Vector) -> Vector:
        """Return the tool's pose at these joint positions."""
        return pinocchio.SE3ToXYZQUAT(self._model.link_motion(self._model.tool, position)[0])

    def target_pose(self, target: PoseTarget) -> Vector:
        """Return the pose that a target asks for, or raise `InputError`."""
        position = checked_numbers("position", target.position, "xyz")
        quaternion = checked_numbers("orientation", target.orientation, "xyzw")
        if (length := math.hypot(*quaternion.tolist())) < _LEAST_LENGTH:
            raise InputError("its orientation is a quaternion of zeros. No rotation is w = 1.")
        pose = np.concatenate((position, quaternion / length))
        if (frame := target.frame.removeprefix("/") or self.root) == self.root:
            return pose
        if frame not in self._fixed:
            raise InputError(
                f'its frame "{frame[:100]}" is not a link that is fixed to the URDF\'s root. '
                f"Leave it empty, or give the pose in {', '.join(self._fixed)}."
            )
        return pinocchio.SE3ToXYZQUAT(self._fixed[frame] * pinocchio.XYZQUATToSE3(pose))
