"""Later cases, held against what a model remembers of training."""
