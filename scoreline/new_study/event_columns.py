"""Which columns of related tables were known in time, and which of them are worth a summary.

These are guesses from names and values. No outcome is read.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal, NamedTuple

import pandas as pd

from scoreline.columns.identifiers import holds_dates, is_contact, why_serial
from scoreline.columns.record import is_date, is_number, is_whole
from scoreline.columns.vocabulary import ends_in, says
from scoreline.core.errors import listing
from scoreline.core.names import match_column
from scoreline.features.compiling import Sampled
from scoreline.features.related.defining import Joiner
from scoreline.new_study.case_time import names_period
from scoreline.new_study.column_guesses import are_labels, is_credit_default, is_sensitive
from scoreline.new_study.key_matches import is_key_name
from scoreline.new_study.proposals import sql_name
from scoreline.new_study.survey import Survey

# amount: it adds up. level: it stands at a value, as a balance does. rare: it is mostly zero.
# lateness: the days from a date that was planned to the real one. gap: those between other dates.
# label: whether a row has one label, of a column with few. labels: a column with many.
Sort = Literal["amount", "level", "rare", "flag", "label", "labels", "lateness", "gap"]
_FEW_LABELS, _MOST_GAPS = 8, 2
# A date that follows its row's time in more rows than this is no slip: it was written later.
_SLIPS = 0.01
_FOR_LIFE = ("birth", "age", "joined", "opening", "protected")
_TODAY = ("today", "charge-off", "fraud", "cancellation")


class EventColumn(NamedTuple):
    name: str
    sql: str
    sort: Sort
    # Those of a column with few labels.
    values: pd.Series | None = None


def protect_event_columns(survey: Survey, joiner: Joiner) -> None:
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


def exclude_overwritten_columns(survey: Survey, joiner: Joiner) -> None:
    """A lookup shows today's values to yesterday's cases, unless they never change."""
    frame, time, inputs = survey.frame, survey.roles.time, survey.inputs()
    for one in joiner.tables.values():
        added = {} if joiner.is_own(one.table.name) else one.table.added_names
        stamps = [name for name, own in added.items() if time and says(own, "modified")]
        later = [name for name in stamps if _later_share(frame[name], frame[time]) > _SLIPS]
        names = [name for name in added if name in inputs and not says(added[name], *_FOR_LIFE)]
        why = f"{listing(later)} shows that its row was rewritten after the case"
        if not later:
            names = [name for name in names if _speaks_of_today(one.rows[added[name]])]
            why = "it tells how things stand today, and not how they stood at the case's time"
        survey.extend("columns.exclude", names, why)


def repeated_share(one: Sampled) -> float:
    """Of a table's rows, those that are copies or later versions of another.

    Two calls on one day may well look alike, so it takes an id or an exact amount to tell.
    """
    rows = one.rows.drop(columns=[name for name in one.rows if says(name, "changing", "modified")])
    repeats = rows.duplicated()
    others = rows[~repeats].drop(columns=[*one.table.key, one.table.time], errors="ignore")
    return float(repeats.mean()) if (others.nunique() > len(others) / 2).any() else 0


def event_columns(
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
            if column in doubted and sorts.pop(column, None):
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
    if later := [name for name in rows if _later_share(rows[name], rows[time]) > _SLIPS]:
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
    known = [name for name in later if later[name] <= _SLIPS and rows[name].nunique() > 1]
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
