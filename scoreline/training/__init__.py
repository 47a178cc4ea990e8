"""Folds, searches, the blend and the choice of a champion."""
