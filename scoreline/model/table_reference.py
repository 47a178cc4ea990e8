"""What training saw of each related table, and the tests that hold later cases against it.

Each case passes or fails each test, going by its own rows. Thin files fail some in any honest
batch, so a table is judged by the share of cases that pass, beside that share in training.
"""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from scoreline.core.inputs import Columns, array_of
from scoreline.core.stored import Stored
from scoreline.features.history import History, gauge_name
from scoreline.features.related.tables import RelatedTable

# The tests of a table's rows. Each column that is made from it has one too, under its own name.
PRESENT, FRESH, DISTINCT = "_present", "_fresh", "_distinct"
ENOUGH, NOT_TOO_MANY = "_enough", "_not_too_many"
# So many times more rows a case than usual, or fewer, is far off.
ROWS_RATIO = 2


class TableReference(Stored):
    """The typical figures are medians over the latest training cases that had rows."""

    # Rows in the longest window that the study reads, and the age of the oldest row of all.
    rows: float = Field(0, ge=0)
    oldest: float = Field(0, ge=0)
    # Rows for each time that has any. A table that was loaded twice has twice as many.
    rows_a_time: float = Field(1, ge=1)
    # A case's newest row is fresh up to this age, in days or in the periods of the time column.
    fresh: float = Field(0, ge=0)
    # For columns made from the table: the least and most that are of a usual size, sign aside.
    sizes: dict[str, tuple[float, float | None]] = {}
    # By test, the share of training cases that passed. Tests that too few passed are left out.
    shares: dict[str, Annotated[float, Field(gt=0, le=1)]] = {}

    def tests(self, history: History, table: RelatedTable, cases: Columns) -> dict[str, np.ndarray]:
        """For each test, (cases,): 1 for a pass, 0 for a failure, and NaN where it cannot apply.

        `cases` hold the table's gauges, and the columns that are made from it.
        """
        if table.joins_cases:
            known = [pd.notna(array_of(cases[name])) for name in table.added_names]
            present = np.logical_or.reduce(known)
            return {PRESENT: present.astype(float), **self._of_sizes(cases, present)}
        if table.kind == "lookup":
            rows, found = gauge(cases, str(table.parent), "rows"), gauge(cases, table.name, "found")
            return {PRESENT: _among(rows > 0, found >= 0.9 * rows)}
        rows, window, times, oldest, newest = (
            gauge(cases, table.name, name)
            for name in ("rows", "window", "times", "oldest", "newest")
        )
        # Where rows seldom share a time, a few more that do are repeats. Where they often do, a
        # busier year gives more, so only about twice as many tell.
        most_a_time = self.rows_a_time * min(1.1 * self.rows_a_time, 1.9)
        # Rows pile up as time passes, so an older file may be that much thicker.
        most = ROWS_RATIO * self.rows * np.maximum(1, oldest / (self.oldest or np.inf))
        return {
            PRESENT: (rows > 0).astype(float),
            FRESH: _among(rows > 0, newest <= self.fresh),
            DISTINCT: _among(rows > 0, rows <= most_a_time * times),
            ENOUGH: _among(window > 0, window >= self.rows / ROWS_RATIO),
            NOT_TOO_MANY: _among(window > 0, window <= most),
            **self._of_sizes(cases, window > 0),
        }

    def _of_sizes(self, cases: Columns, has_rows: np.ndarray) -> dict[str, np.ndarray]:
        tests = {}
        for name in filter(cases.__contains__, self.sizes):
            sizes, (least, most) = sizes_of(cases[name]), self.sizes[name]
            tests[name] = _among(has_rows, (sizes > least) & (sizes <= (most or np.inf)))
        return tests


def is_joined(table: RelatedTable, cases: Columns) -> bool:
    """Whether the cases hold all that the tests read. Links have no tests of their own."""
    if table.joins_cases:
        return bool(table.added) and all(n in cases for n in [*table.added_names, *table.other_key])
    return gauge_name(table.name, "found" if table.kind == "lookup" else "newest") in cases


def gauge(cases: Columns, table: str, name: str) -> np.ndarray:
    return np.asarray(array_of(cases[gauge_name(table, name)]), dtype=float)


def sizes_of(column: object) -> np.ndarray:
    """Numbers without their signs, and 1 for any other value. Blanks are 0."""
    values = array_of(column)
    if values.dtype.kind != "f":
        return pd.notna(values).astype(float)
    return np.nan_to_num(np.abs(np.asarray(values)))


def latest_quarter(history: History, cases: Columns, size: int) -> np.ndarray:
    """(cases,): true for the latest quarter of them by time; for all, where they have no time."""
    if history.time not in cases:
        return np.ones(size, dtype=bool)
    return (pd.Series(array_of(cases[history.time])).rank(method="max", pct=True) > 0.75).to_numpy()


def _among(applies: np.ndarray, passes: np.ndarray) -> np.ndarray:
    return np.where(applies, passes, np.nan)
