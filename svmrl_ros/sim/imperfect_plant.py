"""A plant as a controller meets it: behind imperfect motors and sensors, in a scenario."""

import importlib.util
import math
from pkgutil import resolve_name
from typing import Any

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState
from svmrl_ros.settings import SettingError
from svmrl_ros.sim.delay import CommandDelay
from svmrl_ros.sim.imperfections import Imperfections
from svmrl_ros.sim.plant import GearedPlant, Plant, PlantFactory
from svmrl_ros.sim.scenarios import SCENARIOS
from svmrl_ros.sim.surroundings import Surroundings

# Each plant's class, which is imported only when it is chosen.
PLANTS = {
    "rk4": "svmrl_ros.sim.rk4:Rk4Plant",
    "pybullet": "svmrl_ros.sim.bullet:BulletPlant",
    "mujoco": "svmrl_ros.sim.mujoco_plant:MujocoPlant",
}

# Noise is drawn for this many steps at once, which is several times quicker.
_BLOCK = 250
_NO_FORCE = np.zeros(3)


class ImperfectPlant:
    """command → delay → lag → gravity compensation → the motors' faults → plant → sensors.

    Args:
        kind: One of `PLANTS`, or a class of your own.
        nominal: The arm as the controller and the driver believe it to be.
        true_urdf: The arm that moves, before `settings` change it.
        period: Seconds a step.
        gui: Open PyBullet's window.

    Attributes:
        true_model: The arm that moves, without its payload.
        part: A further payload in kg, which may be changed at any time.
        true_state: The state before the sensors.
        applied_torque: What the motors gave during the last step, in Nm.
        contact_force: What `surroundings` put on the arm in that step, in N.
    """

    def __init__(
        self,
        kind: str | PlantFactory,
        nominal: ArmModel,
        true_urdf: str,
        settings: Imperfections,
        period: float,
        gui: bool = False,
    ) -> None:
        self._nominal, self.settings, self._period = nominal, settings, period
        self.true_model = _true_model(nominal, true_urdf, settings)
        self._plant = _plant(kind, self.true_model, settings, period, gui)
        self._geared = self._plant if isinstance(self._plant, GearedPlant) else None
        self._payload = self.part = 0.0
        self.surroundings = Surroundings()
        self._delay = CommandDelay(settings.command_delay, settings.delay_jitter, period)
        self._torque_constants = 1 + settings.per_joint("torque_constant_error", nominal.joints)
        self._cogging = settings.per_joint("cogging", nominal.joints)
        self._has_motor_faults = bool(self._cogging.any() or (self._torque_constants != 1).any())
        self._cogging_rate = settings.cogging_cycles / nominal.scales
        self._filter_weight = -math.expm1(-math.tau * settings.velocity_filter * period)
        # The share of its gap to the command that a lagging torque keeps, in a step and after it.
        lag = settings.torque_lag / period
        self._gap_at_end = math.exp(-1 / lag) if lag else 0.0
        self._mean_gap = lag * (1 - self._gap_at_end)
        rest = np.zeros(len(nominal.joints))
        self.reset(JointState(rest, rest), np.random.default_rng(0))

    @property
    def link_state(self) -> JointState:
        """The true state of the links, which a gear's twist sets apart from `true_state`."""
        return self._geared.link_state() if self._geared else self.true_state

    @property
    def surroundings(self) -> Surroundings:
        """What touches the arm. It may be replaced at any time."""
        return self._surroundings

    @surroundings.setter
    def surroundings(self, surroundings: Surroundings) -> None:
        self._touched_link = surroundings.touched_link(self.true_model)
        self._surroundings = surroundings

    def reset(
        self, state: JointState, rng: np.random.Generator, scenario: str = "nominal"
    ) -> JointState:
        """Start an episode in this state, and return it as measured."""
        self._rng, self._scenario, self._steps = rng, SCENARIOS[scenario], 0
        self.true_state = self._plant.reset(state, rng)
        self.applied_torque, self.contact_force = np.zeros(len(state.position)), _NO_FORCE
        # Until the first command arrives, the motors are still holding the arm.
        self._motor = self.true_model.gravity(self.true_state.position) / self._torque_constants
        if self.settings.gravity_compensation:
            self._motor = self._motor - self._nominal.gravity(self.true_state.position)
        self._delay.reset(self._motor, rng)
        self._sensed: JointState | None = None
        self._draw_noise()
        return self._measured(0)

    def step(self, command: Vector) -> JointState:
        """Send a command in Nm, let one period pass, and return the state as measured."""
        settings = self.settings
        payload, disturbance = self._scenario.at(self._steps * self._period)
        if payload + settings.payload + self.part != self._payload:
            self._payload = payload + settings.payload + self.part
            self._plant.set_payload(self._payload)

        torque = np.array(command, float)
        if settings.command_delay or settings.delay_jitter:
            torque = self._delay.acting(torque)
        if settings.torque_lag:
            gap = self._motor - torque
            self._motor, torque = torque + self._gap_at_end * gap, torque + self._mean_gap * gap
        if settings.gravity_compensation:
            torque = torque + self._nominal.gravity(self.true_state.position)
        if settings.torque_noise:
            torque = torque * self._torque_factors[self._steps % _BLOCK]
        if disturbance:
            torque = torque * (1 + disturbance)

        if self._has_motor_faults:
            position, velocity = self.true_state
            angle = self._cogging_rate * (position + self._period / 2 * velocity)
            torque = self._torque_constants * torque + self._cogging * np.sin(angle)

        self.applied_torque = torque
        self.true_state = self._move(torque)
        self._steps += 1
        row = self._steps % _BLOCK
        if row == 0:
            self._draw_noise()
        return self._measured(row)

    def close(self) -> None:
        """Free the simulator."""
        self._plant.close()

    def _move(self, torque: Vector) -> JointState:
        plant, self.contact_force = self._plant, _NO_FORCE
        if not self._surroundings.acts(self._steps * self._period):
            return plant.step(torque)
        self.contact_force, external = self._surroundings.force(
            self.true_model, self._touched_link, self.link_state, self._period
        )
        return (
            self._geared.step(torque, external) if self._geared else plant.step(torque + external)
        )

    def _draw_noise(self) -> None:
        settings, shape = self.settings, (_BLOCK, len(self._nominal.joints))
        # All three are drawn even when off, so that one kind of noise never changes another.
        signs = self._rng.choice((-1.0, 0.0, 0.0, 0.0, 0.0, 1.0), shape)
        self._torque_factors = 1 + settings.torque_noise * signs
        self._position_noise = self._rng.normal(0.0, settings.position_noise, shape)
        self._velocity_noise = self._rng.normal(0.0, settings.velocity_noise, shape)

    def _measured(self, row: int) -> JointState:
        settings = self.settings
        position, velocity = self.true_state
        if settings.position_noise:
            position = position + self._position_noise[row]
        if step := settings.encoder_resolution:
            position = np.rint(position / step) * step
        if settings.velocity_filter:
            if (last := self._sensed) is not None:
                difference = (position - last.position) / self._period
                velocity = last.velocity + self._filter_weight * (difference - last.velocity)
            self._sensed = JointState(position, velocity)
        if settings.velocity_noise:
            velocity = velocity + self._velocity_noise[row]
        if step := settings.velocity_resolution:
            velocity = np.rint(velocity / step) * step
        return JointState(position, velocity)


def _true_model(nominal: ArmModel, urdf: str, settings: Imperfections) -> ArmModel:
    def each(name: str) -> Vector:
        return settings.per_joint(name, nominal.joints)

    rotors = each("rotor_inertia").tolist()
    model = ArmModel(urdf, nominal.joints, rotors if any(rotors) else (), "the plant's URDF")
    model = model.heavier(1 + each("mass_error"))
    model.damping = model.damping + each("viscous_friction")
    model.friction = model.friction + each("coulomb_friction")
    return model


def _plant(
    kind: str | PlantFactory, model: ArmModel, settings: Imperfections, period: float, gui: bool
) -> Plant:
    if gui and kind != "pybullet":
        raise InputError("Only PyBullet has a window. Give --plant pybullet with --gui.")
    if kind != "mujoco" and (names := settings.gear_faults):
        raise SettingError(
            f"imperfections.{names[0]}", "only MuJoCo simulates this. Give --plant mujoco."
        )
    if not isinstance(kind, str):
        return kind(model, period)
    if kind not in PLANTS:
        raise SettingError("plant", f"{kind!r} is not one of {', '.join(PLANTS)}.")
    if kind == "mujoco" and importlib.util.find_spec("mujoco") is None:
        raise SettingError("plant", "MuJoCo is not installed. Run: pip install mujoco")
    options: Any = {"pybullet": {"gui": gui}, "mujoco": {"gears": settings}}.get(kind, {})
    return resolve_name(PLANTS[kind])(model, period, **options)
