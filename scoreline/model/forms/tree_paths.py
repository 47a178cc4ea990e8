"""Contributions along each row's own paths, for forests too large for TreeSHAP.

Each split's column is credited with the change in the mean outcome from its node to the child that
the row takes. That costs a row its depth, where TreeSHAP visits every leaf.
"""

from collections.abc import Iterator

import numpy as np

from scoreline.model.forms.tree_arrays import Tree
from scoreline.model.forms.tree_nodes import Nodes


class Paths:
    def __init__(self, trees: list[Tree], outputs: int, width: int) -> None:
        nodes, self.outputs, self.width = Nodes(trees), outputs, width
        self.column, self.first_leaf = nodes.column, nodes.first_leaf
        self.parent = np.full(nodes.count, -1)
        self.parent[nodes.children] = np.arange(nodes.splits)
        rows, values = np.pad([nodes.leaf_rows, nodes.leaf_value], [(0, 0), (nodes.splits, 0)])
        self.mean = self._totals(rows * values) / self._totals(rows)
        self.base = self.mean[nodes.roots].reshape(-1, self.outputs).sum(axis=0)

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
