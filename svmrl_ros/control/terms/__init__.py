"""The summands of the torque."""
