"""Figures and pages. Nothing else draws."""
