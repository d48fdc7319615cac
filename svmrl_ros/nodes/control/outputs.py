"""Everything that the controller publishes."""

from collections.abc import Callable

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from svmrl_ros.arrays import Vector
from svmrl_ros.control.loop import Loop, Mode
from svmrl_ros.nodes.delivery import publish_surely
from svmrl_ros.nodes.messages import Commands, JointStates
from svmrl_ros.nodes.runtime import reliable
from svmrl_ros.nodes.status import ERROR, OK, WARN, Diagnostics

_NOTHING = np.zeros(0)


class Outputs:
    """The command, the reference, the terms and the diagnostics.

    Attributes:
        notice: The last refusal or rejection, until something succeeds.
        missed_states: States that got no command of their own.
        skipped_learning: Steps that left out learning, to be in time for the next state.
    """

    def __init__(self, node: Node, loop: Loop, topic: str, qos: QoSProfile) -> None:
        self.commands = node.create_publisher(Float64MultiArray, topic, qos)
        self.reference = node.create_publisher(JointState, "~/reference", qos)
        self.diagnostics = Diagnostics(node, "svmrl_controller")
        self.notice = ""
        self.missed_states = 0
        self.skipped_learning = 0
        self._loop = loop
        self._terms = [
            (term, node.create_publisher(JointState, f"~/terms/{name}", reliable(10)))
            for name, term in loop.controller.terms.items()
        ]
        self._watched = self._terms[:0]
        self._command_message = Commands()
        self._state_message = JointStates(loop.model.joints)
        self._steps = 0
        self._seconds = 0.0
        self._longest = 0.0

    def send_command(self, command: Vector) -> None:
        """Publish a command."""
        publish_surely(self.commands, self._command_message.filled(command))

    def send_reference(
        self, stamp: int, as_reported: Callable[[Vector], Vector] = np.asarray
    ) -> None:
        """Publish the last step's reference with its command, and the terms that are watched."""
        loop, message = self._loop, self._state_message
        position, velocity, _ = loop.reference
        filled = message.filled(stamp, as_reported(position), velocity, loop.command)
        publish_surely(self.reference, filled)
        for term, publisher in self._watched:
            publisher.publish(message.filled(stamp, _NOTHING, _NOTHING, term.torque))

    def count_step(self, seconds: float) -> None:
        """Note how long a step took, learning included."""
        self._steps += 1
        self._seconds += seconds
        self._longest = max(self._longest, seconds)

    def send_diagnostics(self, stamp: int, skipped_states: int = 0) -> None:
        """Publish the status, and look who watches the terms."""
        loop, controller = self._loop, self._loop.controller
        self._watched = [pair for pair in self._terms if pair[1].get_subscription_count()]
        supervisor = controller.supervisor.status
        trouble = f"learned terms: {supervisor}" if supervisor != "ok" else ""
        reason = "; ".join(filter(None, (loop.reason, self.notice, trouble)))
        error = 0.0 if loop.mode is Mode.INACTIVE else np.abs(controller.observation.error).max()
        self.diagnostics.publish(
            stamp,
            ERROR if loop.reason else WARN if reason else OK,
            f"{loop.mode.value}: {reason}" if reason else loop.mode.value,
            {
                "mode": loop.mode.value,
                "reason": reason,
                "error": f"{error:.3g}",
                "dictionary_size": controller.dictionary_size,
                "supervisor": supervisor,
                "learned_share": f"{controller.supervisor.share:.2f}",
                "step_time": f"{self._seconds / max(self._steps, 1):.3g}",
                "max_step_time": f"{self._longest:.3g}",
                "missed_states": self.missed_states,
                "skipped_states": skipped_states,
                "skipped_learning": self.skipped_learning,
            },
        )
        self._steps, self._seconds, self._longest = 0, 0.0, 0.0
