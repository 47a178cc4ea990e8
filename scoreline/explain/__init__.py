"""Why the models predict what they do, as plain data."""
