"""The topics that the recorder records."""

from typing import NamedTuple


class RecordedTopic(NamedTuple):
    """A topic that the recorder subscribes to.

    Attributes:
        role: What it is to a report, whatever name it is remapped to.
        name: Its relative name.
        latched: Its publisher keeps the last message for subscribers that come later.
        copy: The topic on which the controller repeats it, and to which the recorder listens in
            its place. `ros2 topic pub --once` would else take the recorder for the controller.
    """

    role: str
    name: str
    message_type: str
    latched: bool = False
    copy: str = ""


STATES = RecordedTopic("states", "joint_states", "sensor_msgs/msg/JointState")
COMMANDS = RecordedTopic("commands", "effort_controller/commands", "std_msgs/msg/Float64MultiArray")
REFERENCE = RecordedTopic("reference", "svmrl_controller/reference", "sensor_msgs/msg/JointState")
TRAJECTORY = RecordedTopic(
    "trajectory",
    "svmrl_controller/joint_trajectory",
    "trajectory_msgs/msg/JointTrajectory",
    copy="svmrl_controller/received_trajectory",
)
DIAGNOSTICS = RecordedTopic("diagnostics", "diagnostics", "diagnostic_msgs/msg/DiagnosticArray")
DESCRIPTION = RecordedTopic("description", "robot_description", "std_msgs/msg/String", True)
GUARD = RecordedTopic("guard", "svmrl_guard/engaged", "std_msgs/msg/Bool", True)
EXTERNAL_TORQUE = RecordedTopic(
    "external_torque", "svmrl_controller/external_torque", "sensor_msgs/msg/JointState"
)
EXTERNAL_WRENCH = RecordedTopic(
    "external_wrench", "svmrl_controller/external_wrench", "geometry_msgs/msg/WrenchStamped"
)

EPISODE_STEPS = RecordedTopic("episode_steps", "svm_a2c/episode_steps", "std_msgs/msg/Int64")
EPISODE_RETURN = RecordedTopic("episode_return", "svm_a2c/episode_return", "std_msgs/msg/Float64")
POLICY = RecordedTopic("policy", "svm_a2c/policy", "std_msgs/msg/Int64MultiArray")

TOPICS = {
    "arm": (
        STATES,
        COMMANDS,
        REFERENCE,
        TRAJECTORY,
        DIAGNOSTICS,
        DESCRIPTION,
        GUARD,
        EXTERNAL_TORQUE,
        EXTERNAL_WRENCH,
    ),
    "discrete": (EPISODE_STEPS, EPISODE_RETURN, POLICY),
}


# A simulation keeps to a namespace, so that it can never command a real arm on the same network.
SIM_NAMESPACE = "/sim"
