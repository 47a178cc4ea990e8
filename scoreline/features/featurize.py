"""From the clean table to a study's rows: lookups, outcome, history, features."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from scoreline.core.errors import UserError
from scoreline.core.names import snake_case
from scoreline.core.schema import Params
from scoreline.features.compile_history import compile_history
from scoreline.features.compile_outcome import derive_outcome
from scoreline.features.features import Features, compile_features, evaluate
from scoreline.features.history import History
from scoreline.features.outcome import WINDOW_OPEN, Outcome
from scoreline.features.related.barring import barred_columns
from scoreline.features.related.defining import Joiner
from scoreline.features.related.given_rows import Given
from scoreline.features.related.related_account import RelatedAccount, Vintages
from scoreline.features.sql.typed_columns import with_columns
from scoreline.features.vintages import vintages
from scoreline.reading.rules import Reading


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
        outcome, derived = derive_outcome(params, table, headers, related, given)
        table = with_columns(table, {target: derived.values, WINDOW_OPEN: derived.is_open})
    history = compile_history(
        params.history, table, columns, target=target, headers=headers, related=related
    )
    if related or outcome:
        history = history.changed(barred=barred_columns(params, history, joiner, outcome))
    table = history.apply(table, given)
    joiner.refuse_unmatched(given)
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
    given: Given,
) -> Vintages:
    """Of the rows that the study is about."""
    if params.split.where is not None:
        table = table[evaluate(params.split.where, featurized, "split.where") == 1]
    cases = table[sorted({*outcome.required, *outcome.later.looked_up})]
    again = Given(given.tables, given.scratch)
    return vintages(outcome, cases, again, end, params.target.positive)
