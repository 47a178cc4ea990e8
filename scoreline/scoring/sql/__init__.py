"""A model file as one SQL query."""
