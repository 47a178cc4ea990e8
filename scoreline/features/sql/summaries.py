"""Read one summary, such as max(delay, '6 months') or sum(payments.amount, '90 days')."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, get_args

from sqlglot import exp

from scoreline.core.errors import listing, unknown
from scoreline.core.names import match_column, snake_case
from scoreline.features.history_entry import OF_NUMBERS, PICKING, Function
from scoreline.features.spans import UNITS
from scoreline.features.sql.arithmetic import convert, is_numeric
from scoreline.features.sql.parsing import Refused
from scoreline.features.sql.translate import Translator, finished
from scoreline.features.sql.values import Scope, Value

_ALIASES = {"avg": "mean", "latest": "last", "count_distinct": "distinct"}
SUMMARIES = sorted({*get_args(Function), *_ALIASES} - {"distinct"})
# These ask only whether a value is known, and false is as well known as true.
_OF_ROWS = ("count", "days_since_first", "days_since_last")
_WINDOW = re.compile(rf"([1-9][0-9]{{0,5}})\s*(?:(row|{UNITS})s?)?")


@dataclass(frozen=True)
class Scopes:
    """What summaries can be of."""

    own: Scope
    has_dates: bool
    # For each table of events, its columns and those joined to its rows, by qualified names.
    events: Mapping[str, Scope] = field(default_factory=dict)
    # The related tables whose columns are not the cases' own.
    tables: Collection[str] = ()

    def named_in(self, tree: exp.Expr) -> set[str]:
        """Those of `tables` that an expression names."""
        columns = tree.find_all(exp.Column)
        names = {column.table for column in columns} | {_rows_of(tree)}
        return {snake_case(name) for name in names} & set(self.tables)


def is_summary(node: exp.Expr) -> bool:
    call = node.this if isinstance(node, exp.Filter) else node
    return isinstance(call, exp.Anonymous) and call.name.lower() in SUMMARIES


def read_summary(scopes: Scopes, tree: exp.Expr, where: str) -> dict[str, Any]:
    """The fields of a `Summary`, but for its name and its text."""
    table = _table(scopes, tree)
    scope = scopes.own if table is None else scopes.events[table]
    function, argument, window, condition = _parts(tree, where)
    size, unit = _window(window, function, scopes.has_dates)
    is_every_row = argument.is_star or (table is not None and snake_case(_rows_of(tree)) == table)
    if is_every_row and function not in _OF_ROWS:
        raise Refused(f"{function} needs a column in place of *.")
    if is_every_row:
        argument = exp.Literal.number(1)
    if table is not None:
        for part in filter(None, (argument, condition)):
            _qualify(part, table, scopes)
    translate = Translator(scope, where)
    value = scope.build.tamed(_argument(scope, translate(argument), function))
    result = finished(scope.build, value, "number" if function in OF_NUMBERS else None)[1]
    fields = {"summary": function, "size": size, "unit": unit, "table": table, **dict(result)}
    if condition is not None:
        fields["filter"] = finished(scope.build, translate(condition, "condition"))[1].step
    return fields if function in PICKING else fields | {"labels": {}}


def _parts(tree: exp.Expr, where: str) -> tuple[str, exp.Expr, exp.Expr | None, exp.Expr | None]:
    """The function, its argument, its window and its filter."""
    call, condition = tree, None
    if isinstance(tree, exp.Filter):
        call, condition = tree.this, tree.expression.this
    arguments = call.expressions if isinstance(call, exp.Anonymous) else []
    if is_distinct := bool(arguments) and isinstance(arguments[0], exp.Distinct):
        arguments = arguments[0].expressions
    if len(arguments) not in (1, 2):
        raise Refused(
            "write one summary and, if you like, its window, without OVER: count(*), "
            "max(delay, '6 months') or sum(payments.amount). Do arithmetic on it under features. "
            f"Summaries: {listing(SUMMARIES)}."
        )
    function = call.name.lower()
    if function not in SUMMARIES:
        raise unknown(f"params.yaml: {where}", function, SUMMARIES, "summary")
    if is_distinct and function != "count":
        raise Refused("DISTINCT goes with count alone, as in count(DISTINCT shop).")
    function = "distinct" if is_distinct else _ALIASES.get(function, function)
    return function, arguments[0], arguments[1] if arguments[1:] else None, condition


def _argument(scope: Scope, value: Value, function: str) -> Value:
    if function in _OF_ROWS and value.type == "condition":
        other = "sum" if function == "count" else "FILTER (WHERE …)"
        raise Refused(f"{function} would count false as well as true. Use {other}.")
    if function in ("min", "max") and is_numeric(value):
        return convert(scope.build, value, "number")
    return value


def _rows_of(tree: exp.Expr) -> str:
    """The bare name in count(payments), which may be a table's."""
    call = tree.this if isinstance(tree, exp.Filter) else tree
    first = call.expressions[0] if isinstance(call, exp.Anonymous) and call.expressions else None
    is_bare = isinstance(first, exp.Column) and not first.table
    return first.name if first and is_bare and call.name.lower() in _OF_ROWS else ""


def _table(scopes: Scopes, tree: exp.Expr) -> str | None:
    """The table of events that sees all the tables that a summary names."""
    named = scopes.named_in(tree)
    if not named:
        return None
    seen = {
        table: {name.partition(".")[0] for name in scope.frame}
        for table, scope in scopes.events.items()
    }
    fitting = [table for table, tables in seen.items() if named <= tables]
    fitting = [table for table in fitting if table in named] or fitting
    if len(fitting) == 1:
        return fitting[0]
    if len(named) > 1:
        raise Refused(
            f"a summary is over one table's rows, but this names {listing(sorted(named))}. "
            "Summarise each, and combine the results under features."
        )
    raise Refused(
        f"{listing(named)} has no time, so nothing says which of its rows came before the case. "
        f"Set related.{listing(named)}.time, or name the table whose rows to summarise."
    )


def _qualify(tree: exp.Expr, table: str, scopes: Scopes) -> None:
    """A bare column is the summarised table's, unless it could as well be the case's."""
    for column in tree.find_all(exp.Column):
        if snake_case(column.table) in scopes.tables:
            continue
        written = ".".join(filter(None, (column.table, column.name)))
        if match_column(written, list(scopes.own.frame), scopes.own.headers.items()):
            raise Refused(
                f'"{written}" is a column of the case, and a summary of {table} sees only that '
                f"table's rows. For one of its columns, write {table}.{column.name}. To summarise "
                "the rows that equal the case in a column, add it to the table's key."
            )
        if not column.table:
            column.set("table", exp.to_identifier(table))


def _window(node: exp.Expr | None, function: str, has_dates: bool) -> tuple[int | None, str]:
    if node is None:
        return 1 if function == "lag" else None, "row"
    written = node.name if isinstance(node, exp.Literal) else ""
    if isinstance(node, exp.Interval):
        written = f"{node.name} {node.text('unit')}"
    found = _WINDOW.fullmatch(written.strip().lower())
    if found is None:
        raise Refused(
            "a window is a number of rows, such as 6, or a time in quotes, such as '6 months' "
            "(or any other unit from seconds to years)."
        )
    size, unit = int(found[1]), found[2] or "row"
    if unit != "row" and function == "lag":
        raise Refused("lag goes back a number of rows, as in lag(balance, 2).")
    if unit != "row" and not has_dates:
        raise Refused(f"a window in {unit}s needs dates in columns.time. Give a number of rows.")
    return size, unit
