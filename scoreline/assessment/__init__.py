"""Measuring and checking models, for `evaluate`, `validate` and `monitor`: data, and no text."""
