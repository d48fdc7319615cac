"""The dynamics of a planar two-link arm in closed form."""

import cmath
from math import cos, sin

import numpy as np
import pinocchio

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.arm_model import GRAVITY, ArmModel
from svmrl_ros.model.state import JointState
from svmrl_ros.sim.plant import DivergedError


def is_planar_two_link(model: ArmModel) -> bool:
    """Tell whether the arm is two revolute joints in series that turn about the same direction."""
    movable = model.description.movable
    if len(movable) != 2 or tuple(movable) != model.joints or model.prismatic.any():
        return False
    first, second = movable.values()
    poses = model.link_poses(np.zeros(2))
    axes = [poses[joint.child][:3, :3] @ joint.axis for joint in (first, second)]
    in_series = model.description.carriers().get(second.parent) == first.name
    return in_series and bool(np.abs(axes[0] - axes[1]).max() < 1e-12)


class PlanarTwoLink:
    """M(q) q̈ + h (−2 q̇₁q̇₂ − q̇₂², q̇₁²) + g(q) = τ, with the numbers of a URDF.

    With k + ih = conj(L) S₂ exp(iq₂), M = [[I₁ + I₂ + m₂|L|² + 2k, I₂ + k], [I₂ + k, I₂]]. Points
    of the plane are complex numbers: L leads from the first joint to the second, and Sᵢ and Iᵢ are
    the first and second moments of mass of link i about its joint.
    """

    def __init__(self, model: ArmModel) -> None:
        description = model.description
        poses = model.link_poses(np.zeros(2))
        joints = list(description.movable.values())
        axis = poses[joints[0].child][:3, :3] @ joints[0].axis
        across = np.cross(axis, np.eye(3)[np.argmin(np.abs(axis))])
        plane = (across + 1j * np.cross(axis, across)) / np.linalg.norm(across)
        pivots = [plane @ poses[joint.child][:3, 3] for joint in joints]

        mass, first, second = [0.0, 0.0], [0j, 0j], [0.0, 0.0]
        for name, carrier in description.carriers().items():
            i, link, pose = model.joints.index(carrier), description.links[name], poses[name]
            arm = complex(plane @ (pose @ (*link.xyz, 1.0))[:3] - pivots[i])
            own_axis = axis @ pose[:3, :3] @ pinocchio.rpy.rpyToMatrix(*link.rpy)
            mass[i] += link.mass
            first[i] += link.mass * arm
            second[i] += link.mass * abs(arm) ** 2 + float(own_axis @ link.tensor @ own_axis)

        length = complex(pivots[1] - pivots[0])
        # Turned by a right angle, so that a gravity torque is a cosine like the others.
        weight = 1j * complex(plane[2] * GRAVITY).conjugate()
        rotors = model.rotor_inertia.tolist()
        self._numbers = (
            second[0] + second[1] + mass[1] * abs(length) ** 2 + rotors[0],
            second[1],
            second[1] + rotors[1],
            *cmath.polar(length.conjugate() * first[1]),
            *cmath.polar(weight * (first[0] + mass[1] * length)),
            *cmath.polar(weight * first[1]),
        )

    def inertia(self, position: Vector) -> Matrix:
        """Return M(q) in kg m²."""
        m11, m12, m22, coupling, phase = self._numbers[:5]
        k = coupling * np.cos(position[1] + phase)
        return np.array([[m11 + 2 * k, m12 + k], [m12 + k, m22]])

    def acceleration(
        self, q1: float, q2: float, v1: float, v2: float, torque1: float, torque2: float
    ) -> tuple[float, float]:
        """Return q̈ in rad/s²."""
        m11, m12, m22, coupling, phase, weight1, phase1, weight2, phase2 = self._numbers
        k, h = coupling * cos(q2 + phase), coupling * sin(q2 + phase)
        gravity2 = weight2 * cos(q1 + q2 + phase2)
        rest1 = torque1 + h * v2 * (2 * v1 + v2) - weight1 * cos(q1 + phase1) - gravity2
        rest2 = torque2 - h * v1 * v1 - gravity2
        m11, m12 = m11 + 2 * k, m12 + k
        determinant = m11 * m22 - m12 * m12
        return (m22 * rest1 - m12 * rest2) / determinant, (m11 * rest2 - m12 * rest1) / determinant

    def advance(self, state: JointState, torque: Vector, step: float) -> JointState:
        """Take one RK4 step, on plain floats because arrays of two cost ten times as much."""
        (q1, q2), (v1, v2) = state.position.tolist(), state.velocity.tolist()
        t1, t2 = torque.tolist()
        half, sixth, f = step / 2, step / 6, self.acceleration
        try:
            a1, a2 = f(q1, q2, v1, v2, t1, t2)
            u1, u2 = v1 + half * a1, v2 + half * a2
            b1, b2 = f(q1 + half * v1, q2 + half * v2, u1, u2, t1, t2)
            w1, w2 = v1 + half * b1, v2 + half * b2
            c1, c2 = f(q1 + half * u1, q2 + half * u2, w1, w2, t1, t2)
            d1, d2 = f(q1 + step * w1, q2 + step * w2, v1 + step * c1, v2 + step * c2, t1, t2)
        except (ValueError, ZeroDivisionError):
            raise DivergedError from None
        q1 += step * (v1 + sixth * (a1 + b1 + c1))
        q2 += step * (v2 + sixth * (a2 + b2 + c2))
        v1 += sixth * (a1 + 2 * (b1 + c1) + d1)
        v2 += sixth * (a2 + 2 * (b2 + c2) + d2)
        return JointState(np.array((q1, q2)), np.array((v1, v2)))
