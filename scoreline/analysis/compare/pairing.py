"""Which rows of two versions of a table are the same case. A row in doubt stays unpaired."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from scoreline.core.names import category_key
from scoreline.splitting.rows import ROW

# Ids are believed if the typical column agrees in this share of the rows that they pair...
_AGREEMENT = 0.9
# ...and no more than this share of the recognisable records turn up under another id.
_MOVED = 0.01
# Some of the columns can stand for all only if they single out this share of the rows.
_SINGLED_OUT = 0.99


@dataclass(frozen=True)
class Pairs:
    """The `_row` of each shared case in the first table, and in the second."""

    first: np.ndarray
    second: np.ndarray
    by: Literal["position", "id", "content"]


def pair_rows(first: pd.DataFrame, second: pd.DataFrame, keys: list[str]) -> Pairs:
    """Pair two clean tables. `keys` are the id columns, with the time column, if there are ids."""
    shared = [name for name in first if name in second and name != ROW]
    cells = _Cells.of(first, second, shared)
    # Where one table has no other columns, its twins are alike in every way, so either will do.
    whole = len(shared) == min(first.shape[1], second.shape[1]) - 1
    found = cells.match(shared, twins=whole)
    keys = keys if set(keys) <= set(shared) else []
    serials = [name for name in shared if _is_serial(first[name]) and _is_serial(second[name])]
    records = [name for name in shared if name not in keys and name not in serials]
    recognised = cells.recognise(records)
    by_id = _by_id(cells, keys, records, recognised) if keys else None
    if by_id is not None:
        found = np.concatenate([found, by_id[~np.isin(by_id[:, 0], found[:, 0])]])
    elif len(recognised) > len(found):
        found = recognised
    rows = first[ROW].to_numpy()[found[:, 0]], second[ROW].to_numpy()[found[:, 1]]
    return Pairs(*rows, by="content" if by_id is None else "id")


@dataclass(frozen=True)
class _Cells:
    """Both tables, one under the other, with a code for each distinct value of a column."""

    codes: pd.DataFrame
    first_rows: int

    @classmethod
    def of(cls, first: pd.DataFrame, second: pd.DataFrame, names: list[str]) -> Self:
        codes = {name: _codes(first[name], second[name]) for name in names}
        return cls(pd.DataFrame(codes, index=range(len(first) + len(second))), len(first))

    @property
    def fewer_rows(self) -> int:
        return min(self.first_rows, len(self.codes) - self.first_rows)

    def sides(self, names: list[str]) -> list[pd.Series]:
        """For each table, a number a row that is equal where all these columns are."""
        key = self.codes.groupby(names, sort=False).ngroup().to_numpy()
        return [pd.Series(part, name="key") for part in np.split(key, [self.first_rows])]

    def match(self, names: list[str], twins: bool = False) -> np.ndarray:
        """Pairs of positions whose rows are equal in these columns. Twins pair in their order."""
        if not names:
            return np.empty((0, 2), dtype=int)
        sides = [key if twins else key.drop_duplicates(keep=False) for key in self.sides(names)]
        left, right = (key.reset_index().assign(copy=_copy_numbers(key)) for key in sides)
        return left.merge(right, on=["key", "copy"])[["index_x", "index_y"]].to_numpy()

    def agree(self, pairs: np.ndarray, names: list[str]) -> np.ndarray:
        """Pairs by columns: whether the two cells are equal."""
        codes = self.codes[names].to_numpy()
        return codes[pairs[:, 0]] == codes[self.first_rows + pairs[:, 1]]

    def recognise(self, names: list[str]) -> np.ndarray:
        """Pairs by those of these columns that were not rewritten, unless chance could do it."""
        steady = [n for n in names if len(self.match([n], twins=True)) >= self.fewer_rows / 2]
        pairs = self.match(steady)
        sound = len(pairs) >= self.fewer_rows / 2 and all(
            (~key.duplicated(keep=False)).mean() >= _SINGLED_OUT for key in self.sides(steady)
        )
        return pairs if sound else pairs[:0]


def _by_id(
    cells: _Cells, keys: list[str], records: list[str], recognised: np.ndarray
) -> np.ndarray | None:
    """None where an id no longer means the same case, as when an export numbers its rows anew."""
    if len(recognised) and 1 - cells.agree(recognised, keys).all(axis=1).mean() > _MOVED:
        return None
    pairs = cells.match(keys)
    if not len(pairs) or not records:
        return pairs
    agree = cells.agree(pairs, records)
    if np.median(agree.mean(axis=0)) < _AGREEMENT:
        return None
    moved = recognised[~cells.agree(recognised, keys).all(axis=1)]
    stayed = ~np.isin(pairs[:, 0], moved[:, 0]) & ~np.isin(pairs[:, 1], moved[:, 1])
    return pairs[stayed & (agree.mean(axis=1) > 0.5)]


def _codes(first: pd.Series, second: pd.Series) -> np.ndarray:
    if first.dtype != second.dtype or first.dtype == "category":
        # A column may have been retyped, or its labels spelt another way.
        first, second = (column.map(category_key, na_action="ignore") for column in (first, second))
    return pd.factorize(pd.concat([first, second]))[0].astype(np.int32)


def _copy_numbers(key: pd.Series) -> np.ndarray:
    return key.groupby(key, sort=False).cumcount().to_numpy()


def _is_serial(column: pd.Series) -> bool:
    """Whether the column only counts the rows."""
    return column.dtype == float and bool((column.diff().iloc[1:] == 1).all())
