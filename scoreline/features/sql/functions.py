"""The functions and conversions of expressions, from steps on which all databases agree."""

import datetime
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from scoreline.core.errors import listing
from scoreline.core.names import NO, YES, category_key
from scoreline.features.spans import DAY, MONTHS, SECONDS
from scoreline.features.sql.operations import LONGEST_TEXT
from scoreline.features.sql.values import Builder, Operand, Refused, Type, Value


def subtract(build: Builder, left: Operand, right: Operand) -> Value:
    return build("add", left, build("negate", right))


def truncate(build: Builder, number: Value) -> Value:
    return build("multiply", build("sign", number), build("floor", build("abs", number)))


def floor_of(build: Builder, number: Operand, divisor: float) -> Value:
    return build("floor", build("divide", number, divisor))


def quotient(build: Builder, left: Value, right: Value) -> Value:
    return truncate(build, build("divide", left, right))


def remainder(build: Builder, left: Value, right: Value) -> Value:
    """With the sign of `left`."""
    return subtract(build, left, build("multiply", right, quotient(build, left, right)))


def rounded(build: Builder, number: Value, digits: int = 0) -> Value:
    """Halves go away from zero."""
    there, back = ("multiply", "divide") if digits > 0 else ("divide", "multiply")
    if digits:
        scale = float(10 ** abs(digits))
        return build(back, rounded(build, build(there, number, scale)), scale)
    size = build("abs", number)
    whole = build("floor", size)
    up = build("count", build("<=", 0.5, subtract(build, size, whole)))
    return build("multiply", build("sign", number), build("add", whole, up))


def logarithm(build: Builder, first: Operand, second: Value | None = None) -> Value:
    """As log(x) or log(base, x). Exact at whole powers, so that floor(log10(1000)) is 3."""
    base, number = (10, first) if second is None else (first, second)
    ratio = build("divide", build("ln", number), build("ln", base))
    whole = build("floor", build("add", ratio, 0.5))
    return build("case", build("=", build("power", base, whole), number), whole, ratio)


def count_known(build: Builder, values: Sequence[Value]) -> Value:
    blanks = [build("count", build("is null", value)) for value in values]
    return subtract(build, len(values), build.fold("add", blanks))


def total(build: Builder, numbers: Sequence[Value]) -> Value:
    """Of the known numbers, and missing if there is none."""
    some = build("<", 0, count_known(build, numbers))
    return build("case", some, _sum_known(build, numbers), build.null())


def mean(build: Builder, numbers: Sequence[Value]) -> Value:
    return build("divide", _sum_known(build, numbers), count_known(build, numbers))


def deviation(build: Builder, numbers: Sequence[Value]) -> Value:
    """The sample standard deviation of the known numbers."""
    centre = build.tamed(build("negate", mean(build, numbers)))
    gaps = [build("add", number, centre) for number in numbers]
    squares = _sum_known(build, [build("multiply", gap, gap) for gap in gaps])
    freedom = build("greatest", build("add", count_known(build, numbers), -1), 0)
    return build("sqrt", build("divide", squares, freedom))


def _sum_known(build: Builder, numbers: Sequence[Value]) -> Value:
    return build.fold("add", [build("coalesce", number, 0) for number in numbers])


# Type conversions.

_NUMERAL = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_DECIMALS = 6  # of a number that is made into text
_MOST_DECIMALS = 15  # of a DECIMAL


def convert(build: Builder, value: Value, wanted: Type) -> Value:
    """`value` as `wanted`, where that has one plain meaning."""
    if value.type == wanted:
        return value
    if value.type == "null":
        return build.null(wanted)
    converted = _CONVERSIONS[wanted](build, value)
    if converted is None:
        raise Refused(f"{value} is a {value.type}, but a {wanted} is needed here.")
    return converted


def is_numeric(value: Value) -> bool:
    """Is it a category whose labels are all numbers, such as a code for education?"""
    return bool(value.labels) and all(_NUMERAL.fullmatch(key) for key in value.labels)


def _is_yes_or_no(value: Value) -> bool:
    return bool(value.labels) and set(value.labels) <= YES | NO and not is_numeric(value)


def _number(build: Builder, value: Value) -> Value | None:
    if value.type == "condition" or _is_yes_or_no(value):
        return build("count", convert(build, value, "condition"))
    if not is_numeric(value):
        return None
    if value.constant is None:
        return build("read number", value)
    return build.number(float(value.constant))


def _condition(build: Builder, value: Value) -> Value | None:
    if value.type == "number" or is_numeric(value):
        return build("not", build("=", convert(build, value, "number"), 0))
    return build("in", value, *sorted(YES)) if _is_yes_or_no(value) else None


def _date(build: Builder, value: Value) -> Value | None:
    if not isinstance(value.constant, str):
        return None
    try:
        moment = datetime.datetime.fromisoformat(value.constant.strip())
    except ValueError:
        raise Refused(f"{value} is not a date. Write it as '2024-12-31'.") from None
    seconds = moment.replace(tzinfo=moment.tzinfo or datetime.UTC, microsecond=0).timestamp()
    return replace(build.number(seconds), type="date", constant=None)


def _category(build: Builder, value: Value) -> Value | None:
    if value.constant is not None:
        return build.label(category_key(value.constant))
    if value.type == "condition":
        return build("case", value, "true", build("not", value), "false", build.null("category"))
    return _numeral(build, value) if value.type == "number" else None


def _numeral(build: Builder, number: Value) -> Value:
    """Written from whole numbers alone, which every database prints alike."""
    scale = 10**_DECIMALS
    size = build("abs", number)
    floor = build("floor", size)
    parts = rounded(build, build("multiply", subtract(build, size, floor), scale))
    whole = build("add", floor, build("count", build("=", parts, scale)))
    decimals = build("slice", build("digits", build("add", parts, scale)), 2, _DECIMALS)
    fraction = build("trim end", build("trim end", build("join", ".", decimals), "0"), ".")
    sign = build("case", build("<=", number, -0.5 / scale), "-", "")
    return build("join", sign, build("digits", whole), fraction)


_CONVERSIONS = {"number": _number, "condition": _condition, "date": _date, "category": _category}


def alike(build: Builder, values: Sequence[Value]) -> list[Value]:
    """The branches of a choice, in one type. A number beside a category becomes a label."""
    types = {value.type for value in values}
    order: tuple[Type, ...] = ("date", "category", "number", "condition")
    wanted: Type = next((kind for kind in order if kind in types), "number")
    return [convert(build, value, wanted) for value in values]


def comparable(build: Builder, values: Sequence[Value], ordered: bool = False) -> list[Value]:
    """Values in the type they are compared in: that of the columns, not of the constants."""
    types = {value.type for value in values}
    varying = {value.type for value in values if value.constant is None}
    categories = [value for value in values if value.type == "category"]
    if "date" in types:
        wanted: Type = "date"
    elif "condition" in types and "number" not in types:
        wanted = "condition"
    elif not categories or varying & {"number", "condition"}:
        wanted = "number"
    elif ordered:
        wanted = "number" if "number" in types or all(map(is_numeric, categories)) else "category"
    else:
        wanted = "number" if "number" in types and _is_yes_or_no(categories[0]) else "category"
    return [convert(build, value, wanted) for value in values]


def chosen(value: Value, branches: Sequence[Value]) -> Value:
    """`value`, which is one of `branches`, with their type and labels. Columns' spellings win."""
    labels: dict[str, str] = {}
    for branch in sorted(branches, key=lambda branch: branch.constant is not None):
        labels = {**branch.labels, **labels}
    return replace(value, type=branches[0].type, labels=labels)


def cast(build: Builder, value: Value, to: exp.DataType) -> Value:
    if to.is_type(*exp.DataType.TEXT_TYPES):
        return convert(build, value, "category")
    if to.is_type("boolean"):
        return convert(build, value, "condition")
    if to.is_type("date"):
        days = floor_of(build, convert(build, value, "date"), DAY)
        return replace(build("multiply", days, DAY), type="date")
    if to.is_type("timestamp", "timestampntz", "datetime"):
        return convert(build, value, "date")
    if not to.is_type(*exp.DataType.NUMERIC_TYPES):
        raise Refused("a cast is to DOUBLE, INTEGER, DECIMAL, VARCHAR, BOOLEAN or DATE.")
    is_text = value.type == "category" and not value.labels.keys() & {"true", "false"}
    number = build("read number", value) if is_text else convert(build, value, "number")
    if to.is_type("decimal"):
        # DECIMAL(p) has no decimals. sqlglot gives a bare DECIMAL DuckDB's (18, 3).
        scale = to.expressions[1].name if len(to.expressions) == 2 else "0"
        if not scale.isdecimal():
            raise Refused("write DECIMAL(digits, decimals) with two whole numbers.")
        return rounded(build, number, int(min(float(scale), _MOST_DECIMALS)))
    return rounded(build, number) if to.is_type(*exp.DataType.INTEGER_TYPES) else number


# Dates, which are held as whole seconds since 1970.


def cycle(build: Builder, count: Value, length: int) -> Value:
    return subtract(build, count, build("multiply", floor_of(build, count, length), length))


def _weekday(build: Builder, date: Value, first_day: int) -> Value:
    """From 0, in a week where 1 January 1970, a Thursday, is `first_day`."""
    return cycle(build, build("add", floor_of(build, date, DAY), first_day), 7)


def _periods(build: Builder, date: Value, unit: str) -> Value:
    if unit in SECONDS:
        return floor_of(build, date, SECONDS[unit])
    months = build("add", build("multiply", build("year", date), 12), build("month", date), -1)
    return floor_of(build, months, MONTHS[unit])


def date_diff(build: Builder, part: Value, start: Value, end: Value) -> Value:
    unit = str(part.constant).lower().removesuffix("s")
    if unit not in SECONDS | MONTHS:
        raise Refused(f"date_diff starts with a unit in quotes: {listing(SECONDS | MONTHS)}.")
    if unit == "week":
        return quotient(build, date_diff(build, build.label("day"), start, end), build.number(7))
    return subtract(build, _periods(build, end, unit), _periods(build, start, unit))


def date_sum(build: Builder, terms: Sequence[tuple[Value, bool]]) -> Value:
    """Of dates and days, each with whether it is subtracted: a date, or a number of days."""
    dates, seconds = 0, []
    for value, minus in terms:
        if value.type == "date" or isinstance(value.constant, str):
            value, dates = convert(build, value, "date"), dates + (-1 if minus else 1)
        else:
            days = convert(build, value, "number")
            value = rounded(build, build("multiply", days, DAY))
        seconds.append(build("negate", value) if minus else value)
    if dates not in (0, 1):
        raise Refused("dates can be subtracted from one another, but not added.")
    added = build.fold("add", seconds)
    return replace(added, type="date") if dates else build("divide", added, DAY)


# The functions that an expression may call. docs/features.md describes each.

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
            most = "more" if self.takes_many else len(letters)
            span = least if most == least else f"{least} or {most}"
            raise Refused(f"{name} takes {span} argument(s), but it has {len(arguments)}.")
        converted = [
            value if letter == "." else convert(build, value, _TAKES[letter])
            for value, letter in zip(arguments, letters, strict=False)
        ]
        return self.define(build, converted) if self.takes_many else self.define(build, *converted)


def step(operation: str) -> Callable[..., Value]:
    return lambda build, *values: build(operation, *values)


def _round(build: Builder, number: Value, digits: Value | None = None) -> Value:
    places = 0 if digits is None else digits.constant
    if not isinstance(places, float | int) or places not in range(-15, 16):
        raise Refused("round's second argument must be a whole number from -15 to 15.")
    return rounded(build, number, int(places))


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
    return _DATE_PARTS[name](build, convert(build, date, "date"))


_DATE_PARTS: dict[str, Callable[[Builder, Value], Value]] = {
    **{name: step(name) for name in ("year", "month", "day", "dayofyear")},
    "quarter": lambda build, date: floor_of(build, build("add", build("month", date), 2), 3),
    "dayofweek": lambda build, date: _weekday(build, date, 4),
    "isodow": lambda build, date: build("add", _weekday(build, date, 3), 1),
    "hour": lambda build, date: cycle(build, floor_of(build, date, 3600), 24),
}

FUNCTIONS: dict[str, Function] = {
    **{name: Function("n", step(name)) for name in ("abs", "sign", "floor", "sqrt", "ln", "exp")},
    "ceil": Function("n", lambda build, x: build("negate", build("floor", build("negate", x)))),
    "trunc": Function("n", truncate),
    "round": Function("n?n", _round),
    "log": Function("n?n", logarithm),
    "log10": Function("n", logarithm),
    "log2": Function("n", lambda build, number: logarithm(build, 2, number)),
    "power": Function("nn", step("power")),
    "mod": Function("nn", remainder),
    "greatest": Function(".+", partial(_extreme, "greatest")),
    "least": Function(".+", partial(_extreme, "least")),
    "sum": Function("n+", total),
    "mean": Function("n+", mean),
    "stddev": Function("n+", deviation),
    "count": Function(".+", count_known),
    "coalesce": Function(".+", _coalesce),
    "nullif": Function("..", _nullif),
    "if": Function("c..", lambda build, test, yes, no: choose(build, [test], [yes, no])),
    # Every text is in small letters and trimmed already.
    **dict.fromkeys(("lower", "upper", "trim"), Function("t", lambda build, text: text)),
    "length": Function("t", step("length")),
    "left": Function("tn", lambda build, text, n: _substring(build, text, build.number(1), n)),
    "right": Function("tn", _right),
    "substring": Function("tn?n", _substring),
    "replace": Function("ttt", _replace),
    "concat": Function(".+", _concat),
    "contains": Function("tt", lambda build, *texts: build("<", 0, _position(build, *texts))),
    "starts_with": Function("tt", lambda build, *texts: build("=", _position(build, *texts), 1)),
    "ends_with": Function("tt", _ends_with),
    **{name: Function("d", part) for name, part in _DATE_PARTS.items()},
    "date_part": Function(
        "td", lambda build, unit, date: date_part(build, str(unit.constant), date)
    ),
    "date_diff": Function("tdd", date_diff),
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
