"""A study's folder, and the fingerprints of its stages."""
