"""The user's table: its columns as plain numbers, seconds since 1970 and category keys."""

from collections.abc import Collection, Sequence
from datetime import UTC

from scoreline.features.sql.dialects import DOUBLE, Dialect
from scoreline.reading.cells.dates import missing_dates
from scoreline.reading.rules import ColumnRule
from scoreline.scoring.sql.category_columns import read_key
from scoreline.scoring.sql.number_columns import is_unknown, read_number
from scoreline.scoring.sql.writer import Writer

_SECONDS: dict[Dialect, str] = {
    # A cast to TIMESTAMP would read a time with a zone on the session's clock, not in UTC.
    "duckdb": "CAST(epoch_us({0}) AS DOUBLE) / 1000000",
    "postgres": f"CAST(EXTRACT(EPOCH FROM {{0}}) AS {DOUBLE})",
    # A Julian day is a double, good to well within the millisecond that SQLite keeps.
    "sqlite": "ROUND((julianday({0}) - 2440587.5) * 86400000) / 1000",
}


def read_column(
    sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str], named: Collection[str]
) -> str:
    """`named` holds the texts that features and costs compare categories with."""
    if rule.type == "date":
        codes = [day.replace(tzinfo=UTC).timestamp() for day in missing_dates(missing)]
        return sql.without(_seconds(sql, column, rule, missing), codes)
    if rule.type == "number":
        return read_number(sql, column, rule, missing)
    return read_key(sql, column, rule, missing, named)


def _seconds(sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str]) -> str:
    seconds = _SECONDS[sql.dialect].format(column)
    if sql.dialect != "sqlite":  # which gives NULL for any text that is no date to it
        return seconds
    failure = sql.failure(f"{rule.header}: expected a date such as 2024-01-31, but found ", column)
    is_known = f"NOT {is_unknown(sql, f'TRIM({column})', missing)}"
    # It takes any number for a Julian day, "now" for today, and 30 February for a day in March.
    day = f"SUBSTR({column}, 1, 10)"
    is_date = f"date({day}, '+0 days') = {day} AND julianday({column}) >= julianday('0001-01-01')"
    return f"CASE WHEN {is_date} THEN {seconds} WHEN {is_known} THEN {failure} END"
