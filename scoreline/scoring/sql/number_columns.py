"""A column of the user's table as numbers. Text that is no plain number stops the query."""

from collections.abc import Sequence

from scoreline.features.sql.dialects import DOUBLE
from scoreline.reading.cells.blanks import unknown_keys
from scoreline.reading.cells.numbers import COMMA, missing_codes
from scoreline.reading.cells.per_cent import fraction_limit
from scoreline.reading.rules import ColumnRule
from scoreline.scoring.sql.writer import Writer

_IS_FLOAT32 = {"duckdb": "typeof({}) = 'FLOAT'", "postgres": "pg_typeof({}) = 'real'::regtype"}
_IS_TEXT = {
    "duckdb": "typeof({}) = 'VARCHAR'",
    "postgres": "CAST(pg_typeof({}) AS TEXT) IN ('text', 'character varying', 'character')",
    "sqlite": "typeof({}) = 'text'",
}


def read_number(sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str]) -> str:
    codes = [code for code in missing_codes(missing) if abs(code) < float("inf")]
    if rule.unit != "%":
        return sql.without(
            _unless_grouped(sql, _cast(sql, column, rule, missing), column, rule), codes
        )
    # Only its sign can say that a small number is in per cent, so text with one is read too.
    cell = sql.name(column)
    text = sql.name(f"TRIM(CAST({cell} AS TEXT))")
    signed = f"SUBSTR({text}, LENGTH({text})) = '%'"
    digits = sql.name(f"RTRIM({text}, '% ')")
    if rule.convention == COMMA:
        digits = sql.name(f"REPLACE({digits}, ',', '.')")
    number = (
        f"CASE WHEN {is_unknown(sql, text, missing)} THEN NULL "
        f"WHEN {signed} THEN {_cast(sql, digits, rule, missing)} "
        f"ELSE {_cast(sql, cell, rule, missing)} END"
    )
    number = sql.without(_unless_grouped(sql, number, cell, rule), codes)
    message = f"{rule.header}: in training this was per cent, and this looks like a fraction: "
    is_fraction = f"{number} <> 0 AND ABS({number}) < {sql.exact(fraction_limit(rule))}"
    return sql.name(
        f"CASE WHEN {is_fraction} AND NOT {signed} THEN {sql.failure(message, cell)} "
        f"ELSE {number} END"
    )


def _unless_grouped(sql: Writer, number: str, cell: str, rule: ColumnRule) -> str:
    """Stops at the text 1.250 in a column where Python would not take it for a fraction."""
    if rule.convention != COMMA and (rule.convention or not rule.thousands):
        return number
    digits = f"RTRIM(CAST({cell} AS TEXT), '% ')"
    grouped = f"{_IS_TEXT[sql.dialect].format(cell)} AND {digits} LIKE '%.___'"
    return f"CASE WHEN {grouped} THEN {_no_number(sql, cell, rule)} ELSE {number} END"


def _no_number(sql: Writer, cell: str, rule: ColumnRule) -> str:
    return sql.failure(f"{rule.header}: expected a plain number, but found ", cell)


def _cast(sql: Writer, cell: str, rule: ColumnRule, missing: Sequence[str]) -> str:
    number, printed = f"CAST({cell} AS {DOUBLE})", f"CAST({cell} AS TEXT)"
    if sql.dialect != "sqlite":
        # As in a file, a float32 stands for the digits that it prints as.
        is_short = _IS_FLOAT32[sql.dialect].format(cell)
        return f"CASE WHEN {is_short} THEN CAST({printed} AS {DOUBLE}) ELSE {number} END"
    # SQLite would cast any text to its first digits, or to 0.
    return (
        f"CASE WHEN CAST({cell} AS NUMERIC) = {cell} THEN {number} "
        f"WHEN NOT {is_unknown(sql, f'TRIM({cell})', missing)} "
        f"THEN {_no_number(sql, cell, rule)} END"
    )


def is_unknown(sql: Writer, text: str, missing: Sequence[str]) -> str:
    words = sorted({*unknown_keys(tuple(missing)), "inf", "-inf", "infinity", "-infinity"})
    return f"RTRIM(LOWER({text}), '.') IN ({', '.join(map(sql.text, words))})"
