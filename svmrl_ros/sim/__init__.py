"""Plants, their imperfections, the simulated driver, and the closed loop in one process."""
