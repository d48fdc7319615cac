"""What must be true of a driver before the controller sends it anything."""

import time

from rcl_interfaces.srv import GetParameters
from rclpy.node import Node

from svmrl_ros.arrays import Vector
from svmrl_ros.control.safety.handover import Handover, Phase
from svmrl_ros.nodes.driver_input import HeardCommands
from svmrl_ros.nodes.rclpy_internals import PolledClient

# Somebody is still commanding the arm if a command is at most this old, in s.
QUIET_SECONDS = 0.5
# Other nodes take about this long to show up in the graph, and to answer.
DISCOVERY_SECONDS = 1.0
_OUR_NODES = ("svmrl_guard", "recorder")


class ActivationChecks:
    """Looks at the ROS graph, without ever waiting for it.

    Attributes:
        others: The commands on the driver's topic, which must be listened to while we send none.
    """

    def __init__(self, node: Node, topic: str, handover: Handover) -> None:
        self._node, self._topic, self._handover = node, topic, handover
        self._joints = handover.arm.model.joints
        self.others = HeardCommands(node, topic, len(self._joints))
        self._started = time.monotonic()
        self._clients: dict[str, PolledClient] = {}
        self._asked: dict[str, float] = {}
        self._answers: dict[str, tuple[str, ...]] = {}

    def begin(self) -> None:
        """Forget earlier answers, since the driver may have been set up anew."""
        self._asked, self._answers = {}, {}
        for client in self._clients.values():
            client.forget()

    def refusal_reason(self) -> str:
        """Say what stands against activation at this moment, if anything."""
        if time.monotonic() - self._started < DISCOVERY_SECONDS:
            return "the ROS graph is still being discovered"
        return self._other_publisher() or self._wrong_joints()

    def acting(self) -> Vector | None:
        """Return the command that another publisher has just left on the motors, if any."""
        recent = time.monotonic() - self.others.heard_at < 2 * QUIET_SECONDS
        return self.others.last if recent else None

    def driver_listens(self) -> bool:
        """Tell whether a node that is not ours subscribes to the commands."""
        return bool(self._listeners())

    def _listeners(self) -> set[str]:
        return {
            f"{info.node_namespace.rstrip('/')}/{info.node_name}"
            for info in self._node.get_subscriptions_info_by_topic(self._topic)
            if info.node_name not in (*_OUR_NODES, self._node.get_name())
        }

    def _other_publisher(self) -> str:
        ours = self._node.get_name()
        names = [info.node_name for info in self._node.get_publishers_info_by_topic(self._topic)]
        # The controller that a guard has taken over from is dead or silent, but still in the graph.
        if self._handover.phase is not Phase.COMMANDING and not self._handover.holding_guard():
            if names.count(ours) > 1:
                return f"another publisher, a second {ours}, is on {self._topic}"
            if time.monotonic() - self.others.heard_at < QUIET_SECONDS:
                return f"another publisher is sending commands on {self._topic}"
        for name in set(names) - {ours, "svmrl_guard"}:
            return f"another publisher, the node {name}, is on {self._topic}"
        return ""

    def _wrong_joints(self) -> str:
        for driver in self._drivers():
            self._inquire(driver)
            theirs = self._answers.get(driver)
            if theirs is None and time.monotonic() - self._asked[driver] < DISCOVERY_SECONDS:
                return f"{driver} has not yet said which joints it has"
            if theirs and theirs != self._joints:
                return (
                    f"the joints of {driver} are [{', '.join(theirs)}], but ours are "
                    f"[{', '.join(self._joints)}]. Set joints to the driver's, in its order"
                )
        return ""

    def _drivers(self) -> list[str]:
        """Return the nodes that take our commands, or own their topic, and have parameters."""
        names = {self._topic.rpartition("/")[0]} | self._listeners()
        services = {name for name, _ in self._node.get_service_names_and_types()}
        return sorted(name for name in names if f"{name}/get_parameters" in services)

    def _inquire(self, driver: str) -> None:
        # Activation runs inside a service callback, so no executor can fetch the answer for it.
        if driver not in self._clients:
            self._clients[driver] = PolledClient(
                self._node, GetParameters, f"{driver}/get_parameters"
            )
        client = self._clients[driver]
        self._asked.setdefault(driver, time.monotonic())
        if (response := client.response()) is not None:
            values = response.values
            self._answers[driver] = tuple(values[0].string_array_value) if values else ()
        # A first request can be lost while the service has yet to discover us.
        if driver not in self._answers and client.ready:
            client.send(GetParameters.Request(names=["joints"]))
