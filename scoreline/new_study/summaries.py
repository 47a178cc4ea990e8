"""Summaries of related events to propose: which columns were known in time, which of them are
worth a summary, and over which windows. It goes by names, values and times. No outcome is read.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from scoreline.columns.identifiers import holds_dates, is_contact, why_serial
from scoreline.columns.record import is_date, is_number, is_whole
from scoreline.columns.vocabulary import ends_in, says
from scoreline.core.errors import listing
from scoreline.core.inputs import as_number
from scoreline.core.names import match_column, snake_case
from scoreline.features.compiling import Sampled, compile_history
from scoreline.features.history import gauge_name
from scoreline.features.related.defining import Joiner
from scoreline.features.related.tables import RelatedRows, RelatedTable
from scoreline.features.spans import DAY, Span
from scoreline.new_study.case_time import names_period
from scoreline.new_study.column_guesses import are_labels, is_credit_default, is_sensitive
from scoreline.new_study.key_matches import is_key_name
from scoreline.new_study.proposals import Proposal, newly_named, sql_name
from scoreline.new_study.survey import NEARLY_ALL, SLIPS, Survey

# As many as a person will read.
MOST_SUMMARIES = 36
# A rarer label may be one person's name, and its count would be 0 for nearly every case.
_LEAST_ROWS = 20
_WINDOWS = ("3 hours", "24 hours", "7 days", "30 days", "90 days", "12 months", "36 months")
# In the short window, most cases that have any rows have one.
_MOST = 0.7
# The long window is this many times the short one.
_LEAST_RATIO, _MOST_RATIO = 2.9, 13
# The table must reach a whole window back for all but this share of the cases. Otherwise a summary
# grows with the calendar, and tells the date rather than the case.
_CUT_SHORT = 0.25
# A case's own record may be dated so long before it. The second window adds the month before that.
_OWN, _BEFORE_OWN = "3 days", "36 days"
# The functions that a second copy of a row does not change.
_IDEMPOTENT = ("days_since", "max(", "min(", "count(DISTINCT")

# Each form of summary: its SQL without the window, the end of its name, its label, and its window.
_FORMS = {
    "last": ("days_since_last({})", "_days_since_last", "days since the latest of the {rows}", ""),
    "first": (
        "days_since_first({})",
        "_days_since_first",
        "days since the first of the {rows}",
        "",
    ),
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
# labels: a column with many. For each sort of value, the forms that suit it, each with its rank.
_SUITED = {
    "rows": {"last": 0, "first": 1, "rows": 0, "recent rows": 1},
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


class EventValue(NamedTuple):
    """What is summarised: a table's rows, a column, one of its labels, or a gap between dates."""

    # What the summaries' names hold, and what their labels do.
    stem: str
    words: str
    sql: str
    forms: dict[str, int]
    # The columns of the cases that it is made from, in a table that is related to itself.
    sources: tuple[str, ...] = ()


def propose_summaries(survey: Survey, joiner: Joiner, given: RelatedRows) -> list[Proposal]:
    """It first leaves out the related columns that are sensitive, or that were overwritten."""
    _protect_event_columns(survey, joiner)
    _exclude_overwritten_columns(survey, joiner)
    if survey.is_set("history"):
        return []
    timed = [name for name in survey.params.related if joiner.tables[name].table.time]
    found = [one for name in timed for one in _for_table(survey, joiner, name, given.afresh())]
    found = newly_named(survey, found)
    best = sorted(found, key=lambda one: one.rank)[:MOST_SUMMARIES]
    return [one for one in found if one in best]


def _for_table(survey: Survey, joiner: Joiner, name: str, given: RelatedRows) -> list[Proposal]:
    table = joiner.tables[name].table
    if by := set(survey.roles.listed("protected")) & {*table.key, *table.other_key}:
        survey.notes.append(f"No summary of {name} is proposed: {listing(by)} is protected.")
        return []
    past = _past(survey, joiner, table, given)
    if (past.rows > 0).sum() <= SLIPS * len(survey.frame):
        survey.notes.append(f"No summary of {name} is proposed: its rows come after their cases.")
        return []
    if table.has_dates and table.delay is None:
        _doubt_own_records(survey, name, past)
    windows = _windows(table, past[past.rows > 0]) if table.has_dates else Windows()
    rows = EventValue("", "", f"{sql_name(name)}.*", _SUITED["rows"])
    found = [] if windows.is_steady else list(_summaries(name, rows, windows))
    for place, values in enumerate(_event_values(survey, joiner, name, windows.is_steady)):
        # A wide table's last columns give way to other tables' first.
        found += [one for value in values for one in _summaries(name, value, windows, place // 8)]
    # Only if keys appear all along the table is a key's first row when it began.
    if (past.oldest / past.reach).median() >= 1 - _CUT_SHORT:
        found = [one for one in found if not one.sql.startswith("days_since_first(")]
    # Where a key has several rows at one time, none need be the latest.
    if (past.times < past.rows).any() and (table.parent or not table.order):
        found = [one for one in found if not one.sql.startswith("last(")]
    if (share := _repeated_share(joiner.tables[name], given.counts[name].rows)) > 1 - NEARLY_ALL:
        survey.notes.append(
            f"No count, total or average of {name} is proposed: {share:.0%} of its rows "
            "seem to be copies or later versions of others. Keep one row of each, as it first was."
        )
        found = [one for one in found if one.sql.startswith(_IDEMPOTENT)]
    return found


def _past(survey: Survey, joiner: Joiner, table: RelatedTable, given: RelatedRows) -> pd.DataFrame:
    """A row for each case with a key and a time, as a run sees its earlier rows: how many `rows`,
    at how many `times`, how many in each window, and the age in days of the `oldest`. `reach` is
    the age of the table's first row."""
    windows = [*_WINDOWS, _OWN, _BEFORE_OWN] if table.has_dates else []
    every = f"{sql_name(table.name)}.*"
    entries = {f"rows in the last {one}": f"count({every}, '{one}')" for one in windows}
    history = compile_history(entries or {"rows so far": f"count({every})"}, joiner, "")
    names = {gauge_name(table.name, gauge): gauge for gauge in ("rows", "times", "oldest")}
    names |= dict(zip((one.name for one in history.summaries), windows, strict=False))
    past = pd.DataFrame(history.computed(survey.frame, given)).rename(columns=names)
    past["day"] = as_number(survey.frame[history.time])
    return past.assign(reach=past.day - (past.day - past.oldest).min()).dropna(subset="rows")


class Windows(NamedTuple):
    """A long and a short one, to suit how often a table's rows come and how far back they go."""

    # None: all earlier rows.
    long: str | None = None
    short: str | None = None
    # Rows come at a steady beat, as readings and statements do, so their count says nothing.
    is_steady: bool = False


def _windows(table: RelatedTable, past: pd.DataFrame) -> Windows:
    """`past` holds the cases that have any rows."""
    reach = past.reach.quantile(_CUT_SHORT) * DAY - (table.delay.length if table.delay else 0)
    shortest = next((span.length for span in table.time_scale.precisions), 1)
    lengths = {one: Span.parse(one, "history", has_dates=True).length for one in _WINDOWS}
    fitting = [one for one in _WINDOWS if shortest < lengths[one] <= reach]
    if short := next((one for one in fitting if (past[one] > 0).mean() >= _MOST), None):
        longer = [w for w in fitting if _LEAST_RATIO < lengths[w] / lengths[short] < _MOST_RATIO]
        if longer and past[longer[-1]].sum() > 1.5 * past[short].sum():
            low, high = past[longer[-1]].quantile([0.25, 0.75])
            return Windows(longer[-1], short, bool(high - low < 0.1 * high))
    # Rows are rare, so all of them are needed.
    recent = [one for one in fitting if 0.05 < past[one].sum() / past.rows.sum() < _MOST]
    return Windows(None, recent[-1] if recent else None)


def _doubt_own_records(survey: Survey, name: str, past: pd.DataFrame) -> None:
    # Nearly every case has a row just before it, and seldom one in the month before that.
    may_be_own = (past[_OWN] > 0).mean() > 0.9 and (past[_BEFORE_OWN] > past[_OWN]).mean() < 0.6
    # Cases that all fall on a quarter's first day have a row just before them too.
    if may_be_own and (past.day // 1).nunique() > np.ptp(past.day) / 7 > 10:
        survey.ask(
            f"Nearly every case has a row of {name} in the {_OWN} before it. If that is the "
            "case's own record, filled in later, it gives the outcome away. How long does a row "
            "take to become known?",
            *({f"related.{name}.delay": delay} for delay in (_OWN, "0 days")),
        )


def _summaries(
    table: str, value: EventValue, windows: Windows, behind: int = 0
) -> Iterator[Proposal]:
    """One in each of the value's forms. `behind` is added to their ranks."""
    long, short, is_steady = windows
    # A share does not grow with the calendar, so it can take all the rows there are.
    by_use = {"long": long, "short": short, "shortest": short or long}
    by_use["for shares"] = long if is_steady else None
    rows = table.replace("_", " ") + ("" if table.endswith("s") else " records")
    for form, rank in value.forms.items():
        call, ending, label, use = _FORMS[form]
        if use == "short" and not short:
            continue
        name, sql = table + value.stem + ending, call.format(value.sql)
        label = label.format(words=value.words, rows=rows)
        if window := by_use.get(use):
            size, unit = window.split()
            name, sql = f"{name}_{size}{unit[0]}", f"{sql[:-1]}, '{window}')"
            label += f" in the last {window}"
        elif sql.startswith(("count", "sum")):
            label += " so far"
        yield Proposal(name, sql, value.sources, label, rank + behind)


def _values_of(column: pd.Series, sort: str, sql: str, is_own: bool) -> Iterator[EventValue]:
    """The column itself or, if it has few labels, whether a row has each."""
    name = str(column.name)
    words, sources = name.replace("_", " "), (name,) if is_own else ()
    if sort != "labels" or column.nunique() > _FEW_LABELS:
        yield EventValue(f"_{name}", words, sql, _SUITED[sort], sources)
        return
    # The rarest first. The commonest is what the others leave.
    counts = column.value_counts().iloc[:0:-1]
    labels = counts.index[counts >= max(SLIPS * len(column), _LEAST_ROWS)]
    texts = [f"{label:.15g}" if is_number(column) else str(label) for label in labels]
    # DVC would expand a ${...} in params.yaml.
    for place, text in enumerate(text for text in texts if "${" not in text):
        literal = text if is_number(column) else "'" + text.replace("'", "''") + "'"
        stem, forms = (
            f"_{name}_{snake_case(text) or place}",
            {"labelled": 1 + place // 2, "share": 4},
        )
        yield EventValue(stem, f"{words} {text}", f"{sql} = {literal}", forms, sources)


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


def _repeated_share(one: Sampled, size: int) -> float:
    """Of a table's `size` rows, those that are copies or later versions of another.

    Two calls on one day may well look alike, so it takes an id or an exact amount to tell.
    """
    rows = one.rows.drop(columns=[name for name in one.rows if says(name, "changing", "modified")])
    repeats = rows.duplicated()
    others = rows[~repeats].drop(columns=[*one.table.key, one.table.time], errors="ignore")
    # A sample shows a copy only where it happens to hold the original too.
    return repeats.mean() * size / len(rows) if (others.nunique() > len(others) / 2).any() else 0


def _event_values(
    survey: Survey, joiner: Joiner, name: str, is_steady: bool
) -> Iterator[Iterable[EventValue]]:
    """By column: the table's own, and those of the lookups that hang on it. A note names those that
    are left out on a guess. `is_steady` says that rows come at a beat, as statements do."""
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
            dates = [n for n in [*free, table.order] if n and is_date(one.rows[n])]
            yield from ([gap] for gap in _gaps(one, dates))
        for column, sort in sorts.items():
            yield _values_of(free[column], sort, _sql(one, column), joiner.is_own(name))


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


def _gaps(one: Sampled, dates: list[str]) -> Iterator[EventValue]:
    """The days between two of a row's dates, both known at its time. Lateness comes first."""
    rows, time = one.rows, str(one.table.time)
    later = {name: _later_share(rows[name], rows[time]) for name in [*dates, time]}
    known = [name for name in later if later[name] <= SLIPS and rows[name].nunique() > 1]
    actual = [name for name in known if not _is_planned(name) and not says(name, "birth")]

    def days(start: str, end: str) -> pd.Series:
        return (rows[end] - rows[start]).dt.total_seconds() / 86_400

    def gap(name: str, start: str, end: str, sort: str) -> EventValue:
        sql = f"{_sql(one, end)} - {_sql(one, start)}"
        slips = [f"{_sql(one, n)} <= {_sql(one, time)}" for n in (start, end) if later[n]]
        sql = f"CASE WHEN {' AND '.join(slips)} THEN {sql} END" if slips else sql
        return EventValue(f"_{name}", name.replace("_", " "), sql, _SUITED[sort])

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


def _sort(column: pd.Series, one: Sampled) -> str | None:
    """Its key in `_SUITED`, if it is worth a summary."""
    name, distinct, time = str(column.name), column.nunique(), one.table.time
    if is_date(column) or distinct < 2 or ends_in(name, "calendar"):
        return None
    keys, known = [one.rows[key] for key in one.table.key], column.dropna()
    if not is_number(column) or are_labels(column, False):
        # A value of each row's own, or of each key's, has no variety to count.
        is_fixed = distinct > 0.9 * len(known) or column.groupby(keys).nunique().max() < 2
        return None if time and is_fixed else "labels"
    if is_whole(column) and known.between(0, 1).all():
        return "flag"
    if time and abs(column.corr(one.rows[time].rank())) > 0.98:
        return None
    if (known == 0).mean() > 0.5 and known.min() == 0:
        return "rare"
    if says(name, "amount") and not says(name, "balance"):
        return "amount"
    # A level's next value is near its last, as a temperature's is.
    ranks = column.rank().loc[one.rows[time].sort_values(kind="stable").index] if time else None
    persists = ranks is not None and ranks.corr(ranks.groupby(keys).shift()) > 0.5
    return "level" if persists or known.min() < 0 or says(name, "balance", "ratio") else "amount"


def _is_id(column: pd.Series) -> bool:
    """Whether it says only who or which: by its name, or by numbers that were handed out."""
    if is_key_name(str(column.name)) or is_contact(column):
        return True
    return is_whole(column) and bool(why_serial(column) or holds_dates(column))
