"""Users' SQL: parsed once into checked steps, which any of three databases can run."""
