"""`Forecast` as SQL: its formulas are run on terms that write themselves down."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import isinf

from scoreline.model.lending import LENDING_KEYS, Forecast
from scoreline.model.policy import Policy
from scoreline.model.timing import ARRAYS, Arithmetic, Quantity
from scoreline.scoring.sql.writer import Writer


def _operator(template: str) -> Callable[["Symbol", Quantity], "Symbol"]:
    return lambda own, other: Symbol(own.sql, template.format(own, _written(own.sql, other)))


@dataclass(frozen=True)
class Symbol:
    """SQL for a number, or for a condition, that takes Python's operators."""

    sql: Writer
    text: str

    __add__ = __radd__ = _operator("({} + {})")
    __mul__ = __rmul__ = _operator("({} * {})")
    __sub__, __rsub__ = _operator("({} - {})"), _operator("({1} - {0})")
    __truediv__, __rtruediv__ = _operator("({} / {})"), _operator("({1} / {0})")
    __lt__, __gt__ = _operator("{} < {}"), _operator("{} > {}")

    def __str__(self) -> str:
        return self.text


def _written(sql: Writer, value: Quantity) -> str:
    return value.text if isinstance(value, Symbol) else sql.number(float(value))


def _arithmetic(sql: Writer) -> Arithmetic:
    def keep(value: Quantity) -> Quantity:
        return Symbol(sql, sql.name(value.text)) if isinstance(value, Symbol) else value

    def call(name: str, write: Callable[[str], str]) -> Callable[[Quantity], Quantity]:
        on_number = getattr(ARRAYS, name)
        return lambda x: (
            Symbol(sql, write(x.text)) if isinstance(x, Symbol) else float(on_number(x))
        )

    def clip(value: Quantity, low: Quantity, high: Quantity) -> Quantity:
        if not any(isinstance(one, Symbol) for one in (value, low, high)):
            return float(min(max(value, low), high))
        kept, text = _written(sql, keep(value)), ""
        for sign, end in (("<", low), (">", high)):
            if isinstance(end, Symbol) or not isinf(end):
                text += " WHEN {0} {1} {2} THEN {2}".format(kept, sign, _written(sql, keep(end)))
        return keep(Symbol(sql, f"CASE{text} ELSE {kept} END"))

    def where(test: Quantity, then: Quantity, otherwise: Quantity) -> Quantity:
        if not isinstance(test, Symbol):
            return keep(then if test else otherwise)
        chosen = f"WHEN {test} THEN {_written(sql, then)} ELSE {_written(sql, otherwise)}"
        return keep(Symbol(sql, f"CASE {chosen} END"))

    return Arithmetic(
        exp=call("exp", sql.exp),
        log=call("log", "LN({})".format),
        floor=call("floor", "FLOOR({})".format),
        clip=clip,
        where=where,
        total=lambda terms: Symbol(sql, f"({' + '.join(_written(sql, one) for one in terms)})"),
        keep=keep,
    )


def forecast_of(
    sql: Writer, policy: Policy, computed: Mapping[str, str], featurized: Mapping[str, str]
) -> Forecast:
    """As `Policy.forecast`. `computed` holds the expressions of `Lending.for_losses`."""
    math, elapsed = _arithmetic(sql), None
    loan = {
        key: math.clip(Symbol(sql, computed[f"_{key}"]), *bounds)
        for key, bounds in LENDING_KEYS.items()
        if f"_{key}" in computed
    }
    if policy.elapsed:
        age = sql.bounded(featurized[policy.elapsed])
        shown = f"COALESCE(CAST({age} AS TEXT), 'blank')"
        stop = sql.failure(f"{policy.elapsed} must be 0 or more, but is ", shown)
        elapsed = Symbol(sql, sql.name(f"CASE WHEN {age} >= 0 THEN {age} ELSE {stop} END"))
    return Forecast(policy.timing, loan, elapsed, math)
