"""A sense of touch without a force sensor: contact, impedance and hand guiding."""
