"""rosbag2 folders: writing one that survives a kill, and reading any, whole or not."""
