"""A fit's design columns as SQL. `value` is the input as `Input.values` gives it, NULL if blank."""

from scoreline.model.columns import Bins, Column, Flag, Lookup, Number, Words
from scoreline.scoring.sql.writer import Writer


def design_column(sql: Writer, column: Column, value: str) -> str:
    match column:
        case Number():
            return _number(sql, column, value)
        case Flag():
            tests = [] if column.value is None else [f"{value} = {sql.exact(column.value)}"]
            tests += [f"{value} IS NULL"] * column.blank
            is_set = " OR ".join(tests) or "1 = 0"
            return sql.name(f"CASE WHEN {is_set} THEN {sql.number(1)} ELSE {sql.number(0)} END")
        case Lookup():
            found = sql.pick(value, [*map(sql.exact, column.values.tolist() or [column.blank])])
            return sql.name(
                f"CASE WHEN {value} IS NULL THEN {sql.exact(column.blank)} ELSE {found} END"
            )
        case Bins():
            return _bins(sql, column, value)
        case Words():
            raise AssertionError("a model with a text input is refused before any SQL is written")


def _number(sql: Writer, column: Number, value: str) -> str:
    value = sql.without(value, column.special)
    if column.fill is not None:
        value = f"COALESCE({value}, {sql.exact(column.fill)})"
    if column.limits is not None:
        value = sql.clip(value, *column.limits)
    if column.knots is not None:
        value = sql.interpolated(value, *column.knots)
    if column.centre or column.scale != 1:
        value = f"({value} - {sql.exact(column.centre)}) / {sql.exact(column.scale)}"
    return sql.name(value)


def _bins(sql: Writer, column: Bins, value: str) -> str:
    numbers = [sql.number(number) for number in range(len(column.edges) + 1)]
    special = "".join(
        f" WHEN {value} = {sql.exact(code)} THEN {sql.number(number)}"
        for code, number in column.special
    )
    ordinary = sql.stepwise(value, column.edges.tolist(), numbers)
    return sql.name(
        f"CASE WHEN {value} IS NULL THEN {sql.number(column.blank)}{special} ELSE {ordinary} END"
    )
