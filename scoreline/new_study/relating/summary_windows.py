"""A short and a long window that suit how often a table's rows come, and how far back they go."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoreline.features.compile_history import Sampled
from scoreline.features.related.given_rows import as_arrow
from scoreline.features.related.key_matching import KeyIndex
from scoreline.features.spans import DAY
from scoreline.features.sql.typed_columns import column_type, held

_HOUR = DAY / 24
_WINDOWS = {
    "3 hours": 3 * _HOUR,
    "24 hours": DAY,
    "7 days": 7 * DAY,
    "30 days": 30 * DAY,
    "90 days": 90 * DAY,
    "12 months": 365 * DAY,
    "36 months": 1096 * DAY,
}
# In the short window, most cases that have any rows have one.
_MOST = 0.7
# The long window is this many times the short one.
_LEAST_RATIO, _MOST_RATIO = 2.9, 13
# The table must reach a whole window back for all but this share of the cases. Otherwise a summary
# grows with the calendar, and tells the date rather than the case.
_CUT_SHORT = 0.25


@dataclass(frozen=True)
class Windows:
    # None: all earlier rows.
    long: str | None = None
    short: str | None = None
    # Rows come at a steady beat, as readings and statements do, so their count says nothing.
    is_steady: bool = False
    # Keys appear all along the table, so a key's first row is when it really began.
    sees_starts: bool = True


def choose_windows(
    name: str, tables: Mapping[str, Sampled], cases: pd.DataFrame, time: str, sampled: float
) -> Windows | None:
    """None if hardly a case has an earlier row. `sampled` is the share of the rows at hand."""
    table, kind = tables[name].table, column_type(cases[time])
    ours, theirs, times = _keys_and_times(name, tables, cases, kind)
    ends = held(cases, time, kind)
    known = (ours >= 0) & np.isfinite(ends)
    ours, ends = ours[known], table.cutoffs(ends[known])
    # One sorted number for each row, by its key and then its time, in which to look windows up.
    moments = np.unique(times)
    places = np.sort(theirs * (len(moments) + 1) + np.searchsorted(moments, times))

    def before(bounds: np.ndarray) -> np.ndarray:
        return np.searchsorted(places, ours * (len(moments) + 1) + np.searchsorted(moments, bounds))

    first, last = before(np.full(len(ends), -np.inf)), before(ends)
    if (has_rows := last > first).sum() <= 0.01 * sampled * len(cases):
        return None
    depth = (ends - moments[0])[has_rows]
    began = moments[places[first[has_rows]] % (len(moments) + 1)] - moments[0]
    sees_starts = bool(np.median(began / depth) > 0.25)
    if kind != "date":
        return Windows(sees_starts=sees_starts)
    reach = np.quantile(depth, _CUT_SHORT)
    counts = {
        window: (last - before(ends - length))[has_rows]
        for window, length in _WINDOWS.items()
        if length <= reach and (length > DAY or not table.daily)
    }
    return _suited(counts, (last - first)[has_rows], sampled, sees_starts)


def _suited(
    counts: dict[str, np.ndarray], ever: np.ndarray, sampled: float, sees_starts: bool
) -> Windows:
    filled = [w for w, found in counts.items() if (found == 0).mean() ** (1 / sampled) <= 1 - _MOST]
    for short in filled[:1]:
        longer = [w for w in counts if _LEAST_RATIO < _WINDOWS[w] / _WINDOWS[short] < _MOST_RATIO]
        if longer and counts[longer[-1]].sum() > 1.5 * counts[short].sum():
            low, high = np.quantile(counts[longer[-1]], [0.25, 0.75])
            return Windows(longer[-1], short, bool(high - low < 0.1 * high), sees_starts)
    # Rows are rare, so all of them are needed.
    recent = [w for w, found in counts.items() if 0.05 < found.sum() / ever.sum() < 0.7]
    return Windows(None, recent[-1] if recent else None, sees_starts=sees_starts)


def _keys_and_times(
    name: str, tables: Mapping[str, Sampled], cases: pd.DataFrame, kind: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A number for each case's key; and that number and the time of each row that joins one."""

    def join(one: Sampled, others: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        index = KeyIndex(as_arrow(others, one.table.other_key).columns, one.table.zeros_matter)
        return index.codes, index.find(as_arrow(one.rows, one.table.key).columns)[0]

    own = tables[name]
    if own.table.parent is None:
        ours, theirs = join(own, cases)
    else:
        parent = tables[own.table.parent]
        (ours, owners), (links, linked) = join(parent, cases), join(own, parent.rows)
        owner_of = np.full(links.max() + 2, -1)
        owner_of[links[links >= 0]] = owners[links >= 0]
        theirs = owner_of[linked]
    times = held(own.rows, str(own.table.time), kind)
    kept = (theirs >= 0) & np.isfinite(times)
    return ours, theirs[kept], times[kept]
