"""The in-process simulation, and what a run leaves behind."""
