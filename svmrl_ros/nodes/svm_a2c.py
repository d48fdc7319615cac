"""The `svm_a2c` node: trains on a discrete task and publishes its progress."""

from std_msgs.msg import Float64, Int64, Int64MultiArray

# Each carries one message per episode. The names are relative to the node's namespace.
TOPICS = {
    "svm_a2c/episode_steps": Int64,
    "svm_a2c/episode_return": Float64,
    "svm_a2c/policy": Int64MultiArray,
}
