"""CAST, with one meaning where the databases have several."""

from dataclasses import replace

from sqlglot import exp

from scoreline.features.spans import DAY
from scoreline.features.sql.arithmetic import floor_of, rounded
from scoreline.features.sql.conversions import convert
from scoreline.features.sql.parsing import Refused
from scoreline.features.sql.values import Builder, Value

_MOST_DECIMALS = 15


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
