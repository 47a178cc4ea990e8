"""From one type to another, and which type two values are compared or chosen in."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace

from scoreline.core.names import NO, YES, category_key
from scoreline.features.sql.arithmetic import rounded, subtract
from scoreline.features.sql.parsing import Refused
from scoreline.features.sql.values import Builder, Type, Value

_NUMERAL = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")
_DECIMALS = 6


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
    return (
        build("read number", value)
        if value.constant is None
        else build.number(float(value.constant))
    )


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
