"""Taking the arm from the controllers of a ros2_control driver, and handing it back."""
