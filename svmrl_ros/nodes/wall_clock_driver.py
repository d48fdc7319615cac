"""The driver of `svmrl bench stops`. Its argument is the descriptor of a `DriverMemory`."""

import sys
import time

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from svmrl_ros.cdr import StateWriter
from svmrl_ros.nodes.parameters import read_settings
from svmrl_ros.nodes.runtime import Inbox, reliable, run_node, shield_loop
from svmrl_ros.priority import Priority, take_priority
from svmrl_ros.signals import Signals
from svmrl_ros.sim.settings import SimulatorSettings
from svmrl_ros.sim.simulation import SimulatedArm
from svmrl_ros.sim.wall_clock import DriverMemory, WallClockArm
from svmrl_ros.topics import COMMANDS, STATES

# A second of commands at 1 kHz, so that a late driver sees no gap where there was none.
_DEPTH = 1000


def _drive(node: Node, signals: Signals) -> int:
    settings = read_settings(node, SimulatorSettings())
    simulated = SimulatedArm(settings)
    joints = simulated.model.joints
    memory = DriverMemory(int(sys.argv[1]), len(joints))
    states = node.create_publisher(JointState, STATES.name, reliable(1))
    commands = Inbox(node, Float64MultiArray, COMMANDS.name, reliable(_DEPTH))
    message, no_effort = StateWriter(joints), np.zeros(0)
    shield_loop(node)
    take_priority(Priority.DRIVER)
    period = 1 / settings.rate
    arm = WallClockArm(
        simulated.plant, simulated.state, period, memory, time.monotonic(), time.time()
    )
    while not signals.received:
        time.sleep(max(arm.due - time.monotonic(), 0))
        for command, times in iter(commands.take_with_info, None):
            now = time.time_ns()
            waited = (now - (times["received_timestamp"] or now)) * 1e-9
            arm.command(np.array(command.data), time.monotonic() - waited)
        if (report := arm.advance(time.monotonic())) is not None:
            stamp, state = report
            states.publish(message.write(stamp, *state, no_effort))
    return 0


if __name__ == "__main__":
    # It reads the settings of `arm_sim`.
    sys.exit(run_node("arm_sim", _drive))
