"""The three stored forms: trees, additive terms and dense layers."""
