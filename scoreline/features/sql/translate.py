"""From a user's expression to steps. Whatever has no rule here is refused."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError, TokenError

from scoreline.core import limits
from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.names import category_key
from scoreline.features.spans import DAY, SECONDS
from scoreline.features.sql import functions
from scoreline.features.sql.functions import FUNCTIONS, ROW_SUMMARIES, comparable, convert
from scoreline.features.sql.operations import MOST_WILDCARDS
from scoreline.features.sql.values import Builder, Refused, Scope, Type, Value

_QUOTED_OR_RANGE = re.compile(r"""'[^']*'|"[^"]*"|\b([^\W\d]\w*\d\.\.\d+)\b""")
_MOST_COPIED = 50_000  # nodes
# bill_1..6 is a short way to write six columns.
_RANGE = re.compile(r"(.*?)([0-9]{1,10})\.\.([0-9]{1,10})")


class _Parser(DuckDB.Parser):  # type: ignore[misc, valid-type]
    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    EXTRACT_FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar = {
        name: DuckDB.Parser.FUNCTION_PARSERS[name] for name in ("CAST", "TRY_CAST", "EXTRACT")
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar = {"CASE": DuckDB.Parser.NO_PAREN_FUNCTION_PARSERS["CASE"]}

    def _warn_unsupported(self) -> None:
        """A statement is refused by the translator, which says so better than a log line."""


def parse(sql: str) -> exp.Expr:
    """A user's text as sqlglot's tree, with every function left under the name she wrote."""
    if len(sql) > limits.EXPRESSION_CHARACTERS:
        raise Refused(
            f"an expression may have {limits.EXPRESSION_CHARACTERS:,} characters at most."
        )
    if "\0" in sql:
        raise Refused("an expression may not hold a NUL character.")
    # pay_1..6 is not SQL, but it is a valid name once it is quoted.
    sql = _QUOTED_OR_RANGE.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], sql)
    dialect = DuckDB()
    try:
        trees = list(filter(None, _Parser(dialect=dialect).parse(dialect.tokenize(sql), sql)))
    except TokenError:
        raise Refused("this is not valid SQL: a quote or a comment is not closed.") from None
    except ParseError as error:
        if isinstance(error.__cause__, RecursionError):
            raise error.__cause__ from None
        near = f' near "{error.errors[0]["highlight"]}"' if error.errors else ""
        raise Refused(
            f"this is not valid SQL{near}. Write a column in snake_case, and put double quotes "
            "round one that starts with a digit or is a word of SQL."
        ) from None
    if len(trees) != 1:
        raise Refused("write exactly one expression.")
    return trees[0]


def _takes_many(node: exp.Expr) -> bool:
    function = FUNCTIONS.get(node.name.lower()) if isinstance(node, exp.Anonymous) else None
    return function is not None and function.takes_many


@contextmanager
def refusing(where: str) -> Iterator[None]:
    """Say at which key of params an expression was refused."""
    try:
        yield
    except Refused as refusal:
        raise UserError(f"params.yaml: {where}: {refusal}") from None
    except RecursionError:
        raise UserError(
            f"params.yaml: {where}: this is nested too deeply. Split it into several features."
        ) from None


def finished(
    build: Builder, value: Value, wanted: Type | None = None
) -> tuple[Value, dict[str, Any]]:
    """`value` in a type that a column can have, and the fields of its `Output`."""
    if value.type in ("condition", "null"):
        value = convert(build, value, "number")
    value = convert(build, value, wanted or value.type)
    labels = {key: label for key, label in value.labels.items() if key != label}
    return value, {"step": value.step, "type": value.type, "labels": labels}


class Translator:
    """Turns a parsed expression into steps of its scope's program, and gives its typed value."""

    def __init__(self, scope: Scope, where: str) -> None:
        self.scope, self.build, self.where = scope, scope.build, where
        self._copied = 0
        self._done: dict[int, tuple[exp.Expr, Value]] = {}

    def __call__(self, node: exp.Expr, wanted: Type | None = None) -> Value:
        """A node that is used twice, as in BETWEEN, is translated once."""
        if id(node) not in self._done:
            self._done[id(node)] = node, self._translated(node)
        value = self._done[id(node)][1]
        return value if wanted is None else convert(self.build, value, wanted)

    def _translated(self, node: exp.Expr) -> Value:
        rule, parts = _RULES.get(type(node), (None, ""))
        given = {key for key, part in node.args.items() if part}
        if rule is None or given - set(parts.split()):
            raise _not_allowed(node)
        return rule(self, node)

    def column(self, node: exp.Column) -> Value:
        if not isinstance(node.this, exp.Identifier):
            raise _not_allowed(node)
        if self._range_of(node):
            raise Refused(f"{node.name} is several columns. Put it in sum, mean, greatest or such.")
        return self.scope.value(".".join(filter(None, (node.table, node.name))), self.where)

    def literal(self, node: exp.Literal) -> Value:
        if node.is_string:
            return self.build.label(node.name)
        try:
            return self.build.number(float(node.name))
        except ValueError:
            raise Refused(f"{node.name} is not a number.") from None

    def boolean(self, node: exp.Boolean) -> Value:
        return replace(self.build("true" if node.this else "false"), constant=bool(node.this))

    def negative(self, node: exp.Neg) -> Value:
        value = self(node.this, "number")
        if isinstance(value.constant, float):
            return self.build.number(0 - value.constant)
        return self.build("negate", value)

    def sum(self, node: exp.Binary) -> Value:
        """Numbers, a date and days, or the days between two dates."""
        build = self.build
        terms = [(self._term(part), isinstance(link, exp.Sub)) for part, link in _chain(node)]
        if any(value.type == "date" for value, _ in terms):
            return functions.date_sum(build, terms)
        if any(isinstance(part, exp.Interval) for part, _ in _chain(node)):
            raise Refused("an INTERVAL can only be added to a date.")
        numbers = [(convert(build, value, "number"), minus) for value, minus in terms]
        return build.fold("add", [build("negate", n) if minus else n for n, minus in numbers])

    def _term(self, node: exp.Expr) -> Value:
        if not isinstance(node, exp.Interval):
            return self(node)
        unit = node.text("unit").lower().removesuffix("s")
        if unit not in SECONDS:
            raise Refused("an INTERVAL is in days, weeks or hours. For months, use date_diff.")
        return self.build("multiply", self(node.this, "number"), SECONDS[unit] / DAY)

    def joined(self, node: exp.DPipe) -> Value:
        return functions.join(self.build, [self(part) for part, _ in _chain(node)])

    def cast(self, node: exp.Cast) -> Value:
        return functions.cast(self.build, self(node.this), node.to)

    def extract(self, node: exp.Extract) -> Value:
        return functions.date_part(self.build, node.name, self(node.expression))

    def logic(self, node: exp.Binary) -> Value:
        conditions = [self(part, "condition") for part, _ in _chain(node)]
        return self.build.fold("and" if isinstance(node, exp.And) else "or", conditions)

    def compare(self, sign: str, *nodes: exp.Expr) -> Value:
        """`sign` is = or in."""
        values = [self(node) for node in nodes]
        self._refuse_special(values)
        values = comparable(self.build, values)
        self._doubt_labels(*values)
        return self.build(sign, *values)

    def order(self, sign: str, low: exp.Expr, high: exp.Expr) -> Value:
        """`sign` is < or <=."""
        values = comparable(self.build, [self(low), self(high)], ordered=True)
        if values[0].type == "condition":
            values = [convert(self.build, value, "number") for value in values]
        return self.build(f"text {sign}" if values[0].type == "category" else sign, *values)

    def _refuse_special(self, values: list[Value]) -> None:
        for column in (value for value in values if value.name and value.type == "number"):
            if any(value.constant in self.scope.special.get(column.name, ()) for value in values):
                raise Refused(
                    f"the codes of {column} under columns.special are missing to expressions, so "
                    f"this is never true. Write {column.name} IS NULL."
                )

    def _doubt_labels(self, column: Value, *others: Value) -> None:
        """Not an error, since tomorrow's file may have a label that today's lacks."""
        if not (column.name and column.labels):
            return
        for other in others:
            is_word = isinstance(other.constant, str) and not functions.is_numeric(other)
            if is_word and other.labels.keys().isdisjoint(column.labels):
                print(
                    f"params.yaml: {self.where}: no row has {other} in {column}. "
                    f"Its labels: {listing(column.labels.values())}.",
                    file=sys.stderr,
                )

    def equal(self, node: exp.Binary) -> Value:
        return self.compare("=", node.this, node.expression)

    def among(self, node: exp.In) -> Value:
        if not node.expressions:
            raise Refused("IN needs at least one value.")
        return self.compare("in", node.this, *node.expressions)

    def between(self, node: exp.Between) -> Value:
        above = self.order("<=", node.args["low"], node.this)
        return self.build("and", above, self.order("<=", node.this, node.args["high"]))

    def same(self, node: exp.Binary) -> Value:
        """Equal, or both missing. This is also IS NULL and IS TRUE."""
        build, left = self.build, self(node.this)
        if isinstance(node.expression, exp.Null):
            same = build("is null", left)
        elif isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
            truth = build("=", self(node.this, "condition"), self(node.expression))
            same = build("coalesce", truth, build("false"))
        else:
            both = build("and", build("is null", left), build("is null", self(node.expression)))
            same = build("coalesce", self.equal(node), both)
        return build("not", same) if node.args.get("negate") else same

    def like(self, node: exp.Binary) -> Value:
        pattern = self(node.expression)
        text = pattern.constant
        if not isinstance(text, str) or category_key(text).count("%") > MOST_WILDCARDS:
            raise Refused(f"LIKE needs a pattern in quotes, with at most {MOST_WILDCARDS} % signs.")
        found = self.build(
            "like", self(node.this, "category"), functions.fragment(self.build, pattern)
        )
        return self.build("not", found) if node.args.get("negate") else found

    def case(self, node: exp.Case) -> Value:
        branches = node.args["ifs"]
        conditions = [
            self.compare("=", node.this, branch.this) if node.this else self(branch.this)
            for branch in branches
        ]
        values = [self(branch.args["true"]) for branch in branches]
        otherwise = self(node.args.get("default") or exp.Null())
        return functions.choose(self.build, conditions, [*values, otherwise])

    def call(self, node: exp.Anonymous) -> Value:
        name = node.name.lower()
        if name not in FUNCTIONS:
            raise unknown(f"params.yaml: {self.where}", name, sorted(FUNCTIONS), "function")
        arguments = node.expressions
        if FUNCTIONS[name].takes_many:
            arguments = [each for argument in arguments for each in self._spread(argument)]
        if name in ROW_SUMMARIES and len(arguments) < 2:
            raise Refused(
                f"{name} works across the columns of one row, as in {name}(a, b) or "
                f"{name}(bill_1..6). For a customer's earlier rows, use history."
            )
        return FUNCTIONS[name](self.build, name, [self(argument) for argument in arguments])

    def _spread(self, argument: exp.Expr) -> Iterator[exp.Expr]:
        """The argument once for each column of its ranges: pay_1..6 > 0 is six conditions."""

        def ranges(tree: exp.Expr) -> list[exp.Expr]:
            return [node for node in tree.walk(prune=_takes_many) if self._range_of(node)]

        columns = [self._range_of(node) for node in ranges(argument)]
        if len({len(names) for names in columns}) > 1:
            raise Refused("the ranges of columns in one argument must be equally long.")
        if not columns:
            yield argument
            return
        # Ranges inside ranges multiply, so the copies that they make are counted.
        self._copied += len(columns[0]) * sum(1 for _ in argument.walk())
        if self._copied > _MOST_COPIED:
            raise Refused("its ranges make this too large. Split it into several features.")
        for names in zip(*columns, strict=True):
            copy = argument.copy()
            for node, name in zip(ranges(copy), names, strict=True):
                node.set("this", exp.to_identifier(name))
            yield copy

    def _range_of(self, node: exp.Expr) -> list[str]:
        """The columns that `node` stands for, if it is a range and not a header of the file."""
        found = _RANGE.fullmatch(node.name) if isinstance(node, exp.Column) else None
        if found is None or node.name in self.scope.headers:
            return []
        stem, first, last = found.groups()
        if not 0 < int(last) - int(first) < limits.COLUMNS:
            raise Refused(f"{node.name} must rise, over at most {limits.COLUMNS:,} columns.")
        return [f"{stem}{at:0{len(first)}}" for at in range(int(first), int(last) + 1)]


def _chain(node: exp.Expr) -> list[tuple[exp.Expr, exp.Expr | None]]:
    """The operands of a + b - c, each with the operator before it. A loop, as sums get long."""
    family = (exp.Add, exp.Sub) if isinstance(node, exp.Add | exp.Sub) else type(node)
    links: list[tuple[exp.Expr, exp.Expr | None]] = []
    while isinstance(node, family):
        links.append((node.expression, node))
        node = node.this
    return [(node, None), *reversed(links)]


def _not_allowed(node: exp.Expr) -> Refused:
    if isinstance(node, exp.Alias):
        return Refused(
            f'"{node.alias}" is out of place. Is an operator missing? Write a column in '
            "snake_case, and put double quotes round one that starts with a digit."
        )
    return Refused(
        f"{node.sql('duckdb')[:60]} is not allowed. An expression uses the columns of one row, "
        "constants, and the operators and functions in docs/features.md."
    )


Rule = Callable[[Translator, Any], Value]


def _operator(define: Callable[[Builder, Value, Value], Value]) -> Rule:
    return lambda read, node: define(
        read.build, read(node.this, "number"), read(node.expression, "number")
    )


def _opposite(rule: Rule) -> Rule:
    return lambda read, node: read.build("not", rule(read, node))


_BOTH = "this expression"
# The allow-list: each kind of node, its rule, and the parts of it that the rule reads.
_RULES: dict[type, tuple[Rule, str]] = {
    exp.Column: (Translator.column, "this table"),
    exp.Literal: (Translator.literal, "this is_string"),
    exp.Boolean: (Translator.boolean, "this"),
    exp.Null: (lambda read, node: read.build.null(), ""),
    exp.Paren: (lambda read, node: read(node.this), "this"),
    exp.Neg: (Translator.negative, "this"),
    exp.Add: (Translator.sum, _BOTH),
    exp.Sub: (Translator.sum, _BOTH),
    exp.Mul: (_operator(functions.step("multiply")), _BOTH),
    exp.Div: (_operator(functions.step("divide")), f"{_BOTH} typed safe"),
    exp.IntDiv: (_operator(functions.quotient), _BOTH),
    exp.Mod: (_operator(functions.remainder), f"{_BOTH} safe"),
    exp.Pow: (_operator(functions.step("power")), _BOTH),
    exp.DPipe: (Translator.joined, f"{_BOTH} safe"),
    exp.And: (Translator.logic, _BOTH),
    exp.Or: (Translator.logic, _BOTH),
    exp.Not: (_opposite(lambda read, node: read(node.this, "condition")), "this"),
    exp.EQ: (Translator.equal, _BOTH),
    exp.NEQ: (_opposite(Translator.equal), _BOTH),
    exp.LT: (lambda read, node: read.order("<", node.this, node.expression), _BOTH),
    exp.LTE: (lambda read, node: read.order("<=", node.this, node.expression), _BOTH),
    exp.GT: (lambda read, node: read.order("<", node.expression, node.this), _BOTH),
    exp.GTE: (lambda read, node: read.order("<=", node.expression, node.this), _BOTH),
    exp.In: (Translator.among, "this expressions"),
    exp.Between: (Translator.between, "this low high"),
    exp.Is: (Translator.same, f"{_BOTH} negate"),
    exp.NullSafeEQ: (Translator.same, _BOTH),
    exp.NullSafeNEQ: (_opposite(Translator.same), _BOTH),
    exp.Like: (Translator.like, f"{_BOTH} negate"),
    exp.ILike: (Translator.like, f"{_BOTH} negate"),
    exp.Case: (Translator.case, "this ifs default"),
    exp.Cast: (Translator.cast, "this to"),
    exp.TryCast: (Translator.cast, "this to safe"),
    exp.Extract: (Translator.extract, _BOTH),
    exp.Anonymous: (Translator.call, "this expressions"),
}
