"""What `init` makes of related tables: their keys, their times and the summaries to propose."""
