"""Impedance control: the arm as a spring and a damper about its reference."""

import numpy as np
import pinocchio
from scipy.linalg import eigh

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.terms.term import Observation, Outcome, SoftTerm, TermContext
from svmrl_ros.control.touch.free_arm import FreeArm
from svmrl_ros.control.touch.free_torque import FreeTorque
from svmrl_ros.control.touch.settings import ImpedanceSettings
from svmrl_ros.model.payload import reach_of
from svmrl_ros.model.state import JointState, Reference, per_joint

# The matrices follow the pose once in this many s.
POSE_SECONDS = 0.008
# The default stiffness of a joint is its torque limit per rad, and this share of it for a posture.
POSTURE_SHARE = 0.25
# A direction in which the tool moves by less than this share of the reach per rad counts as null.
SINGULAR = 0.015
# A direction without stiffness is damped as if it swung at this many rad/s.
LEAST_FREQUENCY = 1.5


class Impedance(SoftTerm):
    """τ = JᵀK Δx + N Kₙ N e + D ė + Φθ (Hogan, 1985), or Kₙ e + D ė + Φθ in joint space.

    N projects onto the tool's null space, and D damps each mode of the arm's inertia alike. No mode
    is stiffer or more damped than the PD loop, which is known to be stable. Nothing integrates.

    Args:
        learned: Add Φθ. Without it, the arm has only its URDF.

    Attributes:
        capped: The share of the stiffness asked for that the arm has in its worst direction.
    """

    def __init__(
        self, context: TermContext, settings: ImpedanceSettings, free: FreeArm, learned: bool
    ) -> None:
        super().__init__(context)
        self._model, self._pd, self._free, self.settings = context.model, context.pd, free, settings
        self._learned = FreeTorque(context, free) if learned else None
        at_tool = settings.mode == "tool"
        usual = context.max_torque / context.model.scales * (POSTURE_SHARE if at_tool else 1.0)
        given = settings.joint_stiffness
        own = per_joint("impedance.joint_stiffness", given, context.names) if given else usual
        self._joint_stiffness = np.diag(own)
        springs = settings.stiffness, settings.rotational_stiffness
        self._tool_stiffness = np.concatenate([np.broadcast_to(spring, 3) for spring in springs])
        self._lengths = np.repeat((reach_of(context.model), 1.0), 3)[:, None]
        self._stride = max(round(POSE_SECONDS / context.period), 1)
        self.capped = 1.0
        self.reset()

    def reset(self) -> None:
        """Forget the recent steps."""
        self._age = self._stride
        if self._learned:
            self._learned.reset()

    def prepare(self, state: JointState, ahead: Reference) -> None:
        """Evaluate the model, and linearise the spring about the last state."""
        if self._learned:
            self._learned.prepare(state, ahead)
            self.torque = self._learned.torque
        if self._age >= self._stride:
            self._age = 0
            self._linearise(state.position, ahead.position)

    def felt(self, observation: Observation) -> Observation:
        """Return the sliding error for which the PD loop gives the spring and the damper."""
        rate = observation.reference.velocity - observation.state.velocity
        spring = self._stiffness.dot(observation.error) + self._bias
        sliding = self._pd.slope * spring + self._damping.dot(rate)
        return observation._replace(error=0 * rate, sliding_error=sliding)

    def learn(self, observation: Observation, outcome: Outcome) -> None:
        """Take in the step."""
        self._age += outcome.steps
        if self._learned:
            self._learned.learn(observation, outcome)

    def _linearise(self, position: Vector, goal: Vector) -> None:
        """Find the spring in units of ΛKv, and the damper in units of Kv."""
        stiffness, torque = self._spring(position, goal)
        gain = self._pd.schedule.gain
        root = np.sqrt(self._pd.full_slope)
        allowed = root[:, None] * gain * root
        ratios, modes = eigh(stiffness, allowed, check_finite=False)
        kept = 1 / np.maximum(ratios, 1.0)
        self.capped = float(kept.min())
        # This is allowed⁻¹, less the excess of each mode.
        yielding = (modes * kept).dot(modes.T)
        inertia = self._model.inertia(position) + np.diag(self._free.rotors())
        squares, swings = eigh(allowed @ yielding @ stiffness, inertia, check_finite=False)
        momenta = inertia.dot(swings)
        frequencies = np.sqrt(np.maximum(squares, LEAST_FREQUENCY**2))
        damping = (momenta * 2 * self.settings.damping_ratio * frequencies).dot(momenta.T)
        ratios, modes = eigh(damping, gain, check_finite=False)
        self._damping = (modes / np.maximum(ratios, 1.0)).dot(modes.T).dot(damping)
        to_sliding = np.linalg.solve(gain, allowed.dot(yielding)) / self._pd.full_slope[:, None]
        self._stiffness = to_sliding.dot(stiffness)
        self._bias = to_sliding.dot(torque - stiffness.dot(goal - position))

    def _spring(self, position: Vector, goal: Vector) -> tuple[Matrix, Vector]:
        """Return the stiffness in joint space and the spring's torque, before any cap."""
        if self.settings.mode == "joint":
            return self._joint_stiffness, self._joint_stiffness.dot(goal - position)
        model = self._model
        (pose, jacobian), (wanted, _) = (model.link_motion(model.tool, q) for q in (position, goal))
        turn = pinocchio.log3(wanted.rotation.dot(pose.rotation.T))
        offset = np.append(wanted.translation - pose.translation, turn)
        rows = jacobian / self._lengths
        null = SINGULAR**2 * np.linalg.inv(rows.T.dot(rows) + SINGULAR**2 * np.eye(len(goal)))
        posture = null.dot(self._joint_stiffness).dot(null)
        pulled = jacobian.T * self._tool_stiffness
        return pulled.dot(jacobian) + posture, pulled.dot(offset) + posture.dot(goal - position)
