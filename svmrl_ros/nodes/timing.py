"""The nodes that `svmrl bench speed` measures with: a driver with a stopwatch, and echoes."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.utilities import remove_ros_args
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from svmrl_ros.arrays import Vector
from svmrl_ros.cdr import StateWriter
from svmrl_ros.nodes.parameters import read_settings
from svmrl_ros.nodes.runtime import Inbox, best_effort, reliable, run_node, shield_loop
from svmrl_ros.priority import Priority, take_priority
from svmrl_ros.signals import Signals
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import SimulatedArm
from svmrl_ros.topics import COMMANDS, STATES

WARM_UP_SECONDS = 2.0


def _spin(
    node: Node, executor_name: str, signals: Signals, done: Callable[[], bool] = bool
) -> None:
    executor = SingleThreadedExecutor()
    if executor_name == "events":
        from rclpy.experimental import EventsExecutor

        executor = EventsExecutor()
    executor.add_node(node)
    # The events executor's own `spin` never runs a callback in some builds.
    while not (signals.received or done()):
        executor.spin_once(timeout_sec=0.2)


def _echo(node: Node, arguments: argparse.Namespace, signals: Signals) -> None:
    """Answer each state with its positions, as a plain rclpy node would."""
    commands = node.create_publisher(Float64MultiArray, COMMANDS.name, reliable(1))
    answer = Float64MultiArray()

    def on_state(message: JointState) -> None:
        answer.data = message.position
        commands.publish(answer)

    node.create_subscription(JointState, STATES.name, on_state, best_effort(1))
    if arguments.priority:
        take_priority(Priority.CONTROLLER)
    _spin(node, arguments.executor, signals)


def _ping(node: Node, arguments: argparse.Namespace, signals: Signals) -> None:
    """Answer each command with a state, and write down when each came."""
    states = node.create_publisher(JointState, STATES.name, reliable(1))
    state = JointState(
        name=["joint1", "joint2"], position=[0.0] * 2, velocity=[0.0] * 2, effort=[0.0] * 2
    )
    times: list[float] = []

    def on_command(_: Float64MultiArray) -> None:
        times.append(time.perf_counter())
        states.publish(state)

    node.create_subscription(Float64MultiArray, COMMANDS.name, on_command, reliable(1))
    node.create_timer(0.5, lambda: times or states.publish(state))
    _spin(
        node,
        arguments.executor,
        signals,
        lambda: bool(times) and times[-1] - times[0] > arguments.seconds,
    )
    np.save(arguments.result, times)


class Stopwatch:
    """Times each state until the next command, from the first command on."""

    def __init__(self, count: int) -> None:
        self.waits: list[float] = []
        self._count = count
        self._pending: list[float] = []

    @property
    def full(self) -> bool:
        """Whether enough states have been timed."""
        return len(self.waits) + len(self._pending) >= self._count

    def start(self) -> float:
        """Note that a state is being sent, and return the time."""
        if not self.waits:
            self._pending.clear()
        self._pending.append(time.perf_counter())
        return self._pending[-1]

    def stop(self) -> None:
        """Note that a command has come."""
        now = time.perf_counter()
        self.waits += [now - sent for sent in self._pending]
        self._pending.clear()


def _drive(node: Node, arguments: argparse.Namespace, signals: Signals) -> None:
    """Keep a driver's rate, and write down how long each state waited for the next command."""
    settings = read_settings(node, SimulatorSettings())
    arm = SimulatedArm(settings)
    model, (position, velocity) = arm.model, arm.state
    states = node.create_publisher(JointState, STATES.name, reliable(1))
    commands = Inbox(node, Float64MultiArray, COMMANDS.name, reliable(1))
    message = StateWriter(arm.model.joints)
    stopwatch = Stopwatch(round((WARM_UP_SECONDS + arguments.seconds) * settings.rate))
    torque: Vector | None = None
    shield_loop(node)
    take_priority(Priority.DRIVER)
    period, due = 1 / settings.rate, time.perf_counter()
    damping = period * np.diag(model.damping)
    while not (stopwatch.full or signals.received):
        arm.steps += 1
        raw = message.write(arm.stamp, position, velocity, 0 * velocity)
        while (left := due - time.perf_counter()) > 0:
            # A command that was too late for its own period can still come here.
            commands.wait(left)
            if (command := commands.take()) is not None:
                stopwatch.stop()
                torque = np.array(command.data)
        sent = stopwatch.start()
        states.publish(raw)
        due = max(due + period, sent + 0.9 * period)
        commands.wait(due - time.perf_counter())
        if (command := commands.take()) is not None:
            stopwatch.stop()
            torque = np.array(command.data)
        if torque is not None:
            # One Euler step, since a real driver has no physics to compute. An echo's answer is no
            # torque, so its arm is stepped at the same cost and stays where it is.
            net = torque - model.bias(position, velocity) - model.damping * velocity
            change = np.linalg.solve(model.inertia(position) + damping, net)
            velocity = velocity + (0.0 if arguments.carry else period) * change
            position = position + period * velocity
    np.save(arguments.result, stopwatch.waits[round(WARM_UP_SECONDS * settings.rate) :])


def main() -> int:
    """Play the role that the command line names."""
    roles = {"echo": _echo, "ping": _ping, "drive": _drive}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("role", choices=roles)
    parser.add_argument("--executor", choices=("single", "events"))
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--carry", action="store_true")
    parser.add_argument("--priority", action="store_true")
    parser.add_argument("--result", type=Path)
    arguments = parser.parse_args(remove_ros_args(sys.argv)[1:])

    def work(node: Node, signals: Signals) -> int:
        roles[arguments.role](node, arguments, signals)
        return 0

    # The driver reads the settings of `arm_sim`.
    return run_node("arm_sim" if arguments.role == "drive" else arguments.role, work)


if __name__ == "__main__":
    sys.exit(main())
