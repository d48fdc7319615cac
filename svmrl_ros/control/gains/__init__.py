"""The gains of the PD loop: their shape, how they are found, and when they are lowered."""
