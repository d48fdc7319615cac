"""The learned feed-forward of `krls_ff`: a slow kernel model, and a quick observer beside it."""
