"""The sections of the report: each turns a study's results into blocks of a page."""
