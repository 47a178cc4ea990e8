"""The user's table: its columns as plain numbers, seconds since 1970 and category keys."""

import string
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC
from functools import cache
from itertools import groupby

from scoreline.core.names import NO, YES, category_key, plain_digits
from scoreline.features.sql.operations import DOUBLE, Dialect
from scoreline.reading.cells.categories import Labeller, amount, straight
from scoreline.reading.cells.dates import missing_dates
from scoreline.reading.cells.notations import clock_changes
from scoreline.reading.cells.numbers import COMMA, fraction_limit, missing_codes
from scoreline.reading.cells.spellings import DOUBTFUL_MARKS, MARKS, keys_of, unknown_keys
from scoreline.reading.rules import ColumnRule
from scoreline.scoring.sql.symbols import traced
from scoreline.scoring.sql.writer import Writer, case

_IS_FLOAT32 = {"duckdb": "typeof({}) = 'FLOAT'", "postgres": "pg_typeof({}) = 'real'::regtype"}
_IS_TEXT = {
    "duckdb": "typeof({}) = 'VARCHAR'",
    "postgres": "CAST(pg_typeof({}) AS TEXT) IN ('text', 'character varying', 'character')",
    "sqlite": "typeof({}) = 'text'",
}


def read_number(sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str]) -> str:
    """A column as a double. Text that is no plain number stops the query."""
    codes = [code for code in missing_codes(missing) if abs(code) < float("inf")]
    if rule.duration and sql.dialect != "sqlite":
        return sql.without(_minutes(sql, column), codes)
    if rule.unit != "%":
        number = _unless_grouped(sql, _cast(sql, column, rule, missing), column, rule)
        return sql.without(number, codes)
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
    stop = sql.failure(message, cell)
    return sql.name(f"CASE WHEN {is_fraction} AND NOT {signed} THEN {stop} ELSE {number} END")


def _minutes(sql: Writer, column: str) -> str:
    """As `as_minutes`, of an interval, a time, or text that the database takes for one."""
    text = sql.name(f"NULLIF(TRIM(CAST({column} AS TEXT)), '')")
    length = f"CAST({text} AS INTERVAL)"
    # Both databases give a year a quarter of a day more than their drivers do.
    seconds = f"EXTRACT(EPOCH FROM {length}) - 21600 * EXTRACT(YEAR FROM {length})"
    return (
        f"CASE WHEN LTRIM({text}, '-+.e{string.digits}') = '' THEN CAST({text} AS {DOUBLE}) "
        f"ELSE ROUND(CAST({seconds} AS {DOUBLE}) * 1000000 / 60) / 1000000 END"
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
    words = sorted({*unknown_keys(tuple(missing)), "inf", "-inf"})
    return sql.among(f"RTRIM(LOWER({text}), '.')", words)


# Capitals and accents taken off in SQL, as `category_key` does it.
#
# Databases agree on letter case only in ASCII, so the query brings its own table of letters.

# Beyond ASCII, the characters other than letters that a key keeps as they are.
SIGNS = "‘’“”–—«»¡¿£€¥°·•×§©®・"
# Latin; Greek, Cyrillic and Armenian; Hebrew; Arabic; Georgian; more Latin; kana.
_ALPHABETS = (
    *(range(0xAA, 0x250), range(0x386, 0x587), range(0x5D0, 0x5EB), range(0x621, 0x64B)),
    *(range(0x10D0, 0x10F1), range(0x1E00, 0x1EFA), range(0x3041, 0x30FD)),
)
# Chinese characters and Korean syllables are their own keys.
_SYLLABLES = "一-\u9fff가-힣"
_TRANSLATE = "TRANSLATE({text}, {letters}, {plain})"
_SQLITE_TRANSLATE = (
    "(WITH RECURSIVE _walk(_rest, _done) AS (SELECT {text}, '' UNION ALL SELECT SUBSTR(_rest, 2), "
    "_done || SUBSTR(SUBSTR(_rest, 1, 1) || {plain}, INSTR({letters}, SUBSTR(_rest, 1, 1)) + 1, 1) "
    "FROM _walk WHERE _rest <> '') SELECT _done FROM _walk WHERE _rest = '')"
)
_HOLDS_OTHER: dict[Dialect, str] = {
    "duckdb": "regexp_matches({0}, '[^ -~{1}]')",
    "postgres": "{0} ~ '[^ -~{1}]'",
    "sqlite": "{0} GLOB '*[^ -~{1}]*'",
}


@cache
def _keys() -> dict[str, str]:
    """The letters whose key is one letter too, each with that key."""
    letters = (chr(code) for alphabet in _ALPHABETS for code in alphabet)
    keys = {letter: category_key(letter) for letter in letters if letter.isalpha()}
    return {letter: key for letter, key in keys.items() if len(key) == 1 and key.isalpha()}


def folded(sql: Writer, text: str) -> str:
    """In small letters without accents, unless `cannot_fold`. It is slow only beyond ASCII."""
    changed = {letter: key for letter, key in _keys().items() if letter != key}
    letters, plain = (sql.name(sql.text("".join(side))) for side in (changed, changed.values()))
    form = _SQLITE_TRANSLATE if sql.dialect == "sqlite" else _TRANSLATE
    wide = form.format(text=f"REPLACE({text}, 'ß', 'ss')", letters=letters, plain=plain)
    is_wide = _HOLDS_OTHER[sql.dialect].format(text, "")
    return f"LOWER(CASE WHEN {is_wide} THEN {wide} ELSE {text} END)"


def cannot_fold(sql: Writer, text: str) -> str:
    """Whether it has a character such as a tab, a loose accent or a letter of another script."""
    numbered = enumerate(sorted([*_keys(), "ß"]))
    runs = ([x for _, x in run] for _, run in groupby(numbered, lambda x: ord(x[1]) - x[0]))
    ranges = "".join(f"{run[0]}-{run[-1]}" for run in runs)
    return _HOLDS_OTHER[sql.dialect].format(text, ranges + _SYLLABLES + SIGNS)


# A column of the user's table as category keys: the ones that `Labeller` gives, or a stop.
#
# The query lists the spellings that the model file holds, and works out the key of any other, such
# as a rare label or a related table's key. It refuses a cell that Python might read otherwise.

_DIGITS = string.digits
_NOT_LETTERS = _DIGITS + " " + string.punctuation + SIGNS
_AMONG_DIGITS = "+-–—.,'’() e"

KeyOf = Callable[[str], str | None]


def read_key(
    sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str], named: Collection[str]
) -> str:
    labeller = Labeller(rule, missing)

    def key_of(text: str) -> str | None:
        label = labeller.label(text)
        return label and category_key(label)

    # In a Turkish collation, I would not be lowered to i.
    trimmed = f"REPLACE(TRIM(CAST({column} AS TEXT)), '  ', ' ')"
    text = sql.name(trimmed + ' COLLATE "C"' * (sql.dialect == "postgres"))
    seen = [*rule.spellings, *rule.labels, *rule.blanks, *MARKS, *DOUBTFUL_MARKS]
    written = (form for form in [*seen, *missing, *named] if "\0" not in form)
    forms = sorted({form.strip(" ").replace("  ", " ") for form in written})
    listed = {form: key_of(form) for form in forms}
    return sql.name(_recoded(sql, text, listed, _plain_key(sql, text, rule, missing, key_of)))


def _plain_key(
    sql: Writer, text: str, rule: ColumnRule, missing: Sequence[str], key_of: KeyOf
) -> str:
    """The key of a spelling that the model file does not hold."""
    key = _without_zeros(sql, _without_stop(sql, sql.name(folded(sql, text))))
    numerals = {plain_digits(repr(x)) for x in map(amount, rule.labels) if isinstance(x, float)}
    typed = {straight(key) for key in keys_of(rule.labels) if key != straight(key)}
    others = sorted({*keys_of(missing), *YES, *NO, *typed})
    aliases = {form: found for form in others if (found := key_of(form)) != form}
    aliases |= {form: key_of(form) for form in sorted(numerals)}
    # Python reads past any run of spaces, ="…" and a date's midnight.
    untidy = ["%  %", '="%"', "% 00:00:00%"]
    odd = [cannot_fold(sql, text), *(f"{text} LIKE '{like}'" for like in untidy)]
    straightened = {straight(key) for key in keys_of(rule.labels)}
    if quoted := sorted(form for form in straightened if {*form} & {*"'\"-"}):
        odd.append(_may_be_curly(sql, key, quoted))
    if numerals:
        odd.append(_may_be_among(sql, key, numerals))
    failure = sql.failure(f"{rule.header}: expected a spelling from training, but found ", text)
    return case([(" OR ".join(odd), f"CAST({failure} AS TEXT)")], _recoded(sql, key, aliases, key))


def _may_be_among(sql: Writer, key: str, numerals: Collection[str]) -> str:
    """Whether `key` may be one of `numerals` in another notation, such as 007, +7 or 7e0."""
    size = f"LTRIM({key}, '-')"
    sizes = sorted({numeral.lstrip("-0") for numeral in numerals})
    is_padded = f"{size} LIKE '0%' AND " + sql.among(f"LTRIM({size}, '0')", sizes)
    # A fraction such as 2.5 is in its plain notation already, and a range such as 10-20 is none.
    is_plain = f"LTRIM(RTRIM({size}, '{_DIGITS}'), '{_DIGITS}') IN ('.', '-')"
    is_plain += "".join(f" AND {size} NOT LIKE '{odd}'" for odd in (".%", "%.", "%-", "0_%.%"))
    return (
        f"({_only(sql, key, _DIGITS + _AMONG_DIGITS)} AND NOT {_only(sql, key, _AMONG_DIGITS)} "
        f"AND NOT {sql.among(key, sorted(numerals))} AND NOT ({is_plain}) "
        f"AND (NOT {_only(sql, size, _DIGITS)} OR {is_padded}))"
    )


def _may_be_curly(sql: Writer, key: str, forms: Collection[str]) -> str:
    """Whether `key` is one of `forms` with curly quotes or long dashes."""
    plain = key
    for sign in SIGNS:
        if sign != straight(sign):
            plain = f"REPLACE({plain}, '{sign}', {sql.text(straight(sign))})"
    plain = sql.name(plain)
    return f"({plain} <> {key} AND {sql.among(plain, forms)})"


def _without_stop(sql: Writer, key: str) -> str:
    """Without a closing full stop after a letter."""
    is_closed = f"{key} LIKE '_%.' AND RTRIM({key}, {sql.text(_NOT_LETTERS)}) || '.' = {key}"
    return sql.name(f"CASE WHEN {is_closed} THEN RTRIM({key}, '.') ELSE {key} END")


def _without_zeros(sql: Writer, key: str) -> str:
    """A column of a numeric type prints 1.5 as 1.50, or 1 as 1.0. A code such as 01.50 stays."""
    is_fraction = f"LTRIM(RTRIM({key}, '{_DIGITS}'), '-{_DIGITS}') = '.'"
    for code in ("_%-%", "0_%.%", "-0_%.%", ".%", "-.%", "%."):
        is_fraction += f" AND {key} NOT LIKE '{code}'"
    return sql.name(f"CASE WHEN {is_fraction} THEN RTRIM(RTRIM({key}, '0'), '.') ELSE {key} END")


def _only(sql: Writer, text: str, characters: str) -> str:
    return f"LTRIM({text}, {sql.text(characters)}) = ''"


def _recoded(sql: Writer, text: str, keys: Mapping[str, str | None], otherwise: str) -> str:
    groups: dict[str, list[str]] = {}
    for form, key in keys.items():
        # Most labels share one branch, since a CASE tries its branches one by one.
        is_lowered = form.isascii() and key == form.lower()
        result = f"LOWER({text})" if is_lowered else "NULL" if key is None else sql.text(key)
        groups.setdefault(result, []).append(form)
    sql.count(len(groups))
    return case(((sql.among(text, forms), result) for result, forms in groups.items()), otherwise)


# Dates, as seconds since 1970.

_SECONDS: dict[Dialect, str] = {
    # A cast to TIMESTAMP would read a time with a zone on the session's clock, not in UTC.
    "duckdb": "CAST(epoch_us({0}) AS DOUBLE) / 1000000",
    "postgres": f"CAST(EXTRACT(EPOCH FROM {{0}}) AS {DOUBLE})",
    # A Julian day is a double, good to well within the millisecond that SQLite keeps.
    "sqlite": "ROUND((julianday({0}) - 2440587.5) * 86400000) / 1000",
}
_NAMES_A_ZONE: dict[Dialect, str] = {
    "duckdb": "typeof({0}) = 'TIMESTAMP WITH TIME ZONE'",
    "postgres": "pg_typeof({0}) = 'timestamptz'::regtype",
    "sqlite": "SUBSTR({0}, 11) GLOB '*[-+Zz]*'",
}


def read_column(
    sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str], named: Collection[str]
) -> str:
    """A name for a column's value, as `held` gives it in Python after reading.

    `named` holds the texts that features and costs compare categories with.
    """
    if rule.type == "number":
        return read_number(sql, column, rule, missing)
    if rule.type != "date":
        return read_key(sql, column, rule, missing, named)
    codes = [day.replace(tzinfo=UTC).timestamp() for day in missing_dates(missing)]
    seconds = sql.without(_seconds(sql, column, rule, missing), codes)
    if rule.timezone is None:
        return seconds
    is_zoned = sql.name(_NAMES_A_ZONE[sql.dialect].format(column))
    local = traced(sql, clock_changes(rule.timezone).local, seconds)
    return sql.name(case([(is_zoned, local)], seconds))


def _seconds(sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str]) -> str:
    seconds = _SECONDS[sql.dialect].format(column)
    if sql.dialect != "sqlite":  # which gives NULL for any text that is no date to it
        return f"CASE WHEN isfinite({column}) THEN {seconds} END"
    failure = sql.failure(f"{rule.header}: expected a date such as 2024-01-31, but found ", column)
    is_known = f"NOT {is_unknown(sql, f'TRIM({column})', missing)}"
    # It takes any number for a Julian day, "now" for today, and 30 February for a day in March.
    day = f"SUBSTR({column}, 1, 10)"
    is_date = f"date({day}, '+0 days') = {day} AND julianday({column}) >= julianday('0001-01-01')"
    return f"CASE WHEN {is_date} THEN {seconds} WHEN {is_known} THEN {failure} END"
