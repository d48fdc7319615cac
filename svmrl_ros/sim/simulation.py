"""The simulated arm, and the whole closed loop in one process.

`arm_sim` and `svmrl_controller` make the same calls in the same order, so for one seed the ROS
graph gives the same numbers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.control.task import build_task
from svmrl_ros.control.terms.term import TermFactory
from svmrl_ros.files import TWO_LINK_URDF
from svmrl_ros.model.arm_joints import arm_joints
from svmrl_ros.model.arm_model import ArmModel
from svmrl_ros.model.description import parse_description
from svmrl_ros.model.state import JointState, Measurement, per_joint
from svmrl_ros.model.urdf import read_urdf
from svmrl_ros.motion.metrics import Metrics, tracking_metrics
from svmrl_ros.motion.paths import default_path
from svmrl_ros.settings import dotted
from svmrl_ros.sim.drives import DRIVES, least_rotors
from svmrl_ros.sim.imperfect_plant import ImperfectPlant
from svmrl_ros.sim.plant import PlantFactory
from svmrl_ros.sim.settings import SimulatorSettings, two_link


class SimulatedArm:
    """The plant's side of a run: where it starts, its noise and its clock.

    Attributes:
        state: The newest state, as measured.
        steps: The steps since the run began.
        episodes: The episodes begun, with those that a loaded checkpoint has seen.
        notice: What the arm has been given that no setting asked for, if anything.
    """

    def __init__(self, settings: SimulatorSettings, plant: PlantFactory | None = None) -> None:
        path = settings.urdf or TWO_LINK_URDF
        true_urdf = urdf = read_urdf(path, settings.xacro_args)
        joints = settings.joints or arm_joints(parse_description(urdf, str(path)))
        self.model = model = ArmModel(urdf, joints, settings.rotor_inertia, str(path))
        if settings.plant_urdf:
            true_urdf = read_urdf(settings.plant_urdf, settings.xacro_args)
        kind, imperfections = plant or settings.plant, settings.imperfections
        if settings.drive in DRIVES:
            kind = "mujoco" if kind == SimulatorSettings.plant else kind
            drive = DRIVES[settings.drive]
            imperfections = drive.scaled(model, 1 / settings.rate, settings.seed, imperfections)
        self.notice = ""
        if not any(imperfections.rotor_inertia):
            rotors = settings.rotor_inertia or self._own_rotors(true_urdf, model.joints)
            imperfections = replace(imperfections, rotor_inertia=rotors)
        if settings.driver_adds_gravity:
            imperfections = replace(imperfections, gravity_compensation=True)
        self.plant = ImperfectPlant(
            kind,
            model,
            true_urdf,
            imperfections,
            1 / settings.rate,
            settings.gui,
        )
        self.plant.surroundings = settings.surroundings
        self._settings = settings
        self._start = self._starting_state()
        self.state = self._start
        self.steps = 0
        self.episodes = settings.earlier_episodes

    def _starting_state(self) -> JointState:
        settings, model = self._settings, self.model
        rest = np.zeros(len(model.joints))
        if settings.start_position:
            return JointState(
                per_joint("start_position", settings.start_position, model.joints), rest
            )
        if not settings.reference_position:
            return JointState(default_path(model.lower, model.upper, rest).at(0.0).position, rest)
        position = per_joint("reference_position", settings.reference_position, model.joints)
        velocity = per_joint("reference_velocity", settings.reference_velocity, model.joints)
        return JointState(position, rest if settings.realtime else velocity)

    @property
    def stamp(self) -> int:
        """The time of the newest state in nanoseconds. It runs on across episodes."""
        return round(self.steps * 1e9 / self._settings.rate)

    @property
    def measurement(self) -> Measurement:
        """The newest state, as a driver would report it."""
        return Measurement(self.stamp * 1e-9, *self.state)

    def begin_episode(self, scenario: str) -> None:
        """Put the arm at its start, with a stream of noise that is this episode's alone."""
        seeds = np.random.SeedSequence(self._settings.seed, spawn_key=(1, self.episodes))
        self.state = self.plant.reset(self._start, np.random.default_rng(seeds), scenario)
        self.episodes += 1

    def step(self, command: Vector) -> None:
        """Apply a command for one period."""
        self.state = self.plant.step(command)
        self.steps += 1

    def _own_rotors(self, urdf: str, joints: Sequence[str]) -> tuple[float, ...]:
        model = ArmModel(urdf, joints, source="the plant's URDF")
        if (added := least_rotors(model)).any():
            self.notice = (
                "No real arm is as light as this URDF, so the simulated one has rotors of "
                f"{', '.join(f'{rotor:.2g}' for rotor in added)} in SI units. "
                "Set rotor_inertia to replace them."
            )
        return tuple((model.rotor_inertia + added).tolist())


class Episode(NamedTuple):
    """One row per state, as measured. `reference` is the desired position."""

    time: Vector
    position: Matrix
    velocity: Matrix
    reference: Matrix
    torque: Matrix

    @property
    def error(self) -> Matrix:
        """e = q_d − q in rad."""
        return self.reference - self.position

    @property
    def metrics(self) -> Metrics:
        """How well the arm tracked."""
        return tracking_metrics(self.error, self.torque)


class Simulation:
    """A controller and a simulated arm in lockstep.

    Args:
        terms, plant: Terms and a plant of your own. See `ArmController` and `Plant`.

    Attributes:
        task: What the next episode follows. It may be replaced by one with the same start.
        settings: The simulator's settings, with what it shares with the controller filled in.
    """

    def __init__(
        self,
        simulator: SimulatorSettings,
        controller: ControllerSettings,
        terms: Mapping[str, TermFactory] | None = None,
        plant: PlantFactory | None = None,
    ) -> None:
        self.controller = ArmController(replace(controller, simulation="lockstep"), terms=terms)
        self.task = build_task(self.controller)
        start = self.task.motion.at(0.0)
        self.settings = replace(
            simulator,
            urdf=controller.urdf,
            xacro_args=controller.xacro_args,
            joints=self.controller.model.joints,
            rotor_inertia=controller.rotor_inertia,
            driver_adds_gravity=controller.driver_adds_gravity,
            rate=controller.rate,
            seed=controller.seed,
            episode_duration=self.task.steps / controller.rate,
            earlier_episodes=self.controller.episodes,
            reference_position=tuple(start.position.tolist()),
            reference_velocity=tuple(start.velocity.tolist()),
        )
        self.arm = SimulatedArm(replace(self.settings, gui=False, realtime=False), plant)

    @classmethod
    def from_urdf(
        cls,
        urdf: str | Path | None = None,
        *,
        plant: str | PlantFactory = "rk4",
        drive: str = "ideal",
        imperfections: Mapping[str, Any] | None = None,
        surroundings: Mapping[str, Any] | None = None,
        terms: Mapping[str, TermFactory] | None = None,
        **settings: Any,
    ) -> "Simulation":
        """Simulate an arm, or else the paper's two-link study, with the controller's settings."""
        simulator, controller = (SimulatorSettings(), ControllerSettings()) if urdf else two_link()
        named, own = ({"plant": plant}, None) if isinstance(plant, str) else ({}, plant)
        groups = {"imperfections": imperfections or {}, "surroundings": surroundings or {}}
        simulator = simulator.updated(dotted({**groups, "drive": drive, **named}))
        return cls(
            simulator, controller.updated(dotted({"urdf": urdf or "", **settings})), terms, own
        )

    def steps(self, scenario: str = "nominal") -> Iterator[tuple[JointState, Vector, Vector]]:
        """Run an episode, and yield each state with its desired position and its command."""
        arm, controller = self.arm, self.controller
        arm.begin_episode(scenario)
        motion, end, period = self.task.motion, self.task.end, controller.period
        controller.start_episode(arm.measurement, motion, end, arm.steps * period)
        for step in range(self.task.steps):
            state, now = arm.state, arm.steps * period
            if step:
                controller.states.push(arm.stamp, *state, now)
            command = controller.command(None, now)
            controller.learn()
            arm.step(command)
            yield state, controller.reference.position, command

    def run_episode(self, scenario: str = "nominal") -> Episode:
        """Run an episode. Afterwards `controller.reason` says why, if the arm was stopped."""
        states, desired, commands = zip(*self.steps(scenario), strict=True)
        position, velocity = (np.array(column) for column in zip(*states, strict=True))
        time = np.arange(len(states), dtype=np.float64) * self.controller.period
        return Episode(time, position, velocity, np.array(desired), np.array(commands))

    def close(self) -> None:
        """Free the simulator."""
        self.arm.plant.close()
