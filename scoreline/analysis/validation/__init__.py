"""The checks that `validate` and `monitor` share, and the tables behind them."""
