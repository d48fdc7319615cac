"""Learning an arm from a log of its motion and torque, with the controller's own model."""
