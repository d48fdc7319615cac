"""The people in `svmrl bench stops`: one who operates the arm, and passers-by with `ros2`.

With the descriptor of a connection as its argument, it is the operator. Without, it is a visitor.
"""

import sys
import time
from functools import cache, partial
from multiprocessing.connection import Connection
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import ListParameters
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from svmrl_ros.nodes.messages import set_time
from svmrl_ros.nodes.runtime import best_effort, reliable, run_node
from svmrl_ros.signals import Signals
from svmrl_ros.topics import COMMANDS, DIAGNOSTICS, REFERENCE, STATES, TRAJECTORY

ECHO_SECONDS = 1.0
# A visitor gives up on a service after this long.
ANSWER_SECONDS = 10.0


def _trajectory(joints: list[str], *columns: list[Any]) -> JointTrajectory:
    message = JointTrajectory(joint_names=joints)
    for seconds, position, velocity in zip(*columns, strict=True):
        message.points.append(JointTrajectoryPoint(positions=position, velocities=velocity))
        set_time(message.points[-1].time_from_start, round(seconds * 1e9))
    return message


def _operate(node: Node, signals: Signals) -> int:
    """Pass the controllers' statuses to the connection, and carry out the orders that it brings."""
    study = Connection(int(sys.argv[1]))
    paths = node.create_publisher(JointTrajectory, TRAJECTORY.name, reliable(10))
    client = cache(lambda kind, name: node.create_client(kind, f"svmrl_controller/{name}"))

    def on_diagnostics(message: DiagnosticArray) -> None:
        for status in message.status:
            if status.name == "svmrl_controller":
                study.send({entry.key: entry.value for entry in status.values})

    def call(kind: Any, name: str, **fields: Any) -> None:
        future = client(kind, name).call_async(kind.Request(**fields))
        future.add_done_callback(lambda done: study.send(done.result().success))

    orders: dict[str, Any] = {
        "follow": lambda *path: paths.publish(_trajectory(*path)),
        "transition": lambda id: call(ChangeState, "change_state", transition=Transition(id=id)),
        "trigger": partial(call, Trigger),
    }
    # Made now, so that they are connected when they are needed.
    client(ChangeState, "change_state"), client(Trigger, "stop"), client(Trigger, "release")
    node.create_subscription(DiagnosticArray, DIAGNOSTICS.name, on_diagnostics, reliable(100))
    while not signals.received:
        rclpy.spin_once(node, timeout_sec=0.03)
        while study.poll():
            order, *arguments = study.recv()
            orders[order](*arguments)
    return 0


def _visit(node: Node, signals: Signals) -> int:
    """Do what `ros2 lifecycle get`, `param list` and `topic echo` do. 1: a call got no answer."""
    answered = True
    for kind, name in (
        (GetState, "svmrl_controller/get_state"),
        (ListParameters, "svmrl_controller/list_parameters"),
        (ListParameters, "svmrl_guard/list_parameters"),
    ):
        client = node.create_client(kind, name)
        client.wait_for_service(ANSWER_SECONDS)
        future = client.call_async(kind.Request())
        rclpy.spin_until_future_complete(node, future, timeout_sec=ANSWER_SECONDS)
        answered &= future.done()
    for kind, topic, qos in (
        (JointState, STATES.name, best_effort(5)),
        (JointState, REFERENCE.name, reliable(10)),
        (JointState, "svmrl_controller/terms/pd", reliable(10)),
        (Float64MultiArray, COMMANDS.name, reliable(10)),
        (DiagnosticArray, DIAGNOSTICS.name, reliable(10)),
    ):
        node.create_subscription(kind, topic, repr, qos)
    deadline = time.monotonic() + ECHO_SECONDS
    while time.monotonic() < deadline and not signals.received:
        rclpy.spin_once(node, timeout_sec=0.1)
    return int(not answered)


if __name__ == "__main__":
    operator = sys.argv[1].isdecimal()
    sys.exit(run_node("operator", _operate) if operator else run_node("visitor", _visit))
