"""What touches a simulated arm: an obstacle and a push."""

import math
from dataclasses import dataclass

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState
from svmrl_ros.model.tool_link import tool_link
from svmrl_ros.settings import SettingError, Settings, setting

# An obstacle's damping is its stiffness times this many s.
DAMPING_SECONDS = 0.002


@dataclass(frozen=True)
class Surroundings(Settings):
    """A flat obstacle without friction, and a steady push. Axes are those of the root link."""

    link: str = setting("", "The link whose origin is touched. Empty: the arm's last link.")
    obstacle: tuple[float, ...] = setting(
        (), "A point x, y, z of the obstacle's surface. Empty: there is none.", unit="m"
    )
    normal: tuple[float, ...] = setting((0.0, 0.0, 1.0), "The direction that this surface faces.")
    stiffness: float = setting(
        2000.0,
        "Of the obstacle. A hand has about 2,000, and a table 100,000.",
        unit="N/m",
        above=0.0,
        maximum=1e7,
    )
    push: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0), "A force x, y, z.", unit="N", minimum=-1e5, maximum=1e5
    )
    start: float = setting(
        0.0, "The time in each episode from which both are there.", unit="s", minimum=0.0
    )
    duration: float = setting(0.0, "How long they stay. 0: for good.", unit="s", minimum=0.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("obstacle", "normal", "push"):
            if len(values := getattr(self, name)) != 3 and (values or name != "obstacle"):
                raise SettingError(name, f"give x, y and z, not {len(values)} values.")
        if not any(self.normal):
            raise SettingError("normal", "0, 0, 0 is no direction.")

    def acts(self, time: float) -> bool:
        """Tell whether anything may touch the arm at this time in s."""
        there = 0 <= time - self.start < (self.duration or math.inf)
        return there and bool(self.obstacle or any(self.push))

    def touched_link(self, model: ArmModel) -> str:
        """Return `link`, or raise `SettingError` if the arm does not move it."""
        try:
            return tool_link(model.description, model.joints, self.link)
        except SettingError as error:
            raise SettingError("surroundings.link", error.problem) from None

    def force(
        self, model: ArmModel, link: str, state: JointState, period: float
    ) -> tuple[Vector, Vector]:
        """Return the force in N during the coming step, and its torque on each joint in Nm.

        The spring is taken half a step ahead, less what it pushes the arm back meanwhile. So it
        stays stable however stiff it is, and is softer than asked where steps are too long.
        """
        pose, jacobian = model.link_motion(link, state.position)
        force = np.array(self.push)
        if self.obstacle:
            normal = np.array(self.normal) / math.hypot(*self.normal)
            outward = normal.dot(jacobian[:3])
            depth = normal.dot(self.obstacle - pose.translation)
            if (ahead := depth - period / 2 * outward.dot(state.velocity)) > 0:
                lightness = outward.dot(np.linalg.solve(model.inertia(state.position), outward))
                spring = self.stiffness * (ahead - DAMPING_SECONDS * outward.dot(state.velocity))
                size = spring / (1 + self.stiffness * period**2 * lightness / 2)
                force = force + max(size, 0.0) * normal
        return force, force.dot(jacobian[:3])
