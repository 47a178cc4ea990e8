"""Which columns of related rows are worth a summary, and of what sort each is."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from scoreline.core.names import match_column
from scoreline.features.compile_history import Sampled
from scoreline.features.related.defining import Joiner
from scoreline.new_study import column_roles, vocabulary
from scoreline.new_study.relating.key_fits import is_key_name
from scoreline.new_study.survey import Survey, is_date, is_number, is_whole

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
    if is_number(column) and not (is_key_name(name) or column_roles.are_labels(column, False)):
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
