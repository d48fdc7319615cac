"""The arm: its description, rigid-body model, limits and joint state."""
