"""A plant as a controller meets it: behind imperfect motors and sensors, in a scenario."""

import math
from collections import deque
from dataclasses import dataclass
from pkgutil import resolve_name

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.errors import InputError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState, per_joint
from svmrl_ros.settings import SettingError, Settings, setting
from svmrl_ros.sim.plant import Plant, PlantFactory
from svmrl_ros.sim.scenarios import SCENARIOS

# Each plant's class, which is imported only when it is chosen.
PLANTS = {
    "rk4": "svmrl_ros.sim.rk4:Rk4Plant",
    "pybullet": "svmrl_ros.sim.bullet:BulletPlant",
}

# Noise is drawn for this many steps at once, which is several times quicker.
_BLOCK = 250


@dataclass(frozen=True)
class Imperfections(Settings):
    """How the simulated arm falls short. A list holds one value for all joints, or one for each."""

    torque_noise: float = setting(
        0.0,
        "The share by which a joint's torque is too high or too low in a third of the steps.",
        minimum=0.0,
        maximum=1.0,
    )
    position_noise: float = setting(
        0.0, "Standard deviation of a measured position.", unit="rad", minimum=0.0, maximum=1.0
    )
    velocity_noise: float = setting(
        0.0, "Standard deviation of a measured velocity.", unit="rad/s", minimum=0.0, maximum=100.0
    )
    encoder_resolution: float = setting(
        0.0, "The step of a measured position. 0 is exact.", unit="rad", minimum=0.0, maximum=1.0
    )
    velocity_resolution: float = setting(
        0.0, "The step of a measured velocity. 0 is exact.", unit="rad/s", minimum=0.0, maximum=10.0
    )
    viscous_friction: tuple[float, ...] = setting(
        (0.0,), "Added to the URDF's damping.", unit="Nm s/rad", minimum=0.0, maximum=1e6
    )
    coulomb_friction: tuple[float, ...] = setting(
        (0.0,),
        "Added to the URDF's friction. A joint sticks under a smaller load.",
        unit="Nm",
        minimum=0.0,
        maximum=1e6,
    )
    command_delay: float = setting(
        0.0, "The time before a command starts to act.", unit="s", minimum=0.0, maximum=1.0
    )
    torque_lag: float = setting(
        0.0, "The time constant with which the motors follow.", unit="s", minimum=0.0, maximum=1.0
    )
    mass_error: tuple[float, ...] = setting(
        (0.0,),
        "The share by which the body on each joint is heavier than the URDF says.",
        above=-1.0,
        maximum=100.0,
    )
    payload: float = setting(
        0.0, "A point mass at the tip, at all times.", unit="kg", minimum=0.0, maximum=1e4
    )
    rotor_inertia: tuple[float, ...] = setting(
        (0.0,), "Each motor's inertia at its joint.", unit="kg m²", minimum=0.0, maximum=1e6
    )
    gravity_compensation: bool = setting(
        False,
        "Add the gravity torque of the nominal URDF to each command, as some drivers do.",
        option=("arm_sim",),
    )


class ImperfectPlant:
    """command → delay → lag → gravity compensation → noise and disturbance → plant → sensors.

    Args:
        kind: One of `PLANTS`, or a class of your own.
        nominal: The arm as the controller and the driver believe it to be.
        true_urdf: The arm that moves, before `settings` change it.
        period: Seconds a step.
        gui: Open PyBullet's window.

    Attributes:
        true_model: The arm that moves, without its payload.
        true_state: The state before the sensors.
        applied_torque: What the motors gave during the last step, in Nm.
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
        self._nominal, self._settings, self._period = nominal, settings, period
        self.true_model = _true_model(nominal, true_urdf, settings)
        self._plant = _plant(kind, self.true_model, period, gui)
        self._payload = 0.0
        whole, self._late_share = divmod(round(settings.command_delay / period, 9), 1)
        self._queue: deque[Vector] = deque(maxlen=int(whole) + 2)
        # The share of its gap to the command that a lagging torque keeps, in a step and after it.
        lag = settings.torque_lag / period
        self._gap_at_end = math.exp(-1 / lag) if lag else 0.0
        self._mean_gap = lag * (1 - self._gap_at_end)
        rest = np.zeros(len(nominal.joints))
        self.reset(JointState(rest, rest), np.random.default_rng(0))

    def reset(
        self, state: JointState, rng: np.random.Generator, scenario: str = "nominal"
    ) -> JointState:
        """Start an episode in this state, and return it as measured."""
        self._rng, self._scenario, self._steps = rng, SCENARIOS[scenario], 0
        self.true_state = self._plant.reset(state, rng)
        self.applied_torque = np.zeros(len(state.position))
        # Until the first command arrives, the motors are still holding the arm.
        self._motor = self.true_model.gravity(self.true_state.position)
        if self._settings.gravity_compensation:
            self._motor = self._motor - self._nominal.gravity(self.true_state.position)
        self._queue.extend([self._motor] * (self._queue.maxlen or 0))
        self._draw_noise()
        return self._measured(0)

    def step(self, command: Vector) -> JointState:
        """Send a command in Nm, let one period pass, and return the state as measured."""
        settings = self._settings
        payload, disturbance = self._scenario.at(self._steps * self._period)
        if payload + settings.payload != self._payload:
            self._payload = payload + settings.payload
            self._plant.set_payload(self._payload)

        torque = np.array(command, float)
        if settings.command_delay:
            self._queue.append(torque)
            torque = self._queue[1] + self._late_share * (self._queue[0] - self._queue[1])
        if settings.torque_lag:
            gap = self._motor - torque
            self._motor, torque = torque + self._gap_at_end * gap, torque + self._mean_gap * gap
        if settings.gravity_compensation:
            torque = torque + self._nominal.gravity(self.true_state.position)
        if settings.torque_noise:
            torque = torque * self._torque_factors[self._steps % _BLOCK]
        if disturbance:
            torque = torque * (1 + disturbance)

        self.applied_torque = torque
        self.true_state = self._plant.step(torque)
        self._steps += 1
        row = self._steps % _BLOCK
        if row == 0:
            self._draw_noise()
        return self._measured(row)

    def close(self) -> None:
        """Free the simulator."""
        self._plant.close()

    def _draw_noise(self) -> None:
        settings, shape = self._settings, (_BLOCK, len(self._nominal.joints))
        # All three are drawn even when off, so that one kind of noise never changes another.
        signs = self._rng.choice((-1.0, 0.0, 0.0, 0.0, 0.0, 1.0), shape)
        self._torque_factors = 1 + settings.torque_noise * signs
        self._position_noise = self._rng.normal(0.0, settings.position_noise, shape)
        self._velocity_noise = self._rng.normal(0.0, settings.velocity_noise, shape)

    def _measured(self, row: int) -> JointState:
        settings = self._settings
        position, velocity = self.true_state
        if settings.position_noise:
            position = position + self._position_noise[row]
        if settings.velocity_noise:
            velocity = velocity + self._velocity_noise[row]
        if step := settings.encoder_resolution:
            position = np.rint(position / step) * step
        if step := settings.velocity_resolution:
            velocity = np.rint(velocity / step) * step
        return JointState(position, velocity)


def _true_model(nominal: ArmModel, urdf: str, settings: Imperfections) -> ArmModel:
    def each(name: str) -> Vector:
        return per_joint(f"imperfections.{name}", getattr(settings, name), nominal.joints)

    model = ArmModel(urdf, nominal.joints, each("rotor_inertia").tolist(), "the plant's URDF")
    model = model.heavier(1 + each("mass_error"))
    model.damping = model.damping + each("viscous_friction")
    model.friction = model.friction + each("coulomb_friction")
    return model


def _plant(kind: str | PlantFactory, model: ArmModel, period: float, gui: bool) -> Plant:
    if gui and kind != "pybullet":
        raise InputError("Only PyBullet has a window. Give --plant pybullet with --gui.")
    if not isinstance(kind, str):
        return kind(model, period)
    if kind not in PLANTS:
        raise SettingError("plant", f"{kind!r} is not one of {', '.join(PLANTS)}.")
    return resolve_name(PLANTS[kind])(model, period, **({"gui": True} if gui else {}))
