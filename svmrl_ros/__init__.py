"""Online kernel learning for robot arms and discrete tasks, on ROS 2."""
