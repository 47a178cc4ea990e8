"""Summaries of related events to propose, from names, values and times. No outcome is read."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoreline.columns.record import is_number
from scoreline.core.errors import listing
from scoreline.core.names import snake_case
from scoreline.features.compiling import Sampled
from scoreline.features.related.defining import Joiner
from scoreline.features.related.joins import KeyIndex
from scoreline.features.related.tables import RelatedTable, as_arrow
from scoreline.features.spans import DAY
from scoreline.features.sql.program import column_type, held
from scoreline.new_study.event_columns import (
    EventColumn,
    Sort,
    event_columns,
    exclude_overwritten_columns,
    protect_event_columns,
    repeated_share,
)
from scoreline.new_study.proposals import Proposal, newly_named, sql_name
from scoreline.new_study.survey import Survey

# As many as a person will read.
MOST_SUMMARIES = 36
# A rarer label may be one person's name, and its count would be 0 for nearly every case.
_LEAST_SHARE, _LEAST_ROWS = 0.01, 20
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
# A case's own record may be dated up to so many days before it.
_OWN_DAYS = 3
# Real tables have a few repeated rows.
_MANY_REPEATS = 0.05
# The functions that a second copy of a row does not change.
_IDEMPOTENT = ("days_since", "max(", "min(", "count(DISTINCT")

# Each form of summary: its SQL without the window, the end of its name, its label, and its window.
_FORMS = {
    "rows": ("count({})", "_count", "number of {rows}", "long"),
    "recent rows": ("count({})", "_count", "number of {rows}", "short"),
    "total": ("sum({})", "_total", "total {words} of {rows}", "long"),
    "recent total": ("sum({})", "_total", "total {words} of {rows}", "short"),
    "average": ("mean({})", "_average", "average {words} of {rows}", "long"),
    "highest": ("max({})", "_highest", "highest {words} of {rows}", "long"),
    "lowest": ("min({})", "_lowest", "lowest {words} of {rows}", "long"),
    "latest": ("last({})", "_latest", "latest {words} of {rows}", "long"),
    "variety": ("count(DISTINCT {})", "_variety", "different values of {words} in {rows}", "long"),
    "any": ("mean({} > 0)", "_share", "share of {rows} with any {words}", "for shares"),
    "share": ("mean({})", "_share", "share of {rows} with {words}", "for shares"),
    "flagged": ("sum({})", "_count", "number of {rows} with {words}", "shortest"),
    "labelled": ("sum({})", "", "number of {rows} with {words}", "long"),
}
# The forms that suit each sort of column, each with its rank.
_SUITED: dict[Sort, dict[str, int]] = {
    "lateness": {"any": 0, "average": 0, "highest": 1, "latest": 2},
    "gap": {"average": 2, "latest": 4},
    "amount": {"total": 1, "recent total": 2, "average": 2, "highest": 4},
    "level": {"latest": 1, "average": 2, "highest": 3, "lowest": 4},
    "rare": {"any": 1, "highest": 2, "total": 2, "recent total": 3},
    "flag": {"share": 1, "flagged": 2},
    "labels": {"variety": 2},
}


def propose_summaries(
    survey: Survey, joiner: Joiner, sampled: Mapping[str, float]
) -> list[Proposal]:
    """`sampled` has the share of each table's rows that `joiner` holds. It first leaves out the
    related columns that are sensitive, or that were overwritten."""
    protect_event_columns(survey, joiner)
    exclude_overwritten_columns(survey, joiner)
    if survey.is_set("history"):
        return []
    timed = [name for name in survey.params.related if joiner.tables[name].table.time]
    found = [one for name in timed for one in _for_table(survey, joiner, name, sampled[name])]
    found = newly_named(survey, found)
    best = sorted(found, key=lambda one: one.rank)[:MOST_SUMMARIES]
    return [one for one in found if one in best]


def _for_table(survey: Survey, joiner: Joiner, name: str, sampled: float) -> list[Proposal]:
    table = joiner.tables[name].table
    if by := set(survey.roles.listed("protected")) & {*table.key, *table.other_key}:
        survey.notes.append(f"No summary of {name} is proposed: {listing(by)} is protected.")
        return []
    past = _Past(name, joiner.tables, survey.frame, str(survey.roles.time))
    if past.has_rows.sum() <= 0.01 * sampled * len(survey.frame):
        survey.notes.append(f"No summary of {name} is proposed: its rows come after their cases.")
        return []
    windows = Windows()
    if past.has_dates:
        windows = past.windows(sampled)
        _doubt_own_records(survey, table, past)
    found = [] if windows.is_steady else list(_of_rows(name, windows, past.sees_starts()))
    for place, column in enumerate(event_columns(survey, joiner, name, windows.is_steady)):
        sources = (column.name,) if joiner.is_own(name) else ()
        for one in _of_column(name, column, windows):
            # A wide table's last columns give way to other tables' first.
            found.append(one._replace(sources=sources, rank=one.rank + place // 8))
    # Where a key has several rows at one time, none need be the latest.
    if (np.diff(past.places) == 0).any() and (table.parent or not table.order):
        found = [one for one in found if not one.sql.startswith("last(")]
    if (share := repeated_share(joiner.tables[name])) > _MANY_REPEATS * sampled:
        survey.notes.append(
            f"No count, total or average of {name} is proposed: {share / sampled:.0%} of its rows "
            "seem to be copies or later versions of others. Keep one row of each, as it first was."
        )
        found = [one for one in found if one.sql.startswith(_IDEMPOTENT)]
    return found


class Windows(NamedTuple):
    """A long and a short one, to suit how often a table's rows come and how far back they go."""

    # None: all earlier rows.
    long: str | None = None
    short: str | None = None
    # Rows come at a steady beat, as readings and statements do, so their count says nothing.
    is_steady: bool = False


class _Past:
    """The rows of one table that come before each case. Cases without a key or a time are left
    out. `places` has one sorted number for each row, by its key and then its time."""

    def __init__(
        self, name: str, tables: Mapping[str, Sampled], cases: pd.DataFrame, time: str
    ) -> None:
        table, kind = tables[name].table, column_type(cases[time])
        ours, theirs = _key_codes(name, tables, cases)
        starts, ends = held(tables[name].rows, str(table.time), kind), held(cases, time, kind)
        times = table.time_scale.lasts(starts)
        known, joined = (ours >= 0) & np.isfinite(ends), (theirs >= 0) & np.isfinite(times)
        self.has_dates, self._spans = kind == "date", times - starts
        self._keys, self.ends = ours[known], table.cutoffs(ends[known])
        self.moments = np.unique(times[joined])
        self.places = np.sort(self._place(theirs[joined], times[joined]))
        self._first, self._last = self._before(np.inf), self._before(0)
        self.has_rows = self._last > self._first

    def _place(self, keys: np.ndarray, times: np.ndarray) -> np.ndarray:
        return keys * (len(self.moments) + 1) + np.searchsorted(self.moments, times)

    def _before(self, length: float) -> np.ndarray:
        return np.searchsorted(self.places, self._place(self._keys, self.ends - length))

    def count(self, length: float) -> np.ndarray:
        """Each case's number of rows in a window of this length."""
        return self._last - self._before(length)

    def sees_starts(self) -> bool:
        """Whether keys appear all along the table, so that a key's first row is when it began."""
        began = self.moments[self.places[self._first[self.has_rows]] % (len(self.moments) + 1)]
        depth = self.ends[self.has_rows] - self.moments[0]
        return bool(np.median((began - self.moments[0]) / depth) > 0.25)

    def windows(self, sampled: float) -> Windows:
        """`sampled` is the share of the table's rows at hand."""
        reach = np.quantile(self.ends[self.has_rows] - self.moments[0], _CUT_SHORT)
        shortest = np.nanmedian(self._spans) + 1
        lengths = {name: length for name, length in _WINDOWS.items() if shortest < length <= reach}
        counts = {name: self.count(length)[self.has_rows] for name, length in lengths.items()}
        filled = [w for w in counts if (counts[w] == 0).mean() ** (1 / sampled) <= 1 - _MOST]
        for short in filled[:1]:
            longer = [w for w in counts if _LEAST_RATIO < lengths[w] / lengths[short] < _MOST_RATIO]
            if longer and counts[longer[-1]].sum() > 1.5 * counts[short].sum():
                low, high = np.quantile(counts[longer[-1]], [0.25, 0.75])
                return Windows(longer[-1], short, bool(high - low < 0.1 * high))
        # Rows are rare, so all of them are needed.
        ever = self.count(np.inf).sum()
        recent = [name for name in counts if 0.05 < counts[name].sum() / ever < _MOST]
        return Windows(None, recent[-1] if recent else None)


def _key_codes(
    name: str, tables: Mapping[str, Sampled], cases: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """A number for each case's key, and that number for each row of the table; or -1."""
    own = tables[name]
    others = tables[own.table.parent].rows if own.table.parent else cases
    index = KeyIndex(as_arrow(others, own.table.other_key).columns, own.table.zeros_matter)
    links, linked = index.codes, index.find(as_arrow(own.rows, own.table.key).columns)[0]
    if own.table.parent is None:
        return links, linked
    ours, owners = _key_codes(own.table.parent, tables, cases)
    owner_of = np.full(links.max() + 2, -1)
    owner_of[links[links >= 0]] = owners[links >= 0]
    return ours, owner_of[linked]


def _doubt_own_records(survey: Survey, table: RelatedTable, past: _Past) -> None:
    # Nearly every case has a row just before it, and seldom one in the month before that.
    recent, earlier = (past.count(days * DAY) for days in (_OWN_DAYS, _OWN_DAYS + 33))
    may_be_own = (recent > 0).mean() > 0.9 and (earlier > recent).mean() < 0.6
    # Cases that all fall on a quarter's first day have a row just before them too.
    is_daily = len(np.unique(past.ends // DAY)) > np.ptp(past.ends) / DAY / 7 > 10
    if may_be_own and is_daily and table.delay is None:
        survey.ask(
            f"Nearly every case has a row of {table.name} in the {_OWN_DAYS} days before it. If "
            "that is the case's own record, filled in later, it gives the outcome away. How long "
            "does a row take to become known?",
            *({f"related.{table.name}.delay": f"{days} days"} for days in (_OWN_DAYS, 0)),
        )


def _of_rows(table: str, windows: Windows, sees_starts: bool) -> Iterator[Proposal]:
    every = f"{sql_name(table)}.*"
    for rank, (end, word) in enumerate([("last", "latest"), ("first", "first")][: 1 + sees_starts]):
        label = f"days since the {word} of the {_noun(table)}"
        yield Proposal(f"{table}_days_since_{end}", f"days_since_{end}({every})", (), label, rank)
    yield from _summaries(table, "", every, "", {"rows": 0, "recent rows": 1}, windows)


def _noun(table: str) -> str:
    return table.replace("_", " ") + ("" if table.endswith("s") else " records")


def _of_column(table: str, column: EventColumn, windows: Windows) -> Iterator[Proposal]:
    stem, words, values = f"_{column.name}", column.name.replace("_", " "), column.values
    if values is None or column.sort != "label":
        yield from _summaries(table, stem, column.sql, words, _SUITED[column.sort], windows)
        return
    # The rarest first. The commonest is what the others leave.
    counts = values.value_counts().iloc[:0:-1]
    labels = counts.index[counts >= max(_LEAST_SHARE * len(values), _LEAST_ROWS)]
    texts = [f"{label:.15g}" if is_number(values) else str(label) for label in labels]
    # DVC would expand a ${...} in params.yaml.
    for place, text in enumerate(text for text in texts if "${" not in text):
        literal = text if is_number(values) else "'" + text.replace("'", "''") + "'"
        name, condition = f"{stem}_{snake_case(text) or place}", f"{column.sql} = {literal}"
        forms = {"labelled": 1 + place // 2, "share": 4}
        yield from _summaries(table, name, condition, f"{words} {text}", forms, windows)


def _summaries(
    table: str, stem: str, value: str, words: str, forms: dict[str, int], windows: Windows
) -> Iterator[Proposal]:
    """Of `value`, which is SQL, in these `forms`. Names hold `stem`, and labels hold `words`."""
    long, short, is_steady = windows
    # A share does not grow with the calendar, so it can take all the rows there are.
    by_use = {"long": long, "short": short, "shortest": short or long}
    by_use["for shares"] = long if is_steady else None
    for form, rank in forms.items():
        call, ending, label, use = _FORMS[form]
        if use == "short" and not short:
            continue
        name, sql = table + stem + ending, call.format(value)
        label = label.format(words=words, rows=_noun(table))
        if window := by_use[use]:
            size, unit = window.split()
            name, sql = f"{name}_{size}{unit[0]}", f"{sql[:-1]}, '{window}')"
            label += f" in the last {window}"
        elif sql.startswith(("count", "sum")):
            label += " so far"
        yield Proposal(name, sql, (), label, rank)
