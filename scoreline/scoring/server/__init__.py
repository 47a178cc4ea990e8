"""`scoreline serve`: the scorer over HTTP."""
