"""The topics, the service and the parameters of contact, impedance control and hand guiding."""

from collections.abc import Callable, Sequence

import numpy as np
from geometry_msgs.msg import Inertia, WrenchStamped
from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from std_srvs.srv import SetBool

from svmrl_ros.cdr import StateWriter, stamped_bytes
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.errors import CallOrderError, InputError
from svmrl_ros.nodes.control.mixed_inbox import MixedInbox
from svmrl_ros.nodes.parameters import plain_value
from svmrl_ros.nodes.runtime import Every

IMPEDANCE = "impedance."
# Just short of 20 ms, so that states with a little jitter still give 50 Hz.
PERIOD_SECONDS = 0.0195
_NOTHING = np.zeros(0)


class TouchInterface:
    """`~/external_torque`, `~/external_wrench`, `~/payload`, `~/guide` and `impedance.*`.

    Args:
        notify: Is told why a payload was rejected, or nothing when one is accepted.
    """

    def __init__(
        self, node: Node, arm: ArmController, qos: QoSProfile, notify: Callable[[str], None]
    ) -> None:
        self._arm, self._notify = arm, notify
        self._torque = node.create_publisher(JointState, "~/external_torque", qos)
        self._wrench = node.create_publisher(WrenchStamped, "~/external_wrench", qos)
        self._payloads = MixedInbox(node, Inertia, "~/payload")
        self._torque_message = StateWriter(arm.model.joints)
        self._send, self._listen = Every(PERIOD_SECONDS, lambda: arm.time), Every(PERIOD_SECONDS)
        self._sent: object = None
        node.create_service(SetBool, "~/guide", self._on_guide)
        node.add_on_set_parameters_callback(self._on_parameters)

    def poll(self) -> None:
        """Publish the estimate if it is due and somebody listens, or else take in a payload."""
        evidence = self._arm.touch.estimate.evidence
        # An estimate is sent in a step after the one that it has made long.
        if evidence is not None and evidence is self._sent and self._send.due():
            self._publish()
        elif self._listen.due():
            for raw in self._payloads.take_all():
                self._on_payload(deserialize_message(raw, Inertia))
        self._sent = evidence

    def _publish(self) -> None:
        arm = self._arm
        stamp = arm.timeline.sample.stamp
        if self._torque.get_subscription_count():
            torque = arm.external_torque
            self._torque.publish(self._torque_message.write(stamp, _NOTHING, _NOTHING, torque))
        if self._wrench.get_subscription_count():
            pose, _ = arm.model.link_motion(arm.model.tool, arm.touch.estimate.position)
            wrench = arm.external_wrench.reshape(2, 3).dot(pose.rotation)
            self._wrench.publish(stamped_bytes(stamp, arm.model.tool, wrench))

    def _on_payload(self, part: Inertia) -> None:
        inertia = part.ixx, part.ixy, part.ixz, part.iyy, part.iyz, part.izz
        try:
            self._arm.set_payload(part.m, (part.com.x, part.com.y, part.com.z), inertia)
        except InputError as error:
            self._notify(f"Payload rejected: {error}")
        else:
            self._notify("")

    def _on_guide(self, request: SetBool.Request, response: SetBool.Response) -> SetBool.Response:
        try:
            self._arm.guide(request.data)
        except (InputError, CallOrderError) as error:
            response.message = str(error)
        else:
            response.success, response.message = True, "guiding" if request.data else "not guiding"
        return response

    def _on_parameters(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        ours = (parameter for parameter in parameters if parameter.name.startswith(IMPEDANCE))
        changes = {p.name.removeprefix(IMPEDANCE): plain_value(p) for p in ours}
        try:
            if changes:
                self._arm.set_impedance(**changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
