"""A run's folder: bag, metrics, checkpoint and report."""
