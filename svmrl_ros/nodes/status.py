"""Telling people what a node does: on the terminal and on /diagnostics."""

import inspect
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from svmrl_ros.nodes.messages import set_time
from svmrl_ros.nodes.runtime import reliable

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Log:
    """Logs from a thread of its own, so that a blocked terminal never blocks a control loop."""

    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._thread = ThreadPoolExecutor(1)
        # rclpy's first message makes `inspect` index every module, which takes a tenth of a second.
        inspect.stack()

    # rclpy ties a severity to the line that first logs, so each has a line of its own.
    def info(self, text: str) -> None:
        """Log news."""
        self._thread.submit(lambda: self._logger.info(text))

    def warn(self, text: str) -> None:
        """Log trouble."""
        self._thread.submit(lambda: self._logger.warning(text))

    def close(self) -> None:
        """Wait until everything is written."""
        self._thread.shutdown()


class Diagnostics:
    """Publishes one named status."""

    def __init__(self, node: Node, name: str) -> None:
        self.publisher = node.create_publisher(DiagnosticArray, "diagnostics", reliable(1000))
        self._name = name

    def publish(self, stamp: int, level: bytes, text: str, values: Mapping[str, object]) -> None:
        """Send the status, with the process id added for `chrt`."""
        status = DiagnosticStatus(level=level, name=self._name, message=text)
        entries = {**values, "pid": os.getpid()}
        status.values = [KeyValue(key=key, value=str(value)) for key, value in entries.items()]
        message = DiagnosticArray(status=[status])
        set_time(message.header.stamp, stamp)
        self.publisher.publish(message)


def hand_back_advice(node: Node) -> str:
    """Say how to end a node that holds an arm."""
    return (
        "Ending this now would drop the arm. First hand the arm back to another controller:\n"
        "  ros2 control switch_controllers --deactivate <effort controller> --activate <other>\n"
        "or put it on its brakes. Then press Ctrl-C again, or call\n"
        f"  ros2 service call {node.get_fully_qualified_name()}/release std_srvs/srv/Trigger"
    )
