"""Changes to a text that come out the same in every database."""

from collections.abc import Mapping
from itertools import groupby

from scoreline.features.sql.dialects import Dialect
from scoreline.scoring.sql.writer import Writer

_BEYOND_ASCII: dict[Dialect, str] = {
    "duckdb": "regexp_matches({}, '[^ -~]')",
    "postgres": "{} ~ '[^ -~]'",
    "sqlite": "{} GLOB '*[^ -~]*'",
}
# SQLite has no TRANSLATE, so it walks along the text.
_WALK = (
    "(WITH RECURSIVE _walk(place, done) AS (SELECT 1, '' UNION ALL SELECT place + 1, done || "
    "COALESCE(SUBSTR({new}, NULLIF(INSTR({old}, SUBSTR({text}, place, 1)), 0), 1), "
    "SUBSTR({text}, place, 1)) FROM _walk WHERE place <= LENGTH({text})) "
    "SELECT done FROM _walk WHERE place > LENGTH({text}))"
)
_NESTED = 8  # calls inside one another; SQLite's parser has a stack of 100


def translated(sql: Writer, text: str, changes: Mapping[str, str]) -> str:
    """The named `text` with characters replaced, none of which is printable ASCII."""
    longer = [(old, new) for old, new in changes.items() if len(new) > 1]
    for start in range(0, len(longer), _NESTED):
        for old, new in longer[start : start + _NESTED]:
            text = f"REPLACE({text}, {sql.text(old)}, {sql.text(new)})"
        text = sql.name(text)
    # Characters past the end of their replacements are dropped.
    single = [char for size in (1, 0) for char, new in changes.items() if len(new) == size]
    if not single:
        return text
    walk = _WALK if sql.dialect == "sqlite" else "TRANSLATE({text}, {old}, {new})"
    old, new = _visibly(sql, "".join(single)), _visibly(sql, "".join(changes[c] for c in single))
    changed = walk.format(text=text, old=old, new=new)
    return f"CASE WHEN {_BEYOND_ASCII[sql.dialect].format(text)} THEN {changed} ELSE {text} END"


def single_spaced(sql: Writer, text: str) -> str:
    """Of a text without tabs. One is put after each space, and goes with any space after it."""
    tab = _visibly(sql, "\t")
    marked = f"REPLACE(TRIM({sql.name(text)}), ' ', ' ' || {tab})"
    return sql.name(f"REPLACE(REPLACE({marked}, {tab} || ' ', ''), {tab}, '')")


def _visibly(sql: Writer, text: str) -> str:
    """Characters that an editor would hide or change are written by number."""
    pieces = []
    for printable, run in groupby(text, str.isprintable):
        if printable:
            pieces.append(sql.text("".join(run)))
        elif sql.dialect == "sqlite":
            pieces.append(f"CHAR({', '.join(str(ord(char)) for char in run)})")
        else:
            pieces += [f"CHR({ord(char)})" for char in run]
    return " || ".join(pieces) or "''"
