"""The model file and its uses: scoring, SQL and monitoring."""
