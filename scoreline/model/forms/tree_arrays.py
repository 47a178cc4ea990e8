"""One decision tree, as arrays."""

from typing import Self

import numpy as np
from pydantic import model_validator

from scoreline.core import limits
from scoreline.core.errors import UserError
from scoreline.core.stored import Floats, Integers, Stored, require


class Tree(Stored):
    """Arrays by split, with the root first. A child below zero is leaf number `-child - 1`.

    A row goes left where its value is at most the threshold; a NaN goes where `blank_left` says.
    """

    column: Integers
    threshold: Floats
    blank_left: Integers
    left: Integers
    right: Integers
    # Training rows through each split and in each leaf. TreeSHAP weighs branches by them.
    split_rows: Integers
    leaf_rows: Integers
    leaf_value: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        """LightGBM trusts its input, so a damaged tree must never reach it."""
        splits = self.column.size
        by_split = (self.column, self.threshold, self.blank_left, self.left, self.right)
        require(all(a.shape == (splits,) for a in (*by_split, self.split_rows)), "uneven splits")
        require(self.leaf_value.shape == self.leaf_rows.shape == (splits + 1,), "uneven leaves")
        if splits:
            children = np.stack([self.left, self.right])
            expected = np.delete(np.arange(-splits - 1, splits), splits + 1)
            require(np.array_equal(np.sort(children, axis=None), expected), "not a tree")
            require(((children < 0) | (children > np.arange(splits))).all(), "not a tree")
            rows = np.concatenate([self.split_rows, self.leaf_rows])
            require(rows.min() > 0 and rows.max() < 2**31, "bad row counts")
        if splits > limits.TREE_DEPTH:
            self._check_depth()
        return self

    @property
    def mean_depth(self) -> float:
        """The splits that a training row passes."""
        return float(self.split_rows.sum() / self.split_rows[0]) if len(self.column) else 0.0

    def _check_depth(self) -> None:
        """TreeSHAP recurses once a level, and its memory grows with the square of the depth."""
        level = np.array([0])
        for _ in range(limits.TREE_DEPTH):
            children = np.concatenate([self.left[level], self.right[level]])
            if not len(level := children[children > 0]):
                return
        raise UserError(
            f"A tree of this model is more than {limits.TREE_DEPTH:,} levels deep. "
            "Train it with a max_depth under its params."
        )
