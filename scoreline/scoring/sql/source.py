"""The user's table: its columns as plain numbers, seconds since 1970 and category keys."""

import string
from collections.abc import Iterable, Mapping, Sequence

from scoreline.core.names import category_key
from scoreline.scoring.sql.writer import Writer
from scoreline.tables.reading import blanks
from scoreline.tables.reading.categories import Labeller
from scoreline.tables.reading.numbers import missing_codes
from scoreline.tables.reading.rules import ColumnRule
from scoreline.tables.sql.dialects import DOUBLE, Dialect

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_FLAGS = ("true", "false", "1", "0")
_SECONDS: dict[Dialect, str] = {
    # A cast to TIMESTAMP would read a time with a zone on the session's clock, not in UTC.
    "duckdb": "CAST(epoch_us({0}) AS DOUBLE) / 1000000",
    "postgres": f"CAST(EXTRACT(EPOCH FROM {{0}}) AS {DOUBLE})",
    # A Julian day is a double, good to well within the millisecond that SQLite keeps.
    "sqlite": "ROUND((julianday({0}) - 2440587.5) * 86400000) / 1000",
}


def read_column(sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str]) -> str:
    if rule.type == "date":
        return sql.name(_SECONDS[sql.dialect].format(column))
    if rule.type == "number":
        return _number(sql, column, missing)
    return _key(sql, column, rule, missing)


def _number(sql: Writer, column: str, missing: Sequence[str]) -> str:
    number = f"CAST({column} AS {DOUBLE})"
    if sql.dialect == "sqlite":  # which would cast any text, even an empty one, to 0
        number = f"CASE WHEN CAST({column} AS NUMERIC) = {column} THEN {number} END"
    return sql.without(
        number, [code for code in missing_codes(missing) if abs(code) < float("inf")]
    )


def _key(sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str]) -> str:
    """The key of the label that Python's reader would give, for each spelling we can foresee."""
    labeller = Labeller(rule, missing)

    def keys(spellings: Iterable[str]) -> dict[str, str | None]:
        labels = {text: labeller.label(text) for text in sorted(set(spellings))}
        return {text: label and category_key(label) for text, label in labels.items()}

    text = sql.name(f"TRIM(CAST({column} AS TEXT))")
    lower = sql.name(f"LOWER({text})")
    usual = [form for label in [*rule.labels, *missing] for form in _small_forms(label)]
    by_lower = {form: key for form, key in keys([*usual, *_FLAGS]).items() if key != form}
    # Only ASCII is sure to be lowered alike, and NULL is a blank where Null is a surname.
    seen = keys([*rule.spellings, *rule.blanks, *blanks.MARKS, *blanks.DOUBTFUL_MARKS])
    by_text = {
        form.strip(" "): key
        for form, key in seen.items()
        if not form.isascii() or key != by_lower.get(small := form.strip(" ").lower(), small)
    }
    return sql.name(_recoded(sql, text, by_text, _recoded(sql, lower, by_lower, lower)))


def _small_forms(label: str) -> list[str]:
    """What LOWER may make of a label, or of the number that a database holds for it."""
    forms = [label.lower(), label.translate(_ASCII_LOWER), label.upper().translate(_ASCII_LOWER)]
    if label.isascii() and label.removeprefix("-").isdigit():
        forms += [f"{label}.0", f"{label}.00", label.lstrip("0") or "0"]
    return forms


def _recoded(sql: Writer, text: str, keys: Mapping[str, str | None], otherwise: str) -> str:
    groups: dict[str | None, list[str]] = {}
    for form, key in keys.items():
        groups.setdefault(key, []).append(sql.text(form))
    sql.count(len(groups))
    branches = "".join(
        f" WHEN {text} IN ({', '.join(forms)}) THEN " + ("NULL" if key is None else sql.text(key))
        for key, forms in groups.items()
    )
    return f"CASE{branches} ELSE {otherwise} END" if groups else otherwise
