"""Kernel machines that learn one sample at a time. They know no robot."""
