"""Columns computed from other columns and from earlier rows."""
