"""Controllers, and the loop that keeps them safe. Nothing here imports ROS."""
