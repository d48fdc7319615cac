"""The services of a ros2_control controller_manager."""

import importlib.util

from rclpy.node import Node

from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.switching.manager import (
    CONFIGURE,
    LIST,
    LOAD,
    SWITCH,
    Answer,
    Call,
    Controller,
)
from svmrl_ros.control.switching.switcher import Switcher
from svmrl_ros.nodes.rclpy_internals import PolledClient

# The manager gives up on a switch after this many s, which is before we do.
SWITCH_SECONDS = 2


class ControllerManager:
    """A `Manager` over ROS. Without controller_manager_msgs, it is never present."""

    def __init__(self, node: Node, name: str) -> None:
        self.name = node.resolve_service_name(name)
        self._node, self._service = node, LIST
        self._kinds = {}
        if importlib.util.find_spec("controller_manager_msgs"):
            from controller_manager_msgs import srv

            self._kinds = {
                LIST: srv.ListControllers,
                LOAD: srv.LoadController,
                CONFIGURE: srv.ConfigureController,
                SWITCH: srv.SwitchController,
            }
        self._clients = {
            service: PolledClient(node, kind, f"{self.name}/{service}")
            for service, kind in self._kinds.items()
        }

    def present(self) -> bool:
        """Tell whether its services have been discovered."""
        return bool(self._clients) and all(client.ready for client in self._clients.values())

    @property
    def callable(self) -> bool:
        """Whether its interfaces are installed."""
        return bool(self._clients)

    def in_graph(self) -> bool:
        """Tell whether it has been heard of, which may be before it is `present`."""
        return f"{self.name}/{SWITCH}" in dict(self._node.get_service_names_and_types())

    def send(self, call: Call) -> None:
        """Make a call, and give up on any earlier one."""
        request = self._kinds[call.service].Request(**call.fields)
        if call.service == SWITCH:
            request.strictness, request.activate_asap = request.STRICT, True
            request.timeout.sec = SWITCH_SECONDS
        self._service, client = call.service, self._clients[call.service]
        client.forget()
        client.send(request)

    def answer(self) -> Answer | None:
        """Return the answer to the last call, once it has come."""
        if (response := self._clients[self._service].response()) is None:
            return None
        if self._service != LIST:
            return Answer(response.ok, getattr(response, "message", ""))
        controllers = [
            Controller(c.name, c.state, c.claimed_interfaces, c.required_command_interfaces)
            for c in response.controller
        ]
        return Answer(True, "", controllers)

    def switcher(self, arm: ArmController, topic: str) -> Switcher:
        """Return the switcher for the controller whose commands have this full topic name."""
        return Switcher(self, topic.split("/")[-2] or topic, arm.model, arm.settings.switching)
