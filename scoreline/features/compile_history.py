"""Check and type the entries of `history` against the typed tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.names import match_column
from scoreline.core.schema import Columns
from scoreline.features.features import by_column, new_names
from scoreline.features.history import History
from scoreline.features.history_entry import Summary
from scoreline.features.related.related_table import RelatedTable
from scoreline.features.sql.parsing import parse
from scoreline.features.sql.program import Program
from scoreline.features.sql.scope import Scope
from scoreline.features.sql.summaries import Scopes, read_summary
from scoreline.features.sql.translate import refusing
from scoreline.features.sql.typed_columns import column_type
from scoreline.features.sql.values import Builder


@dataclass(frozen=True)
class Sampled:
    """A related table, with enough of its typed rows to check expressions against."""

    table: RelatedTable
    rows: pd.DataFrame
    special: Mapping[str, Sequence[float]]


def compile_history(
    entries: Mapping[str, str],
    frame: pd.DataFrame,
    columns: Columns,
    *,
    target: str | None = None,
    headers: Mapping[str, str] | None = None,
    related: Sequence[Sampled] = (),
) -> History:
    """As `compile_features`. `frame` has the columns that the lookups among `related` add."""
    history = History(related=tuple(one.table for one in related))
    if not entries:
        return history
    scopes = make_scopes(frame, columns, headers or {}, related, target)
    names, summaries = new_names(entries, target, "history", taken=frame.columns), []
    for name, (written, sql) in zip(names, entries.items(), strict=True):
        with refusing(where := f"history.{written}"):
            summaries.append(Summary(name=name, sql=sql, **read_summary(scopes, parse(sql), where)))
    ids: list[str] = []
    compared: list[str] = []
    if any(one.table is None for one in summaries):
        ids = _repeated_ids(scopes.own, columns)
        others = {target, *history.looked_up}
        compared = [name for name in frame if name not in others and not name.startswith("_")]
    return History(
        summaries=tuple(summaries),
        program=scopes.own.build.program(),
        ids=tuple(ids),
        time=case_time(frame, columns, headers or {}, target, "history"),
        time_type="date" if scopes.has_dates else "number",
        compared=tuple(compared),
        related=history.related,
    )


def make_scopes(
    frame: pd.DataFrame,
    columns: Columns,
    headers: Mapping[str, str],
    related: Sequence[Sampled],
    target: str | None = None,
) -> Scopes:
    """All share one program."""
    build, special = Builder(Program()), by_column(columns.special, list(frame.columns), headers)
    time = columns.time and match_column(columns.time, list(frame.columns), headers.items())
    return Scopes(
        own=Scope(build, frame, special, headers, target),
        has_dates=not time or column_type(frame[time]) != "number",
        events={
            one.table.name: _event_scope(build, one.table, related)
            for one in related
            if one.table.kind == "events"
        },
        tables=[one.table.name for one in related if not one.table.joins_cases],
    )


def _event_scope(build: Builder, table: RelatedTable, related: Sequence[Sampled]) -> Scope:
    """Its own columns, its parent's, and those of the lookups that hang on it."""
    columns: dict[str, pd.Series] = {}
    special: dict[str, Sequence[float]] = {}
    headers: dict[str, str] = {}
    for one in related:
        other = one.table
        hangs_on_it = other.parent == table.name and other.kind == "lookup"
        if hangs_on_it or other.name in (table.name, table.parent):
            columns |= {other.qualified(name): one.rows[name][:0] for name in one.rows}
            special |= {other.qualified(name): codes for name, codes in one.special.items()}
            headers |= {
                other.qualified(rule.header): other.qualified(rule.name)
                for rule in other.reading.columns
            }
    return Scope(build, pd.DataFrame(columns), special, headers)


def case_time(
    frame: pd.DataFrame, columns: Columns, headers: Mapping[str, str], target: str | None, user: str
) -> str:
    """The column that dates the cases, which the params key `user` needs."""
    if columns.time is None:
        raise UserError(f"params.yaml: {user} needs columns.time, which says when each case is.")
    scope = Scope(Builder(Program()), frame, {}, headers, target)
    with refusing("columns"):
        time = scope.find(columns.time, "columns.time")
    if column_type(frame[time]) == "category":
        raise UserError(
            f'params.yaml: columns.time: {user} needs dates or numbers, but "{time}" is text. '
            "Give its date format under columns.types."
        )
    return time


def _repeated_ids(scope: Scope, columns: Columns) -> list[str]:
    if not columns.id or columns.time is None:
        raise UserError(
            "params.yaml: history needs columns.id, which says whose row it is, "
            "and columns.time, which puts the rows in order."
        )
    with refusing("columns"):
        ids = [scope.find(name, "columns.id") for name in columns.id]
    if not scope.frame.duplicated(ids).any():
        raise UserError(
            f"params.yaml: history: no two rows have the same {listing(ids)}, so no row has a "
            "history. Keep the customer's id alone in columns.id, and exclude the row's own."
        )
    return ids
