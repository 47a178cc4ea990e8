"""Hundreds of fine tables made into a few coarse ones that give nearly the same scores.

The coarse tables are fitted to the fine model's scores, not to the outcomes, so they keep its
smoothing, and each takes over what it can of those that go. A cell must pay a price to stay.
"""

import heapq
from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from scoreline.core.tasks import sigmoid
from scoreline.kinds.fine_bins import Binning, bin_count, merged
from scoreline.kinds.glassbox.collapse import FineTables, Key, cell_numbers
from scoreline.kinds.glassbox.cuts import (
    Cuts,
    cut_grid,
    cut_line,
    groups_of,
    pooled,
)
from scoreline.kinds.glassbox.made_up_rows import with_made_up_rows
from scoreline.kinds.sample import Sample
from scoreline.model.columns import Bins

# A cell's price in deviance, of which chance alone gives about 1; and at least this much a row.
_PRICE, _PRICE_A_ROW = 0.012, 6e-7
# A whole table costs a reader as much as this many more cells.
_TABLE_CELLS = 40
_PAIR_BINS = 6
_CANDIDATES = 100
_SWEEPS = 3
# Weight that draws each cell towards zero: this share of all the rows', and at most this much.
_RIDGE_SHARE, _MOST_RIDGE = 0.001, 3.0


@dataclass(frozen=True)
class Budget:
    pairs: int
    # In a one-way table, beside those of blanks and special codes.
    bins: int
    # Multiplies every price.
    strength: float


@dataclass(frozen=True)
class _Axis:
    column: Binning
    # Each row's fine bin.
    cells: np.ndarray
    size: int
    # How many fine bins come before those of special codes and blanks.
    ordered: int
    monotone: int


@dataclass(frozen=True)
class _Coarse:
    cuts: list[Cuts]
    values: np.ndarray


def prune(tables: FineTables, sample: Sample, budget: Budget) -> FineTables:
    bins = tables.bins(sample)
    shares = tables.shares(bins, sample.weight)
    tables = tables.purified(shares)
    weight, unit = _precision(sample, tables.intercept + tables.effects(bins, len(sample)))
    bins, weight = with_made_up_rows(bins, weight)
    scores = tables.effects(bins, len(weight))
    monotone = {item.name: item.monotone for item in sample.inputs}
    axes = {name: _axis(tables, name, bins[name], monotone[name]) for name in tables.columns}

    def spread(key: Key) -> float:
        squares = tables.values[key] ** 2
        return float(shares[key[0]] @ (squares @ shares[key[1]] if len(key) > 1 else squares))

    ranked = sorted(tables.values, key=spread)
    singles: list[Key] = [key for key in ranked if len(key) == 1]
    pairs: list[Key] = [key for key in ranked if len(key) == 2]
    pruner = _Pruner(axes, scores / unit, weight, budget)
    for key in singles:
        pruner.put(key, _unmerged(tables, key[0], unit))
    # The weakest goes first, so that a stronger input that says the same can take its place.
    for key in singles * 2:
        pruner.fit_single(key)
    pruner.add_pairs(pairs[-max(_CANDIDATES, budget.pairs) :])
    for _ in range(_SWEEPS):
        for key in singles:
            pruner.fit_single(key)
        # One-way tables come last, as they are what keeps the sum monotone.
        for key in sorted(pruner.tables, key=len, reverse=True):
            pruner.fit_values(key, pruner.tables[key].cuts, *pruner.tally(key))
    return pruner.result(tables.intercept, unit).purified_over(sample)


def _precision(sample: Sample, scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Row weights and a unit of score, in which a squared change is a loss in deviance."""
    if sample.task.classifies:
        variance = sigmoid(scores) * sigmoid(-scores)
        # The floor keeps the order among cases that are all but certain.
        return sample.weight * (variance + 0.1 * variance.mean() + 1e-9), 1.0
    if sample.power:
        mean = np.exp(scores)
        weight = sample.weight * mean ** (2 - sample.power)
        spread = np.average((sample.y / mean - 1) ** 2, weights=weight)
        return weight / weight.mean(), float(np.sqrt(spread)) or 1.0
    errors = np.average((sample.y - scores) ** 2, weights=sample.weight)
    return sample.weight, float(np.sqrt(max(errors, 1e-6 * scores.var()))) or 1.0


def _axis(tables: FineTables, name: str, cells: np.ndarray, monotone: int) -> _Axis:
    """A category's bins are put in order of effect, so that neighbours can merge."""
    column = tables.columns[name]
    size = bin_count(column)
    if isinstance(column, Bins):
        return _Axis(column, cells, size, len(column.edges) + 1, monotone)
    ranks = tables.values[name,].argsort(kind="stable").argsort()
    return _Axis(merged(column, ranks), ranks.astype(cells.dtype)[cells], size, size, 0)


def _unmerged(tables: FineTables, name: str, unit: float) -> _Coarse:
    values = tables.values[name,] / unit
    in_order = values if isinstance(tables.columns[name], Bins) else np.sort(values)
    return _Coarse([list(range(1, len(values)))], in_order)


class _Pruner:
    """The coarse tables so far, and what they leave of each row's score."""

    def __init__(
        self, axes: dict[str, _Axis], scores: np.ndarray, weight: np.ndarray, budget: Budget
    ) -> None:
        self.axes, self.left, self.weight, self.budget = axes, scores.copy(), weight, budget
        self.price = budget.strength * max(_PRICE, _PRICE_A_ROW * len(scores))
        self.ridge = min(_RIDGE_SHARE * weight.sum(), _MOST_RIDGE)
        self.tables: dict[Key, _Coarse] = {}
        self._weights: dict[Key, np.ndarray] = {}

    def pairs(self, name: str | None = None) -> list[Key]:
        return [key for key in self.tables if len(key) == 2 and name in (None, *key)]

    def tally(self, key: Key) -> tuple[np.ndarray, np.ndarray]:
        """By fine cell: weights, and sums of what is left once this table is taken away."""
        shape, cells = self._shape(key), self._cells(key)
        if key not in self._weights:
            self._weights[key] = np.bincount(cells, self.weight, np.prod(shape)).reshape(shape)
        sums = np.bincount(cells, self.weight * self.left, np.prod(shape)).reshape(shape)
        return self._weights[key], sums + self._weights[key] * self._by_fine_cell(key)

    def put(self, key: Key, table: _Coarse | None) -> None:
        before = self._by_fine_cell(key)
        self.tables.pop(key, None)
        self.tables |= {} if table is None else {key: table}
        self.left += (before - self._by_fine_cell(key)).take(self._cells(key))

    def fit_single(self, key: Key) -> None:
        """Choose a one-way table's bins and values afresh, or drop it. It has its pairs' cuts."""
        (name,), axis = key, self.axes[key[0]]
        weights, sums = self.tally(key)
        apart = range(axis.ordered, axis.size)
        shared = [cut for k in self.pairs(name) for cut in self.tables[k].cuts[k.index(name)]]
        most = self.budget.bins - 1 + len(apart)
        cuts, worth = cut_line(
            weights, sums, sorted({*apart, *shared}), self.price, self.ridge, most
        )
        if shared or worth > _TABLE_CELLS * self.price:
            self.fit_values(key, [cuts], weights, sums)
        else:
            self.put(key, None)

    def fit_values(self, key: Key, cuts: list[Cuts], weights: np.ndarray, sums: np.ndarray) -> None:
        """The best values that keep the sum of a monotone input's tables in its direction."""
        weights = pooled(weights, cuts) + self.ridge
        values = pooled(sums, cuts) / weights
        for place, name in enumerate(key):
            axis = self.axes[name]
            if not axis.monotone:
                continue
            starts = [0, *(cut for cut in cuts[place] if cut < axis.ordered)]
            slack = self._slack(name, key, starts)
            lines = [np.moveaxis(a, place, 0)[: len(starts)] for a in (values, weights)]
            for line, weight in zip(*(np.atleast_2d(a.T) for a in lines), strict=True):
                steady = isotonic_regression(axis.monotone * line + slack, weights=weight).x
                line[:] = axis.monotone * (steady - slack)
        self.put(key, _Coarse(cuts, values))

    def add_pairs(self, candidates: list[Key]) -> None:
        """Add the pair that is worth most, while any is. Offers mostly fall, so few are redone."""
        offers = [(-np.inf, key) for key in sorted(candidates)]
        while offers and len(self.pairs()) < self.budget.pairs:
            key = heapq.heappop(offers)[1]
            weights, sums = self.tally(key)
            most = min(_PAIR_BINS, self.budget.bins) - 1
            tolls = [self._tolls(name, most) for name in key]
            cuts, worth = cut_grid(weights, sums, tolls, self.price, self.ridge, most)
            if worth <= _TABLE_CELLS * self.price:
                continue
            if offers and worth < -offers[0][0]:
                heapq.heappush(offers, (-worth, key))
                continue
            self.fit_values(key, cuts, weights, sums)
            for name in key:
                self.fit_single((name,))

    def result(self, intercept: float, unit: float) -> FineTables:
        """Every table of an input takes the bins of its one-way table, whose cuts hold theirs."""
        cuts = {name: self.tables[name,].cuts[0] for name in self.axes if (name,) in self.tables}
        columns = {
            name: merged(self.axes[name].column, groups_of(along, self.axes[name].size))
            for name, along in cuts.items()
        }
        values = {
            key: unit * self._by_fine_cell(key)[np.ix_(*([0, *cuts[name]] for name in key))]
            for key in self.tables
        }
        intercept += unit * float(np.average(self.left, weights=self.weight))
        return FineTables(intercept, columns, values)

    def _tolls(self, name: str, most: int) -> np.ndarray:
        """A pair's cut costs extra where it gives the input's one-way table another bin."""
        axis = self.axes[name]
        known = self.tables[name,].cuts[0] if (name,) in self.tables else []
        has_room = sum(cut < axis.ordered for cut in known) + most < self.budget.bins
        tolls = np.full(axis.size, self.price if has_room or not known else np.inf)
        tolls[known] = 0
        return tolls

    def _slack(self, name: str, key: Key, starts: list[int]) -> np.ndarray:
        """At each start, the running total of the worst steps of the input's tables but `key`.

        A one-way table must make up for any backward step of its pairs. A pair may step back only
        as far as the others step forward, or the two would drive each other ever further apart.
        """
        axis = self.axes[name]
        steps = np.zeros(axis.size - 1)
        for other in (other for other in self.tables if name in other and other != key):
            table = np.moveaxis(self._by_fine_cell(other), other.index(name), 0)
            rises = axis.monotone * np.diff(table.reshape(axis.size, -1), axis=0)
            steps += rises.min(axis=1)
        at_cuts = steps[np.array(starts[1:], dtype=int) - 1]
        return np.r_[0, (at_cuts.clip(0) if len(key) == 2 else at_cuts).cumsum()]

    def _shape(self, key: Key) -> tuple[int, ...]:
        return tuple(self.axes[name].size for name in key)

    def _cells(self, key: Key) -> np.ndarray:
        return cell_numbers([self.axes[name].cells for name in key], self._shape(key))

    def _by_fine_cell(self, key: Key) -> np.ndarray:
        if key not in self.tables:
            return np.zeros(self._shape(key))
        table = self.tables[key]
        return table.values[np.ix_(*map(groups_of, table.cuts, self._shape(key)))]
