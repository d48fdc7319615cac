"""`arm_sim --realtime` as a driver, and `svmrl control` beside it.

Timeouts are set far longer than their defaults, so that no test depends on the machine's pace.
"""

import signal
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import yaml
from builtin_interfaces.msg import Duration
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from support.arms import ODD_ARM
from support.ros import Program, probe, svmrl, wait_for
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from svmrl_ros.nodes.runtime import best_effort
from svmrl_ros.signals import REPEAT_SECONDS

JOINTS = ["shoulder", "slide", "wrist", "pan"]
CONTROLLER = "/sim/svmrl_controller"
COMMANDS = "/sim/effort_controller/commands"
# Soft gains and a heavy drag let the arm sit out those long timeouts.
PATIENT = {"stall_timeout": 1.0, "state_timeout": 1.0, "pd.bandwidth": 20.0, "limits.error": 2.0}
DRAG = {"imperfections.viscous_friction": 10.0}


class Bench:
    """A stand-in driver, and what a user sees of it and of the controller."""

    def __init__(self, folder, stack, driver):
        self.folder, self.stack = folder, stack
        self.ros = stack.enter_context(probe())
        (folder / "arm.urdf").write_text(ODD_ARM)
        parameters = self.file("driver", "arm_sim", DRAG | driver)
        self.arguments = (
            "--realtime",
            "--urdf",
            "arm.urdf",
            "--ros-args",
            "--params-file",
            parameters,
        )
        self.start_driver()
        self.states = self.ros.collect(JointState, "/sim/joint_states", best_effort(50), raw=True)
        self.commands = self.ros.collect(Float64MultiArray, COMMANDS, raw=True)
        self.diagnostics = self.ros.collect(DiagnosticArray, "/sim/diagnostics")

    def start_driver(self):
        module, environment = "svmrl_ros.nodes.arm_sim", self.ros.environment
        self.driver = self.stack.enter_context(
            Program(self.folder, module, *self.arguments, environment=environment)
        )

    def file(self, name, node, values):
        (self.folder / f"{name}.yaml").write_text(yaml.dump({node: {"ros__parameters": values}}))
        return f"{name}.yaml"

    def control(self, *options, **settings):
        config = self.file("control", "svmrl_controller", PATIENT | settings)
        common = ("control", "--driver", "generic", "--namespace", "/sim", "--config", config)
        return self.stack.enter_context(
            svmrl(self.folder, *common, *options, environment=self.ros.environment)
        )

    def position(self):
        wait_for(lambda: len(self.states) > 20, "states")
        found = {}
        for raw in self.states[-20:]:
            message = deserialize_message(raw, JointState)
            pairs = zip(message.name, message.position, strict=True)
            found |= {name: value for name, value in pairs if np.isfinite(value)}
        return np.array([found[joint] for joint in JOINTS])

    def await_position(self, goal):
        wait_for(lambda: np.abs(self.position() - goal).max() < 0.03, f"the arm at {goal}")

    def await_status(self, mode, reason=""):
        """Return the values of the next status that has this mode and reason."""
        seen = len(self.diagnostics)

        def match():
            for message in self.diagnostics[seen:]:
                (status,) = message.status
                values = {entry.key: entry.value for entry in status.values}
                ours = status.name == "svmrl_controller"
                if ours and values["mode"] == mode and reason in values["reason"]:
                    return values
            return None

        return wait_for(match, f"{mode}: {reason}")

    def guard_pid(self):
        pids = (int(self.await_status("tracking")["guard_pid"]) for _ in range(1000))
        return next(filter(None, pids))

    def await_more(self, messages, count=500):
        goal = len(messages) + count
        wait_for(lambda: len(messages) >= goal, "more messages")

    def assert_held(self):
        """Check that closed-loop commands go on, and that the arm comes to rest."""

        def at_rest():
            here = self.position()
            self.await_more(self.commands, 250)
            return np.abs(self.position() - here).max() < 0.005

        wait_for(at_rest, "the arm to rest")

    def transition(self, number):
        transition = Transition(id=number)
        return self.ros.call(
            ChangeState, f"{CONTROLLER}/change_state", transition=transition
        ).success

    def activate(self):
        return self.transition(Transition.TRANSITION_ACTIVATE)

    def lifecycle(self):
        return self.ros.call(GetState, f"{CONTROLLER}/get_state").current_state.label

    def send(self, points, names=JOINTS):
        message = JointTrajectory(joint_names=names)
        for seconds, position in points:
            at = Duration(sec=int(seconds), nanosec=round(seconds % 1 * 1e9))
            message.points.append(JointTrajectoryPoint(positions=position, time_from_start=at))
        topic = f"{CONTROLLER}/joint_trajectory"
        self.ros.publisher(JointTrajectory, topic, subscribers=2).publish(message)


@contextmanager
def bench(folder, **driver):
    with ExitStack() as stack:
        yield Bench(folder, stack, driver)


def interrupt_again(program):
    # The pause is the input under test: a quicker Ctrl-C would count as the same one.
    time.sleep(1.5 * REPEAT_SECONDS)
    program.signal_group(signal.SIGINT)
