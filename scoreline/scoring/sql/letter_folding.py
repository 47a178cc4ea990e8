"""Capitals and accents taken off in SQL, as `category_key` does it.

Databases agree on letter case only in ASCII, so the query brings its own table of letters.
"""

from functools import cache
from itertools import groupby

from scoreline.core.names import category_key
from scoreline.features.sql.dialects import Dialect
from scoreline.scoring.sql.writer import Writer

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
