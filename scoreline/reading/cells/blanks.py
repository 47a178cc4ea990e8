"""The ways in which people and programs write "unknown"."""

from collections.abc import Iterable
from functools import lru_cache

from scoreline.core.names import category_key

# Never a label. Letter case counts: Nan is a province and Null a surname.
MARKS = (
    *("", "?", "??", "--", "---", ".", "..", "...", "–", "—", "\\N", "N/A", "n/a", "N/a", "n.a."),
    *("N.A.", "#N/A", "#NA", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "(null)", "(blank)"),
    *("#N/D", "#NV", "#Н/Д", "#DIV/0!", "#¡DIV/0!", "-nan", "#REF!", "#VALUE!", "#NAME?"),
    *("#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
)
# Labels in some columns: a region, or the opposite of "+".
DOUBTFUL_MARKS = ("NA", "-")
# Labels among other labels, but unknown among numbers and dates.
_WORDS = (
    *("none", "missing", "unknown", "unk", "blank", "empty", "undefined", "not available", "n.a"),
    *("not applicable", "not known", "not provided", "not stated", "no data", "n/d", "n.d."),
    *("s/d", "sin dato", "sin datos", "desconocido", "no aplica", "no disponible", "nulo", "k.a."),
    *("unbekannt", "inconnu", "н/д", "нет данных", "0000-00-00", "0000-00-00 00:00:00"),
    *("infinity", "-infinity"),
)


@lru_cache(maxsize=16)
def unknown_keys(missing: tuple[str, ...] = ()) -> frozenset[str]:
    """Category keys that mean unknown in a column of numbers or dates, with the user's own."""
    return keys_of([*MARKS, *DOUBTFUL_MARKS, *_WORDS, *missing])


def keys_of(spellings: Iterable[str]) -> frozenset[str]:
    return frozenset(map(category_key, spellings))
