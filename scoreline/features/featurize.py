"""From the clean table to a study's rows: lookups, outcome, history, features."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.names import match_column, snake_case
from scoreline.core.schema import Params
from scoreline.features.compiling import compile_history, derive_outcome, refuse_ties
from scoreline.features.features import Features, compile_features, evaluate
from scoreline.features.history import History
from scoreline.features.history_entry import Summary
from scoreline.features.outcome import WINDOW_OPEN, Outcome
from scoreline.features.related.defining import Joiner
from scoreline.features.related.related_account import RelatedAccount, Vintages
from scoreline.features.related.related_rows import RelatedRows
from scoreline.features.related.related_table import RelatedTable
from scoreline.features.spans import Span
from scoreline.features.sql.program import with_columns
from scoreline.features.vintages import vintages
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
    rules = table.reading.columns
    columns, headers = [rule.name for rule in rules], [(rule.header, rule.name) for rule in rules]
    return {found for name in names if (found := match_column(name, columns, headers))}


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
    columns, headers = params.columns, reading.names_by_header
    target = reading.target or snake_case(params.target.column)
    joiner = Joiner(params, table, reading, files)
    given, related = joiner.join(scratch), list(joiner.tables.values())
    table, outcome, derived = joiner.cases, None, None
    if params.target.derive is not None:
        outcome, derived = derive_outcome(params, table, headers, related, given, joiner.time_rule)
        table = with_columns(table, outcome.columns(derived) | {WINDOW_OPEN: derived.is_open})
    history = compile_history(
        params.history,
        table,
        columns,
        target=target,
        headers=headers,
        related=related,
        time_rule=joiner.time_rule,
    )
    if related or outcome:
        history = history.changed(barred=barred_columns(params, history, joiner, outcome))
    table = history.apply(table, given)
    joiner.refuse_unmatched(given)
    refuse_ties(given, history.related)
    features = compile_features(
        params.features,
        table,
        target=target,
        types=columns.types,
        special=columns.special,
        headers=headers,
    )
    account = RelatedAccount(
        tables=dict(given.counts), unused=[n for n in joiner.tables if n not in given.counts]
    )
    notes = [counts.sentence(history.tables[name]) for name, counts in account.tables.items()]
    notes += [f"{name}: nothing uses it. Summarise it under history." for name in account.unused]
    featurized = features.apply(table)
    if outcome is not None and derived is not None and derived.end is not None:
        account.data_ends = outcome.time_text(derived.end)
        if derived.is_open.any() and pd.isna(derived.values).all():
            raise UserError(
                f"params.yaml: target.within: the related rows end at {account.data_ends}, less "
                f"than {outcome.within} after every case. Shorten the window, or bring later rows."
            )
        notes += outcome.notes(derived)
        if params.target.task == "binary":
            account.vintages = _vintages(params, outcome, derived.end, table, featurized, given)
    return Featurized(featurized, history, features, outcome, account, notes)


def _vintages(
    params: Params,
    outcome: Outcome,
    end: float,
    table: pd.DataFrame,
    featurized: pd.DataFrame,
    given: RelatedRows,
) -> Vintages:
    """Of the rows that the study is about."""
    if params.split.where is not None:
        table = table[evaluate(params.split.where, featurized, "split.where") == 1]
    cases = table[sorted({*outcome.required, *outcome.later.looked_up})]
    again = RelatedRows(given.tables, given.scratch)
    return vintages(outcome, cases, again, end, params.target.positive)
