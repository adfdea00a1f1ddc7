"""A fit, and the conclusions drawn from it."""
