"""Summaries of related events to propose: which columns were known in time, which of them are
worth a summary, and over which windows. It goes by names, values and times. No outcome is read.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from scoreline.columns.identifiers import holds_dates, is_contact, why_serial
from scoreline.columns.record import is_date, is_number, is_whole
from scoreline.columns.vocabulary import ends_in, says
from scoreline.core.errors import listing
from scoreline.core.names import match_column, snake_case
from scoreline.features.compiling import Sampled
from scoreline.features.related.defining import Joiner
from scoreline.features.related.joins import KeyIndex
from scoreline.features.related.tables import RelatedTable, as_arrow
from scoreline.features.spans import DAY
from scoreline.features.sql.program import column_type, held
from scoreline.new_study.case_time import names_period
from scoreline.new_study.column_guesses import are_labels, is_credit_default, is_sensitive
from scoreline.new_study.key_matches import is_key_name
from scoreline.new_study.proposals import Proposal, newly_named, sql_name
from scoreline.new_study.survey import SLIPS, Survey

# As many as a person will read.
MOST_SUMMARIES = 36
# A rarer label may be one person's name, and its count would be 0 for nearly every case.
_LEAST_ROWS = 20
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
# amount: it adds up. level: it stands at a value, as a balance does. rare: it is mostly zero.
# lateness: the days from a date that was planned to the real one. gap: those between other dates.
# label: whether a row has one label, of a column with few. labels: a column with many.
Sort = Literal["amount", "level", "rare", "flag", "label", "labels", "lateness", "gap"]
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
_FEW_LABELS, _MOST_GAPS = 8, 2
_FOR_LIFE = ("birth", "age", "joined", "opening", "protected")
_TODAY = ("today", "charge-off", "fraud", "cancellation")


class EventColumn(NamedTuple):
    name: str
    sql: str
    sort: Sort
    # Those of a column with few labels.
    values: pd.Series | None = None


def propose_summaries(
    survey: Survey, joiner: Joiner, sampled: Mapping[str, float]
) -> list[Proposal]:
    """`sampled` has the share of each table's rows that `joiner` holds. It first leaves out the
    related columns that are sensitive, or that were overwritten."""
    _protect_event_columns(survey, joiner)
    _exclude_overwritten_columns(survey, joiner)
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
    if past.has_rows.sum() <= SLIPS * sampled * len(survey.frame):
        survey.notes.append(f"No summary of {name} is proposed: its rows come after their cases.")
        return []
    windows = Windows()
    if past.has_dates:
        windows = past.windows(sampled)
        _doubt_own_records(survey, table, past)
    found = [] if windows.is_steady else list(_of_rows(name, windows, past.sees_starts()))
    for place, column in enumerate(_event_columns(survey, joiner, name, windows.is_steady)):
        sources = (column.name,) if joiner.is_own(name) else ()
        for one in _of_column(name, column, windows):
            # A wide table's last columns give way to other tables' first.
            found.append(one._replace(sources=sources, rank=one.rank + place // 8))
    # Where a key has several rows at one time, none need be the latest.
    if (np.diff(past.places) == 0).any() and (table.parent or not table.order):
        found = [one for one in found if not one.sql.startswith("last(")]
    if (share := _repeated_share(joiner.tables[name])) > _MANY_REPEATS * sampled:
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
    labels = counts.index[counts >= max(SLIPS * len(values), _LEAST_ROWS)]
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


def _protect_event_columns(survey: Survey, joiner: Joiner) -> None:
    """Those of the tables whose columns are not the cases' own."""
    same, found = survey.roles.listed("protected"), []
    for one in (one for one in joiner.tables.values() if not one.table.joins_cases):
        found += [one.table.qualified(n) for n in _sensitive(survey, joiner, one) if n not in same]
    survey.extend("columns.protected", found, "sensitive, so no summary may use it")


def _sensitive(survey: Survey, joiner: Joiner, one: Sampled) -> list[str]:
    is_credit, allowed = is_credit_default(survey), _named(joiner, one, survey.params.columns.allow)
    return [n for n in one.rows if n not in allowed and is_sensitive(one.rows[n], is_credit)]


def _named(joiner: Joiner, one: Sampled, names: list[str]) -> set[str | None]:
    """The table's own names for those of these names in params that are its columns."""
    own = joiner.named_in(one.table.name, names).values()
    return {match_column(name, list(one.rows)) for name in own}


def _exclude_overwritten_columns(survey: Survey, joiner: Joiner) -> None:
    """A lookup shows today's values to yesterday's cases, unless they never change."""
    frame, time, inputs = survey.frame, survey.roles.time, survey.inputs()
    for one in joiner.tables.values():
        added = {} if joiner.is_own(one.table.name) else one.table.added_names
        stamps = [name for name, own in added.items() if time and says(own, "modified")]
        later = [name for name in stamps if _later_share(frame[name], frame[time]) > SLIPS]
        names = [name for name in added if name in inputs and not says(added[name], *_FOR_LIFE)]
        why = f"{listing(later)} shows that its row was rewritten after the case"
        if not later:
            names = [name for name in names if _speaks_of_today(one.rows[added[name]])]
            why = "it tells how things stand today, and not how they stood at the case's time"
        survey.extend("columns.exclude", names, why)


def _repeated_share(one: Sampled) -> float:
    """Of a table's rows, those that are copies or later versions of another.

    Two calls on one day may well look alike, so it takes an id or an exact amount to tell.
    """
    rows = one.rows.drop(columns=[name for name in one.rows if says(name, "changing", "modified")])
    repeats = rows.duplicated()
    others = rows[~repeats].drop(columns=[*one.table.key, one.table.time], errors="ignore")
    return float(repeats.mean()) if (others.nunique() > len(others) / 2).any() else 0


def _event_columns(
    survey: Survey, joiner: Joiner, name: str, is_steady: bool
) -> Iterator[EventColumn]:
    """The table's own, and those of the lookups that hang on it. A note names the columns that are
    left out on a guess. `is_steady` says that rows come at a beat, as statements do."""
    for one in joiner.tables.values():
        table = one.table
        if table.name != name and (table.parent, table.kind) != (name, "lookup"):
            continue
        free = one.rows.drop(columns=_barred(survey, joiner, one), errors="ignore")
        allowed = _named(joiner, one, survey.params.columns.allow)
        names = [column for column in free if column in allowed or not _is_id(free[column])]
        sorts = {column: sort for column in names if (sort := _sort(free[column], one))}
        doubted = [column for column in sorts if column not in allowed]
        updated, why = _updated_later(one, doubted, is_steady)
        # The cases' own inputs are known at their time, whatever else their rows hold.
        if updated and not joiner.has_same_source(table.name):
            sorts = {column: sort for column, sort in sorts.items() if column not in updated}
            survey.notes.append(
                f"No summary of {listing(map(table.qualified, updated))} is proposed: {why}, "
                "which would give the outcome away. Summarise only what was known then."
            )
        for column, unit in _in_mixed_units(free).items():
            if column in doubted and column in sorts:
                del sorts[column]
                survey.notes.append(
                    f"No summary of {table.qualified(column)} is proposed: its size depends on "
                    f"{unit}. Convert it to one unit, or summarise one with FILTER (WHERE …)."
                )
        if table.time and is_date(one.rows[table.time]):
            yield from _gaps(one, [n for n in [*free, table.order] if n and is_date(one.rows[n])])
        for column, sort in sorts.items():
            yield EventColumn(column, _sql(one, column), sort, free[column])


def _updated_later(one: Sampled, columns: list[str], is_steady: bool) -> tuple[list[str], str]:
    """Those of `columns` that may have changed after their row's time, and what shows it.

    An export holds each row as it stands today. A row that is dated by its beginning, as an account
    is, may have changed in all but what was agreed then. Any other row is doubted only in a column
    that is a status or speaks of today.
    """
    rows, time = one.rows, one.table.time
    of_today = [name for name in columns if _speaks_of_today(rows[name])]
    if time is None:
        return of_today, "a lookup holds today's values, and not those of each row's time"
    why = f"it may have been updated after {time}"
    if later := [name for name in rows if _later_share(rows[name], rows[time]) > SLIPS]:
        why = f"{listing(later)} shows that rows were updated after {time}"
    elif is_steady or says(time, "as_of") or names_period(time):
        return [], why
    is_start = says(time, "case_date") if later else ends_in(one.table.name, "holdings")
    if is_start or says(time, "opening", "joined", "planned"):
        agreed = [name for name in columns if says(name, "agreed") and name not in of_today]
        agreed = [name for name in agreed if not says(name, "changing", "balance", "bad")]
        return [name for name in columns if name not in agreed] + later, why
    if later:
        return [*columns, *later], why
    # A payment's status is settled when it is paid. Any other status may move on.
    moving = [name for name in columns if ends_in(name, "status") and not says(time, "amount")]
    return [name for name in columns if name in of_today or name in moving], why


def _speaks_of_today(column: pd.Series) -> bool:
    """Whether its name or a label tells how things stand now, or how they ended."""
    labels = [] if is_number(column) or column.nunique() > 2 * _FEW_LABELS else column.dropna()
    # A current account is a product, whose label does not change.
    is_type = says(column.name, "agreed") and not says(column.name, "changing")
    return any(says(text, *_TODAY) for text in [column.name, *(() if is_type else set(labels))])


def _in_mixed_units(rows: pd.DataFrame) -> dict[str, str]:
    """Amounts whose typical size differs by currency or unit, each with the column that says it."""
    found: dict[str, str] = {}
    for unit in (name for name in rows if ends_in(name, "unit", ignoring=("code",))):
        if not is_number(rows[unit]):
            sizes = rows.select_dtypes("number").abs().groupby(rows[unit], observed=True).median()
            found |= dict.fromkeys(sizes.columns[sizes.max() > 3 * sizes[sizes > 0].min()], unit)
    return found


def _later_share(dates: pd.Series, times: pd.Series) -> float:
    """Of the rows, those whose date was not known at their time. The day of the export, which is
    the same in all, does not count."""
    if not (is_date(dates) and is_date(times)) or dates.nunique() < 2 or _is_planned(dates.name):
        return 0
    return float((dates.dt.floor("D") > times).mean())


def _is_planned(name: object) -> bool:
    """A due date is known beforehand, but the next one moves on with every payment."""
    return says(name, "planned") and not says(name, "today")


def _gaps(one: Sampled, dates: list[str]) -> Iterator[EventColumn]:
    """The days between two of a row's dates, both known at its time. Lateness comes first."""
    rows, time = one.rows, str(one.table.time)
    later = {name: _later_share(rows[name], rows[time]) for name in [*dates, time]}
    known = [name for name in later if later[name] <= SLIPS and rows[name].nunique() > 1]
    actual = [name for name in known if not _is_planned(name) and not says(name, "birth")]

    def days(start: str, end: str) -> pd.Series:
        return (rows[end] - rows[start]).dt.total_seconds() / 86_400

    def gap(name: str, start: str, end: str, sort: Sort) -> EventColumn:
        sql = f"{_sql(one, end)} - {_sql(one, start)}"
        slips = [f"{_sql(one, n)} <= {_sql(one, time)}" for n in (start, end) if later[n]]
        sql = f"CASE WHEN {' AND '.join(slips)} THEN {sql} END" if slips else sql
        return EventColumn(name, sql, sort)

    for due in filter(_is_planned, known):
        # The date that answers it lies near it, and varies about it.
        near = {name: days(due, name).abs().median() for name in actual}
        answers = [name for name in actual if days(due, name).nunique() > 2 and near[name] < 366]
        if answer := min(answers, key=near.__getitem__, default=None):
            yield gap(f"days_past_{due}", due, answer, "lateness")
    distinct = [name for name in actual if name == time or not rows[name].equals(rows[time])]
    in_order = sorted(distinct, key=lambda name: days(time, name).mean())
    pairs = [pair for pair in combinations(in_order, 2) if days(*pair).nunique() > 2]
    for start, end in sorted(pairs, key=lambda pair: -days(*pair).mean())[:_MOST_GAPS]:
        yield gap(f"days_from_{start}_to_{end}", start, end, "gap")


def _sql(one: Sampled, column: str) -> str:
    return f"{sql_name(one.table.name)}.{sql_name(column)}"


def _barred(survey: Survey, joiner: Joiner, one: Sampled) -> set[str | None]:
    params, roles, table = survey.params, survey.roles, one.table
    barred = [*table.placing, *roles.listed("protected"), *_sensitive(survey, joiner, one)]
    # Other rows' outcomes may count only once the user has said how long they take.
    outcomes = [roles.target, *(survey.barred if joiner.is_own(table.name) else ())]
    barred += outcomes if table.delay is None or params.target.within else []
    if joiner.is_own(table.name):
        barred += [*roles.listed("exclude"), *roles.listed("benchmark"), *roles.listed("weight")]
    named = _named(joiner, one, [*params.columns.exclude, *params.columns.protected])
    return named | {match_column(name, list(one.rows)) for name in barred}


def _sort(column: pd.Series, one: Sampled) -> Sort | None:
    name, distinct = str(column.name), column.nunique()
    if is_date(column) or distinct < 2 or ends_in(name, "calendar"):
        return None
    if is_number(column) and not are_labels(column, False):
        return _sort_of_number(column, one)
    # A value of each row's own, or of each key's, has no variety to count.
    within = one.rows.groupby(list(one.table.key), observed=True)[name].nunique()
    if one.table.kind == "events" and (distinct > 0.9 * column.count() or within.max() < 2):
        return None
    return "label" if distinct <= _FEW_LABELS else "labels"


def _is_id(column: pd.Series) -> bool:
    """Whether it says only who or which: by its name, or by numbers that were handed out."""
    if is_key_name(str(column.name)) or is_contact(column):
        return True
    return is_whole(column) and bool(why_serial(column) or holds_dates(column))


def _sort_of_number(column: pd.Series, one: Sampled) -> Sort | None:
    name, known = str(column.name), column.dropna()
    if is_whole(column) and known.between(0, 1).all():
        return "flag"
    if one.table.time and abs(column.corr(one.rows[one.table.time].rank())) > 0.98:
        return None
    if (known == 0).mean() > 0.5 and known.min() == 0:
        return "rare"
    if says(name, "balance"):
        return "level"
    if says(name, "amount"):
        return "amount"
    is_level = known.min() < 0 or says(name, "ratio") or _persists(name, one)
    return "level" if is_level else "amount"


def _persists(name: str, one: Sampled) -> bool:
    """Whether a key's next value is near its last, as a temperature's is."""
    if one.table.time is None:
        return False
    rows = one.rows[[*one.table.placing, name]].sort_values(one.table.time, kind="stable")
    rows[name] = rows[name].rank()
    pairs = rows[[name]].assign(_last=rows.groupby(list(one.table.key))[name].shift())
    return bool(pairs.corr().iloc[0, 1] > 0.5)
