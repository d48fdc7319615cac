"""An arm under `svmrl control`, and what a trial can do with it and ask of it."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from svmrl_ros.arrays import Matrix, Vector
from svmrl_ros.bench.faults.runs import load_model
from svmrl_ros.bench.mismatch import mismatch
from svmrl_ros.bench.stops.processes import (
    START_SECONDS,
    ControlCommand,
    Operator,
    TrialError,
    running_driver,
    wait_for,
)
from svmrl_ros.cli.bringup.domain import private_domain
from svmrl_ros.control.settings import ControllerSettings
from svmrl_ros.model.limits import Limits
from svmrl_ros.motion.paths import default_path
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.topics import SIM_NAMESPACE

# A stroke speeds up, cruises and slows down, for these many seconds.
RAMP_SECONDS, CRUISE_SECONDS = 0.4, 0.8
# An arm has arrived when half its joints are this near, in rad. Friction holds a light wrist off.
ARRIVED = 0.05
# An arm rests when it moves less than this in a quarter of a second, in rad.
RESTING = 0.01
# A stroke has this long to end, breaks included, in s.
FINISH_SECONDS = 8.0
ACTIVATE = 3


@dataclass(frozen=True)
class CellSettings:
    """What a `Cell` is made of. The controller's other settings are the defaults.

    Attributes:
        seed: Picks the links that are heavier and lighter than the URDF says.
        fine_sensors: The states have no noise but the steps of a 23-bit encoder.
        may_take_priority: Without it, `svmrl control` is denied real-time priority.
        topics: What the names of the driver's topics begin with.
    """

    urdf: str
    rate: float = 500.0
    seed: int = 0
    fine_sensors: bool = False
    may_take_priority: bool = True
    topics: str = ""


class Cell(ExitStack):
    """A wall-clock driver with friction and a wrong URDF, in a ROS domain of its own.

    Args:
        beside: Share the domain and the operator of this cell.

    Attributes:
        driver: Its record and its faults.
        control: The newest `svmrl control`, and `out` its folder.
        goal: Where the last path ends.
    """

    def __init__(self, settings: CellSettings, folder: Path, beside: "Cell | None" = None) -> None:
        super().__init__()
        self.settings, self.folder = settings, folder
        model = load_model(settings.urdf)
        self.joints = model.joints
        self._controller = ControllerSettings(
            urdf=settings.urdf,
            joints=self.joints,
            rate=settings.rate,
            seed=settings.seed,
            state_topic=settings.topics + ControllerSettings.state_topic,
            command_topic=settings.topics + ControllerSettings.command_topic,
        )
        self.limits = limits = Limits(self._controller.limits, model)
        self.lap = default_path(limits.lower, limits.upper, limits.velocity)
        self.goal = self._middle = self.lap.at(0.0).position
        self._directions = np.random.default_rng(settings.seed).choice((-1, 1), len(self.joints))
        self.commands: list[ControlCommand] = []
        self._runs = count(1)
        with ExitStack() as stack:
            self.environment: Mapping[str, str] = (
                beside.environment if beside else stack.enter_context(private_domain())
            )
            self.operator: Operator = beside.operator if beside else Operator(self.environment)
            if beside is None:
                stack.callback(self.operator.close)
            self.driver_process, self.driver = stack.enter_context(
                running_driver(
                    self._driver_settings(), folder, self.environment, self._controller.remappings
                )
            )
            self.push(stack.pop_all())

    def _driver_settings(self) -> SimulatorSettings:
        settings = self.settings
        # Commands are late by the way through ROS, and need no delay of their own.
        flaws = replace(mismatch(self._controller), command_delay=0.0)
        if settings.fine_sensors:
            # Exact ones would leave a torque without noise, and so nothing to compare with.
            flaws = replace(flaws, position_noise=0.0, velocity_noise=0.0)
            flaws = replace(flaws, encoder_resolution=2 * np.pi / 2**23)
        return SimulatorSettings(
            urdf=settings.urdf,
            joints=self.joints,
            rate=settings.rate,
            imperfections=flaws,
            start_position=tuple(self._middle.tolist()),
        )

    def start_control(self, out: Path | None = None, **settings: Any) -> None:
        """Start `svmrl control --activate`, wait until it has the arm, and end any earlier one."""
        controller, name = self._controller, f"{self.settings.topics}run-{next(self._runs)}"
        self.out, config = out or self.folder / name, self.folder / f"{name}.yaml"
        settings |= {key: getattr(controller, key) for key in ("state_topic", "command_topic")}
        config.write_text(yaml.dump({"svmrl_controller": {"ros__parameters": settings}}))
        options = ["--driver", "generic", "--namespace", SIM_NAMESPACE, "--activate"]
        options += ["--urdf", controller.urdf, "--joints", ",".join(self.joints)]
        options += ["--rate", str(controller.rate), "--config", str(config), "--out", str(self.out)]
        self.control = ControlCommand(options, self.environment, self.settings.may_take_priority)
        self.callback(self.control.close)
        self.commands.append(self.control)
        wait_for(
            lambda: self.tracking or self.control.popen.poll() is not None,
            START_SECONDS,
            "a new controller did not take the arm",
        )
        if not self.tracking:
            raise TrialError(f"svmrl control ended with status {self.control.popen.returncode}")
        for earlier in self.commands[-2:-1]:
            wait_for(lambda e=earlier: not e.pids("svmrl_guard"), 5.0, "the old guard stayed")  # type: ignore[misc]
            earlier.close()
        self.goal = self.position

    @property
    def status(self) -> dict[str, str]:
        """The newest on /diagnostics from the newest command's controller, if that lives."""
        statuses = list(self.operator.statuses.items())[-2:]
        return next((status for pid, status in statuses if self.control.owns(pid)), {})

    @property
    def tracking(self) -> bool:
        """Whether the status says so."""
        return self.status.get("mode") == "tracking"

    @property
    def position(self) -> Vector:
        """Where the arm truly is."""
        return self.driver.steps(-1)["position"][0]

    def pid(self, node: str) -> int:
        """Return the newest process of one of the command's nodes."""
        return wait_for(lambda: self.control.pids(node), 5.0, f"there is no {node}")[-1]

    def activate(self) -> None:
        """Activate the controller again."""
        if not self.operator.call("transition", ACTIVATE):
            raise TrialError("activation was refused")
        wait_for(lambda: self.tracking, 2.0, "it does not track after an activation")
        self.goal = self.position

    def follow(self, times: Vector, positions: Matrix, velocities: Matrix) -> None:
        """Send a path."""
        columns = (times, positions, velocities)
        self.operator.follow(list(self.joints), *(column.tolist() for column in columns))
        self.goal = positions[-1]

    def move_to(self, goal: Vector) -> None:
        """Send the arm somewhere, at about 0.7 rad/s at most."""
        speed = np.minimum(0.5, self.limits.velocity / 2)
        seconds = max(float((np.abs(goal - self.position) / speed).max()), 0.3)
        self.follow(np.array([seconds]), goal[None], 0 * goal[None])

    def stroke(self, speed: float, rng: np.random.Generator) -> None:
        """Send a path on which each joint cruises at this speed, or as near as its limits allow.

        It returns at a random moment in the first half of the cruise.
        """
        limits, seconds = self.limits, RAMP_SECONDS + CRUISE_SECONDS
        room = np.minimum(limits.upper - self._middle, self._middle - limits.lower)
        speeds = np.minimum(speed, np.minimum(0.8 * limits.velocity, 1.2 * room / seconds))
        velocity = speeds * self._directions
        velocity *= -1 if (self.position - self._middle).dot(velocity) > 0 else 1
        start = self._middle - seconds / 2 * velocity
        if np.abs(self.goal - start).max() > 1e-9:
            self.move_to(start)
            self.await_arrival("even without a fault")
        times = np.cumsum((RAMP_SECONDS, CRUISE_SECONDS, RAMP_SECONDS))
        covered = np.cumsum((RAMP_SECONDS / 2, CRUISE_SECONDS, RAMP_SECONDS / 2))
        self.follow(times, start + np.outer(covered, velocity), np.outer((1, 1, 0), velocity))
        moment = RAMP_SECONDS / 2 + rng.uniform(0.1, CRUISE_SECONDS / 2)
        wait_for(
            lambda: np.median((self.position - start) / velocity) > moment,
            FINISH_SECONDS,
            "the arm did not get up to speed, even without a fault",
        )

    @property
    def resting(self) -> bool:
        """Whether the arm has stood still for a quarter of a second."""
        positions = self.driver.steps(-round(self.settings.rate / 4))["position"]
        return bool(np.ptp(positions, axis=0).max() < RESTING)

    @property
    def arrived(self) -> bool:
        """Whether the arm rests at the end of its path."""
        error = np.abs(self.position - self.goal)
        near = (error < ARRIVED).mean() >= 0.5 and (error < self.limits.error).all()
        return bool(near) and self.resting

    def await_arrival(self, when: str = "") -> None:
        """Wait until the controller, with nobody's help, has finished the path."""
        failure = f"the path was not finished {when}".strip()
        wait_for(lambda: self.arrived and self.tracking, FINISH_SECONDS, failure)

    def await_rest(self) -> None:
        """Wait until the arm stands still, and then for a second more."""
        wait_for(lambda: self.resting, 5.0, "the arm did not come to rest")
        time.sleep(1.0)

    def since(self, step: int) -> NDArray[np.void]:
        """Return the driver's record from a `driver.count` on. It has at least one step."""
        wait_for(lambda: self.driver.count > step, 5.0, "the driver has stopped")
        return self.driver.steps(step)

    def log(self, start: float) -> str:
        """Return what the terminals and /diagnostics showed, with times relative to `start`."""
        lines = [*self.operator.history, *(line for c in self.commands for line in c.output)]
        return "".join(f"{at - start:+9.3f} {text}\n" for at, text in sorted(lines)[-200:])
