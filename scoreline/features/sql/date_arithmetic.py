"""Arithmetic on dates, which are held as whole seconds since 1970."""

from collections.abc import Sequence
from dataclasses import replace

from scoreline.core.errors import listing
from scoreline.features.spans import DAY, MONTHS, SECONDS
from scoreline.features.sql import arithmetic
from scoreline.features.sql.arithmetic import convert, floor_of, subtract
from scoreline.features.sql.parsing import Refused
from scoreline.features.sql.values import Builder, Value


def cycle(build: Builder, count: Value, length: int) -> Value:
    return subtract(build, count, build("multiply", floor_of(build, count, length), length))


def weekday(build: Builder, date: Value, first_day: int) -> Value:
    """From 0, in a week where 1 January 1970, a Thursday, is `first_day`."""
    return cycle(build, build("add", floor_of(build, date, DAY), first_day), 7)


def quarter(build: Builder, date: Value) -> Value:
    return floor_of(build, build("add", build("month", date), 2), 3)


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
        return arithmetic.quotient(
            build, date_diff(build, build.label("day"), start, end), build.number(7)
        )
    return subtract(build, _periods(build, end, unit), _periods(build, start, unit))


def date_sum(build: Builder, terms: Sequence[tuple[Value, bool]]) -> Value:
    """Of dates and days, each with whether it is subtracted: a date, or a number of days."""
    dates, seconds = 0, []
    for value, minus in terms:
        if value.type == "date" or isinstance(value.constant, str):
            value, dates = convert(build, value, "date"), dates + (-1 if minus else 1)
        else:
            days = convert(build, value, "number")
            value = arithmetic.rounded(build, build("multiply", days, DAY))
        seconds.append(build("negate", value) if minus else value)
    if dates not in (0, 1):
        raise Refused("dates can be subtracted from one another, but not added.")
    total = build.fold("add", seconds)
    return replace(total, type="date") if dates else build("divide", total, DAY)
