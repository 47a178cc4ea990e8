"""Contributions along each row's own paths, for forests too large for TreeSHAP.

Each split's column is credited with the change in the mean outcome from its node to the child that
the row takes. That costs a row its depth, where TreeSHAP visits every leaf.
"""

from collections.abc import Iterator

import numpy as np

from scoreline.model.forms.tree_arrays import Tree


class Paths:
    """The nodes of all trees in one numbering: the splits, then the leaves."""

    def __init__(self, trees: list[Tree], outputs: int, width: int) -> None:
        self.outputs, self.width = outputs, width
        sizes = np.array([len(tree.column) for tree in trees])
        self.column = np.concatenate([tree.column for tree in trees])
        first_split, splits = sizes.cumsum() - sizes, len(self.column)
        self.first_leaf = splits + first_split + np.arange(len(trees))
        self.parent = np.full(2 * splits + len(trees), -1)
        for tree, split, leaf in zip(trees, first_split, self.first_leaf, strict=True):
            for children in (tree.left, tree.right):
                numbers = np.where(children < 0, leaf - children - 1, split + children)
                self.parent[numbers] = split + np.arange(len(children))
        rows = np.concatenate([np.zeros(splits), *(tree.leaf_rows.clip(1) for tree in trees)])
        values = np.concatenate([np.zeros(splits), *(tree.leaf_value for tree in trees)])
        self.mean = self._totals(rows * values) / self._totals(rows)
        roots = np.where(sizes > 0, first_split, self.first_leaf)
        self.base = self.mean[roots].reshape(-1, self.outputs).sum(axis=0)

    def _upwards(self, nodes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """At each step: the positions in `nodes` not yet at a root, and where each has got to."""
        places = np.arange(len(nodes))
        while (going := self.parent[nodes] >= 0).any():
            places, nodes = places[going], nodes[going]
            yield places, nodes
            nodes = self.parent[nodes]

    def _totals(self, by_leaf: np.ndarray) -> np.ndarray:
        """Each node's sum over the leaves below it."""
        leaves, totals = np.arange(len(self.column), len(by_leaf)), by_leaf.copy()
        for places, nodes in self._upwards(leaves):
            np.add.at(totals, self.parent[nodes], by_leaf[leaves[places]])
        return totals

    def shares(self, leaves: np.ndarray) -> np.ndarray:
        """By row, design column and output, from the leaf that each row reaches in each tree."""
        count, trees = leaves.shape
        shares = np.zeros(count * self.width * self.outputs)
        for places, nodes in self._upwards((leaves + self.first_leaf).ravel()):
            parents = self.parent[nodes]
            cells = (places // trees * self.width + self.column[parents]) * self.outputs
            np.add.at(shares, cells + places % self.outputs, self.mean[nodes] - self.mean[parents])
        return shares.reshape(count, self.width, self.outputs)
