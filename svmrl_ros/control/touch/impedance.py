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
# A change of the spring takes this many s. Below this share of the default, it starts as from zero.
CHANGE_SECONDS, SLIGHT_SHARE = 1.0, 0.05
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

    def __init__(self, context: TermContext, free: FreeArm, learned: bool) -> None:
        super().__init__(context)
        self._model, self._pd, self._free = context.model, context.pd, free
        self._learned = FreeTorque(context, free) if learned else None
        self._lengths = np.repeat((reach_of(context.model), 1.0), 3)[:, None]
        self._stride = max(round(POSE_SECONDS / context.period), 1)
        self._usual = context.max_torque / context.model.scales
        self._slight = SLIGHT_SHARE * self._numbers(ImpedanceSettings(mode="tool"), every=True)
        self._start = self._goal = self._slight
        self.capped = 1.0
        self.reset()

    def change_to(self, settings: ImpedanceSettings) -> None:
        """Go over to another spring gradually, or raise `InputError` and change nothing."""
        goal = self._numbers(settings)
        if settings.mode != "stiff":
            self._start, self._goal, self._progress = self._present(), goal, 0.0

    def reset(self) -> None:
        """Forget the recent steps, and the springs before the last."""
        self._age, self._progress = self._stride, 1.0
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
        self._progress += outcome.steps * self.joints.period / CHANGE_SECONDS
        if self._learned:
            self._learned.learn(observation, outcome)

    def _numbers(self, settings: ImpedanceSettings, every: bool = False) -> Vector:
        """Return the stiffness of the tool, the posture and the joints, and the damping ratio."""
        at_tool, given = settings.mode == "tool", settings.joint_stiffness
        own = self._usual * (POSTURE_SHARE if at_tool else 1.0)
        own = per_joint("impedance.joint_stiffness", given, self.joints.names) if given else own
        springs = settings.stiffness, settings.rotational_stiffness
        tool = np.concatenate([*(np.broadcast_to(spring, 3) for spring in springs), own])
        return np.r_[at_tool * tool, (every or not at_tool) * own, settings.damping_ratio]

    def _present(self) -> Vector:
        """Change by equal factors in equal times, so that no goal is so stiff that it jolts."""
        if self._progress >= 1:
            return self._goal
        start, goal = self._start + self._slight, self._goal + self._slight
        return np.maximum(start * (goal / start) ** self._progress - self._slight, 0.0)

    def _linearise(self, position: Vector, goal: Vector) -> None:
        """Find the spring in units of ΛKv, and the damper in units of Kv."""
        numbers = self._present()
        stiffness, torque = self._spring(position, goal, numbers[:6], *numbers[6:-1].reshape(2, -1))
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
        damping = (momenta * 2 * numbers[-1] * frequencies).dot(momenta.T)
        ratios, modes = eigh(damping, gain, check_finite=False)
        self._damping = (modes / np.maximum(ratios, 1.0)).dot(modes.T).dot(damping)
        to_sliding = np.linalg.solve(gain, allowed.dot(yielding)) / self._pd.full_slope[:, None]
        self._stiffness = to_sliding.dot(stiffness)
        self._bias = to_sliding.dot(torque - stiffness.dot(goal - position))

    def _spring(
        self, position: Vector, goal: Vector, tool: Vector, posture: Vector, joints: Vector
    ) -> tuple[Matrix, Vector]:
        """Return the stiffness in joint space and the spring's torque, before any cap."""
        model = self._model
        (pose, jacobian), (wanted, _) = (model.link_motion(model.tool, q) for q in (position, goal))
        turn = pinocchio.log3(wanted.rotation.dot(pose.rotation.T))
        offset = np.append(wanted.translation - pose.translation, turn)
        rows = jacobian / self._lengths
        null = SINGULAR**2 * np.linalg.inv(rows.T.dot(rows) + SINGULAR**2 * np.eye(len(goal)))
        own, pulled = (null * posture).dot(null) + np.diag(joints), jacobian.T * tool
        return pulled.dot(jacobian) + own, pulled.dot(offset) + own.dot(goal - position)
