"""The `arm_sim` node: a simulated arm, in lockstep or free-running as a driver is."""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.utilities import remove_ros_args
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import SetBool
from tqdm import tqdm

from svmrl_ros.cdr import StateWriter
from svmrl_ros.errors import SvmrlError
from svmrl_ros.nodes.delivery import KEEP_ALL, await_delivery, heard_by, publish_surely
from svmrl_ros.nodes.messages import set_time
from svmrl_ros.nodes.parameters import declare_settings, read_settings
from svmrl_ros.nodes.runtime import LATCHED, Callbacks, Inbox, best_effort, reliable, run_node
from svmrl_ros.options import add_options, given_options, options_of, with_options
from svmrl_ros.signals import Signals
from svmrl_ros.sim.driver import SimulatedDriver
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import SimulatedArm
from svmrl_ros.topics import COMMANDS, DESCRIPTION, SIM_NAMESPACE, STATES

STARTUP_SECONDS = 60.0


class Pace:
    """Spaces steps on the wall clock. When it is late, simulated time waits instead of rushing."""

    def __init__(self, period: float) -> None:
        self._period = period
        self._next = time.monotonic()

    def wait(self) -> None:
        """Sleep until the next step is due."""
        now = time.monotonic()
        self._next = max(self._next + self._period, now + self._period / 4)
        time.sleep(self._next - now)


class Simulator:
    """What both modes share."""

    def __init__(
        self, node: Node, settings: SimulatorSettings, arm: SimulatedArm, signals: Signals
    ) -> None:
        self.node, self.settings, self.arm, self.signals = node, settings, arm, signals
        self.steps = round(settings.episode_duration * settings.rate)
        self.callbacks = Callbacks(node)
        self._clock = node.create_publisher(Clock, "clock", reliable(1))
        self._time = Clock()
        node.create_publisher(String, DESCRIPTION.name, LATCHED).publish(
            String(data=arm.model.urdf)
        )

    def tick(self, stamp: int) -> None:
        """Publish the time to those who listen, and serve the node's services."""
        if self._clock.get_subscription_count():
            set_time(self._time.clock, stamp)
            self._clock.publish(self._time)
        self.callbacks.serve_if_due()

    def episodes(self) -> Iterator[str]:
        """Yield each episode's scenario, and show the progress."""
        settings = self.settings
        for number in tqdm(
            range(1, settings.episodes + 1), unit="episode", disable=not settings.progress
        ):
            yield settings.scenario if number == settings.episodes else "nominal"

    def running(self) -> Iterator[None]:
        """Yield once for each step of an episode, until a signal comes."""
        for _ in range(self.steps or sys.maxsize):
            if self.signals.received:
                return
            yield

    def check_silence(self, since: float, limit: float, awaited: str) -> None:
        """Fail if we have waited too long."""
        if time.monotonic() - since > limit:
            raise SvmrlError(f"gave up after waiting {limit:g} s for {awaited}.")


class LockstepSimulator(Simulator):
    """Publishes a state, waits for its command, and steps."""

    def run(self) -> None:
        """Run all episodes, or until a signal comes."""
        node, settings, arm = self.node, self.settings, self.arm
        states = node.create_publisher(JointState, STATES.name, KEEP_ALL)
        commands = Inbox(node, Float64MultiArray, COMMANDS.name, KEEP_ALL)
        listeners = ["svmrl_controller", *["recorder"] * settings.recorded]
        started = time.monotonic()
        while not (self.signals.received or heard_by(node, states, listeners)):
            self.check_silence(started, STARTUP_SECONDS, " and ".join(listeners))
            self.callbacks.serve(0.02)
        message = StateWriter(arm.model.joints)
        factor = settings.real_time_factor
        pace = Pace(1 / (factor * settings.rate)) if factor else None
        for scenario in self.episodes():
            arm.begin_episode(scenario)
            for _ in self.running():
                publish_surely(
                    states, message.write(arm.stamp, *arm.state, arm.plant.applied_torque)
                )
                self.tick(arm.stamp)
                command = self._await(commands)
                if command is not None:
                    arm.step(command)
                if pace is not None:
                    pace.wait()
            if self.signals.received:
                break
        await_delivery(states)

    def _await(self, commands: Inbox) -> np.ndarray | None:
        started = time.monotonic()
        while not self.signals.received:
            if (message := commands.await_answer(0.05)) is not None:
                if len(message.data) != len(self.arm.model.joints):
                    raise SvmrlError(f"a command has {len(message.data)} values, not one a joint.")
                return np.array(message.data)
            self.check_silence(started, self.settings.silence_timeout, "a command")
        return None


class FreeRunningSimulator(Simulator):
    """Keeps its own rate, as a driver does."""

    def run(self) -> None:
        """Run all episodes from the first command on, or until a signal comes."""
        node, settings, arm = self.node, self.settings, self.arm
        rng = np.random.default_rng(np.random.SeedSequence(settings.seed, spawn_key=(2,)))
        self._driver = driver = SimulatedDriver(
            arm.plant, arm.model, arm.state, settings.habits, rng
        )
        qos: QoSProfile = (best_effort if settings.habits.best_effort else reliable)(10)
        self._publishers = [
            (node.create_publisher(JointState, STATES.name, qos), StateWriter(names))
            for names in driver.names
        ]
        self._commands = Inbox(node, Float64MultiArray, COMMANDS.name, reliable(10))
        self._offer_switch("active")
        self._offer_switch("braked")
        self._pace = Pace(1 / settings.rate)
        self._origin = time.time_ns()
        started = time.monotonic()
        while self.steps and driver.torque is None and not self.signals.received:
            self.check_silence(started, settings.silence_timeout, "the first command")
            self._step()
        for scenario in self.episodes():
            if scenario != "nominal":
                driver.begin_scenario(scenario)
            for _ in self.running():
                self._step()
            if self.signals.received:
                break

    def _step(self) -> None:
        driver = self._driver
        self._pace.wait()
        while (command := self._commands.take()) is not None:
            was_active = driver.active
            driver.command(command.data)
            if was_active and not driver.active:
                self.node.get_logger().error("A command of the wrong length: now inactive.")
        self.arm.steps += 1
        stamp = self._origin + self.arm.stamp
        for (publisher, message), report in zip(self._publishers, driver.step(stamp), strict=True):
            publisher.publish(message.write(*report))
        self.tick(stamp)

    def _offer_switch(self, name: str) -> None:
        def switch(request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
            setattr(self._driver, name, request.data)
            response.success = True
            return response

        self.node.create_service(SetBool, f"~/{name}", switch)


def _work(node: Node, signals: Signals) -> int:
    options = options_of(SimulatorSettings(), "arm_sim")
    parser = argparse.ArgumentParser(prog="arm_sim", description=__doc__)
    add_options(parser, options)
    given = given_options(parser.parse_args(remove_ros_args(sys.argv)[1:]))
    settings = with_options(read_settings(node, SimulatorSettings()), options, given)
    arm = SimulatedArm(settings)
    if arm.notice:
        node.get_logger().info(arm.notice)
    declare_settings(node, replace(settings, joints=arm.model.joints))
    kind = FreeRunningSimulator if settings.realtime else LockstepSimulator
    try:
        kind(node, settings, arm, signals).run()
    finally:
        arm.plant.close()
    return signals.exit_status if settings.episode_duration else 0


def main() -> int:
    """Run the node."""
    return run_node("arm_sim", _work, lambda: Node("arm_sim", namespace=SIM_NAMESPACE))


if __name__ == "__main__":
    sys.exit(main())
