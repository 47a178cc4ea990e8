"""All that a model file holds."""
