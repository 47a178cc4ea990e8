"""`target.derive`: the outcome, from a case's own row or from related rows after it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from scoreline.core.column_arrays import Columns
from scoreline.core.stored import Stored
from scoreline.features.features import Features
from scoreline.features.history import History
from scoreline.features.related.related_table import RelatedTable
from scoreline.features.spans import DAY, Span
from scoreline.features.sql.program import held

if TYPE_CHECKING:
    from scoreline.features.related.related_rows import RelatedRows

# A column of the featurized table: true for a case whose window has not closed.
WINDOW_OPEN = "_window_open"
# Rows that are fewer than this share, and follow a silence longer than the window, are taken for
# slips or placeholders such as 9999-12-31. They must not make every window look closed.
_STRAY_SHARE = 0.01
# Nor must rows that are dated this long after the last case's window, however many they are.
_FAR_AHEAD = 20 * 365 * DAY


@dataclass(frozen=True)
class Derived:
    # Missing where the window is open, or where the expression gives nothing.
    values: Any
    is_open: np.ndarray
    # The last time that the related rows cover. None for an outcome of the row alone.
    end: float | None = None
    # The cases that have an outcome, though their window closed before the related rows begin.
    too_early: int = 0


class Outcome(Stored):
    # One feature, over the case's columns and the summaries of `later`.
    formula: Features
    later: History
    within: Span | None = None

    @property
    def name(self) -> str:
        return self.formula.names[0]

    @property
    def row_columns(self) -> set[str]:
        """The case's own columns that it is made from."""
        return self.formula.sources([self.name]) - {one.name for one in self.later.summaries}

    @property
    def required(self) -> set[str]:
        """The raw columns that `derive` cannot do without."""
        return self.row_columns - set(self.later.names) | self.later.required

    def derive(self, cases: pd.DataFrame, given: "RelatedRows") -> Derived:
        return self.finish(
            dict(cases.items()) | self.later.computed(cases, given), len(cases), given
        )

    def finish(self, columns: Columns, rows: int, given: "RelatedRows") -> Derived:
        """From columns that hold the summaries, which have just been computed from `given`."""
        values = self.formula.computed(columns, rows)[self.name]
        if self.within is None or not self.later.summaries:
            return Derived(values, np.zeros(rows, bool))
        times = held(columns, self.later.time, self.later.time_type)
        horizon = np.fmax.reduce(times, initial=-np.inf) + self.within.length + _FAR_AHEAD
        tables = [self.later.tables[str(one.table)] for one in self.later.summaries]
        covered = [_covered(table, given, self.within, horizon) for table in tables]
        start, end = max(first for first, _ in covered), min(last for _, last in covered)
        is_open = still_open(times, self.within, end)
        # Without a time there is no window, whatever the expression makes of blanks.
        values[is_open | np.isnan(times)] = np.nan
        if isinstance(values, pd.Categorical):
            values = values.remove_unused_categories()
        too_early = self.within.after(times[~pd.isna(values)]) < start
        return Derived(values, is_open, end, int(too_early.sum()))

    def notes(self, derived: Derived) -> list[str]:
        """Why some cases have no outcome, or one that is in doubt."""
        if derived.end is None:
            return []
        waiting = int(derived.is_open.sum())
        notes = [
            f"{self.name}: the related rows end at {self.time_text(derived.end)}. {waiting:,} "
            f"cases are set aside, since their window of {self.within} has not closed."
        ]
        if blank := int(pd.isna(derived.values).sum()) - waiting:
            notes.append(
                f"{self.name}: {blank:,} more cases have no outcome, as when their window holds no "
                "row. If no row means no event, put the summary in coalesce(…, 0) in target.derive."
            )
        if derived.too_early:
            notes.append(
                f"{self.name}: the window of {derived.too_early:,} cases closed before the related "
                "rows begin, so they count as having no row. If older rows were not kept, those "
                "outcomes are false: leave such cases out with split.where."
            )
        return notes

    def time_text(self, time: float) -> str:
        if not np.isfinite(time):
            return "no time"
        if self.later.time_type == "number":
            return f"{time:.15g}"
        return str(np.datetime64(int(time), "s").astype("datetime64[D]"))


def _covered(
    table: RelatedTable, given: "RelatedRows", window: Span, horizon: float
) -> tuple[float, float]:
    """The first and the last time that a table's rows cover."""
    days = pd.concat(given.calendars[table.name])
    days = days[days["max"] <= horizon]
    if days.empty:
        return -np.inf, -np.inf
    counts = days["size"].to_numpy()
    first = -_last_before_strays(-days["min"].to_numpy(), counts, window)
    last = _last_before_strays(days["max"].to_numpy(), counts, window)
    return first, last + (DAY - 1) * table.daily


def _last_before_strays(times: np.ndarray, counts: np.ndarray, window: Span) -> float:
    order = np.argsort(times)
    later = counts.sum() - np.cumsum(counts[order])[:-1]
    before_strays = (np.diff(times[order]) > window.length) & (later < _STRAY_SHARE * counts.sum())
    return float(times[order][np.append(before_strays, True).argmax()])


def write_outcome(path: Path, outcome: Outcome | None) -> None:
    from scoreline.core.files import write_text

    write_text(path, "null" if outcome is None else outcome.model_dump_json())


def read_outcome(path: Path) -> Outcome | None:
    return TypeAdapter(Outcome | None).validate_json(path.read_bytes())


def still_open(times: np.ndarray, span: Span, end: float) -> np.ndarray:
    """Whether the data ends less than `span` after each time."""
    dated = np.isfinite(times)
    return dated & (span.after(np.where(dated, times, 0)) > end)
