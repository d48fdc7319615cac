"""The studies behind every figure in the docs."""
