"""Outcomes, splits and the choice of inputs."""
