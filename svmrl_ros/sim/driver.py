"""A simulated arm that behaves as a ros2_control effort driver does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svmrl_ros.arrays import Vector
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.state import JointState
from svmrl_ros.settings import Settings, setting
from svmrl_ros.sim.imperfect_plant import ImperfectPlant


@dataclass(frozen=True)
class HabitSettings(Settings):
    """How the free-running simulator publishes its states."""

    shuffled: bool = setting(True, "The joints come in another order than the commands'.")
    extra_joints: tuple[str, ...] = setting((), "Further names, of joints that stand at zero.")
    split: bool = setting(False, "Two publishers each report half of the joints.")
    best_effort: bool = setting(False, "The publishers are best-effort.")
    velocity: bool = setting(True, "The states hold velocities.")
    effort: bool = setting(True, "The states hold efforts.")
    bad_share: float = setting(
        0.0,
        "The share of states with a NaN, or a zero, repeated or backward stamp.",
        minimum=0.0,
        maximum=1.0,
    )


class StateMessage(NamedTuple):
    """The numbers of one joint state message."""

    stamp: int
    position: Vector
    velocity: Vector
    effort: Vector


class SimulatedDriver:
    """A forward command controller in front of motors with brakes.

    The brakes open with the first command. From then on the last torque acts forever.

    Attributes:
        active: Commands are passed on. One of the wrong length ends that.
        braked: The arm is held, as by its brakes or a protective stop.
        torque: The last command that was passed on, if any.
        names: The joints that each publisher reports.
    """

    def __init__(
        self,
        plant: ImperfectPlant,
        model: ArmModel,
        start: JointState,
        habits: HabitSettings,
        rng: np.random.Generator,
    ) -> None:
        self.active = True
        self.braked = False
        self.torque: Vector | None = None
        self._plant, self._habits, self._rng = plant, habits, rng
        self._state = plant.reset(start, rng)
        self._last_stamp = 0
        names = [*model.joints, *model.other_joints, *habits.extra_joints]
        places = dict(zip(model.tree_joints, model.tree_position(start.position), strict=True))
        self._still = np.array([places.get(name, 0.0) for name in names[len(model.joints) :]])
        order = rng.permutation(len(names)) if habits.shuffled else np.arange(len(names))
        self._parts = np.array_split(order, 2 if habits.split else 1)
        self.names = [[names[column] for column in columns] for columns in self._parts]

    def command(self, torque: Sequence[float]) -> None:
        """Take a command message."""
        if self.active and len(torque) != len(self._state.position):
            self.active = False
        if self.active:
            self.torque = np.array(torque)

    def begin_scenario(self, scenario: str) -> None:
        """Let a scenario act from now on."""
        self._plant.reset(self._plant.true_state, self._rng, scenario)

    def step(self, stamp: int) -> list[StateMessage]:
        """Let one period pass, and return what each publisher sends."""
        if self.braked or self.torque is None:
            position = self._plant.true_state.position
            self._state = self._plant.reset(JointState(position, 0 * position), self._rng)
        else:
            self._state = self._plant.step(self.torque)
        position = np.concatenate([self._state.position, self._still])
        velocity = np.concatenate([self._state.velocity, 0 * self._still])
        effort = np.concatenate([self._plant.applied_torque, 0 * self._still])
        last, self._last_stamp = self._last_stamp, stamp
        if self._habits.bad_share and self._rng.random() < self._habits.bad_share:
            fault = self._rng.integers(4)
            stamp = (stamp, 0, last, max(last - 1_000_000_000, 0))[fault]
            position[0] = np.nan if fault == 0 else position[0]
        return [
            StateMessage(
                stamp,
                position[columns],
                velocity[columns if self._habits.velocity else columns[:0]],
                effort[columns if self._habits.effort else columns[:0]],
            )
            for columns in self._parts
        ]
