"""`scoreline score`, in this process."""

import pandas as pd

from scoreline.cli.main import app


def scored(model, source, out, *options):
    app(["score", *map(str, [model, source, "-o", out, *options])], standalone_mode=False)
    if str(out).endswith(".csv"):
        return pd.read_csv(out, dtype=dict.fromkeys(["id", "warning", "model"], str)).fillna(
            {"warning": ""}
        )
    return pd.read_parquet(out) if str(out).endswith(".parquet") else None
