"""The parts of the `svmrl_controller` node."""
