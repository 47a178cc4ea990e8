"""When a key in one table is the same as a key in another.

Keys are compared as categories are, so 7, 7.0 and "7" are one key, and so are " a1" and "A1".
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.names import category_key

# Texts for which `category_key` does more than turn capitals into small letters.
_NOT_PLAIN = r"[^!-~]|\.$|^-?\d+(\.|[eE][-+])"
_EXACT_WHOLE = 2**53


def key_texts(column: Any, zeros_matter: bool) -> pa.Array:
    """One spelling for each key of an Arrow column. Unless `zeros_matter`, 007 is 7."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("s"), safe=False).cast(pa.int64()).cast(pa.large_string())
    if pa.types.is_floating(column.type):
        whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), _EXACT_WHOLE))
        texts = pc.if_else(whole, column, None).cast(pa.int64()).cast(pa.large_string())
        return _respelt(texts, column, pc.invert(whole))
    column = column.cast(pa.large_string())
    texts = pc.ascii_lower(column)
    if not pc.all(pc.ascii_is_alnum(column), min_count=0).as_py():
        texts = _respelt(texts, column, pc.match_substring_regex(column, _NOT_PLAIN))
    padded = pc.starts_with(texts, "0")
    if zeros_matter or not pc.any(padded).as_py():
        return texts
    bare = pc.ascii_lpad(pc.ascii_ltrim(texts, "0"), 1, "0")
    return pc.if_else(pc.ascii_is_decimal(texts), bare, texts)


def _respelt(texts: pa.Array, column: pa.Array, odd: pa.Array) -> pa.Array:
    odd = odd.fill_null(False)
    spellings = column.filter(odd).dictionary_encode()
    keys = [category_key(cell) or None for cell in spellings.dictionary.to_pylist()]
    if not keys:
        return texts
    return pc.replace_with_mask(texts, odd, pa.array(keys, texts.type).take(spellings.indices))


def tells_zeros_apart(column: Any) -> bool:
    """Whether the column has two keys that differ only in their leading zeros."""
    exact = pc.unique(key_texts(pc.unique(column), True))
    return len(pc.unique(key_texts(exact, False))) < len(exact)


class KeyIndex:
    """The distinct keys of some rows, numbered from 0. A key with a blank part is -1."""

    def __init__(self, columns: Sequence[Any], zeros_matter: bool) -> None:
        self._zeros_matter = zeros_matter
        parts = [key_texts(column, zeros_matter).dictionary_encode() for column in columns]
        self._texts = [part.dictionary for part in parts]
        self._pairs: list[pd.Index] = []
        self.codes = _numbers(parts[0].indices)
        for part in parts[1:]:
            pairs = _paired(self.codes, _numbers(part.indices), len(part.dictionary))
            self._pairs.append(pd.Index(pd.unique(pairs[pairs >= 0])))
            self.codes = self._pairs[-1].get_indexer(pairs)

    def __len__(self) -> int:
        return len(self._pairs[-1] if self._pairs else self._texts[0])

    def find(self, columns: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """The number of each of other rows' keys, or -1; and whether that key is blank."""
        keys = [key_texts(column, self._zeros_matter) for column in columns]
        parts = [
            _numbers(pc.index_in(key, texts)) for key, texts in zip(keys, self._texts, strict=True)
        ]
        codes = parts[0]
        for part, texts, pairs in zip(parts[1:], self._texts[1:], self._pairs, strict=True):
            codes = pairs.get_indexer(_paired(codes, part, len(texts)))
        blank = [key.is_null().to_numpy(zero_copy_only=False) for key in keys]
        return codes, np.logical_or.reduce(blank)


def _numbers(indices: pa.Array) -> np.ndarray:
    return indices.fill_null(-1).to_numpy().astype(np.int64)


def _paired(first: np.ndarray, second: np.ndarray, seconds: int) -> Any:
    return np.where((first >= 0) & (second >= 0), first * seconds + second, -1)
