"""A column as its distinct spellings, so that each is parsed once."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.names import category_key

Column: TypeAlias = pa.Array | pa.ChunkedArray
FEW_SPELLINGS = 100  # quicker to parse one by one than to group

_INVISIBLE = re.compile("[\x00\x1a\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_FORMULA = re.compile(r'="(.*)"')  # how exports stop a spreadsheet from dropping leading zeros


def tidy(text: str) -> str:
    """What a person sees in the cell: single spaces, and nothing invisible."""
    seen = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())
    return wrapped[1] if (wrapped := _FORMULA.fullmatch(seen)) else seen


def has_footnote(text: str) -> bool:
    """Whether it has a digit such as ² or ①, which would pass for a plain one. 5 m² has none."""
    others = "" if text.isascii() else re.sub(r"(?<=[^\W\d²³])[²³]", "", text)
    return any(unicodedata.category(char) == "No" for char in others)


def spell(value: Any) -> str | None:
    """A Python value for the readers of text. A fourth decimal says that 1.234 is no thousand."""
    text = written(value)
    is_stored = text and not isinstance(value, str | bytes)
    return f"{text}0" if is_stored and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text or "") else text


def written(value: Any) -> str | None:
    """A Python value as a tidy CSV file would have it, digit for digit."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 2**64:
        return str(int(value))
    if isinstance(value, Decimal):
        return re.sub(r"\.0+$", "", format(value, "f"))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).removesuffix(" 00:00:00")


def is_text(column: Column) -> bool:
    return column.type in (pa.string(), pa.large_string())


def is_number(column: Column) -> bool:
    kind = column.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_date(column: Column) -> bool:
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def decoded(column: Column) -> Column:
    """Without the encodings that only save space, and with blanks for dates of infinity."""
    if is_date(column):
        # DuckDB stores them as the largest number that fits, with either sign.
        counts = column.cast(pa.int32() if column.type == pa.date32() else pa.int64())
        largest = 2 ** (counts.type.bit_width - 1) - 1
        infinite = pc.is_in(counts, pa.array([largest, -largest], counts.type))
        return pc.if_else(infinite, None, column) if pc.any(infinite).as_py() else column
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def as_text(column: Column, write: Callable[[Any], str | None] = spell) -> Column:
    kind = column.type
    whole = pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale == 0)
    if whole or is_text(column) or pa.types.is_null(kind):
        return column.cast(pa.large_string())
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return pa.array(map(write, column.to_pylist()), pa.large_string())
    distinct = pc.unique(column)
    values = distinct.to_pylist()
    if kind == pa.float32():  # which stands for the digits that it prints as
        values = [value if value is None else np.float32(value) for value in values]
    texts = pa.array(map(write, values), pa.large_string())
    return texts.take(pc.index_in(column, distinct))


def as_array(column: Column, kind: pa.DataType) -> np.ndarray:
    """Values that may be written to, and that share no memory with a caller's frame."""
    return column.cast(kind, safe=False).to_numpy(zero_copy_only=False).copy()


def holds(column: Column, text: bytes) -> bool:
    """Whether a text column's bytes, taken all together, hold these: far quicker than by cell."""
    # Concatenating leaves a slice with only its own bytes.
    chunks = (pa.concat_arrays([chunk]) for chunk in pa.chunked_array(column).chunks)
    return any(text in bytes(chunk.buffers()[2]) for chunk in chunks)


def any_matches(column: Column, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, pattern)).as_py())


class Cells:
    """`texts` are the distinct spellings. Masks and values elsewhere have one entry for each."""

    def __init__(self, column: Column) -> None:
        encoded = pc.dictionary_encode(column if is_text(column) else as_text(column))
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        self.texts: pa.Array = encoded.dictionary
        self.codes: np.ndarray = encoded.indices.fill_null(len(self.texts)).to_numpy()

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self) + 1)[:-1]

    def count(self, mask: np.ndarray) -> int:
        return int(self.counts[mask].sum())

    def where(self, mask: np.ndarray) -> list[str]:
        return self.texts.filter(mask).to_pylist()

    def matching(self, pattern: str) -> np.ndarray:
        return pc.match_substring_regex(self.texts, pattern).to_numpy(zero_copy_only=False)

    def among(self, keys: frozenset[str], mask: np.ndarray) -> np.ndarray:
        """Which of the spellings under `mask` have one of these category keys."""
        found = np.zeros(len(self), bool)
        found[mask] = [category_key(tidy(text)) in keys for text in self.where(mask)]
        return found

    def spread(self, values: np.ndarray, blank: Any) -> np.ndarray:
        """One value a row, from one a spelling."""
        return np.append(values, np.array([blank], values.dtype))[self.codes]

    def first(self, mask: np.ndarray) -> tuple[int, str]:
        """The position and text of the first cell under `mask`."""
        position = int(self.spread(mask, False).argmax())
        return position, self.texts[self.codes[position]].as_py()


@dataclass
class Parsed:
    """Each spelling under two conventions: decimal point or comma, day or month first."""

    cells: Cells
    ways: dict[str, np.ndarray]  # NaN or NaT where the spelling breaks that convention
    blank: np.ndarray

    @property
    def read(self) -> np.ndarray:
        one, other = self.ways.values()
        return ~(np.isnan(one) & np.isnan(other))

    @property
    def bad(self) -> np.ndarray:
        return ~self.read & ~self.blank

    @property
    def ambiguous(self) -> np.ndarray:
        one, other = self.ways.values()
        return ~np.isnan(one) & ~np.isnan(other) & (one != other)

    @property
    def proofs(self) -> dict[str, str]:
        """For each convention that some cell needs, such a cell."""
        needs = {way: ~np.isnan(own) & np.isnan(self._other(way)) for way, own in self.ways.items()}
        return {way: self.cells.texts[m.argmax()].as_py() for way, m in needs.items() if m.any()}

    def refuse(self, mask: np.ndarray) -> None:
        for values in self.ways.values():
            values[mask] = None

    def values(self, way: str | None) -> np.ndarray:
        """One value a row. `way` decides only for spellings that could be either."""
        way = way or next(iter(self.ways))
        chosen = self.ways[way]
        return self.cells.spread(np.where(np.isnan(chosen), self._other(way), chosen), None)

    def _other(self, way: str) -> np.ndarray:
        return next(values for name, values in self.ways.items() if name != way)


# The ways in which people and programs write "unknown".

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
