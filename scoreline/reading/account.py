"""What reading did to a file: its layout, the rows set aside and each column's changes."""

from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.typed_result import Result
from scoreline.reading.doubts import unreadable_note
from scoreline.reading.rules import ColumnType


class ColumnAccount(Result):
    type: ColumnType
    missing_share: float
    changed: dict[str, int]  # how many cells, by reason
    levels: int | None = None
    unit: str | None = None
    decimal: str | None = None  # only where it is a comma
    first: str | None = None  # "day" or "month"
    first_year: int | None = None  # of the hundred that two-digit years lie in, if not the usual
    special: int | None = None  # cells that hold one of columns.special's codes


class Account(Result):
    rows_read: int
    set_aside: dict[str, int] = {}
    layout: dict[str, Any]  # each format has facts of its own
    columns: dict[str, ColumnAccount]

    def unreadable_note(self) -> str:
        changes = self.columns.items()
        return unreadable_note({name: c.changed.get("unreadable", 0) for name, c in changes})


def missing_share(values: Any) -> float:
    return int(np.count_nonzero(pd.isna(values))) / len(values) if len(values) else 0.0
