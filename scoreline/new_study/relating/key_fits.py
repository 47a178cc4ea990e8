"""Pairs of columns that could join two tables, going by their names and the values they share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from scoreline.core.names import column_key
from scoreline.features.related.given_rows import as_arrow
from scoreline.features.related.key_matching import KeyIndex, key_texts
from scoreline.new_study import vocabulary
from scoreline.new_study.survey import is_date, is_number, is_whole

# With fewer values than this, two columns called `status` may well share them by chance.
_MANY = 20
# The share of one side's values that the other must have, where names say little.
_MOSTLY = 0.8
_NEARLY_ALL = 0.9
_MOST_PARTS, _PARTS_TRIED = 4, 8


class Evidence(IntEnum):
    """What speaks for a pair of columns, from the least to the most."""

    PART = 0  # numbers of one name, such as `year`: fit only for part of a lookup's key
    FEW_VALUES = 1  # labels of one name, such as an airport's
    VALUES = 2
    SAME_NAME = 3
    SAME_ID = 4


@dataclass
class Side:
    """A table's rows, or a sample of them. Its name tells what a bare `id` is the id of."""

    name: str
    rows: pd.DataFrame
    # Those that may be keys. Each has the table that it came from, and its name there.
    columns: dict[str, tuple[str, str]]
    _values: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, rows: pd.DataFrame, barred: Sequence[str | None] = ()) -> "Side":
        names = (n for n in rows if n not in barred and _may_be_key(rows[n]))
        return cls(name, rows, {column: (name, column) for column in names})

    def values(self, column: str) -> Any:
        if column not in self._values:
            distinct = pc.unique(self.keys([column])[0])
            self._values[column] = pc.unique(key_texts(distinct, False)).drop_null()
        return self._values[column]

    def keys(self, columns: Sequence[str]) -> list[Any]:
        return list(as_arrow(self.rows, columns).columns)

    def is_unique(self, columns: Sequence[str]) -> bool:
        return not self.rows[list(columns)].dropna().duplicated().any()


@dataclass(frozen=True)
class Fit:
    left: str
    right: str
    evidence: Evidence
    shared: int
    # Of the values in either column, the share that is in both.
    overlap: float


Key = tuple[Fit, ...]


def lefts(key: Key) -> list[str]:
    return [fit.left for fit in key]


def rights(key: Key) -> list[str]:
    return [fit.right for fit in key]


def is_key_name(name: str) -> bool:
    patterns = (vocabulary.CASE_ID, vocabulary.RECORD, vocabulary.KEY)
    return bool(vocabulary.ID.search(name) or any(one.fullmatch(name) for one in patterns))


def fits(left: Side, right: Side) -> list[Fit]:
    """The best first: by their evidence, and then the finest. Ids of one name may share nothing."""
    found = []
    for ours, theirs in product(left.columns, right.columns):
        if (left.rows is right.rows and ours == theirs) and right.is_unique([theirs]):
            continue
        if (evidence := _by_names(left, ours, right, theirs)) is None:
            continue
        one, other = left.values(ours), right.values(theirs)
        shared = pc.sum(pc.is_in(other, one), min_count=0).as_py()
        mostly = shared >= max(_MOSTLY * min(len(one), len(other)), 2)
        if evidence == Evidence.FEW_VALUES and (shared >= _MANY or right.is_unique([theirs])):
            evidence = Evidence.SAME_NAME
        if mostly or evidence == Evidence.SAME_ID or (shared and evidence == Evidence.SAME_NAME):
            either = max(len(one) + len(other) - shared, 1)
            found.append(Fit(ours, theirs, evidence, shared, shared / either))
    return sorted(found, key=lambda fit: (fit.evidence, fit.shared), reverse=True)


def _may_be_key(column: pd.Series) -> bool:
    return not is_date(column) and column.notna().any() and is_number(column) == is_whole(column)


def _by_names(left: Side, ours: str, right: Side, theirs: str) -> Evidence | None:
    (our_table, one), (their_table, other) = left.columns[ours], right.columns[theirs]
    keyed = [is_key_name(one), is_key_name(other)]
    subjects = [subject(one) or subject(our_table), subject(other) or subject(their_table)]
    short, long = sorted(subjects, key=len)
    # As `cust` is short for `customer`.
    if any(keyed) and (short == long or (all(keyed) and len(short) > 2 and long.startswith(short))):
        return Evidence.SAME_ID
    are_numbers = is_number(left.rows[ours]) or is_number(right.rows[theirs])
    if column_key(one) == column_key(other) and not any(keyed):
        labels = vocabulary.NOMINAL.fullmatch(one) or vocabulary.POSTCODE.search(one)
        named = labels or subject(one) == subject(their_table)
        return Evidence.PART if are_numbers and not named else Evidence.FEW_VALUES
    # Any two columns of small whole numbers share their values.
    if all(keyed) or (not are_numbers and (any(keyed) or right.is_unique([theirs]))):
        return Evidence.VALUES
    return None


def subject(name: str) -> str:
    """What a key or a table is about.

    >>> subject("customer_no"), subject("customers"), subject("id")
    ('customer', 'customer', '')
    """
    return column_key(vocabulary.KEY_MARK.sub("_", name)).removesuffix("s")


def matched(left: Side, right: Side, key: Key) -> tuple[np.ndarray, np.ndarray]:
    """A number for the key of each row on the left, and for each on the right; or -1."""
    index = KeyIndex(left.keys(lefts(key)), zeros_matter=False)
    return index.codes, index.find(right.keys(rights(key)))[0]


def shares(left: Side, right: Side, key: Key) -> tuple[float, float]:
    """The share of the rows on the left, and of those on the right, that find a partner."""
    ours, theirs = matched(left, right, key)
    return float(np.isin(ours, theirs[theirs >= 0]).mean()), float((theirs >= 0).mean())


def lookup_key(left: Side, right: Side, best: Fit, others: list[Fit]) -> Key | None:
    """`best` and the fewest other columns that leave one row a key, and still serve the left."""
    served = shares(left, right, (best,))[0]
    for key in _longer_keys(best, others):
        if right.is_unique(rights(key)) and shares(left, right, key)[0] >= _MOSTLY * served:
            return key
    return None


def finer_key(left: Side, right: Side, best: Fit, others: list[Fit]) -> Key | None:
    """For events whose id means something only beside another, as an account's in its branch."""
    alone = shares(left, right, (best,))
    for key in _longer_keys(best, [fit for fit in others if fit.evidence != Evidence.PART], 2):
        if len(key) == 1 or matched(left, right, key)[0].max() < 1.2 * len(left.values(best.left)):
            continue
        ours, theirs = shares(left, right, key)
        # Most customers have a row in each channel, and that does not make the channel a key.
        is_id = key[1].evidence == Evidence.SAME_ID
        if theirs >= _NEARLY_ALL * alone[1] or (is_id and ours >= _NEARLY_ALL * alone[0]):
            return key
    return None


def _longer_keys(best: Fit, others: list[Fit], most: int = _MOST_PARTS) -> Iterator[Key]:
    named = [fit for fit in others if fit.evidence != Evidence.VALUES and fit != best]
    for size in range(most):
        for rest in combinations(named[:_PARTS_TRIED], size):
            key = (best, *rest)
            if len(set(lefts(key))) == len(set(rights(key))) == len(key):
                yield key
