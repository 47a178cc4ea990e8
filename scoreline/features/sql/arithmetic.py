"""Arithmetic that the databases each do their own way, spelt out in steps that they share."""

from collections.abc import Sequence

from scoreline.features.sql.values import Builder, Operand, Value


def subtract(build: Builder, left: Operand, right: Operand) -> Value:
    return build("add", left, build("negate", right))


def ceiling(build: Builder, number: Value) -> Value:
    return build("negate", build("floor", build("negate", number)))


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


def logarithm(build: Builder, base: Operand, number: Value) -> Value:
    """Exact at whole powers of the base, so that floor(log10(1000)) is 3."""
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
