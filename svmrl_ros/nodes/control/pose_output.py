"""Publishing where the tool is."""

from geometry_msgs.msg import PoseStamped
from rclpy.node import Node

from svmrl_ros.cdr import stamped_bytes
from svmrl_ros.control.arm_controller import ArmController
from svmrl_ros.motion.tool_frames import ToolFrames
from svmrl_ros.nodes.runtime import reliable

# Just short of 10 ms, so that states with a little jitter still give 100 Hz.
PERIOD_NANOSECONDS = 9_500_000


class PoseOutput:
    """The topic `~/current_pose`: the measured pose of the tool, in the root link's frame."""

    def __init__(self, node: Node, arm: ArmController) -> None:
        self._publisher = node.create_publisher(PoseStamped, "~/current_pose", reliable(1))
        self._states, self._frames = arm.states, ToolFrames(arm.model)
        self._sent_at = -PERIOD_NANOSECONDS

    def poll(self) -> None:
        """Publish the newest state's pose, if one is due and somebody listens."""
        sample = self._states.latest
        if sample is None or 0 <= sample.time - self._sent_at < PERIOD_NANOSECONDS:
            return
        self._sent_at = sample.time
        if self._publisher.get_subscription_count():
            pose = self._frames.tool_pose(sample.state.position)
            self._publisher.publish(stamped_bytes(sample.stamp, self._frames.root, pose))
