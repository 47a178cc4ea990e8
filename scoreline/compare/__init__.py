"""Two revisions of a study, side by side."""
