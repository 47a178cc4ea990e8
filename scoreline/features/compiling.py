"""Check and type the entries of `history`, and `target.derive`, against the typed tables."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import pandas as pd
from sqlglot import exp

from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.names import YES, category_key, find_column, match_column, snake_case
from scoreline.core.schema import Columns, Target
from scoreline.features.as_of import id_codes
from scoreline.features.features import Feature, Features, by_column, new_names
from scoreline.features.history import History, gauge_name
from scoreline.features.outcome import Derived, Outcome, Watch
from scoreline.features.related.tables import RelatedRows, RelatedTable
from scoreline.features.spans import A_DAY, DAY, MONTHS, UNITS, Span, TimeScale, find_precisions
from scoreline.features.sql.functions import convert, is_numeric
from scoreline.features.sql.program import Program, column_type, held, with_columns
from scoreline.features.sql.translate import Translator, finished, parse, refusing
from scoreline.features.sql.values import Builder, Refused, Scope, Type
from scoreline.features.window_aggregates import OF_NUMBERS, PICKING, Function, Summary
from scoreline.reading.rules import ColumnRule, Reading

_WHERE = "target.derive"
# Ties in a smaller share of the cases are named, but do not stop a run.
_RARE_TIES = 0.01


@dataclass(frozen=True)
class Sampled:
    """A related table, with enough of its typed rows to check expressions against."""

    table: RelatedTable
    rows: pd.DataFrame
    special: Mapping[str, Sequence[float]]


@dataclass
class StudyTables:
    """The typed tables that a study's summaries are checked against."""

    # With the columns that lookups add.
    cases: pd.DataFrame
    columns: Columns
    reading: Reading
    tables: dict[str, Sampled] = field(default_factory=dict)

    def match(self, written: str | None) -> str | None:
        """The cases' column that params call so, if there is one."""
        headers = self.reading.names_by_header.items()
        return match_column(written, list(self.cases), headers) if written else None

    def column(self, written: str, where: str) -> str:
        """One that places a case: its id, its time or a key."""
        name = find_column(written, list(self.cases), where, self.reading.names_by_header.items())
        if name == self.reading.target:
            raise UserError(f"params.yaml: {where}: {name} is the target. Name another column.")
        return name

    def time(self, user: str) -> str:
        """The column that dates the cases, which the params key `user` needs."""
        if self.columns.time is None:
            raise UserError(f"params.yaml: {user} needs columns.time, which dates each case.")
        time = self.column(self.columns.time, "columns.time")
        if column_type(self.cases[time]) == "category":
            raise UserError(
                f'params.yaml: columns.time: {user} needs dates or numbers, but "{time}" is text. '
                "Give its date format under columns.types."
            )
        return time

    @property
    def time_rule(self) -> ColumnRule | None:
        """How the cases' own time was read, from their table or from a lookup."""
        rules = {rule.name: rule for rule in self.reading.columns}
        for table in (one.table for one in self.tables.values()):
            rules |= {name: table.reading.rule(own) for name, own in table.added_names.items()}
        return rules.get(self.match(self.columns.time) or "")

    def precisions(self, time: str, key: Sequence[str] = ()) -> tuple[Span, ...]:
        """As `find_precisions`, of the cases' dates."""
        keys, rule = id_codes(self.cases, key) if key else None, self.time_rule
        return find_precisions(held(self.cases, time, "date"), keys, rule.notations if rule else ())

    def scale(self, time: str, key: Sequence[str]) -> TimeScale:
        """What the cases' own times stand for. Unless they are written as months or quarters, a
        case on the first of a month is a snapshot as of that day."""
        if column_type(self.cases[time]) != "date":
            return TimeScale()
        found, rule = self.precisions(time, key), self.time_rule
        if not (rule and set(rule.notations) & set(MONTHS)):
            found = tuple(span for span in found if span.length <= DAY)
        zone = rule.timezone if rule else None
        return TimeScale(precisions=found, zone=zone, case_zone=zone)


def compile_history(entries: Mapping[str, str], study: StudyTables, target: str) -> History:
    """As `compile_features`. No summary of the cases' own rows may see the `target`."""
    history = History(related=tuple(one.table for one in study.tables.values()))
    if not entries:
        return history
    compiler, summaries = _Compiler(study, target), []
    names = new_names(entries, target, "history", taken=study.cases.columns)
    for name, (written, sql) in zip(names, entries.items(), strict=True):
        with refusing(where := f"history.{written}"):
            summaries.append(compiler.summary(name, sql, parse(sql), where))
    ids = _repeated_ids(study) if any(one.table is None for one in summaries) else []
    gauges = [
        compiler.summary(name, sql, parse(sql), "history")
        for name, sql in _gauges(history.related, summaries).items()
    ]
    history = compiler.history(summaries, "history", gauges=gauges, ids=ids)
    if not ids:
        return history
    others = {target, *history.looked_up}
    compared = [name for name in study.cases if name not in others and not name.startswith("_")]
    return history.changed(scale=study.scale(history.time, ids), compared=compared)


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


def _repeated_ids(study: StudyTables) -> list[str]:
    if not study.columns.id or study.columns.time is None:
        raise UserError(
            "params.yaml: history needs columns.id, which says whose row it is, "
            "and columns.time, which puts the rows in order."
        )
    ids = [study.column(name, "columns.id") for name in study.columns.id]
    if not study.cases.duplicated(ids).any():
        raise UserError(
            f"params.yaml: history: no two rows have the same {listing(ids)}, so no row has a "
            "history. Keep the customer's id alone in columns.id, and exclude the row's own."
        )
    return ids


def derive_outcome(
    target: Target, study: StudyTables, given: RelatedRows
) -> tuple[Outcome, Derived]:
    """Check `target.derive`, and work it out for the cases."""
    (name,) = new_names([target.column], None, "target.column", taken=study.cases.columns)
    compiler, sql, within = _Compiler(study), str(target.derive), None
    if target.within:
        within = Span.parse(target.within, "target.within", compiler.has_dates)
    with refusing(_WHERE):
        tree, summaries = _without_summaries(parse(sql), compiler, within)
    later = compiler.history(summaries, _WHERE, ahead=True, same_day=target.same_day)
    if summaries:
        later = _with_case_spans(later, study)
    # What a summary of categories can be compared with shows only in its values.
    frame = with_columns(study.cases, later.computed(study.cases, given))
    scope = Scope(Builder(Program()), frame, compiler.own.special, compiler.own.headers)
    with refusing(_WHERE):
        wanted: Type = "category" if target.task in ("binary", "multiclass") else "number"
        result = finished(scope.build, Translator(scope, _WHERE)(tree), wanted)[1]
    feature = Feature(name=name, sql=sql, **result)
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
    ends = {*map(category_key, [*target.exit, *(target.positive or YES)])}
    return Watch(name=name, period=period, longest=longest, ends=sorted(ends))


def _with_case_spans(later: History, study: StudyTables) -> History:
    """Cases that each begin a week or a month, with rows that are finer, leave nothing to ask.
    The rows before that period are inputs, so those of the period itself are its outcome."""
    tables = [later.tables[str(one.table)] for one in later.summaries]
    scale, same_day = study.scale(later.time, later.case_key(tables[0])), later.same_day
    if same_day is None and later.time_type == "date":
        longest = max((table.time_scale.period or A_DAY).length for table in tables)
        same_day = study.precisions(later.time)[0].length > longest or None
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
    tree: exp.Expr, compiler: "_Compiler", within: Span | None
) -> tuple[exp.Expr, list[Summary]]:
    """The expression with a column in place of each summary of related rows; and those."""
    summaries: dict[str, Summary] = {}

    def replaced(node: exp.Expr) -> exp.Expr:
        call = _call(node)
        if not (call and call.name.lower() in SUMMARIES and compiler.named_in(node)):
            return node
        # Its own text is a name that no column has, and that reads well in a message.
        name = node.sql("duckdb", normalize_functions=False)
        summary = compiler.summary(name, name, node.copy(), _WHERE)
        if summary.size is not None:
            raise Refused(f"{name} may have no window of its own. Give that in target.within.")
        if within is None or not within.size:
            raise UserError(
                f"params.yaml: target.derive looks at {summary.table}, so it needs "
                "target.within: how long after the case its rows count, such as 12 months."
            )
        summaries[name] = summary.model_copy(update=dict(within))
        return exp.column(name, quoted=True)

    tree = tree.transform(replaced)
    if stray := compiler.named_in(tree):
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


class _Compiler:
    """Turns summaries into the steps of one program."""

    def __init__(self, study: StudyTables, target: str | None = None) -> None:
        self._study, self._build = study, Builder(Program())
        headers, time = study.reading.names_by_header, study.match(study.columns.time)
        special = by_column(study.columns.special, list(study.cases), headers)
        self.own = Scope(self._build, study.cases, special, headers, target)
        self.has_dates = not time or column_type(study.cases[time]) != "number"
        self._related = tuple(one.table for one in study.tables.values())
        # The related tables whose columns are not the cases' own.
        self._apart = {table.name for table in self._related if not table.joins_cases}
        # For each table of events, what a summary sees: it, its parent and the lookups on it.
        self._seen = {
            table.name: {table.name, table.parent}
            | {one.name for one in self._related if one.parent == table.name and not one.time}
            for table in self._related
            if table.kind == "events"
        }
        self._scopes = {None: self.own} | {table: self._scope(table) for table in self._seen}

    def history(self, summaries: Sequence[Summary], user: str, **fields: Any) -> History:
        """Of the summaries so far, for the params key `user`."""
        return History(
            summaries=tuple(summaries),
            program=self._build.program(),
            time=self._study.time(user) if summaries else "",
            time_type="date" if self.has_dates else "number",
            related=self._related,
            **fields,
        )

    def named_in(self, tree: exp.Expr) -> set[str]:
        """The related tables that an expression names, but for the cases' own lookups."""
        names = {column.table for column in tree.find_all(exp.Column)} | {_rows_of(tree)}
        return {snake_case(name) for name in names} & self._apart

    def summary(self, name: str, sql: str, tree: exp.Expr, where: str) -> Summary:
        table, build = self._table(tree), self._build
        function, argument, window, condition = _parts(tree, where)
        fields = _window(window, function, self.has_dates)
        if argument.is_star or snake_case(_rows_of(tree)) == table:
            if function not in _OF_ROWS:
                raise Refused(f"{function} needs a column in place of *.")
            argument = exp.Literal.number(1)
        if table is not None:
            for part in filter(None, (argument, condition)):
                self._qualify(part, table)
        translate = Translator(self._scopes[table], where)
        value = translate(argument)
        if function in _OF_ROWS and value.type == "condition":
            other = "sum" if function == "count" else "FILTER (WHERE …)"
            raise Refused(f"{function} would count false as well as true. Use {other}.")
        if function in ("min", "max") and is_numeric(value):
            value = convert(build, value, "number")
        wanted: Type | None = "number" if function in OF_NUMBERS else None
        fields |= finished(build, build.tamed(value), wanted)[1]
        if condition is not None:
            fields["filter"] = finished(build, translate(condition, "condition"))[0].step
        if function not in PICKING:
            fields["labels"] = {}
        return Summary(name=name, sql=sql, table=table, **fields)

    def _scope(self, table: str) -> Scope:
        """The columns that a summary of this table sees, by their qualified names."""
        columns: dict[str, pd.Series] = {}
        special: dict[str, Sequence[float]] = {}
        headers: dict[str, str] = {}
        for one in (one for name, one in self._study.tables.items() if name in self._seen[table]):
            qualified, aliases = one.table.qualified, one.table.reading.names_by_header
            columns |= {qualified(name): one.rows[name][:0] for name in one.rows}
            special |= {qualified(name): codes for name, codes in one.special.items()}
            headers |= {qualified(header): qualified(name) for header, name in aliases.items()}
        return Scope(self._build, pd.DataFrame(columns), special, headers)

    def _table(self, tree: exp.Expr) -> str | None:
        """The table of events that sees all the tables that a summary names."""
        if not (named := self.named_in(tree)):
            return None
        fitting = [table for table, seen in self._seen.items() if named <= seen]
        fitting = [table for table in fitting if table in named] or fitting
        if len(fitting) == 1:
            return fitting[0]
        if len(named) > 1:
            raise Refused(
                f"a summary is over one table's rows, but this names {listing(sorted(named))}. "
                "Summarise each, and combine the results under features."
            )
        raise Refused(
            f"{listing(named)} has no time, so nothing says which of its rows came before the "
            f"case. Set related.{listing(named)}.time, or name the table whose rows to summarise."
        )

    def _qualify(self, tree: exp.Expr, table: str) -> None:
        """A bare column is the summarised table's, unless it could as well be the case's."""
        for column in tree.find_all(exp.Column):
            written = ".".join(filter(None, (column.table, column.name)))
            if snake_case(column.table) not in self._apart and self._study.match(written):
                raise Refused(
                    f'"{written}" is a column of the case, and a summary of {table} sees only that '
                    f"table's rows. For one of its columns, write {table}.{column.name}. To "
                    "summarise the rows that equal the case in a column, add it to the table's key."
                )
            if not column.table:
                column.set("table", exp.to_identifier(table))


def _call(tree: exp.Expr) -> exp.Anonymous | None:
    """The call that an expression is, with or without a FILTER."""
    call = tree.this if isinstance(tree, exp.Filter) else tree
    return call if isinstance(call, exp.Anonymous) else None


def _rows_of(tree: exp.Expr) -> str:
    """The bare name in count(payments), which may be a table's."""
    call = _call(tree)
    first = call.expressions[:1] if call and call.name.lower() in _OF_ROWS else []
    return next((one.name for one in first if isinstance(one, exp.Column) and not one.table), "")


def _parts(tree: exp.Expr, where: str) -> tuple[str, exp.Expr, exp.Expr | None, exp.Expr | None]:
    """The function, its argument, its window and its filter."""
    call, condition = _call(tree), tree.expression.this if isinstance(tree, exp.Filter) else None
    arguments = call.expressions if call else []
    if is_distinct := bool(arguments) and isinstance(arguments[0], exp.Distinct):
        arguments = arguments[0].expressions
    if call is None or len(arguments) not in (1, 2):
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


def _window(node: exp.Expr | None, function: str, has_dates: bool) -> dict[str, Any]:
    """The fields of a `Summary` that say what is taken over which rows."""
    if node is None:
        return {"summary": function, "size": 1 if function == "lag" else None, "unit": "row"}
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
    return {"summary": function, "size": size, "unit": unit}
