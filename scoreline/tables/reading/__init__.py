"""From a file as someone saved it to a typed table, and the same reading again when scoring."""
