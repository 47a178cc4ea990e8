"""Outcomes, splits, the choice of inputs and the leak guard."""
