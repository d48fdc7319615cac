"""The services of a ros2_control controller_manager."""

import importlib.util

from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter

from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.control.switching.manager import (
    CONFIGURE,
    LIST,
    LOAD,
    START_FROM_STATE,
    SWITCH,
    Answer,
    Call,
    Controller,
)
from svmrl_ros.control.switching.switcher import Switcher
from svmrl_ros.nodes.rclpy_internals import PolledClient

# The manager gives up on a switch after this many s, which is before we do.
SWITCH_SECONDS = 2
_FROM_LAST_COMMAND = "set_last_command_interface_value_as_state_on_activation"


class ControllerManager:
    """A `Manager` over ROS. Without controller_manager_msgs, it is never present."""

    def __init__(self, node: Node, name: str) -> None:
        self.name = node.resolve_service_name(name)
        self._node, self._service = node, LIST
        self._parameter_clients: dict[str, PolledClient] = {}
        self._unsent: object = None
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
        if call.service == START_FROM_STATE:
            service = f"{self.name.rpartition('/')[0]}/{call.fields['name']}/{call.service}"
            if service not in self._parameter_clients:
                self._parameter_clients[service] = PolledClient(self._node, SetParameters, service)
            self._client = self._parameter_clients[service]
            off = Parameter(_FROM_LAST_COMMAND, value=False).to_parameter_msg()
            request = SetParameters.Request(parameters=[off])
        else:
            self._client = self._clients[call.service]
            request = self._kinds[call.service].Request(**call.fields)
        if call.service == SWITCH:
            request.strictness, request.activate_asap = request.STRICT, True
            request.timeout.sec = SWITCH_SECONDS
        self._client.forget()
        self._service, self._unsent = call.service, request
        self._send_if_ready()

    def answer(self) -> Answer | None:
        """Return the answer to the last call, once it has come."""
        self._send_if_ready()
        if (response := self._client.response()) is None:
            return None
        if self._service != LIST:
            return Answer(getattr(response, "ok", True), getattr(response, "message", ""))
        controllers = [
            Controller(c.name, c.state, c.claimed_interfaces, c.required_command_interfaces, c.type)
            for c in response.controller
        ]
        return Answer(True, "", controllers)

    def _send_if_ready(self) -> None:
        if self._unsent is not None and self._client.ready:
            self._client.send(self._unsent)
            self._unsent = None

    def switcher(self, arm: ArmController, topic: str) -> Switcher:
        """Return the switcher for the controller whose commands have this full topic name."""
        return Switcher(self, topic.split("/")[-2] or topic, arm.model, arm.settings.switching)
