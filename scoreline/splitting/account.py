"""metrics/data.json: where every row went, and what became of every column."""

from typing import Any

import numpy as np

from scoreline.splitting.rows import Rows


def data_account(
    cleaning: dict[str, Any], splitting: dict[str, Any], train: Rows, findings: dict[str, Any]
) -> dict[str, Any]:
    """Rows read = rows used + rows set aside."""
    set_aside = cleaning["set_aside"] | splitting["set_aside"]
    rows = {
        "read": cleaning["rows_read"],
        "set_aside": {reason: count for reason, count in set_aside.items() if count},
        "used": splitting["train"] + splitting["test"],
        "train": splitting["train"],
        "test": splitting["test"],
    }
    return {
        "rows": rows,
        "training_outcomes": _outcomes(train),
        **findings,
        "layout": cleaning["layout"],
        "columns": cleaning["columns"],
    }


def _outcomes(train: Rows) -> dict[str, Any]:
    y = train.y
    if train.task.classifies:
        return {name: int((y == label).sum()) for label, name in enumerate(train.task.classes)}
    return {"min": y.min(), "median": np.median(y), "mean": y.mean(), "max": y.max()}
