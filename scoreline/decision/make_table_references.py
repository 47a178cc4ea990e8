"""Describe the training cases' related rows, for later tables to be compared with."""

import math

import numpy as np
import pandas as pd

from scoreline.features.history import History
from scoreline.features.history_entry import Summary
from scoreline.features.related.related_table import RelatedTable
from scoreline.features.spans import DAY
from scoreline.model.table_reference import (
    ENOUGH,
    NOT_TOO_MANY,
    PRESENT,
    TableReference,
    gauge,
    is_joined,
    latest_quarter,
    sizes_of,
)
from scoreline.splitting.rows import Rows

# Twice the usual least cell, since a share that rests on fewer is too unsure to stop a batch.
_FEWEST_PEOPLE = 10
# Holidays leave a table so many days without a row, and a shorter window sees only a quiet night.
_WEEK = 7
# A column's usual sizes reach so many times below and above the middle half of training's.
_SIZE_RATIO = 5
_WITHOUT_UNIT = ("count", "distinct", "trend", "days_since_first", "days_since_last")


def make_table_references(history: History, rows: Rows) -> dict[str, TableReference]:
    """`history` is the model's own, and `rows` are the training rows."""
    people = np.arange(len(rows)) if rows.groups is None else rows.groups
    cases = _TrainingCases(history, rows.frame, people)
    return {t.name: cases.reference(t) for t in history.related if is_joined(t, rows.frame)}


class _TrainingCases:
    def __init__(self, history: History, frame: pd.DataFrame, people: np.ndarray) -> None:
        self._history, self._frame, self._people = history, frame, people
        self._latest = latest_quarter(history, frame, len(frame))

    def reference(self, table: RelatedTable) -> TableReference:
        usual = TableReference(sizes=self._sizes(table), **self._typical(table))
        tests = usual.tests(self._history, table, self._frame)
        if table.kind == "events":
            # A batch may honestly bring only the rows of the longest window.
            tests[PRESENT] = (gauge(self._frame, table.name, "window") > 0).astype(float)
            if self._longest_days(table) < _WEEK:
                del tests[ENOUGH], tests[NOT_TOO_MANY]
        shares = {test: share for test, passes in tests.items() if (share := self._share(passes))}
        return usual.model_copy(update={"shares": shares})

    def _share(self, passes: np.ndarray) -> float:
        """Of all the cases or of the latest, whichever is lower. 0 where too few passed."""
        parts = (part for part in (self._latest, True) if self._are_many((passes >= 0) & part))
        shares = [np.nanmean(np.where(part, passes, np.nan)) for part in parts]
        return _rounded(float(min(shares)), 2) if self._are_many(passes == 1) else 0

    def _typical(self, table: RelatedTable) -> dict:
        if table.kind != "events":
            return {}
        rows, window, times, oldest, newest = (
            gauge(self._frame, table.name, name)
            for name in ("rows", "window", "times", "oldest", "newest")
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            spacing, rows_a_time = (oldest - newest) / (times - 1), rows / times
        # Monthly statements are fresh for a whole month, on whichever day the cases fall.
        until_next = self._quantile(newest, 0.05) + 1.1 * self._quantile(spacing, 0.5)
        least = _WEEK if self._history.time_type == "date" else 0
        return {
            "rows": _rounded(self._quantile(np.where(window > 0, window, np.nan), 0.5), 2),
            "oldest": _rounded(self._quantile(oldest, 0.5), 2),
            "rows_a_time": max(_rounded(self._quantile(rows_a_time, 0.5), 2), 1),
            "fresh": math.ceil(max(self._quantile(newest, 0.5), until_next, least)),
        }

    def _sizes(self, table: RelatedTable) -> dict[str, tuple[float, float | None]]:
        """A summary over a short window is left out, since it may be empty for a season."""
        least_days = min(self._longest_days(table), 360)
        own = [one for one in self._history.summaries if one.table == table.name]
        has_unit = dict.fromkeys(table.added_names, True)
        has_unit |= {s.name: s.summary not in _WITHOUT_UNIT for s in own if _days(s) >= least_days}
        found: dict[str, tuple[float, float | None]] = {}
        for name in filter(self._frame.__contains__, has_unit):
            sizes = sizes_of(self._frame[name])
            low, high = (self._quantile(np.where(sizes, sizes, np.nan), q) for q in (0.25, 0.75))
            bounds = _rounded(low / _SIZE_RATIO, 1), _rounded(min(high, 1e300) * _SIZE_RATIO, 1)
            found[name] = bounds if has_unit[name] else (0, None)
        return found

    def _longest_days(self, table: RelatedTable) -> float:
        gauges = (one for one in self._history.gauges if one.table == table.name and one.span)
        return max(map(_days, gauges), default=math.inf)

    def _quantile(self, values: np.ndarray, level: float) -> float:
        """Of the latest cases that have a value or, if they are few, of all. 0 if all are few."""
        known = np.isfinite(values)
        parts = (part for part in (known & self._latest, known) if self._are_many(part))
        return next((float(np.quantile(values[part], level)) for part in parts), 0.0)

    def _are_many(self, chosen: np.ndarray) -> bool:
        return len(pd.unique(self._people[chosen])) >= _FEWEST_PEOPLE


def _days(summary: Summary) -> float:
    return summary.span.length / DAY if summary.span else math.inf


def _rounded(number: float, digits: int) -> float:
    """So that no one case's value can be worked back from it."""
    return float(f"{number:.{digits}g}")
