"""The control loop against the stand-in driver, in one process and on simulated time."""

import numpy as np

from svmrl_ros.control.loop import Mode
from svmrl_ros.control.safety.state_stream import StateStream
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.control.setup import build_loop
from svmrl_ros.model.arm_model import ArmModel, joint_names
from svmrl_ros.model.state import JointState
from svmrl_ros.motion.paths import default_path
from svmrl_ros.motion.planner import Planner
from svmrl_ros.motion.trajectory import Waypoints
from svmrl_ros.sim.driver import HabitSettings, SimulatedDriver
from svmrl_ros.sim.imperfect_plant import Imperfections, ImperfectPlant

EPOCH = 1_700_000_000 * 10**9


def mismatch(model):
    """Masses off by 20 %, a payload, rotor inertia and friction, in proportion to the arm."""
    middle = default_path(model.lower, model.upper, model.velocity_limit).at(0).position
    inertia = np.diag(model.inertia(middle))
    return {
        "mass_error": [0.2 * (-1) ** (joint // 2) for joint in range(len(inertia))],
        "payload": 0.3 * inertia.max(),
        "rotor_inertia": (0.1 * inertia + 0.002 * inertia.max()).tolist(),
        "coulomb_friction": (0.002 * model.effort_limit).tolist(),
    }


class Cell:
    """An arm, its driver and a loop. `log` holds (true state, reference, command) of each step."""

    def __init__(self, urdf, settings=None, plant=None, habits=None, start=None):
        self.settings = ControllerSettings(controller="computed_torque").updated(settings or {})
        joints = joint_names(urdf)[: self.settings.joint_count or None]
        self.model = ArmModel(urdf, joints)
        self.loop, _ = build_loop(self.settings, self.model)
        self.period = self.loop.period
        imperfections = {
            "command_delay": self.period,
            "gravity_compensation": self.settings.driver_adds_gravity,
        } | (plant(self.model) if callable(plant) else plant or {})
        self.plant = ImperfectPlant(
            "rk4", self.model, urdf, Imperfections().updated(imperfections), self.period
        )
        limits = self.loop.limits
        self.path = default_path(limits.lower, limits.upper, limits.velocity)
        self.home = self.path.at(0).position if start is None else np.array(start, float)
        self.driver = SimulatedDriver(
            self.plant,
            self.model,
            JointState(self.home, 0 * self.home),
            HabitSettings().updated(habits or {}),
            np.random.default_rng(0),
        )
        self.stream = StateStream(self.model, self.period)
        self.planner = Planner(self.settings.limits, self.model)
        self.stamp = EPOCH
        self.log = []
        while self.tick() is None:
            pass

    @property
    def position(self):
        return self.plant.true_state.position

    def tick(self):
        """Let the driver run for one period, and return the state that the loop would get."""
        self.stamp += round(self.period * 1e9)
        reports = self.driver.step(self.stamp)
        samples = [
            self.stream.push(report.stamp, names, report.position, report.velocity)
            for names, report in zip(self.driver.names, reports, strict=True)
        ]
        return samples[-1]

    def send(self, command):
        self.driver.command(command)
        self.log.append((self.plant.true_state, self.loop.reference.position, command))

    def activate(self):
        self.loop.activate(*self.stream.latest, self.driver.torque)
        self.answer(self.stream.latest)
        return self

    def answer(self, sample):
        self.send(self.loop.step(*sample))
        self.loop.finish()

    def run(self, seconds, deaf=False):
        """Run on, and return positions, references and commands. Deaf, no state gets through."""
        first = len(self.log)
        stale = round(self.settings.state_timeout / self.period)
        for step in range(1, round(seconds / self.period) + 1):
            sample = self.tick()
            if deaf and step >= stale:
                self.send(self.loop.step_blind(stale if step == stale else 1))
            elif not deaf and sample is not None and self.loop.mode is not Mode.INACTIVE:
                self.answer(sample)
        rows = [(state.position, *rest) for state, *rest in self.log[first:]]
        return [np.array(column) for column in zip(*rows, strict=True)]

    def start(self):
        loop = self.loop
        return loop.route.at(loop.time), loop.time, loop.monitor.path_range

    def follow(self, times, positions, velocities=None):
        given = None if velocities is None else np.array(velocities, float)
        points = Waypoints(np.array(times, float), np.array(positions, float), given)
        self.loop.follow(self.planner.plan(points, *self.start()))

    def follow_default_path(self):
        self.loop.follow(self.planner.join(self.path, np.inf, *self.start()))

    def cruise(self, speed=0.5):
        """Bring every joint to this speed, or as near as its limits allow."""
        limits = self.loop.limits
        velocity = np.minimum(speed, np.minimum(limits.velocity, limits.upper - self.home) / 2)
        here = self.loop.reference.position
        points = [here + 0.25 * velocity, here + 0.75 * velocity, here + velocity]
        self.follow([0.5, 1.0, 1.5], points, [velocity, velocity, 0 * velocity])
        self.run(0.7)

    def hand_to_guard(self, after):
        """Leave the last torque on for a while, then give the arm to a guard's loop."""
        for _ in range(round(after / self.period)):
            sample = self.tick()
        self.loop, _ = build_loop(self.settings.updated({"controller": "pid"}), self.model)
        self.loop.take_over(*sample, self.driver.torque, "the controller died")
        self.answer(sample)
