"""What `init` and `upgrade` do."""
