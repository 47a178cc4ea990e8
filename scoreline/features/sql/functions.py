"""The functions that an expression may call. docs/features.md describes each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from scoreline.core.errors import listing
from scoreline.core.names import category_key
from scoreline.features.sql import arithmetic
from scoreline.features.sql.arithmetic import alike, chosen, comparable, convert, floor_of, subtract
from scoreline.features.sql.operations import LONGEST_TEXT
from scoreline.features.sql.values import Builder, Refused, Type, Value

_TAKES: dict[str, Type] = {"n": "number", "t": "category", "d": "date", "c": "condition"}


@dataclass(frozen=True)
class Function:
    # A letter for each argument: number, text, date, condition, or "." for any type.
    # Those after "?" may be left out, and "+" repeats the one before it.
    takes: str
    define: Callable[..., Value]

    @property
    def takes_many(self) -> bool:
        return self.takes.endswith("+")

    def __call__(self, build: Builder, name: str, arguments: list[Value]) -> Value:
        letters = self.takes.replace("?", "").replace("+", self.takes[0] * len(arguments))
        least = len(self.takes.rstrip("+").partition("?")[0])
        if not least <= len(arguments) <= len(letters):
            span = (
                f"{least} or more"
                if self.takes_many
                else " or ".join(map(str, sorted({least, len(letters)})))
            )
            raise Refused(f"{name} takes {span} argument(s), but it has {len(arguments)}.")
        converted = [
            value if letter == "." else convert(build, value, _TAKES[letter])
            for value, letter in zip(arguments, letters, strict=False)
        ]
        return self.define(build, converted) if self.takes_many else self.define(build, *converted)


def _step(operation: str) -> Callable[..., Value]:
    return lambda build, *values: build(operation, *values)


def _round(build: Builder, number: Value, digits: Value | None = None) -> Value:
    places = 0 if digits is None else digits.constant
    if not isinstance(places, float | int) or places not in range(-15, 16):
        raise Refused("round's second argument must be a whole number from -15 to 15.")
    return arithmetic.rounded(build, number, int(places))


def _log(build: Builder, first: Value, second: Value | None = None) -> Value:
    return arithmetic.logarithm(build, *((10, first) if second is None else (first, second)))


def _extreme(operation: str, build: Builder, values: list[Value]) -> Value:
    kind: Type = "date" if any(value.type == "date" for value in values) else "number"
    numbers = [convert(build, value, kind) for value in values]
    return replace(build.fold(operation, numbers), type=kind)


def _coalesce(build: Builder, values: list[Value]) -> Value:
    branches = alike(build, values)
    return chosen(build.fold("coalesce", branches), branches)


def choose(build: Builder, conditions: list[Value], values: list[Value]) -> Value:
    """The value of the first true condition, or else the last value."""
    branches = alike(build, values)
    tests = [convert(build, condition, "condition") for condition in conditions]
    pairs = [part for pair in zip(tests, branches, strict=False) for part in pair]
    return chosen(build("case", *pairs, branches[-1]), branches)


def _nullif(build: Builder, value: Value, unwanted: Value) -> Value:
    same = build("=", *comparable(build, [value, unwanted]))
    return choose(build, [same], [build.null(), value])


def fragment(build: Builder, value: Value) -> Value:
    """A piece of text. Unlike a label, a constant keeps the spaces at its ends."""
    if isinstance(value.constant, str):
        return build.text(category_key(f"|{value.constant}|")[1:-1])
    return convert(build, value, "category")


def join(build: Builder, values: list[Value]) -> Value:
    return build("trim", build.fold("join", [fragment(build, value) for value in values]))


def _concat(build: Builder, values: list[Value]) -> Value:
    return join(build, [build("coalesce", fragment(build, value), "") for value in values])


def _substring(build: Builder, text: Value, start: Value, length: Value | None = None) -> Value:
    if isinstance(start.constant, float) and start.constant < 1:
        raise Refused("substring counts from 1. For the end of a text, use right.")
    return build("trim", build("slice", text, start, length or LONGEST_TEXT))


def _left(build: Builder, text: Value, length: Value) -> Value:
    return _substring(build, text, build.number(1), length)


def _right(build: Builder, text: Value, length: Value) -> Value:
    start = build("add", build("length", text), build("negate", build("floor", length)), 1)
    return _substring(build, text, build("greatest", start, 1), length)


def _replace(build: Builder, text: Value, old: Value, new: Value) -> Value:
    return build("trim", build("replace", text, fragment(build, old), fragment(build, new)))


def _position(build: Builder, text: Value, part: Value) -> Value:
    return build("position", text, fragment(build, part))


def _ends_with(build: Builder, text: Value, part: Value) -> Value:
    part = fragment(build, part)
    start = build("add", subtract(build, build("length", text), build("length", part)), 1)
    return build("=", build("slice", text, build("greatest", start, 1), LONGEST_TEXT), part)


def date_part(build: Builder, unit: str, date: Value) -> Value:
    name = {"dow": "dayofweek", "doy": "dayofyear"}.get(unit.lower(), unit.lower())
    if name not in _DATE_PARTS:
        raise Refused(f'"{unit}" is not a part of a date. Allowed: {listing(_DATE_PARTS)}.')
    return _DATE_PARTS[name](build, name, [date])


_DATE_PARTS = {
    "year": Function("d", _step("year")),
    "quarter": Function("d", arithmetic.quarter),
    "month": Function("d", _step("month")),
    "day": Function("d", _step("day")),
    "dayofyear": Function("d", _step("dayofyear")),
    "dayofweek": Function("d", lambda build, date: arithmetic.weekday(build, date, 4)),
    "isodow": Function(
        "d", lambda build, date: build("add", arithmetic.weekday(build, date, 3), 1)
    ),
    "hour": Function(
        "d", lambda build, date: arithmetic.cycle(build, floor_of(build, date, 3600), 24)
    ),
}
_ALREADY_FOLDED = Function("t", lambda build, text: text)

FUNCTIONS: dict[str, Function] = {
    **{name: Function("n", _step(name)) for name in ("abs", "sign", "floor", "sqrt", "ln", "exp")},
    "ceil": Function("n", arithmetic.ceiling),
    "trunc": Function("n", arithmetic.truncate),
    "round": Function("n?n", _round),
    "log": Function("n?n", _log),
    "log10": Function("n", _log),
    "log2": Function("n", lambda build, number: arithmetic.logarithm(build, 2, number)),
    "power": Function("nn", _step("power")),
    "mod": Function("nn", arithmetic.remainder),
    "greatest": Function(".+", partial(_extreme, "greatest")),
    "least": Function(".+", partial(_extreme, "least")),
    "sum": Function("n+", arithmetic.total),
    "mean": Function("n+", arithmetic.mean),
    "stddev": Function("n+", arithmetic.deviation),
    "count": Function(".+", arithmetic.count_known),
    "coalesce": Function(".+", _coalesce),
    "nullif": Function("..", _nullif),
    "if": Function("c..", lambda build, test, yes, no: choose(build, [test], [yes, no])),
    **dict.fromkeys(("lower", "upper", "trim"), _ALREADY_FOLDED),
    "length": Function("t", _step("length")),
    "left": Function("tn", _left),
    "right": Function("tn", _right),
    "substring": Function("tn?n", _substring),
    "replace": Function("ttt", _replace),
    "concat": Function(".+", _concat),
    "contains": Function("tt", lambda build, *texts: build("<", 0, _position(build, *texts))),
    "starts_with": Function("tt", lambda build, *texts: build("=", _position(build, *texts), 1)),
    "ends_with": Function("tt", _ends_with),
    **_DATE_PARTS,
    "date_part": Function(
        "td", lambda build, unit, date: date_part(build, str(unit.constant), date)
    ),
    "date_diff": Function("tdd", arithmetic.date_diff),
}
ALIASES = {
    "ceiling": "ceil",
    "pow": "power",
    "avg": "mean",
    "ifnull": "coalesce",
    "substr": "substring",
    "datediff": "date_diff",
}
FUNCTIONS |= {alias: FUNCTIONS[name] for alias, name in ALIASES.items()}
# SQL's summaries of many rows look the same, so these need two columns or more to be of one row.
ROW_SUMMARIES = ("sum", "mean", "avg", "stddev", "count")
