"""Review through git: read two revisions of a study, and write what changed as Markdown."""
