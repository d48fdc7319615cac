"""Telling people what a node does: on the terminal and on /diagnostics."""

import os
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.logging import LoggingSeverity
from rclpy.node import Node

from svmrl_ros.nodes.messages import set_time
from svmrl_ros.nodes.rclpy_internals import write_log
from svmrl_ros.nodes.runtime import reliable
from svmrl_ros.priority import present_priority

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Log:
    """Logs to the console and to /rosout. In a node that holds an arm, that never waits."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def info(self, text: str) -> None:
        """Log news."""
        write_log(self._node, LoggingSeverity.INFO, text)

    def warn(self, text: str) -> None:
        """Log trouble."""
        write_log(self._node, LoggingSeverity.WARN, text)


class Diagnostics:
    """Publishes one named status."""

    def __init__(self, node: Node, name: str) -> None:
        self.publisher = node.create_publisher(DiagnosticArray, "diagnostics", reliable(1000))
        self._name = name

    def publish(self, stamp: int, level: bytes, text: str, values: Mapping[str, object]) -> None:
        """Send the status, with the process's id and priority added."""
        status = DiagnosticStatus(level=level, name=self._name, message=text)
        priority = f"real-time {number}" if (number := present_priority()) else "normal"
        entries = {**values, "pid": os.getpid(), "priority": priority}
        status.values = [KeyValue(key=key, value=str(value)) for key, value in entries.items()]
        message = DiagnosticArray(status=[status])
        set_time(message.header.stamp, stamp)
        self.publisher.publish(message)


def namesake_refusal(node: Node, command_topic: str) -> str:
    """Say why a call to `~/release` is refused, if another arm's node would get it too."""
    ours = node.get_namespace(), node.get_name()
    shared = any(
        (info.node_namespace, info.node_name) == ours
        for topic, kinds in node.get_topic_names_and_types()
        if topic != command_topic and "std_msgs/msg/Float64MultiArray" in kinds
        for info in node.get_publishers_info_by_topic(topic)
    )
    return shared * (
        f"another arm's {node.get_name()} has the same name, so this call would drop both arms. "
        f"Press Ctrl-C twice in this one's terminal, or send SIGINT twice to process {os.getpid()}."
    )


def hand_back_advice(node: Node, command_topic: str) -> str:
    """Say how to end a node that holds an arm."""
    call = (
        ", or call\n"
        f"  ros2 service call {node.get_fully_qualified_name()}/release std_srvs/srv/Trigger"
    )
    return (
        "Ending this now would drop the arm. First hand the arm back to another controller:\n"
        "  ros2 control switch_controllers --strict --deactivate <effort controller> "
        "--activate <other>\n"
        "or put it on its brakes. Then press Ctrl-C again"
    ) + ("." if namesake_refusal(node, command_topic) else call)
