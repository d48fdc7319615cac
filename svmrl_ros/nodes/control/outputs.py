"""Everything that the controller publishes."""

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

from svmrl_ros.arrays import Vector
from svmrl_ros.cdr import StateWriter, command_bytes
from svmrl_ros.control.arm_controller import ArmController, Mode
from svmrl_ros.nodes.delivery import publish_surely
from svmrl_ros.nodes.runtime import reliable
from svmrl_ros.nodes.status import ERROR, OK, WARN, Diagnostics

_NOTHING = np.zeros(0)


class Outputs:
    """The command, the reference, the terms and the diagnostics.

    Attributes:
        notice: The last refusal or rejection, until something succeeds.
    """

    def __init__(self, node: Node, arm: ArmController, qos: QoSProfile) -> None:
        self.commands = node.create_publisher(Float64MultiArray, arm.settings.command_topic, qos)
        self.reference = node.create_publisher(JointState, "~/reference", qos)
        self.diagnostics = Diagnostics(node, "svmrl_controller")
        self.notice = ""
        self._node, self._arm = node, arm
        self._terms = [
            (term, node.create_publisher(JointState, f"~/terms/{name}", reliable(10)))
            for name, term in arm.terms.by_name.items()
        ]
        self._watched = self._terms[:0]
        self._state_message = StateWriter(arm.model.joints)
        self._steps = 0
        self._seconds = 0.0
        self._longest = 0.0

    def send_command(self, command: Vector) -> None:
        """Publish a command."""
        publish_surely(self.commands, command_bytes(command))

    def send_reference(self) -> None:
        """Publish the last step's reference with its command, and the terms that are watched."""
        arm, message = self._arm, self._state_message
        stamp, (position, velocity, _) = self._stamp(), arm.reference
        raw = message.write(stamp, arm.states.as_reported(position), velocity, arm.torque)
        publish_surely(self.reference, raw)
        for term, publisher in self._watched:
            publisher.publish(message.write(stamp, _NOTHING, _NOTHING, term.torque))

    def count_step(self, seconds: float) -> None:
        """Note how long a step took, learning included."""
        self._steps += 1
        self._seconds += seconds
        self._longest = max(self._longest, seconds)

    def send_diagnostics(self, warning: str = "", guard_pid: int = 0, effort: str = "") -> None:
        """Publish the status, and look who watches the terms.

        Args:
            effort: The state of the driver's effort controller, if that is known.
        """
        arm, supervisor, spring = (
            self._arm,
            self._arm.terms.supervisor,
            self._arm.compliance.impedance,
        )
        mode = "guiding" if arm.guiding else arm.mode.value
        self._watched = [pair for pair in self._terms if pair[1].get_subscription_count()]
        trouble = f"learned terms: {supervisor.status}" if supervisor.status != "ok" else ""
        buzz = arm.oscillation and f"oscillation of {arm.oscillation}, so the gains were lowered"
        notes = str(arm.reason or ""), self.notice, warning, arm.states.notice, trouble, buzz
        reason = "; ".join(filter(None, notes))
        error = 0.0 if arm.mode is Mode.INACTIVE else np.abs(arm.terms.observation.error).max()
        self.diagnostics.publish(
            self._stamp(),
            ERROR if arm.reason else WARN if reason else OK,
            f"{mode}: {reason}" if reason else mode,
            {
                "mode": mode,
                "reason": reason,
                "error": f"{error:.3g}",
                "dictionary_size": arm.terms.dictionary_size,
                "supervisor": supervisor.status,
                "learned_share": f"{supervisor.share:.2f}",
                "step_time": f"{self._seconds / max(self._steps, 1):.3g}",
                "max_step_time": f"{self._longest:.3g}",
                "missed_states": arm.timeline.missed_states,
                "skipped_states": arm.states.skipped,
                "skipped_learning": arm.skipped_learning,
                "oscillation": arm.oscillation,
                "gains": arm.terms.tuner.summary() if arm.terms.tuner else "",
                "impedance": arm.compliance.settings.mode,
                "stiffness_share": f"{spring.capped:.2f}" if spring else "",
                "breaks": arm.breaks,
                "effort_controller": effort,
                "guard_pid": guard_pid,
            },
        )
        self._steps, self._seconds, self._longest = 0, 0.0, 0.0

    def _stamp(self) -> int:
        latest = self._arm.states.latest
        return latest.stamp if latest else self._node.get_clock().now().nanoseconds
