"""Decision, evaluation, explanation and validation, as plain data."""
