"""Summaries of related events to propose, from names, values and times. No outcome is read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from scoreline.columns.record import is_date, is_number, is_whole
from scoreline.core.errors import listing
from scoreline.core.names import column_key, match_column, snake_case
from scoreline.features.compiling import Sampled
from scoreline.features.related.defining import Joiner
from scoreline.features.related.joins import KeyIndex
from scoreline.features.related.related_rows import as_arrow
from scoreline.features.spans import DAY
from scoreline.features.sql.program import column_type, held
from scoreline.new_study import column_roles, column_types, vocabulary
from scoreline.new_study.proposals import sql_name
from scoreline.new_study.relating.key_fits import is_key_name
from scoreline.new_study.relating.linking import written_later
from scoreline.new_study.survey import Survey

# A short and a long window that suit how often a table's rows come, and how far back they go.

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
    own_times = held(tables[name].rows, str(table.time), kind)
    usual_span = np.nanmedian(table.time_scale.lasts(own_times) - own_times) + 1
    counts = {
        window: (last - before(ends - length))[has_rows]
        for window, length in _WINDOWS.items()
        if usual_span < length <= reach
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
    times = own.table.time_scale.lasts(held(own.rows, str(own.table.time), kind))
    kept = (theirs >= 0) & np.isfinite(times)
    return ours, theirs[kept], times[kept]


# Which columns of related rows are worth a summary, and of what sort each is.

# amount: it adds up. level: it stands at a value, as a balance does. rare: it is mostly zero.
Sort = Literal["amount", "level", "rare", "flag", "few labels", "many labels"]
_FEW_LABELS = 8


@dataclass(frozen=True)
class EventColumn:
    table: str
    values: pd.Series
    sort: Sort

    @property
    def name(self) -> str:
        return str(self.values.name)


def protect_event_columns(survey: Survey, joiner: Joiner) -> None:
    """Those of the tables whose columns are not the cases' own."""
    is_credit, same = column_roles.is_credit_default(survey), survey.roles.listed("protected")
    found = [
        one.table.qualified(name)
        for one in joiner.tables.values()
        for name in one.rows
        if not one.table.joins_cases and name not in same
        if column_roles.is_sensitive(one.rows[name], is_credit)
    ]
    survey.extend("columns.protected", found, "sensitive, so no summary may use it")


def event_columns(survey: Survey, joiner: Joiner, name: str) -> Iterator[EventColumn]:
    """The table's own, and those of the lookups that hang on it."""
    for one in joiner.tables.values():
        is_lookup = one.table.parent == name and one.table.kind == "lookup"
        if one.table.name != name and not is_lookup:
            continue
        barred = _barred(survey, joiner, one)
        # A lookup's own ids would only count its rows over again.
        barred |= {column for column in one.rows if is_lookup and is_key_name(column)}
        for column in one.rows:
            if column not in barred and (sort := _sort(one.rows[column], one)):
                yield EventColumn(one.table.name, one.rows[column], sort)


def _barred(survey: Survey, joiner: Joiner, one: Sampled) -> set[str | None]:
    params, roles, table = survey.params, survey.roles, one.table
    named = joiner.named_in(table.name, [*params.columns.exclude, *params.columns.protected])
    barred = [*table.placing, *named.values(), *roles.listed("protected")]
    # Other rows' outcomes may count only once the user has said how long they take.
    outcomes = [roles.target, *(survey.barred if joiner.is_own(table.name) else ())]
    barred += outcomes if table.delay is None or params.target.within else []
    if joiner.is_own(table.name):
        barred += [*roles.listed("exclude"), *roles.listed("benchmark"), *roles.listed("weight")]
    is_credit = column_roles.is_credit_default(survey)
    barred += [name for name in one.rows if column_roles.is_sensitive(one.rows[name], is_credit)]
    return {match_column(name, list(one.rows)) for name in barred}


def _sort(column: pd.Series, one: Sampled) -> Sort | None:
    name, distinct = str(column.name), column.nunique()
    if is_date(column) or distinct < 2 or vocabulary.CALENDAR.fullmatch(name):
        return None
    if is_number(column) and not (is_key_name(name) or column_types.are_labels(column, False)):
        return _sort_of_number(column, one)
    # A value of each row's own, or of each key's, has no variety to count.
    within = one.rows.groupby(list(one.table.key), observed=True)[name].nunique()
    if one.table.kind == "events" and (distinct > 0.9 * column.count() or within.max() < 2):
        return None
    is_few = distinct <= _FEW_LABELS and not vocabulary.ID.search(name)
    return "few labels" if is_few else "many labels"


def _sort_of_number(column: pd.Series, one: Sampled) -> Sort | None:
    name, known = str(column.name), column.dropna()
    if is_whole(column) and known.between(0, 1).all():
        return "flag"
    if one.table.time and abs(column.corr(one.rows[one.table.time].rank())) > 0.98:
        return None
    if (known == 0).mean() > 0.5 and known.min() == 0:
        return "rare"
    if vocabulary.BALANCE.search(name):
        return "level"
    if vocabulary.AMOUNT.search(name):
        return "amount"
    is_level = known.min() < 0 or vocabulary.NOT_AN_AMOUNT.search(name) or _persists(name, one)
    return "level" if is_level else "amount"


def _persists(name: str, one: Sampled) -> bool:
    """Whether a key's next value is near its last, as a temperature's is."""
    if one.table.time is None:
        return False
    rows = one.rows[[*one.table.placing, name]].sort_values(one.table.time, kind="stable")
    rows[name] = rows[name].rank()
    pairs = rows[[name]].assign(_last=rows.groupby(list(one.table.key))[name].shift())
    return bool(pairs.corr().iloc[0, 1] > 0.5)


# Summaries of related events to propose, from names, values and times. No outcome is read.

# As many as a person will read.
MOST_SUMMARIES = 36
# A rarer label may be one person's name, and its count would be 0 for nearly every case.
_LEAST_SHARE, _LEAST_ROWS = 0.01, 20
_WORDS = {"sum": "total", "mean": "average", "max": "highest", "min": "lowest", "last": "latest"}


@dataclass(frozen=True)
class Proposed:
    name: str
    sql: str
    label: str
    # Where there are too many, those of the lowest ranks stay.
    rank: int
    # The summaries that it is made of, which makes it a feature.
    parts: tuple[str, ...] = ()
    # The column of the cases that it summarises, where the table is their own.
    source: str | None = None


def propose_summaries(
    survey: Survey, joiner: Joiner, sampled: Mapping[str, float]
) -> list[Proposed]:
    """`sampled` has the share of each table's rows that `joiner` holds."""
    if survey.is_set("history"):
        return []
    timed = [name for name in survey.params.related if joiner.tables[name].table.time]
    found = [one for name in timed for one in _for_table(survey, joiner, name, sampled[name])]
    params = survey.params
    taken = set(map(column_key, [*survey.frame, *params.history, *params.features]))
    free = {column_key(one.name): one for one in found if column_key(one.name) not in taken}
    best = sorted(free.values(), key=lambda one: one.rank)[:MOST_SUMMARIES]
    return whole([one for one in free.values() if one in best], survey)


def whole(proposed: list[Proposed], survey: Survey) -> list[Proposed]:
    """Without the features that lack a part, or that the user does not want."""
    names = set() if survey.is_set("features") else {one.name for one in proposed}
    return [one for one in proposed if names.issuperset(one.parts)]


def _for_table(survey: Survey, joiner: Joiner, name: str, sampled: float) -> Iterator[Proposed]:
    table, rows = joiner.tables[name].table, joiner.tables[name].rows
    time, protected = str(survey.roles.time), set(survey.roles.listed("protected"))
    if by := protected & {*table.key, *table.other_key}:
        survey.notes.append(f"No summary of {name} is proposed: {listing(by)} is protected.")
        return
    windows = choose_windows(name, joiner.tables, survey.frame, time, sampled)
    if windows is None:
        survey.notes.append(f"No summary of {name} is proposed: its rows come after their cases.")
        return
    writer = _Writer(name, windows)
    yield from writer.of_rows()
    # The cases' own inputs are known at their time, whatever else their rows hold.
    is_same = joiner.has_same_source(name)
    if not is_same and (later := written_later(rows, str(table.time))):
        survey.notes.append(
            f"Only the rows of {name} are counted. Its {listing(later)} is after {table.time}, so "
            "its other columns may have been filled in later too. Summarise those that were not."
        )
        return
    for place, column in enumerate(event_columns(survey, joiner, name)):
        source = column.name if joiner.is_own(name) else None
        for one in writer.of_column(column):
            # A wide table's last columns give way to other tables' first.
            yield replace(one, source=source, rank=one.rank + place // 8)


@dataclass(frozen=True)
class _Writer:
    table: str
    windows: Windows

    @property
    def noun(self) -> str:
        words = self.table.replace("_", " ")
        return words if words.endswith("s") else f"{words} records"

    def of_rows(self) -> Iterator[Proposed]:
        table, every, windows = self.table, f"{sql_name(self.table)}.*", self.windows
        if windows.is_steady:
            return
        label = f"days since the latest of the {self.noun}"
        yield Proposed(f"{table}_days_since_last", f"days_since_last({every})", label, 0)
        if windows.sees_starts:
            label = f"days since the first of the {self.noun}"
            yield Proposed(f"{table}_days_since_first", f"days_since_first({every})", label, 1)
        yield from self._long_and_short("count", every, "count", f"number of {self.noun}", 0)

    def of_column(self, column: EventColumn) -> Iterator[Proposed]:
        name, long = column.name, self.windows.long
        value, words = f"{sql_name(column.table)}.{sql_name(name)}", name.replace("_", " ")

        def plain(function: str, window: str | None, rank: int) -> Proposed:
            label = f"{_WORDS[function]} {words} of {self.noun}"
            return self._one(function, value, f"{name}_{_WORDS[function]}", label, window, rank)

        def share(condition: str, stem: str, said: str, rank: int) -> Proposed:
            label = f"share of {self.noun} with {said}"
            # A share does not grow with the calendar, so it can take all the rows there are.
            window = long if self.windows.is_steady else None
            return self._one("mean", condition, f"{stem}_share", label, window, rank)

        if column.sort == "amount":
            label = f"total {words} of {self.noun}"
            yield from self._long_and_short("sum", value, f"{name}_total", label, 1)
            yield from (plain("mean", long, 2), plain("max", long, 4))
        elif column.sort == "level":
            yield from (plain("last", long, 1), plain("mean", long, 2))
            yield from (plain("max", long, 3), plain("min", long, 4))
        elif column.sort == "rare":
            yield from (share(f"{value} > 0", name, f"any {words}", 1), plain("max", long, 2))
            yield plain("sum", long, 2)
            if self.windows.short:
                yield plain("sum", self.windows.short, 3)
        elif column.sort == "flag":
            yield share(value, name, words, 1)
            label = f"number of {self.noun} with {words}"
            yield self._one("sum", value, f"{name}_count", label, self.windows.short or long, 2)
        elif column.sort == "many labels":
            label = f"different values of {words} in {self.noun}"
            yield self._one("count", f"DISTINCT {value}", f"{name}_variety", label, long, 2)
        else:
            for place, (literal, text) in enumerate(_labels(column)):
                condition, stem = f"{value} = {literal}", f"{name}_{snake_case(text) or place}"
                label = f"number of {self.noun} with {words} {text}"
                yield self._one("sum", condition, stem, label, long, 1 + place // 2)
                yield share(condition, stem, f"{words} {text}", 4)

    def _long_and_short(
        self, function: str, value: str, stem: str, label: str, rank: int
    ) -> Iterator[Proposed]:
        long = self._one(function, value, stem, label, self.windows.long, rank)
        yield long
        if self.windows.short:
            short = self._one(function, value, stem, label, self.windows.short, rank + 1)
            all_of = f"the last {self.windows.long}" if self.windows.long else "all"
            said = f"{short.label}, as a share of {all_of}"
            name, parts = f"{self.table}_{stem}_recent_share", (short.name, long.name)
            yield short
            yield Proposed(name, " / ".join(map(sql_name, parts)), said, rank + 2, parts)

    def _one(
        self, function: str, value: str, stem: str, label: str, window: str | None, rank: int
    ) -> Proposed:
        name = f"{self.table}_{stem}"
        if window is None:
            so_far = " so far" * (function in ("count", "sum"))
            return Proposed(name, f"{function}({value})", label + so_far, rank)
        size, unit = window.split()
        sql = f"{function}({value}, '{window}')"
        return Proposed(f"{name}_{size}{unit[0]}", sql, f"{label} in the last {window}", rank)


def _labels(column: EventColumn) -> Iterator[tuple[str, str]]:
    """Each as SQL and as text, the rarest first. The commonest is what the others leave."""
    counts = column.values.value_counts().iloc[:0:-1]
    for label in counts.index[counts >= max(_LEAST_SHARE * len(column.values), _LEAST_ROWS)]:
        text = f"{label:.15g}" if is_number(column.values) else str(label)
        # DVC would expand a ${...} in params.yaml.
        if "${" not in text:
            yield text if is_number(column.values) else "'" + text.replace("'", "''") + "'", text
