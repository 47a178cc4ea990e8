"""Model kinds, their stored forms, cross-validation, search and blending."""
