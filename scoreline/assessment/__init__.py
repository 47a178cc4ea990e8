"""Measures and checks of a model, on test rows and on later ones, as typed results."""
