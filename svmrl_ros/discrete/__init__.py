"""SVM-A2C and its baselines, for tasks with discrete states and actions."""
