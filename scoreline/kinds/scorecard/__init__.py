"""A table of points."""
