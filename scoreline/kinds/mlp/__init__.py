"""A neural network."""
