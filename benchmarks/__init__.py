"""scoreline beside its peers, on the same rows and cores. See docs/benchmarks.md."""
