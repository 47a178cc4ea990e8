"""Whether one column is another under a different name, code, unit or banding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scoreline.core.inputs import as_number

# A recoding may disagree this often, as a share of what unrelated columns would: typing errors.
_SLIPS = 0.05
# Unrelated columns must be expected to disagree this often, or agreeing proves nothing.
_EVIDENCE = 12
_RANK_CORRELATION = 0.995
# Merging the labels of a finer column, as a region does postcodes, leaves little of it.
_MOST_MERGED = 30


@dataclass(frozen=True)
class Coding:
    """A column, on rows that are each of another person."""

    column: pd.Series

    @cached_property
    def is_quantity(self) -> bool:
        return self.column.dtype.kind in "fiM"

    @cached_property
    def codes(self) -> np.ndarray:
        """In the order of a quantity, and -1 for blanks."""
        values = as_number(self.column) if self.is_quantity else self.column
        return pd.factorize(values, sort=self.is_quantity)[0]

    @cached_property
    def _order(self) -> np.ndarray:
        # Shuffled first, since neighbours in a sorted file are alike for other reasons.
        shuffled = np.random.default_rng(0).permutation(len(self.codes))
        return shuffled[np.argsort(self.codes[shuffled], kind="stable")]

    def fixes(self, other: "Coding") -> bool:
        """Whether rows that are alike in this column are alike in the other. Blanks are tried as
        a value, and as cells that one of the two merely lacks."""
        order = self._order
        filled = order[(self.codes[order] >= 0) & (other.codes[order] >= 0)]
        tries = [order] + [filled] * (len(order) / 2 <= len(filled) < len(order))
        return any(self._agree(self.codes[rows], other.codes[rows]) for rows in tries)

    def _agree(self, own: np.ndarray, other: np.ndarray) -> bool:
        alike = own[1:] == own[:-1]
        if self.is_quantity and alike.mean() < 0.5:
            # Where few values repeat, the next larger is as alike as can be.
            alike[:] = True
        by_chance = alike.sum() * (1 - ((np.bincount(other + 1) / len(other)) ** 2).sum())
        slips = (other[1:] != other[:-1])[alike].sum()
        return bool(alike.mean() >= 0.5 and by_chance >= _EVIDENCE and slips <= _SLIPS * by_chance)

    def copies(self, other: "Coding") -> bool:
        """Whether the two say the same."""
        return (self.fixes(other) and other.fixes(self)) or self._ranks_as(other)

    def recodes(self, other: "Coding") -> bool:
        """Whether this copies the other, spells it out as a title does a sex, or merges its values
        as bands do an age."""
        merges = (other.is_quantity or other.codes.max() < _MOST_MERGED) and other.fixes(self)
        return merges or self.fixes(other) or self._ranks_as(other)

    def _ranks_as(self, other: "Coding") -> bool:
        both = (self.codes >= 0) & (other.codes >= 0)
        is_enough = both.sum() >= max(_EVIDENCE, len(both) / 2)
        if not (self.is_quantity and other.is_quantity and is_enough):
            return False
        ranks = [_centred_ranks(one.codes[both]) for one in (self, other)]
        spread = np.linalg.norm(ranks[0]) * np.linalg.norm(ranks[1])
        return bool(spread and abs(ranks[0] @ ranks[1]) >= _RANK_CORRELATION * spread)


def _centred_ranks(codes: np.ndarray) -> np.ndarray:
    sizes = np.bincount(codes)
    return (sizes.cumsum() - sizes / 2)[codes] - len(codes) / 2
