"""Params, errors, tasks, metrics and intervals: what every other folder builds on."""
