"""What a simulator of an arm offers."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.errors import InputError, SvmrlError
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState

# rad/s. No step of a few ms can follow an arm that moves faster.
MAX_SPEED = 1e4


class Plant(Protocol):
    """An arm that moves under torques, one period at a time. It has no end stops."""

    def reset(self, state: JointState, rng: np.random.Generator) -> JointState:
        """Put the arm in this state and return it. `rng` is the episode's stream of noise."""

    def step(self, torque: Vector) -> JointState:
        """Hold a torque in Nm for one period, and return the state after it."""

    def set_payload(self, mass: float) -> None:
        """Carry this point mass in kg at the tip, beyond what the URDF has."""
        raise InputError(f"{type(self).__name__} carries no payload. Give it a set_payload method.")

    def close(self) -> None:
        """Free what the simulator holds."""


@runtime_checkable
class GearedPlant(Protocol):
    """A plant whose links are not where its encoders are, and feel a contact before its rotors."""

    def link_state(self) -> JointState:
        """Return the state of the links."""

    def step(self, torque: Vector, external: Vector | None = None) -> JointState:
        """Hold the motors' torque for one period, and an external one on the links, in Nm."""


# Takes the true arm and the period in s.
PlantFactory = Callable[[ArmModel, float], Plant]


class DivergedError(SvmrlError):
    """The simulated arm has left all bounds."""

    def __str__(self) -> str:
        return (
            f"The simulation diverged: a joint passed {MAX_SPEED:.0f} rad/s, or its torque is not "
            "a number. The loop is unstable, so lower the gains or the delay, or raise the rate."
        )


def checked(state: JointState) -> JointState:
    """Return a simulated state, unless it has diverged."""
    if not sum(map(abs, state.velocity.tolist())) < MAX_SPEED:
        raise DivergedError
    return state
