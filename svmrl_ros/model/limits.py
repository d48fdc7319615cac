"""The limits of an arm, from its URDF and the settings."""

import math
from dataclasses import dataclass

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.model.arm_model import GRAVITY, ArmModel
from svmrl_ros.model.description import Joint
from svmrl_ros.model.missing_limits import require_limits
from svmrl_ros.model.payload import reach_of
from svmrl_ros.model.state import JointState, per_joint
from svmrl_ros.settings import SettingError, Settings, setting

# Above this the margin for a late command shrinks to a few ms, whatever the rate.
MAX_DEFAULT_BANDWIDTH = 50.0
VELOCITY_SHARE = 0.5
# The velocity limit, per second, of a joint that has none in the URDF.
SLOW_RADIANS = 1.0
SLOW_METRES = 0.1
FULL_TORQUE_SECONDS = 0.025
ERROR_RADIANS = 0.3
ERROR_METRES = 0.05
FORCE_NEWTONS = 50.0
# A small arm's force limit is these shares of what it presses with at full reach, or of its weight.
STRENGTH_SHARE, WEIGHT_SHARE = 0.7, 0.5
# Typical friction, as a share of the torque limit.
FRICTION_SHARE = 0.015
MIN_BRAKING_SECONDS = 0.1
# The deceleration rises, and later falls, during this share of a stop.
BRAKING_RAMP = 0.2
# Braking plans on this share of the torque limit, and leaves the rest to gravity and feedback.
BRAKING_SHARE = 0.5
REACTION_SECONDS = 0.02

# The lowest and the highest position of each joint.
Bounds = tuple[Vector, Vector]

# Learned terms get the first share of a limit. A wrist has less than the second of the largest one.
LEARNED_SHARE, WRIST_SHARE = 0.25, 0.25

# An arm whose URDF lacks a limit needs these settings with every command.
_COMMANDS = "run", "control", "fit", "excite"


@dataclass(frozen=True)
class LimitSettings(Settings):
    """What the arm may do. A list holds one value for all joints, or one for each."""

    torque: tuple[float, ...] = setting(
        (),
        "The largest command. By default the URDF's effort limit.",
        unit="Nm",
        above=0.0,
        option=_COMMANDS,
    )
    torque_rate: tuple[float, ...] = setting(
        (),
        "The fastest change of the command. By default the torque limit in 25 ms.",
        unit="Nm/s",
        above=0.0,
    )
    velocity: tuple[float, ...] = setting(
        (),
        "The highest speed. By default half the URDF's, or 1 rad/s (0.1 m/s) where it has none.",
        unit="rad/s",
        above=0.0,
    )
    lower: tuple[float, ...] = setting(
        (), "The lowest position, if above the URDF's.", unit="rad", option=_COMMANDS
    )
    upper: tuple[float, ...] = setting(
        (), "The highest position, if below the URDF's.", unit="rad", option=_COMMANDS
    )
    position_margin: float = setting(
        0.05,
        "How far a motion keeps from the position limits, and at most a tenth of the range. Only "
        "a waypoint may lie nearer to a limit of the URDF's own.",
        unit="rad",
        minimum=0.0,
    )
    error: tuple[float, ...] = setting(
        (),
        "The largest tracking error. By default 0.3 rad (0.05 m), and up to 0.6 on a light wrist.",
        unit="rad",
        above=0.0,
    )
    force: float = setting(
        0.0,
        "A contact of this force stops the arm. 0: 50 N, or less on a small arm.",
        unit="N",
        minimum=0.0,
        maximum=1e6,
    )
    learned_share: float = setting(
        0.0,
        "The share of the torque limit that learned terms may use. 0: a quarter, and up to half "
        "on a wrist.",
        minimum=0.0,
        maximum=1.0,
    )
    torque_only: bool = setting(
        False, "Switch off every limit but that on torque. Only a simulation accepts this."
    )


class Limits:
    """Each limit as one value per joint.

    Attributes:
        lower, upper: The positions that the arm must never pass.
        margin: How far inside them a path stays, unless its own points lie nearer.
        slack: How far a path may swing past such a point.
        force, usual_force: For the whole arm in N, and its default.
    """

    def __init__(self, settings: LimitSettings, model: ArmModel) -> None:
        def given(name: str, default: Vector) -> Vector:
            values = getattr(settings, name)
            return per_joint(f"limits.{name}", values, model.joints) if values else default

        self.joints = model.joints
        self.units = ["m" if sliding else "rad" for sliding in model.prismatic]
        self.enforced = not settings.torque_only
        self.torque = given("torque", model.effort_limit)
        require_limits(model, self.torque, given("lower", model.lower), given("upper", model.upper))
        slow = np.where(model.prismatic, SLOW_METRES, SLOW_RADIANS)
        half = VELOCITY_SHARE * model.velocity_limit
        self.velocity = given("velocity", np.where(half > 0, half, slow))
        self.learned = (settings.learned_share or self._default_share(model)) * self.torque
        self.torque_rate = given("torque_rate", self.torque / FULL_TORQUE_SECONDS)
        if not self.enforced:
            self.torque_rate = np.full(len(self.joints), np.inf)
        self.error = given("error", self._default_error(model))
        ours = [model.description.movable[name] for name in self.joints]
        lowest, highest = np.array([_driver_range(joint) for joint in ours]).T
        self.lower = np.maximum(given("lower", model.lower), lowest)
        self.upper = np.minimum(given("upper", model.upper), highest)
        self._deceleration = np.array([joint.deceleration for joint in ours])
        self._offset_seconds = np.array([j.velocity_offset for j in ours]) / self._deceleration
        self._has_envelope = bool(np.isfinite(self._deceleration).any())
        for joint in np.flatnonzero(self.lower >= self.upper):
            raise SettingError(
                "limits.lower",
                f"from {self.lower[joint]:g} up to {self.upper[joint]:g} leaves no room for "
                f"{self.joints[joint]}, whose URDF allows {lowest[joint]:g} to {highest[joint]:g}. "
                "Give a --lower that is below --upper, and both within that.",
            )
        self.margin = np.minimum(settings.position_margin, (self.upper - self.lower) / 10)
        self.slack = self.margin / 10
        # A limit that a setting or a driver draws keeps its margin. An arm may rest on its own.
        self._end_stops = self.lower == model.lower, self.upper == model.upper
        self.usual_force = self._default_force(model)
        self.force = settings.force or self.usual_force
        self._model = model

    def _default_force(self, model: ArmModel) -> float:
        """Allow less on an arm that is too weak or too light to press with the usual force."""
        strength = (self.torque / np.where(model.prismatic, 1.0, reach_of(model))).max()
        weight = GRAVITY * model.inertial_parameters()[:, 0].sum()
        return float(min(FORCE_NEWTONS, STRENGTH_SHARE * strength, WEIGHT_SHARE * weight))

    def _default_share(self, model: ArmModel) -> Vector:
        """Allow more on a weak wrist, much of whose torque a rated payload takes."""
        sizes = self.torque * model.scales
        return LEARNED_SHARE * np.clip(WRIST_SHARE * sizes.max() / sizes, 1.0, 2.0)

    def _default_error(self, model: ArmModel) -> Vector:
        """Allow up to twice the usual error on a wrist so light that friction makes it lag."""
        usual = np.where(model.prismatic, ERROR_METRES, ERROR_RADIANS)
        pose = np.clip(0.0, model.lower, model.upper)
        stiffness = MAX_DEFAULT_BANDWIDTH**2 * np.diag(model.inertia(pose))
        lag = FRICTION_SHARE * self.torque / np.maximum(stiffness, 1e-9)
        return np.clip(lag, usual, np.where(model.prismatic, usual, 2 * usual))

    def braking_time(self, state: JointState, least: float = MIN_BRAKING_SECONDS) -> float:
        """Return the seconds that a smooth stop takes.

        With p = M(q)q̇, a stop of T seconds whose ramps take rT peaks at a torque of |p|/(1 − r)T.
        """
        momentum = self._model.inertia(state.position).dot(state.velocity)
        size = np.abs(momentum) / (BRAKING_SHARE * (1 - BRAKING_RAMP))
        by_torque = max((size / self.torque).tolist())
        by_rate = math.sqrt(max((size / self.torque_rate).tolist()) / BRAKING_RAMP)
        return max(least, by_torque, by_rate)

    def stopping_seconds(self, velocity: Vector, braking_time: float) -> Vector | float:
        """Return the room that each joint needs before a position limit, in s at its speed.

        A driver that allows only v ≤ √(2ad) − v₀ asks for v (v/2a + v₀/a) before the place at
        which it allows no speed at all. A gentler stop than that must keep to it all the way.
        """
        if not self._has_envelope:
            return REACTION_SECONDS + braking_time / 2
        slowest = np.maximum(braking_time, np.abs(velocity) / self._deceleration)
        return REACTION_SECONDS + self._offset_seconds + slowest / 2

    def stopping_place(self, state: JointState) -> Vector:
        """Return how far the room must reach for the arm to stop, if it were told to now."""
        position, velocity = state
        return position + self.stopping_seconds(velocity, self.braking_time(state)) * velocity

    def position_bounds(self, position: Vector) -> Bounds:
        """Return where a path may go. A joint found outside that may stay, or move inwards."""
        return (
            np.minimum(self.lower + self.margin, position - self.slack),
            np.maximum(self.upper - self.margin, position + self.slack),
        )

    def widened(self, bounds: Bounds, positions: Matrix) -> Bounds:
        """Return bounds that take in those of these rows that lie between them and an end stop."""
        lowest = np.maximum(positions.min(axis=0), self.lower)
        highest = np.minimum(positions.max(axis=0), self.upper)
        return (
            np.where(self._end_stops[0] & (lowest < bounds[0]), lowest - self.slack, bounds[0]),
            np.where(self._end_stops[1] & (highest > bounds[1]), highest + self.slack, bounds[1]),
        )


def _driver_range(joint: Joint) -> tuple[float, float]:
    """Return the positions between which a driver lets a joint move either way."""
    if joint.lower == joint.upper:
        return -math.inf, math.inf
    forbidden = joint.velocity_offset**2 / (2 * joint.deceleration)
    return (
        max(joint.lower + forbidden, joint.soft_lower),
        min(joint.upper - forbidden, joint.soft_upper),
    )
