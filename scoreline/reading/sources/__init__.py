"""Where a table comes from: a file, a folder, the web, an object store or a database."""
