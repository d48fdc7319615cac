"""The ROS nodes: messages in, one call to the core, messages out."""
