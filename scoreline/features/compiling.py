"""Check and type the entries of `history`, and `target.derive`, against the typed tables."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import pandas as pd
from sqlglot import exp

from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.names import YES, category_key, match_column, snake_case
from scoreline.core.schema import Columns, Params, Target
from scoreline.features.as_of import id_codes
from scoreline.features.features import Feature, Features, by_column, new_names
from scoreline.features.history import History, gauge_name
from scoreline.features.outcome import Derived, Outcome, Watch
from scoreline.features.related.tables import RelatedRows, RelatedTable
from scoreline.features.spans import A_DAY, DAY, MONTHS, UNITS, Span, TimeScale, find_precisions
from scoreline.features.sql.functions import convert, is_numeric
from scoreline.features.sql.program import Program, column_type, held, with_columns
from scoreline.features.sql.translate import Translator, finished, parse, refusing
from scoreline.features.sql.values import Builder, Refused, Scope, Type, Value
from scoreline.features.window_aggregates import OF_NUMBERS, PICKING, Function, Summary
from scoreline.reading.rules import ColumnRule

_WHERE = "target.derive"
# Ties in a smaller share of the cases are named, but do not stop a run.
_RARE_TIES = 0.01


@dataclass(frozen=True)
class Sampled:
    """A related table, with enough of its typed rows to check expressions against."""

    table: RelatedTable
    rows: pd.DataFrame
    special: Mapping[str, Sequence[float]]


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


def compile_history(
    entries: Mapping[str, str],
    frame: pd.DataFrame,
    columns: Columns,
    *,
    target: str | None = None,
    headers: Mapping[str, str] | None = None,
    related: Sequence[Sampled] = (),
    time_rule: ColumnRule | None = None,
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
    time = case_time(frame, columns, headers or {}, target, "history")
    gauges = [
        Summary(name=name, sql=sql, **read_summary(scopes, parse(sql), "history"))
        for name, sql in _gauges(history.related, summaries).items()
    ]
    return History(
        summaries=tuple(summaries),
        gauges=tuple(gauges),
        program=scopes.own.build.program(),
        ids=tuple(ids),
        time=time,
        scale=_case_scale(frame, time, ids, time_rule) if ids else TimeScale(),
        time_type="date" if scopes.has_dates else "number",
        compared=tuple(compared),
        related=history.related,
    )


def _case_scale(
    frame: pd.DataFrame, time: str, key: Sequence[str], rule: ColumnRule | None
) -> TimeScale:
    """What the cases' own times stand for. Unless they are written as months or quarters, a case
    on the first of a month is a snapshot as of that day."""
    if column_type(frame[time]) != "date":
        return TimeScale()
    zone, notations = (rule.timezone, rule.notations) if rule else (None, [])
    found = find_precisions(held(frame, time, "date"), id_codes(frame, key), notations)
    if not set(notations) & set(MONTHS):
        found = tuple(span for span in found if span.length <= DAY)
    return TimeScale(precisions=found, zone=zone, case_zone=zone)


def _gauges(tables: Sequence[RelatedTable], summaries: Sequence[Summary]) -> dict[str, str]:
    """The SQL of `History.gauges` by name, for each table of events that the summaries draw on."""
    used = {one.table for one in summaries}
    used |= {table.parent for table in tables if table.name in used}
    found: dict[str, str] = {}
    for table in tables:
        name, own = f'"{table.name}"', {}
        if table.kind == "events" and table.name in used:
            spans = [one.span for one in summaries if one.table == table.name]
            longest = max(spans, key=lambda span: span.length if span else math.inf, default=None)
            own = {
                "rows": f"count({name}.*)",
                "window": f"count({name}.*, '{longest}')" if longest else f"count({name}.*)",
                "times": f'count(DISTINCT {name}."{table.time}")',
                "oldest": f"days_since_first({name}.*)",
                "newest": f"days_since_last({name}.*)",
            }
        elif table.kind == "lookup" and table.parent in used - {None}:
            own = {"found": f'count({name}."{table.key[0]}")'}
        found |= {gauge_name(table.name, gauge): sql for gauge, sql in own.items()}
    return found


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


def derive_outcome(
    params: Params,
    frame: pd.DataFrame,
    headers: Mapping[str, str],
    related: Sequence[Sampled],
    given: RelatedRows,
    time_rule: ColumnRule | None = None,
) -> tuple[Outcome, Derived]:
    target, sql = params.target, str(params.target.derive)
    (name,) = new_names([target.column], None, "target.column", taken=frame.columns)
    scopes = make_scopes(frame, params.columns, headers, related)
    within = Span.parse(target.within, "target.within", scopes.has_dates) if target.within else None
    with refusing(_WHERE):
        tree, summaries = _without_summaries(parse(sql), scopes, within)
    later = History(
        summaries=tuple(summaries),
        program=scopes.own.build.program(),
        time=case_time(frame, params.columns, headers, None, _WHERE) if summaries else "",
        time_type="date" if scopes.has_dates else "number",
        related=tuple(one.table for one in related),
        ahead=True,
        same_day=target.same_day,
    )
    if summaries:
        later = _with_case_spans(later, frame, time_rule)
    # What a summary of categories can be compared with shows only in its values.
    frame = with_columns(frame, later.computed(frame, given))
    scope = Scope(Builder(Program()), frame, scopes.own.special, headers)
    with refusing(_WHERE):
        wanted: Type = "category" if target.task in ("binary", "multiclass") else "number"
        result = finished(scope.build, Translator(scope, _WHERE)(tree), wanted)[1]
    feature = Feature(name=name, sql=sql, **dict(result))
    formula = Features(features=(feature,), program=scope.build.program())
    later = later.only(formula.sources([name]))
    is_timed = target.duration and summaries and wanted == "category"
    watch = _watch(target, within, frame) if is_timed and within else None
    outcome = Outcome(formula=formula, later=later, within=within, watch=watch)
    derived = outcome.finish(frame, len(frame), given)
    if derived.overlapping:
        raise UserError(
            f"params.yaml: target.same_day: for {derived.overlapping:,} of the cases, a related "
            "row overlaps the case in time, as on its own day. Nothing shows which came first.\n"
            "If such a row follows its case, as a report of fraud follows its order, it counts "
            "toward the outcome: set target.same_day to true. If not, set it to false. "
            "For init, add --set target.same_day=true or --set target.same_day=false."
        )
    refuse_ties(given, later.related)
    return outcome, derived


def _watch(target: Target, within: Span, frame: pd.DataFrame) -> Watch:
    """The duration is a new column, in `target.unit` or else in that of `target.within`."""
    (name,) = new_names([str(target.duration)], None, "target.duration", taken=frame.columns)
    period = Span.model_validate(
        {"size": 1, "unit": target.unit[:-1] if target.unit and within.unit else within.unit}
    )
    longest = within.months // period.months if period.months else within.length // period.length
    if not longest:
        raise UserError(f"params.yaml: target.within must be given in whole {target.unit}.")
    ends = {
        *map(category_key, target.exit),
        *(map(category_key, target.positive) if target.positive else YES),
    }
    return Watch(name=name, period=period, longest=longest, ends=sorted(ends))


def _with_case_spans(later: History, frame: pd.DataFrame, rule: ColumnRule | None) -> History:
    """Cases that each begin a week or a month, with rows that are finer, leave nothing to ask.
    The rows before that period are inputs, so those of the period itself are its outcome."""
    tables = [later.tables[str(one.table)] for one in later.summaries]
    scale = _case_scale(frame, later.time, later.case_key(tables[0]), rule)
    same_day = later.same_day
    if same_day is None and later.time_type == "date":
        found = find_precisions(
            held(frame, later.time, "date"), None, rule.notations if rule else ()
        )
        periods = (table.time_scale.period or A_DAY for table in tables)
        same_day = found[0].length > max(span.length for span in periods) or None
    return later.changed(scale=scale, same_day=same_day)


def refuse_ties(given: RelatedRows, tables: Sequence[RelatedTable]) -> None:
    """Ask for `order` where `first`, `last` or `lag` has often had to choose among rows."""
    for table in tables:
        counts = given.counts.get(table.name)
        if counts and table.order is None and counts.tied > _RARE_TIES * counts.asking:
            key = f"related.{table.name}.order"
            raise UserError(
                f"params.yaml: {key}: for {counts.tied:,} cases, first, last or lag finds several "
                f"rows of {table.name} with the same {table.time} and different values.\nSet {key} "
                f"to the column that puts such rows in order, such as an entry number. For init, "
                f"add --set {key}=COLUMN. If there is none, summarise them with mean, min or max."
            )


def _without_summaries(
    tree: exp.Expr, scopes: Scopes, within: Span | None
) -> tuple[exp.Expr, list[Summary]]:
    """The expression with a column in place of each summary of related rows; and those."""
    summaries: dict[str, Summary] = {}

    def replaced(node: exp.Expr) -> exp.Expr:
        if not (is_summary(node) and scopes.named_in(node)):
            return node
        # Its own text is a name that no column has, and that reads well in a message.
        name = node.sql("duckdb", normalize_functions=False)
        fields = read_summary(scopes, node.copy(), _WHERE)
        if fields["size"] is not None:
            raise Refused(f"{name} may have no window of its own. Give that in target.within.")
        if within is None or not within.size:
            raise UserError(
                f"params.yaml: target.derive looks at {fields['table']}, so it needs "
                "target.within: how long after the case its rows count, such as 12 months."
            )
        window = {"size": within.size, "unit": within.unit}
        summaries[name] = Summary(name=name, sql=name, **fields | window)
        return exp.column(name, quoted=True)

    tree = tree.transform(replaced)
    if stray := scopes.named_in(tree):
        table = min(stray)
        raise Refused(
            f"{table} has many rows for a case, so put its columns in a summary, such as "
            f"max({table}.days_late) >= 90 or count({table}.*) > 0."
        )
    return tree, list(summaries.values())


# One summary, such as max(delay, '6 months') or sum(payments.amount, '90 days').

_ALIASES = {"avg": "mean", "latest": "last", "count_distinct": "distinct"}
SUMMARIES = sorted({*get_args(Function), *_ALIASES} - {"distinct"})
# These ask only whether a value is known, and false is as well known as true.
_OF_ROWS = ("count", "days_since_first", "days_since_last")
_WINDOW = re.compile(rf"([1-9][0-9]{{0,5}})\s*(?:(row|{UNITS})s?)?")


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
