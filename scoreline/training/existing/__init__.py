"""A model file as a candidate: replayed on the study's rows, and perhaps recalibrated."""
