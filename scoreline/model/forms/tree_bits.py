"""Score a block of rows in all trees at once, with sets of rows held as bits.

Number a tree's leaves from left to right. Each split then parts two neighbouring leaves, and has a
set: the rows that end to the right of that gap. It follows from the sets at the two ends of the
split's own leaves, in two operations on 64 rows at a time. Written in Gray code, a leaf's number
changes by one bit at each gap, so each bit of it is the exclusive or of some gaps' sets.
"""

import numpy as np

from scoreline.core.threads import slices
from scoreline.model.forms.tree_arrays import Tree
from scoreline.model.forms.tree_nodes import Nodes

_ROWS_A_BLOCK = 2048
# From so many sets of one column, it pays to compare small whole numbers in place of the values.
_MANY_SETS = 200
# Trees are taken a few at a time, so that their sets and scores stay in the processor's cache.
_LEAVES_A_GROUP, _TREES_A_GROUP = 2**14, 128
_WORD = 64
_NO_ROW, _EVERY_ROW, _FIRST_GAP = range(3)


def quicker_as_bits(trees: list[Tree]) -> bool:
    """Bits cost a row every split, and a walk only those on its path, so huge trees are walked.

    Both sides are nanoseconds a row, as measured.
    """
    columns = np.concatenate([tree.column for tree in trees])
    sets = np.bincount(columns).clip(max=_ROWS_A_BLOCK).sum()
    depths = sum(tree.mean_depth for tree in trees)
    return bool(0.045 * len(columns) + 0.06 * sets < 8 * depths)


class TreeBits:
    """For trees with at least one split among them. The sums are LightGBM's, to the last bit."""

    def __init__(self, trees: list[Tree], outputs: int) -> None:
        self._outputs = outputs
        largest = max(len(tree.leaf_value) for tree in trees)
        step = outputs * max(1, min(_LEAVES_A_GROUP // largest, _TREES_A_GROUP) // outputs)
        groups = [Nodes(trees[some]) for some in slices(len(trees), step)]
        self._tests = _Tests(groups)
        self._groups = [
            _Group(nodes, tests) for nodes, tests in zip(groups, self._tests.of_splits, strict=True)
        ]

    def raw(self, design: np.ndarray) -> np.ndarray:
        blocks = np.array_split(design, -(-len(design) // _ROWS_A_BLOCK))
        return np.concatenate([self._block(rows) for rows in blocks])

    def _block(self, design: np.ndarray) -> np.ndarray:
        sets, of_test = self._tests.passing(design)
        total = np.zeros(self._outputs * sets.shape[1] * _WORD)
        for group in self._groups:
            values = group.leaf_values(sets, of_test).reshape(-1, len(total))
            # One tree after another, as LightGBM adds them, so that the rounding is the same.
            values[0] += total
            total = values.sum(axis=0)
        return total.reshape(self._outputs, -1).T[: len(design)]


class _Tests:
    """The distinct tests that splits make, in order of column, threshold and side for blanks."""

    def __init__(self, groups: list[Nodes]) -> None:
        keys = np.hstack([(~nodes.blank_left, nodes.threshold, nodes.column) for nodes in groups])
        order = np.lexsort(keys)
        new = (keys[:, order] != np.c_[np.full(3, -1), keys[:, order[:-1]]]).any(axis=0)
        tests = np.empty_like(order)
        tests[order] = new.cumsum() - 1
        self.of_splits = np.split(tests, np.cumsum([nodes.splits for nodes in groups[:-1]]))
        blank_right, thresholds, columns = keys[:, order[new]]
        self._blank_right = blank_right.astype(np.intp)
        self._columns, firsts = np.unique(columns.astype(np.intp), return_index=True)
        self._thresholds = np.split(thresholds, firsts[1:])

    def passing(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sets of rows, and for each test the one that it sends to the right."""
        # Whole words of rows, and last a blank, which passes no test.
        values = np.zeros((len(self._columns), -(-len(design) // _WORD) * _WORD + 1))
        values[:, : len(design)], values[:, -1] = design.T[self._columns], np.nan
        rising, values = np.sort(values), values[:, :-1]
        passed = [
            one.searchsorted(line) for one, line in zip(self._thresholds, rising, strict=True)
        ]
        # Tests whose thresholds lie between the same two values share a set.
        sharing = np.diff(passed, prepend=0)
        least = sharing > 0
        by_column = [
            _from_places(line, in_order, np.flatnonzero(chosen))
            for line, in_order, chosen in zip(values, rising, least, strict=True)
        ]
        sets = np.concatenate(by_column)
        of_test = np.arange(len(sets)).repeat(sharing[least])
        if (blanks := np.packbits(np.isnan(values), axis=1)).any():
            of_test += len(sets) * self._blank_right
            sets = np.concatenate([sets, sets | blanks.repeat(least.sum(axis=1), axis=0)])
        return sets.view(np.uint64), of_test


def _from_places(values: np.ndarray, rising: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For each of these places in `rising`, the set of the rows with at least that value."""
    if len(places) < _MANY_SETS:
        return np.packbits(values >= rising[places, None], axis=1)
    ranks = np.empty(len(values), np.int16)
    ranks[values.argsort()] = np.arange(len(values))
    ranks[np.isnan(values)] = -1
    return np.packbits(ranks >= places.astype(np.int16)[:, None], axis=1)


class _Group:
    """Some trees. Their gaps' sets lie in slots, a level after another."""

    def __init__(self, nodes: Nodes, tests: np.ndarray) -> None:
        levels = nodes.levels()
        by_depth = np.concatenate([np.zeros(0, np.intp), *levels])
        self._tests, slots = tests[by_depth], _FIRST_GAP + by_depth.argsort()
        self._ends = _ends(nodes, levels, slots)
        firsts, trees = _first_leaves(nodes, levels), len(nodes.roots)
        leaves, gaps = firsts[nodes.splits :], firsts[nodes.children[1]]
        last = int(leaves.max())
        by_gap = np.full((last + 1, trees), _NO_ROW)
        by_gap[gaps, nodes.tree[: nodes.splits]] = slots
        # From the highest bit of the code down: the gaps at which it changes, by tree.
        bits = reversed(range(last.bit_length()))
        self._changes = [by_gap[2**bit :: 2 ** (bit + 1)].copy() for bit in bits]
        codes = 2 ** len(self._changes)
        self._code_type = np.min_scalar_type(codes - 1)
        self._starts = (codes * np.arange(trees)[:, None]).astype(np.min_scalar_type(trees * codes))
        self._values = np.zeros(trees * codes)
        self._values[nodes.tree[nodes.splits :] * codes + (leaves ^ leaves >> 1)] = nodes.leaf_value

    def leaf_values(self, sets: np.ndarray, of_test: np.ndarray) -> np.ndarray:
        """By tree and row."""
        past = self._past_gaps(sets, of_test)
        codes = np.zeros((len(self._starts), sets.shape[1] * _WORD), self._code_type)
        for gaps in self._changes:
            bits = np.bitwise_xor.reduce(past.take(gaps, axis=0))
            codes += codes
            codes += np.unpackbits(bits.view(np.uint8)).reshape(codes.shape)
        return self._values.take(codes + self._starts)

    def _past_gaps(self, sets: np.ndarray, of_test: np.ndarray) -> np.ndarray:
        """For each split, the rows that end to the right of its gap."""
        past = np.empty((_FIRST_GAP + len(self._tests), sets.shape[1]), np.uint64)
        past[_NO_ROW], past[_EVERY_ROW] = 0, ~np.uint64(0)
        # Any mode but the default writes straight to `out`.
        sets.take(of_test.take(self._tests), axis=0, out=past[_FIRST_GAP:], mode="clip")
        start = _FIRST_GAP
        for left, right in self._ends:
            level = past[start : (start := start + len(left))]
            level &= past.take(left, axis=0)
            level |= past.take(right, axis=0)
        return past


def _ends(
    nodes: Nodes, levels: list[np.ndarray], slots: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each level's splits, the slots of the gaps to the left and right of all their leaves."""
    left, right = np.full(nodes.count, _EVERY_ROW), np.full(nodes.count, _NO_ROW)
    for level in levels:
        children = nodes.children[:, level]
        left[children], right[children] = (left[level], slots[level]), (slots[level], right[level])
    return [(left[level], right[level]) for level in levels]


def _first_leaves(nodes: Nodes, levels: list[np.ndarray]) -> np.ndarray:
    """For each node, how many of its tree's leaves lie to the left of its own."""
    leaves, firsts = np.ones(nodes.count, np.intp), np.zeros(nodes.count, np.intp)
    for level in reversed(levels):
        leaves[level] = leaves[nodes.children[:, level]].sum(axis=0)
    for level in levels:
        left, right = nodes.children[:, level]
        firsts[left], firsts[right] = firsts[level], firsts[level] + leaves[left]
    return firsts
