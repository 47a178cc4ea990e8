"""Formulas that were written for arrays, run on terms that write themselves down as SQL."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from scoreline.features.spans import month_start
from scoreline.features.sql.operations import DOUBLE, Dialect
from scoreline.model.reasons import greatest
from scoreline.reading.cells.notations import step_function
from scoreline.scoring.sql.writer import Writer

# A longer term gets a name, so that a formula that uses it again does not repeat it.
_LONGEST_TERM = 150  # characters
_TEMPLATES: dict[Any, str] = {
    np.add: "({} + {})",
    np.subtract: "({} - {})",
    np.multiply: "({} * {})",
    np.divide: "({} / {})",
    np.floor_divide: "FLOOR({} / {})",
    np.remainder: "({0} - FLOOR({0} / {1}) * {1})",
    np.negative: "(- {})",
    np.floor: "FLOOR({})",
    np.absolute: "ABS({})",
    np.log: "LN({})",
    np.tanh: "TANH({})",
    np.equal: "({} = {})",
    np.not_equal: "({} <> {})",
    np.less: "({} < {})",
    np.less_equal: "({} <= {})",
    np.greater: "({} > {})",
    np.greater_equal: "({} >= {})",
    np.bitwise_and: "({} AND {})",
    np.bitwise_or: "({} OR {})",
    np.invert: "(NOT {})",
    np.isnan: "({} IS NULL)",
    np.where: "CASE WHEN {} THEN {} ELSE {} END",
}
# Each takes the writer, SQL for the first argument, and the other arguments as they were given.
_WRITERS: dict[Any, Callable[..., str]] = {
    np.exp: Writer.exp,
    np.expm1: lambda sql, x: f"({sql.exp(x)} - 1)",
    np.clip: lambda sql, x, *ends: sql.clip(x, *(_end(end) for end in ends)),
    np.maximum: lambda sql, x, low: sql.clip(x, low=_end(low)),
    np.minimum: lambda sql, x, high: sql.clip(x, high=_end(high)),
    np.interp: Writer.interpolated,
    np.isin: lambda sql, x, codes: f"({x} IN ({', '.join(map(sql.exact, codes))}))",
}


class Symbol(NDArrayOperatorsMixin):
    """SQL for a number or a condition, which takes numpy's operators and the functions above.

    NULL stands for NaN, and a comparison with it is not true. As a string it is its SQL.

    >>> print(np.floor(Symbol(Writer("sqlite"), "age") / 10) > 3)
    (FLOOR((age / 10.0)) > 3.0)
    """

    def __init__(self, sql: Writer, text: str) -> None:
        self.sql, self._text = sql, sql.name(text) if len(text) > _LONGEST_TERM else text

    def __str__(self) -> str:
        return self._text

    def __array_ufunc__(self, function: Any, method: str, *arguments: Any) -> "Symbol":
        return self.__array_function__(function, (), arguments, {})

    def __array_function__(self, function: Any, _: Any, arguments: Sequence, __: Any) -> "Symbol":
        sql, (first, *others) = self.sql, arguments
        if function in _WRITERS:
            return Symbol(sql, _WRITERS[function](sql, written(sql, first), *others))
        return Symbol(sql, _TEMPLATES[function].format(*(written(sql, one) for one in arguments)))


def symbol(sql: Writer, value: str) -> Any:
    """A value, named so that it is computed once, to pass where a formula takes an array."""
    return Symbol(sql, sql.name(value))


def traced(sql: Writer, formula: Callable[[Any], Any], value: str) -> str:
    """A name for what `formula` makes of `value`."""
    return sql.name(str(formula(symbol(sql, value))))


def written(sql: Writer, value: Any) -> str:
    """A symbol, or a constant that holds for all rows, as SQL."""
    if isinstance(value, Symbol):
        return str(value)
    if isinstance(value, bool | np.bool):
        return f"({int(value)} = 1)"
    return f"CAST(NULL AS {DOUBLE})" if np.isnan(value) else sql.exact(value)


def _end(end: Symbol | float) -> str | float:
    return str(end) if isinstance(end, Symbol) else end


_MOMENT = "TIMESTAMP '1970-01-01' + FLOOR({time}) * INTERVAL '1 second'"
_MONTH_START: dict[Dialect, str] = {
    "duckdb": "CAST(epoch(date_trunc('month', make_timestamp(CAST({time} AS BIGINT) * 1000000))"
    " + INTERVAL '{months} months') AS DOUBLE)",
    "postgres": f"CAST(EXTRACT(EPOCH FROM date_trunc('month', {_MOMENT})"
    f" + INTERVAL '{{months}} months') AS {DOUBLE})",
    "sqlite": "CAST(strftime('%s', {time}, 'unixepoch', 'start of month', '{months:+d} months')"
    " AS REAL)",
}


@month_start.register
def _month_start(time: Symbol, later: int = 0) -> Symbol:
    return symbol(time.sql, _MONTH_START[time.sql.dialect].format(time=time, months=later))


@step_function.register
def _step_function(time: Symbol, edges: np.ndarray, results: np.ndarray) -> Symbol:
    sql, exact = time.sql, [time.sql.exact(one) for one in results]
    return Symbol(sql, sql.stepwise(sql.name(str(time)), edges.tolist(), exact, "<"))


@greatest.register
def _greatest(first: Symbol, *others: Symbol) -> Symbol:
    return Symbol(first.sql, first.sql.greatest([str(one) for one in (first, *others)]))
