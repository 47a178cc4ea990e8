"""From the clean table to a study's rows: lookups, outcome, history, features."""

import math
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.names import YES, category_key, match_column, snake_case
from scoreline.core.schema import Label, Params
from scoreline.features.compiling import compile_history, derive_outcome, refuse_ties
from scoreline.features.features import Features, compile_features, evaluate
from scoreline.features.history import History, gauge_name
from scoreline.features.outcome import WINDOW_OPEN, Outcome
from scoreline.features.related.defining import Joiner
from scoreline.features.related.tables import (
    Cohort,
    RelatedAccount,
    RelatedRows,
    RelatedTable,
    Vintages,
)
from scoreline.features.spans import DAY, Span, time_text
from scoreline.features.sql.program import column_type, held, with_columns
from scoreline.features.window_aggregates import Summary
from scoreline.reading.rules import Reading


def barred_columns(
    params: Params, history: History, joiner: Joiner, outcome: Outcome | None
) -> dict[str, str]:
    """Columns of the cases that no input may be, or be made from, each with the reason."""
    made_from = outcome.row_columns if outcome else set()
    allowed = {match_column(name, made_from) for name in params.columns.allow}
    barred = dict.fromkeys(sorted(made_from - allowed), "the outcome is made from it")
    for table in history.related:
        is_own = joiner.is_own(table.name)
        telling = _same_names(table, made_from - allowed if is_own else ())
        telling |= _same_names(table, [] if outcome else [params.target.column])
        protected = _protected(params, table, joiner)
        for name, columns in _uses(history, table):
            if used := sorted(columns & protected):
                is_it = name == f"{table.name}_{used[0]}"
                made = f"it is made from {table.qualified(used[0])}, which is protected"
                barred[name] = "it is protected" if is_it else made
            elif (used := sorted(columns & telling)) and table.kind == "events":
                _require_delay(params, history, table, name, used[0])
            elif used:
                barred[name] = (
                    "it holds another row's outcome, and nothing says when that was known"
                )
        if is_own and table.joins_cases:
            left_out = _same_names(table, [*params.columns.exclude, *params.columns.id])
            for column in sorted(left_out & set(table.added)):
                barred.setdefault(f"{table.name}_{column}", f"{column} is no input either")
    return barred


def _same_names(table: RelatedTable, names: Collection[str]) -> set[str]:
    headers = table.reading.names_by_header
    columns = [rule.name for rule in table.reading.columns]
    return {found for name in names if (found := match_column(name, columns, headers.items()))}


def _protected(params: Params, table: RelatedTable, joiner: Joiner) -> set[str]:
    """Those named with the table, and those with the name of a protected column of the cases."""
    named = joiner.named_in(table.name, params.columns.protected).values()
    found = {table.reading.find(column, "columns.protected") for column in named}
    return found | _same_names(table, params.columns.protected)


def _uses(history: History, table: RelatedTable) -> Iterator[tuple[str, set[str]]]:
    """Each column of the cases that draws on a table, with that table's columns behind it."""
    for name, column in table.added_names.items():
        yield name, {column, *table.key}
    for one in history.summaries:
        joined = _joined(history, one)
        if tables := [other for other in joined if table.name in (other.name, other.parent)]:
            keys = (other.key if other.name == table.name else other.other_key for other in tables)
            yield one.name, set(table.among(history.read_by([one]))).union(*keys)


def _joined(history: History, summary: Summary) -> list[RelatedTable]:
    if summary.table is None:
        return []
    read, base = history.read_by([summary]), history.tables[summary.table]
    return [
        one for one in history.related if one.name in (base.name, base.parent) or one.among(read)
    ]


def _require_delay(
    params: Params, history: History, table: RelatedTable, name: str, column: str
) -> None:
    """An earlier case's outcome is known only some time after that case."""
    least = None
    if params.target.within and table.time == history.time:
        least = Span.parse(params.target.within, "target.within", history.time_type == "date")
    if table.delay is None or (least and table.delay.length < least.length):
        advice = f"at least {least}, as in target.within" if least else "such as 12 months"
        raise UserError(
            f"params.yaml: history.{name}: {table.qualified(column)} tells other rows' outcomes, "
            f"which were not known at once. Set related.{table.name}.delay to how long after "
            f"{table.time} an outcome is known: {advice}. If that takes no time, set it to 0."
        )


@dataclass(frozen=True)
class Featurized:
    table: pd.DataFrame
    history: History
    features: Features
    outcome: Outcome | None
    account: RelatedAccount
    # For the terminal.
    notes: list[str]


def featurize(
    params: Params,
    table: pd.DataFrame,
    reading: Reading,
    files: Mapping[str, Path],
    scratch: Path | None = None,
) -> Featurized:
    """`files` holds the related tables. Rows that do not fit in memory wait in `scratch`."""
    types, special, headers = params.columns.types, params.columns.special, reading.names_by_header
    target = reading.target or snake_case(params.target.column)
    joiner = Joiner(params, table, reading, files)
    given, outcome, derived = joiner.join(scratch), None, None
    if params.target.derive is not None:
        outcome, derived = derive_outcome(params.target, joiner, given)
        made = outcome.columns(derived) | {WINDOW_OPEN: derived.is_open}
        joiner.cases = with_columns(joiner.cases, made)
    history = compile_history(params.history, joiner, target)
    if history.related or outcome:
        history = history.changed(barred=barred_columns(params, history, joiner, outcome))
    table = history.apply(joiner.cases, given)
    joiner.refuse_unmatched(given)
    refuse_ties(given, history.related)
    features = compile_features(
        params.features, table, target=target, types=types, special=special, headers=headers
    )
    account = RelatedAccount(
        tables=dict(given.counts), unused=[n for n in joiner.tables if n not in given.counts]
    )
    notes = [counts.sentence(history.tables[name]) for name, counts in account.tables.items()]
    notes += [f"{name}: nothing uses it. Summarise it under history." for name in account.unused]
    featurized, is_kept = features.apply(table), np.ones(len(table), bool)
    if history.related and params.split.where is not None:  # the rows that the study is about
        is_kept = evaluate(params.split.where, featurized, "split.where") == 1
    if outcome is not None and derived is not None and derived.end is not None:
        account.data_ends = outcome.time_text(derived.end)
        if derived.is_open.any() and pd.isna(derived.values).all():
            raise UserError(
                f"params.yaml: target.within: the related rows end at {account.data_ends}, less "
                f"than {outcome.within} after every case. Shorten the window, or bring later rows."
            )
        notes += outcome.notes(derived)
        if params.target.task == "binary":
            cases, positive = table[is_kept], params.target.positive
            account.vintages = vintages(outcome, cases, given, derived.end, positive)
        is_kept &= ~derived.is_open
        period = f"from {outcome.time_text(derived.start)} on"
        _refuse_uncovered(params, outcome.tables, period, derived.too_early[is_kept])
    _require_coverage(params, history, table, joiner.match(params.columns.time), is_kept)
    return Featurized(featurized, history, features, outcome, account, notes)


# A table must cover the cases' period, or the cases outside it would seem to have no rows.

# So many cases outside it, and so large a share of all, stop a run.
_MANY_UNCOVERED, _UNCOVERED_SHARE = 30, 0.05


def _require_coverage(
    params: Params, history: History, cases: pd.DataFrame, time: str | None, is_kept: np.ndarray
) -> None:
    """Stop if many of the kept cases come well before a table's rows, or well after them.

    The yardstick is the usual silence between a case and the latest row that any case has seen by
    then, so that monthly or rare rows are no fault. A lookup's row is as old as its case.
    """
    if time is None or (kind := column_type(cases[time])) == "category":
        return
    times, has_dates = pd.Series(held(cases, time, kind), cases.index), kind == "date"
    for table in history.related:
        if table.joins_cases:
            first = latest = times.where(cases[list(table.added_names)].notna().any(axis=1))
        elif gauge_name(table.name, "newest") in cases:
            ages = (cases[gauge_name(table.name, gauge)] for gauge in ("oldest", "newest"))
            first, latest = (times - age * (DAY if has_dates else 1) for age in ages)
        else:
            continue
        # A few stray rows from long ago do not show that the others were kept.
        start, end = first.quantile(0.01), latest.max()
        seen = latest.groupby(times).max().cummax().ffill()
        usual, kept = (times - times.map(seen))[times <= end].quantile(0.9), times[is_kept]
        since, until = (
            f"from {time_text(start, has_dates)} on",
            f"up to {time_text(end, has_dates)}",
        )
        _refuse_uncovered(params, [table.name], since, kept < start - usual)
        _refuse_uncovered(params, [table.name], until, kept > end + 2 * usual)


def _refuse_uncovered(params: Params, tables: list[str], period: str, is_outside: Any) -> None:
    is_many = is_outside.sum() >= max(_MANY_UNCOVERED, _UNCOVERED_SHARE * len(is_outside))
    if is_many and not set(tables) <= set(params.columns.allow):
        raise UserError(
            f"params.yaml: related: the rows of {listing(tables)} cover only the time {period}, so "
            f"{is_outside.sum():,} of {len(is_outside):,} cases seem to have no rows of their own "
            "time.\nBring the rows of the whole period, or leave those cases out with split.where. "
            f"If there truly were none, add {listing(tables)} to columns.allow. For init, add "
            f"--set 'columns.allow=[{listing(tables)}]'."
        )


# Vintage curves: how each cohort's event rate grows with its age. A window is chosen from them.

_MOST_AGES, _MOST_COHORTS = 24, 12
# Curves go on past the window, to show what it misses.
_WINDOWS_SHOWN = 2
_FINER = {"year": ("month", 12), "quarter": ("month", 3), "week": ("day", 7)}


def vintages(
    outcome: Outcome, cases: pd.DataFrame, given: RelatedRows, end: float, positive: list[Label]
) -> Vintages:
    """For a binary outcome of related rows, which cover the time up to `end`."""
    assert outcome.within is not None
    unit, factor = _FINER.get(outcome.within.unit, (outcome.within.unit, 1))
    window = outcome.within.size * factor
    step = math.ceil(_WINDOWS_SHOWN * window / _MOST_AGES)
    ages = sorted({*range(step, _WINDOWS_SHOWN * window + 1, step), window})
    spans = [Span.model_validate({"size": age, "unit": unit}) for age in ages]
    times = held(cases, outcome.later.time, outcome.later.time_type)
    needed = sorted({*outcome.required, *outcome.later.looked_up})
    cases, times = cases.loc[np.isfinite(times), needed], times[np.isfinite(times)]
    labels = set(map(category_key, positive)) or YES
    events, rows = _events_by_age(outcome, cases, given, spans, labels)
    # Past the oldest age that any row has, the cases were no longer watched.
    spans = spans[: max(ages.index(window), int(rows.argmax())) + 1]
    codes, names = _cohorts(cases[outcome.later.time])
    cohorts = []
    for code, name in enumerate(names):
        youngest = times[codes == code].max(keepdims=True)
        reached = sum(not outcome.still_open(youngest, span, end)[0] for span in spans)
        seen = events[:reached, codes == code]
        if reached and (known := ~np.isnan(seen[-1])).any():
            rates = np.nan_to_num(seen[:, known]).mean(axis=1)
            cohorts.append(Cohort(name=name, cases=known.sum(), rates=rates))
    return Vintages(unit=unit, window=window, ages=ages, cohorts=cohorts)


def _events_by_age(
    outcome: Outcome, cases: pd.DataFrame, given: RelatedRows, spans: list[Span], keys: Set[str]
) -> tuple[np.ndarray, np.ndarray]:
    """1, 0 or NaN for each age and case, and the related rows up to each age, from one pass.

    `keys` are those of the event's labels.
    """
    first, *_ = parts = outcome.later.summaries
    counter = first.model_copy(update={"name": "_rows", "summary": "count", "filter": None})
    copies = [
        one.model_copy(update={"name": f"{one.name} {span}", **dict(span)})
        for span in spans
        for one in (*parts, counter)
    ]
    found = outcome.later.changed(summaries=tuple(copies)).computed(cases, given.afresh())
    events = np.empty((len(spans), len(cases)))
    for line, span in zip(events, spans, strict=True):
        columns = dict(cases.items()) | {one.name: found[f"{one.name} {span}"] for one in parts}
        labels = outcome.formula.computed(columns, len(cases))[outcome.name]
        is_event = [category_key(label) in keys for label in labels.categories]
        line[:] = np.array([*is_event, np.nan])[labels.codes]
    return events, np.array([np.nansum(found[f"_rows {span}"]) for span in spans])


def _cohorts(times: pd.Series) -> tuple[np.ndarray, list[str]]:
    """By the shortest period that makes few enough of them."""
    if times.dtype.kind != "M":
        ranks = times.rank(method="dense").to_numpy() - 1
        codes = (ranks // math.ceil(times.nunique() / _MOST_COHORTS or 1)).astype(int)
        return codes, [f"from {first:g}" for first in times.groupby(codes).min()]
    for period in "DMQY":
        codes, names = pd.factorize(times.dt.to_period(period), sort=True)
        if len(names) <= _MOST_COHORTS:
            break
    return codes, [str(name) for name in names]
