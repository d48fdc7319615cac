"""An `ArmController` against the simulated driver, in one process and on simulated time."""

import numpy as np

from svmrl_ros.control.arm_controller import ArmController, Mode
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.model.state import JointState
from svmrl_ros.motion.paths import default_path
from svmrl_ros.motion.waypoints import Waypoints
from svmrl_ros.sim.driver import HabitSettings, SimulatedDriver
from svmrl_ros.sim.imperfect_plant import ImperfectPlant
from svmrl_ros.sim.imperfections import Imperfections

EPOCH = 1_700_000_000 * 10**9
# The gains of a rigid arm, for tests in which tuning's soft start and dither would hide the effect.
FIXED = {"pd.bandwidth": 50.0}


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
    """An arm, its driver and a controller. `log` holds each (true state, reference, command).

    `distort` may be set to a function that changes each report, or drops it by returning None.
    """

    def __init__(self, urdf, settings=None, plant=None, habits=None, start=None, **options):
        base = ControllerSettings(controller="computed_torque", simulation="realtime")
        self.settings = base.updated(settings or {})
        self.model = self.settings.build_model(urdf)
        self.arm = ArmController(self.settings, self.model, **options)
        self.period = self.arm.period
        imperfections = {
            "command_delay": self.period,
            "gravity_compensation": self.settings.driver_adds_gravity,
        } | (plant(self.model) if callable(plant) else plant or {})
        flaws = Imperfections().updated(imperfections)
        self.plant = ImperfectPlant("rk4", self.model, urdf, flaws, self.period)
        limits = self.arm.limits
        self.path = default_path(limits.lower, limits.upper, limits.velocity)
        self.home = self.path.at(0).position if start is None else np.array(start, float)
        self.driver = SimulatedDriver(
            self.plant,
            self.model,
            JointState(self.home, 0 * self.home),
            HabitSettings().updated(habits or {}),
            np.random.default_rng(0),
        )
        self.stamp, self.now, self.log = EPOCH, 0.0, []
        self.distort = lambda report: report
        while self.arm.states.latest is None:
            self.tick()

    @property
    def position(self):
        return self.plant.true_state.position

    @property
    def speed(self):
        return np.abs(self.plant.true_state.velocity).max()

    def place(self, position, velocity=0.0):
        state = JointState(position + 0 * self.home, velocity + 0 * self.home)
        self.plant.reset(state, np.random.default_rng(0))

    def tick(self, deaf=False):
        """Let the driver run for one period, and pass its states on unless `deaf`."""
        self.stamp += round(self.period * 1e9)
        self.now += self.period
        for names, report in zip(self.driver.names, self.driver.step(self.stamp), strict=True):
            if not deaf and (report := self.distort(report)) is not None:
                self.arm.states.push_named(report.stamp, names, *report[1:3], self.now)

    def answer(self, hurried=False):
        if self.arm.mode is not Mode.INACTIVE and self.arm.due(self.now):
            command = self.arm.command(None, self.now)
            self.driver.command(command)
            self.log.append((self.plant.true_state, self.arm.reference.position, command))
            self.arm.learn(hurried)

    def activate(self):
        self.arm.activate(None, self.driver.torque)
        self.answer()
        return self

    def run(self, seconds, deaf=False, hurried=False):
        """Run on, and return the positions, references and commands of the steps with a command."""
        first = len(self.log)
        for _ in range(round(seconds / self.period)):
            self.tick(deaf)
            self.answer(hurried)
        rows = [(state.position, *rest) for state, *rest in self.log[first:]]
        return [np.array(column) for column in zip(*rows, strict=True)]

    def follow(self, times, positions, velocities=None, **options):
        return self.arm.follow(Waypoints(times, positions, velocities), **options)

    def follow_default_path(self):
        return self.arm.follow(self.path)

    def cruise(self, speed=0.5):
        """Bring every joint to this speed, or as near as its limits allow, for 0.3 s more."""
        limits = self.arm.limits
        velocity = np.minimum(speed, 0.9 * np.minimum(limits.velocity, limits.upper - self.home))
        here = self.arm.reference.position
        points = [here + 0.25 * velocity, here + 0.75 * velocity, here + velocity]
        motion = self.follow([0.5, 1.0, 1.5], points, [velocity, velocity, 0 * velocity])
        self.run(0.7)
        return motion
