"""A column of the user's table as category keys: the ones that `Labeller` gives, or a stop.

Databases agree on letter case only in ASCII, and know nothing of accents. So the query lists the
spellings that training saw, lowers plain ASCII, and refuses any other cell.
"""

import string
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from scoreline.core.names import NO, YES, category_key, plain_digits
from scoreline.reading.cells import blanks
from scoreline.reading.cells.categories import Labeller, amount, straight
from scoreline.reading.rules import ColumnRule
from scoreline.scoring.sql.writer import Writer

_DIGITS = string.digits
_ASCII = string.ascii_letters + _DIGITS + " " + string.punctuation
_AMONG_DIGITS = "+-.,'() e"

KeyOf = Callable[[str], str | None]


def read_key(
    sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str], named: Collection[str]
) -> str:
    labeller = Labeller(rule, missing)

    def key_of(text: str) -> str | None:
        label = labeller.label(text)
        return label and category_key(label)

    # In a Turkish collation, I would not be lowered to i.
    text = sql.name(f"TRIM(CAST({column} AS TEXT))" + ' COLLATE "C"' * (sql.dialect == "postgres"))
    seen = [*rule.spellings, *rule.labels, *rule.blanks, *blanks.MARKS, *blanks.DOUBTFUL_MARKS]
    forms = sorted({form.strip(" ") for form in [*seen, *missing, *named] if "\0" not in form})
    listed = {form: key_of(form) for form in forms}
    return sql.name(_recoded(sql, text, listed, _plain_key(sql, text, rule, missing, key_of)))


def _plain_key(
    sql: Writer, text: str, rule: ColumnRule, missing: Sequence[str], key_of: KeyOf
) -> str:
    """The key of a spelling that training did not have."""
    key = _without_zeros(sql, sql.name(f"LOWER({text})"))
    numerals = {plain_digits(repr(x)) for x in map(amount, rule.labels) if isinstance(x, float)}
    typed = {straight(key) for key in blanks.keys_of(rule.labels) if not key.isascii()}
    others = sorted(filter(str.isascii, {*blanks.keys_of(missing), *YES, *NO, *typed}))
    aliases = {form: found for form in others if (found := key_of(form)) != form}
    aliases |= {form: key_of(form) for form in sorted(numerals)}
    # Python reads past doubled spaces, a closing full stop, ="…" and a date's midnight.
    untidy = ["%  %", "%.", '="%"', "% 00:00:00%"]
    odd = [f"NOT {_only(sql, text, _ASCII)}", *(f"{text} LIKE '{like}'" for like in untidy)]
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
    return (
        f"({_only(sql, key, _DIGITS + _AMONG_DIGITS)} AND NOT {_only(sql, key, _AMONG_DIGITS)} "
        f"AND NOT {_among(sql, key, sorted(numerals))} "
        f"AND (NOT {_only(sql, size, _DIGITS)} OR {is_padded}))"
    )


def _without_zeros(sql: Writer, key: str) -> str:
    """A column of a numeric type prints 1.5 as 1.50, or 1 as 1.0. A code such as 01.50 stays."""
    is_fraction = f"LTRIM(RTRIM({key}, '{_DIGITS}'), '-{_DIGITS}') = '.'"
    for code in ("_%-%", "0_%.%", "-0_%.%", ".%", "-.%"):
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
