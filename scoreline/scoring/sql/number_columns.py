"""A column of the user's table as numbers, on the scale that training had."""

from collections.abc import Sequence

from scoreline.features.sql.dialects import DOUBLE
from scoreline.reading.cells.blanks import unknown_keys
from scoreline.reading.cells.numbers import COMMA, missing_codes
from scoreline.reading.cells.per_cent import MARGIN
from scoreline.reading.rules import ColumnRule
from scoreline.scoring.sql.writer import Writer

_IS_FLOAT32 = {"duckdb": "typeof({}) = 'FLOAT'", "postgres": "pg_typeof({}) = 'real'::regtype"}


def read_number(sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str]) -> str:
    codes = [code for code in missing_codes(missing) if abs(code) < float("inf")]
    if rule.unit != "%":
        return sql.without(_cast(sql, column, rule, missing), codes)
    cell = sql.name(column)
    text = sql.name(f"TRIM(CAST({cell} AS TEXT))")
    signed = f"SUBSTR({text}, LENGTH({text})) = '%'"
    digits = sql.name(f"RTRIM({text}, '% ')")
    refusal = ""
    if rule.convention == COMMA:
        # There, 1.250% may be over a thousand.
        refusal = f"WHEN {signed} AND {digits} LIKE '%.___' THEN {_no_number(sql, text, rule)} "
        digits = sql.name(f"REPLACE({digits}, ',', '.')")
    number = (
        f"CASE WHEN {is_unknown(sql, text, missing)} THEN NULL {refusal}"
        f"WHEN {signed} THEN {_cast(sql, digits, rule, missing)} "
        f"ELSE {_cast(sql, cell, rule, missing)} END"
    )
    return _as_in_training(sql, sql.without(number, codes), signed, rule)


def _cast(sql: Writer, cell: str, rule: ColumnRule, missing: Sequence[str]) -> str:
    number = f"CAST({cell} AS {DOUBLE})"
    if sql.dialect != "sqlite":
        # As in a file, a float32 stands for the digits that it prints as.
        is_short, printed = _IS_FLOAT32[sql.dialect].format(cell), f"CAST({cell} AS TEXT)"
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


def _no_number(sql: Writer, cell: str, rule: ColumnRule) -> str:
    return sql.failure(f"{rule.header}: expected a plain number, but found ", cell)


def _as_in_training(sql: Writer, number: str, signed: str, rule: ColumnRule) -> str:
    """As `per_cent.as_in_training`: the table's cells without a sign show their scale together."""
    if rule.sizes is None:
        return number
    least, greatest = rule.sizes
    size = sql.name(f"CASE WHEN NOT {signed} THEN NULLIF(ABS({sql.bounded(number)}), 0) END")
    tests = (
        f"{size} < {sql.exact(least / MARGIN)} AND 100 * {size} <= {sql.exact(greatest)}",
        f"{size} >= {sql.exact(least)} AND 100 * {size} > {sql.exact(greatest * MARGIN)}",
    )
    fractions, per_cent = (
        sql.name(f"MAX(CASE WHEN {test} THEN 1 ELSE 0 END) OVER ()") for test in tests
    )
    unclear = (
        f"{rule.header}: in training this was per cent, and the table does not show whether it "
        "holds per cent or fractions. Give the cells as text with a % sign. One of them is "
    )
    return sql.name(
        f"CASE WHEN {size} IS NULL THEN {number} "
        f"WHEN {fractions} = {per_cent} THEN {sql.failure(unclear, number)} "
        f"WHEN {fractions} = 1 THEN {_hundredfold(sql, sql.bounded(number))} ELSE {number} END"
    )


def _hundredfold(sql: Writer, number: str) -> str:
    """By its digits, as `per_cent.shifted`: 0.07 * 100 would pass an edge at 7."""
    whole, text = f"ROUND({number} * 1e14)", f"CAST({number} AS TEXT)"
    # SQLite prints only 15 digits.
    printed = f"WHEN {text} NOT LIKE '%e%' THEN CAST({text} || 'e2' AS {DOUBLE}) "
    return (
        f"CASE {printed * (sql.dialect != 'sqlite')}"
        f"WHEN {whole} / 1e14 = {number} THEN {whole} / 1e12 ELSE 100 * {number} END"
    )
