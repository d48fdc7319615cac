"""The topic `~/controller_state`, and a goal's feedback, which holds the same."""

from array import array
from typing import Any

from control_msgs.msg import JointTrajectoryControllerState
from rclpy.node import Node

from svmrl_ros.control.arm_controller import ArmController, Mode
from svmrl_ros.nodes.messages import set_time
from svmrl_ros.nodes.runtime import Every, reliable

# Just short of 20 ms, so that states with a little jitter still give 50 Hz.
PERIOD_SECONDS = 0.0195


class ControllerState:
    """The reference, the measured state and their difference, as joint_trajectory_controller's."""

    def __init__(self, node: Node, arm: ArmController) -> None:
        kind = JointTrajectoryControllerState
        self._arm, self._message = arm, kind()
        self._publisher = node.create_publisher(kind, "~/controller_state", reliable(10))
        self._due = Every(PERIOD_SECONDS, lambda: arm.time)
        message = self._message
        # Humble has each of the first two under two names, and later releases have the factor.
        if hasattr(message, "desired"):
            message.desired, message.actual = message.reference, message.feedback
        if hasattr(message, "speed_scaling_factor"):
            message.speed_scaling_factor = 1.0

    def poll(self) -> None:
        """Publish the last step, if one is due and somebody listens."""
        message, arm = self._message, self._arm
        if (
            self._due.due()
            and arm.mode is not Mode.INACTIVE
            and self._publisher.get_subscription_count()
        ):
            self._fill(message, message.reference, message.feedback)
            message.output.effort = array("d", arm.torque.tobytes())
            self._publisher.publish(message)

    def fill_feedback(self, feedback: Any, seconds: float) -> None:
        """Write the last step into a goal's feedback, this long after the goal's start."""
        self._fill(feedback, feedback.desired, feedback.actual)
        for point in (feedback.desired, feedback.actual):
            set_time(point.time_from_start, round(seconds * 1e9))

    def _fill(self, message: Any, desired: Any, actual: Any) -> None:
        arm = self._arm
        reference, state = arm.reference, arm.terms.observation.state
        set_time(message.header.stamp, arm.timeline.sample.stamp)
        if not message.joint_names:
            message.joint_names = list(arm.model.joints)
        for point, position, velocity in (
            (desired, arm.states.as_reported(reference.position), reference.velocity),
            (actual, arm.states.as_reported(state.position), state.velocity),
            (
                message.error,
                reference.position - state.position,
                reference.velocity - state.velocity,
            ),
        ):
            point.positions = array("d", position.tobytes())
            point.velocities = array("d", velocity.tobytes())
        desired.accelerations = array("d", reference.acceleration.tobytes())
