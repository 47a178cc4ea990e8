"""A column of the user's table as category keys, matched as `Labeller` matches them.

Databases differ in what they know of letter case and accents, and SQLite knows only ASCII. So the
query carries its own table of characters, which Python's rules are asked to fill.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

from scoreline.core.names import NO, YES, category_key
from scoreline.reading.cells import blanks
from scoreline.reading.cells.categories import Labeller
from scoreline.reading.cells.spellings import tidy
from scoreline.reading.rules import ColumnRule
from scoreline.scoring.sql.texts import single_spaced, translated
from scoreline.scoring.sql.writer import Writer

_DIGITS = "0123456789"


def read_key(
    sql: Writer, column: str, rule: ColumnRule, missing: Sequence[str], named: Collection[str]
) -> str:
    labeller = Labeller(rule, missing)

    def key_of(text: str) -> str | None:
        label = labeller.label(text)
        return label and category_key(label)

    labels = blanks.keys_of(rule.labels)
    others = [*missing, *YES, *NO, *(unicodedata.normalize("NFD", key) for key in labels)]
    forms = sorted({*others, *blanks.keys_of(others)} - labels)
    aliases = {form: key for form in forms if (key := key_of(form)) != form}
    known = {*labels, *aliases, *named}
    # NULL is a blank where Null is a surname. The rest are here to spare most rows the table.
    seen = sorted({*rule.spellings, *rule.blanks, *blanks.MARKS, *blanks.DOUBTFUL_MARKS})
    exact = {
        tidy(form): key
        for form in seen
        if (key := key_of(form)) != tidy(form).lower() or not form.isascii()
    }
    text = _tidied(sql, column)
    folded = translated(sql, text, _letters(known, "".join(rule.spellings)))
    key = sql.name(_recoded(sql, text, exact, f"LOWER({folded})"))
    key = _without_zeros(sql, _without_full_stop(sql, key, known), known)
    numbers = [label.lstrip("0") for label in sorted(labels) if re.fullmatch(r"[0-9.]+", label)]
    codes = {bare: found for bare in numbers if (found := key_of(_padded(bare, labels))) in labels}
    return sql.name(_recoded(sql, key, aliases, _recoded(sql, f"LTRIM({key}, '0')", codes, key)))


def _padded(number: str, labels: Collection[str]) -> str:
    """With zeros before it, in a spelling that is no label, and so can match only by its amount."""
    number = f"0{number}"
    while number in labels:
        number = f"0{number}"
    return number


def _tidied(sql: Writer, column: str) -> str:
    """As `tidy`."""
    # In a Turkish collation, I would not be lowered to i.
    text = sql.name(f"CAST({column} AS TEXT)" + ' COLLATE "C"' * (sql.dialect == "postgres"))
    text = single_spaced(sql, translated(sql, text, _unseen_characters()))
    inner = f"TRIM(SUBSTR({text}, 3, LENGTH({text}) - 3))"
    return sql.name(f"""CASE WHEN {text} LIKE '="%"' THEN {inner} ELSE {text} END""")


def _characters() -> Iterable[str]:
    """Unicode's basic plane, without NUL and the halves of pairs, which no text holds."""
    return map(chr, [*range(1, 0xD800), *range(0xE000, 0x10000)])


@cache
def _unseen_characters() -> dict[str, str]:
    found = {char: tidy(f"0{char}0")[1:-1] for char in _characters() if not char.isprintable()}
    return {char: seen for char, seen in found.items() if seen in ("", " ")}


@cache
def _folds() -> dict[str, str]:
    """What `category_key` makes of a character inside a word, for those beyond ASCII."""
    found = {char: category_key(f"a{char}a")[1:-1] for char in _characters() if char.isprintable()}
    return {char: fold for char, fold in found.items() if fold != char and not char.isascii()}


def _letters(keys: Collection[str], spelt: str) -> dict[str, str]:
    """The folds that can lead to one of `keys`. Signs such as ½ count if training `spelt` them."""
    together = "\n".join(keys)
    alphabet, signs = set(together), set(spelt)
    return {
        char: fold
        for char, fold in _folds().items()
        if char not in alphabet
        and alphabet.issuperset(fold)
        and (len(fold) < 2 or ((char.isalpha() or char in signs) and fold in together))
    }


def _without_full_stop(sql: Writer, key: str, known: Collection[str]) -> str:
    endings = sorted({f"{one[-1]}." for one in known if one[-1:].isalpha()})
    if not endings:
        return key
    ends_so = _among(sql, f"SUBSTR({key}, LENGTH({key}) - 1)", endings)
    return sql.name(f"CASE WHEN {ends_so} THEN RTRIM({key}, '.') ELSE {key} END")


def _without_zeros(sql: Writer, key: str, known: Collection[str]) -> str:
    """1.50 is 1.5, and 1.0 is 1. A code such as 01.50 stays."""
    is_fraction = f"LTRIM(RTRIM({key}, '{_DIGITS}'), '-{_DIGITS}') = '.'"
    is_fraction += f" AND {key} NOT LIKE '_%-%' AND {key} NOT LIKE '0_%.%'"
    if codes := sorted(one for one in known if re.fullmatch(r"[-0-9]*\.([0-9]*0)?", one)):
        is_fraction += f" AND NOT {_among(sql, key, codes)}"
    return sql.name(f"CASE WHEN {is_fraction} THEN RTRIM(RTRIM({key}, '0'), '.') ELSE {key} END")


def _among(sql: Writer, text: str, forms: Iterable[str]) -> str:
    return f"{text} IN ({', '.join(map(sql.text, forms))})"


def _recoded(sql: Writer, text: str, keys: Mapping[str, str | None], otherwise: str) -> str:
    groups: dict[str, list[str]] = {}
    for form, key in keys.items():
        result = text if key == form else "NULL" if key is None else sql.text(key)
        groups.setdefault(result, []).append(form)
    sql.count(len(groups))
    branches = "".join(
        f" WHEN {_among(sql, text, forms)} THEN {result}" for result, forms in groups.items()
    )
    return f"CASE{branches} ELSE {otherwise} END" if groups else otherwise
