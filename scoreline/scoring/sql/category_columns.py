"""A column of the user's table as category keys: the ones that `Labeller` gives, or a stop.

The query lists the spellings that the model file holds, and works out the key of any other, such
as a rare label or a related table's key. It refuses a cell that Python might read otherwise.
"""

import string
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from scoreline.core.names import NO, YES, category_key, plain_digits
from scoreline.reading.cells import blanks
from scoreline.reading.cells.categories import Labeller, amount, straight
from scoreline.reading.rules import ColumnRule
from scoreline.scoring.sql.letter_folding import SIGNS, cannot_fold, folded
from scoreline.scoring.sql.writer import Writer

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
    seen = [*rule.spellings, *rule.labels, *rule.blanks, *blanks.MARKS, *blanks.DOUBTFUL_MARKS]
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
    typed = {straight(key) for key in blanks.keys_of(rule.labels) if key != straight(key)}
    others = sorted({*blanks.keys_of(missing), *YES, *NO, *typed})
    aliases = {form: found for form in others if (found := key_of(form)) != form}
    aliases |= {form: key_of(form) for form in sorted(numerals)}
    # Python reads past any run of spaces, ="…" and a date's midnight.
    untidy = ["%  %", '="%"', "% 00:00:00%"]
    odd = [cannot_fold(sql, text), *(f"{text} LIKE '{like}'" for like in untidy)]
    straightened = {straight(key) for key in blanks.keys_of(rule.labels)}
    if quoted := sorted(form for form in straightened if {*form} & {*"'\"-"}):
        odd.append(_may_be_curly(sql, key, quoted))
    if numerals:
        odd.append(_may_be_among(sql, key, numerals))
    failure = sql.failure(f"{rule.header}: expected a spelling from training, but found ", text)
    return (
        f"CASE WHEN {' OR '.join(odd)} THEN CAST({failure} AS TEXT) "
        f"ELSE {_recoded(sql, key, aliases, key)} END"
    )


def _may_be_among(sql: Writer, key: str, numerals: Collection[str]) -> str:
    """Whether `key` may be one of `numerals` in another notation, such as 007, +7 or 7e0."""
    size = f"LTRIM({key}, '-')"
    sizes = sorted({numeral.lstrip("-0") for numeral in numerals})
    is_padded = f"{size} LIKE '0%' AND " + _among(sql, f"LTRIM({size}, '0')", sizes)
    # A fraction such as 2.5 is in its plain notation already, and a range such as 10-20 is none.
    is_plain = f"LTRIM(RTRIM({size}, '{_DIGITS}'), '{_DIGITS}') IN ('.', '-')"
    is_plain += "".join(f" AND {size} NOT LIKE '{odd}'" for odd in (".%", "%.", "%-", "0_%.%"))
    return (
        f"({_only(sql, key, _DIGITS + _AMONG_DIGITS)} AND NOT {_only(sql, key, _AMONG_DIGITS)} "
        f"AND NOT {_among(sql, key, sorted(numerals))} AND NOT ({is_plain}) "
        f"AND (NOT {_only(sql, size, _DIGITS)} OR {is_padded}))"
    )


def _may_be_curly(sql: Writer, key: str, forms: Collection[str]) -> str:
    """Whether `key` is one of `forms` with curly quotes or long dashes."""
    plain = key
    for sign in SIGNS:
        if sign != straight(sign):
            plain = f"REPLACE({plain}, '{sign}', {sql.text(straight(sign))})"
    plain = sql.name(plain)
    return f"({plain} <> {key} AND {_among(sql, plain, forms)})"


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


def _among(sql: Writer, text: str, forms: Iterable[str]) -> str:
    return f"{text} IN ({', '.join(map(sql.text, forms))})"


def _recoded(sql: Writer, text: str, keys: Mapping[str, str | None], otherwise: str) -> str:
    groups: dict[str, list[str]] = {}
    for form, key in keys.items():
        # Most labels share one branch, since a CASE tries its branches one by one.
        is_lowered = form.isascii() and key == form.lower()
        result = f"LOWER({text})" if is_lowered else "NULL" if key is None else sql.text(key)
        groups.setdefault(result, []).append(form)
    sql.count(len(groups))
    branches = "".join(
        f" WHEN {_among(sql, text, forms)} THEN {result}" for result, forms in groups.items()
    )
    return f"CASE{branches} ELSE {otherwise} END" if groups else otherwise
