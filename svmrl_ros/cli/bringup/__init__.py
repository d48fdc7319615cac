"""Which nodes start with which settings, for `svmrl` and the launch files alike."""
