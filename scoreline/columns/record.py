"""One record a column: where it came from, its type, its role, and why."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from scoreline.core.stored import Result

Origin = Literal["file", "lookup", "history", "feature", "derived outcome"]
# The keys under `columns` that keep a column from being an input, each with its role and that
# role in a sentence. Where a column is under several, the first counts.
DECLARED = {
    "id": ("id", "an id"),
    "time": ("time", "the date of the case"),
    "weight": ("weight", "the sample weight"),
    "benchmark": ("benchmark", "a benchmark score"),
    "protected": ("protected", "protected"),
    "exclude": ("excluded", "excluded"),
}
INPUT, LEFT_OUT = "input", "left out"


class ColumnRecord(Result):
    name: str
    origin: Origin
    # number, category, ordered (a category with `columns.order`), date or text.
    type: str
    # input, target, exposure, duration, split, key, a role in DECLARED, or "left out".
    role: str
    # A clause such as "it never varies". An ordinary input needs none.
    why: str


def type_of(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "category"
    return "date" if is_date(column) else "number" if column.dtype.kind in "fiub" else "text"


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "fi"


def is_date(column: pd.Series) -> bool:
    return column.dtype.kind == "M"


def is_whole(column: pd.Series) -> bool:
    if not (is_number(column) and column.notna().any()):
        return False
    return not (np.floor(values := column.to_numpy()) < values).any()


def records_frame(records: Iterable[ColumnRecord]) -> pd.DataFrame:
    """A row a column, by its name."""
    return pd.DataFrame(map(dict, records)).rename(columns={"name": "column"}).set_index("column")
