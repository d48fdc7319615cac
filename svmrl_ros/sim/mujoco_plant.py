"""A plant in MuJoCo, whose gears may give and whose friction depends on speed and load."""

import math

import mujoco
import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.payload import PAYLOAD, with_payload
from svmrl_ros.model.state import JointState
from svmrl_ros.settings import SettingError
from svmrl_ros.sim.imperfections import Imperfections
from svmrl_ros.sim.mujoco_model import Gears, build, twist_name
from svmrl_ros.sim.plant import DivergedError, checked

# A step takes this many rad of the quickest resonance, within these bounds in s.
STEP_PHASE = 0.7
SHORTEST_STEP, LONGEST_STEP = 0.000125, 0.0005
# Friction follows the speed at least this often, in s.
FRICTION_SECONDS = 0.002
# In Nm. MuJoCo passes over a far larger torque with a mere warning.
MAX_TORQUE = 1e8


class MujocoPlant:
    """J θ̈ = τ − friction − k δ − c δ̇ for each rotor, whose link stands at θ + δ.

    k δ has the backlash as a dead band. Friction acts on the rotor and sticks, up to
    (F + μ|τ|)(1 + (b − 1) exp(−(θ̇/v)²)), for the Coulomb friction F, the share μ of the load, and
    the breakaway b that fades over the speed v.

    Args:
        model: The true arm, with its rotor inertia, damping and friction.
        period: Seconds a step.
    """

    def __init__(self, model: ArmModel, period: float, gears: Imperfections | None = None) -> None:
        self._arm = self._loaded = model
        self._settings = settings = gears or Imperfections()
        self._parts = math.ceil(period / FRICTION_SECONDS - 1e-9)
        self._gears, self._substeps = _gears(model, settings, period / self._parts)
        step = period / (self._parts * self._substeps)
        self._model = build(with_payload(model, 0.0), self._gears, step)
        self._data = mujoco.MjData(self._model)
        self._flexible = self._gears.stiffness > 0
        self._rotors = self._columns(model.joints)
        self._twists = self._columns(
            tuple(map(twist_name, np.compress(self._flexible, model.joints)))
        )
        # Where each joint of MuJoCo stands, and what the encoders read.
        self._placing = np.zeros((self._model.nv, len(model.joints)))
        for name, factors in zip(model.tree_joints, model.coupling, strict=True):
            if factors.any():
                self._placing[self._columns((name,))] = factors
        self._reading = np.eye(self._model.nv)[self._rotors]
        self._links = self._reading.copy()
        self._links[self._flexible, self._twists] = 1.0
        self._reading[self._flexible, self._twists] = settings.link_encoder
        self._fading = 1 / (settings.breakaway_velocity * model.scales)
        self._has_friction = bool(model.friction.any() or settings.load_friction)

    def reset(self, state: JointState, rng: np.random.Generator) -> JointState:
        """Put the encoders in this state, with each gear twisted as gravity has it."""
        mujoco.mj_resetData(self._model, self._data)
        data, gears, flexible = self._data, self._gears, self._flexible
        load = self._loaded.gravity(np.array(state.position, float))[flexible]
        twist = -load / gears.stiffness[flexible] - np.sign(load) * gears.backlash[flexible] / 2
        data.qpos[self._twists] = twist
        data.qpos += self._placing.dot(state.position - self._reading.dot(data.qpos))
        data.qvel[:] = self._placing.dot(state.velocity)
        return self._state()

    def step(self, torque: Vector, external: Vector | None = None) -> JointState:
        """Hold the motors' torque for one period, and an external one on the links, in Nm."""
        model, data, settings = self._model, self._data, self._settings
        if not math.hypot(*torque.tolist()) < MAX_TORQUE:
            raise DivergedError
        data.qfrc_applied[:] = 0.0 if external is None else external.dot(self._links)
        data.qfrc_applied[self._rotors] += torque
        sliding = self._arm.friction + settings.load_friction * np.abs(torque)
        for _ in range(self._parts):
            if self._has_friction:
                resting = np.exp(-np.square(self._fading * data.qvel[self._rotors]))
                friction = sliding * (1 + (settings.breakaway - 1) * resting)
                model.dof_frictionloss[self._rotors] = friction
            mujoco.mj_step(model, data, self._substeps)
        return checked(self._state())

    def link_state(self) -> JointState:
        """Return the state of the links."""
        return JointState(self._links.dot(self._data.qpos), self._links.dot(self._data.qvel))

    def set_payload(self, mass: float) -> None:
        """Carry this point mass in kg at the tip."""
        self._loaded = with_payload(self._arm, mass)
        self._model.body(f"{PAYLOAD} link").mass = mass

    def close(self) -> None:
        """Do nothing, since this plant holds only memory."""

    def _columns(self, names: tuple[str, ...]) -> np.ndarray:
        return np.array([self._model.joint(name).dofadr[0] for name in names], np.intp)

    def _state(self) -> JointState:
        return JointState(self._reading.dot(self._data.qpos), self._reading.dot(self._data.qvel))


def _gears(model: ArmModel, settings: Imperfections, seconds: float) -> tuple[Gears, int]:
    """Return the gears, and into how many steps this time must be cut for their resonances."""
    stiffness, backlash = (settings.per_joint(n, model.joints) for n in ("stiffness", "backlash"))
    for name, rotor, spring, play in zip(
        model.joints, model.rotor_inertia, stiffness, backlash, strict=True
    ):
        if spring and not rotor:
            problem = f"{name} has a stiffness, so its rotor needs an inertia."
            raise SettingError("imperfections.rotor_inertia", problem)
        if play and not spring:
            problem = f"{name} has backlash, so its gear needs a stiffness."
            raise SettingError("imperfections.stiffness", problem)
    # The inverse of the inertia that each spring feels, typical of a few arbitrary poses.
    poses = np.sin(np.outer(np.arange(1.0, 6.0), np.arange(1.0, len(stiffness) + 1)))
    links = [model.inertia(pose) - np.diag(model.rotor_inertia) for pose in poses]
    lightness = np.median([np.linalg.pinv(matrix).diagonal() for matrix in links], axis=0)
    lightness = lightness + 1 / np.maximum(model.rotor_inertia, 1e-12)
    frequencies = np.sqrt(stiffness * lightness)
    step = np.clip(STEP_PHASE / max(frequencies.max(), 1.0), SHORTEST_STEP, LONGEST_STEP)
    steps = math.ceil(seconds / step - 1e-9)
    damping = 2 * settings.damping_ratio * frequencies / lightness
    # A spring too quick even for the shortest step is kept stable by as much damping as that takes.
    steadying = stiffness * seconds / steps * (frequencies * seconds / steps > 1)
    return Gears(stiffness, np.maximum(damping, steadying), backlash), steps
