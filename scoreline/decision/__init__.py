"""From out-of-fold predictions to a policy and a model file."""
