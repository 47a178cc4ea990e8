"""The leak guard: what a few columns can tell of the outcome, and what may reach a decision."""
