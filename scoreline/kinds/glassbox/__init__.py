"""Shallow boosting, stored as a few tables."""
