"""Read one entry of `history`, such as max(delay, '6 months')."""

import re
from typing import Any

from sqlglot import exp

from scoreline.core.errors import listing, unknown
from scoreline.features.sql.conversions import convert, is_numeric
from scoreline.features.sql.parsing import Refused, parse
from scoreline.features.sql.scope import Scope
from scoreline.features.sql.translate import Translator, finished, refusing
from scoreline.features.sql.values import Type

# What each summary's argument must be; None is any type.
SUMMARIES: dict[str, Type | None] = {
    **dict.fromkeys(("count", "min", "max", "first", "lag")),
    **dict.fromkeys(("sum", "mean", "avg", "stddev"), "number"),
}
_WINDOW = re.compile(r"([1-9][0-9]{0,5})\s*(?:(row|hour|day|week|month|year)s?)?")


def read_summary(scope: Scope, sql: str, where: str, has_dates: bool) -> dict[str, Any]:
    """The fields of a history `Summary`, but for its name."""
    with refusing(where):
        call = parse(sql)
        if not isinstance(call, exp.Anonymous) or len(call.expressions) not in (1, 2):
            raise Refused(
                "write one summary and, if you like, its window, without OVER: count(*), "
                "max(delay, '6 months') or lag(balance). Do arithmetic on it under features. "
                f"Summaries: {listing(sorted(SUMMARIES))}."
            )
        summary = call.name.lower()
        if summary not in SUMMARIES:
            raise unknown(f"params.yaml: {where}", summary, sorted(SUMMARIES), "summary")
        argument, *window = call.expressions
        size, unit = _window(window[0]) if window else (1 if summary == "lag" else None, "row")
        if unit != "row" and summary == "lag":
            raise Refused("lag goes back a number of rows, as in lag(balance, 2).")
        if unit != "row" and not has_dates:
            raise Refused(
                f"a window in {unit}s needs dates in columns.time. Give a number of rows."
            )
        if summary == "count" and isinstance(argument, exp.Star):
            argument = exp.Literal.number(1)
        value = Translator(scope, where)(argument)
        if summary == "count" and value.type == "condition":
            raise Refused("count would count false as well as true. Use sum.")
        if summary in ("min", "max") and is_numeric(value):
            value = convert(scope.build, value, "number")
        _, result = finished(scope.build, value, SUMMARIES[summary])
    summary = "mean" if summary == "avg" else summary
    return {"sql": sql, "summary": summary, "size": size, "unit": unit, **dict(result)}


def _window(node: exp.Expr) -> tuple[int, str]:
    written = node.name if isinstance(node, exp.Literal) else ""
    if isinstance(node, exp.Interval):
        written = f"{node.name} {node.text('unit')}"
    found = _WINDOW.fullmatch(written.strip().lower())
    if found is None:
        raise Refused(
            "a window is a number of rows, such as 6, or a time in quotes, such as '6 months' "
            "(or hours, days, weeks, years)."
        )
    return int(found[1]), found[2] or "row"
