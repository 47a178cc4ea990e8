"""One- and two-way tables, and how hundreds of fine ones are pruned to a few coarse ones.

The coarse tables are fitted to the fine model's scores, not to the outcomes, so they keep its
smoothing, and each takes over what it can of those that go. A cell must pay a price to stay.
"""

import heapq
import math
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field
from scipy.ndimage import convolve
from scipy.optimize import isotonic_regression

from scoreline.core.inputs import Input
from scoreline.core.schema import Section
from scoreline.core.tasks import sigmoid
from scoreline.kinds.fine_bins import Binning, bin_count, bin_numbers, merged
from scoreline.kinds.kind import Sample
from scoreline.model.columns import Bins, Column
from scoreline.model.forms.additive import Additive, BinTable
from scoreline.model.model import Part
from scoreline.statistics.disclosure import too_few

# A table's one or two inputs, in alphabetical order.
Key = tuple[str, ...]
ByInput = dict[str, np.ndarray]

# A cell's price in deviance, of which chance alone gives about 1; and at least this much a row.
_PRICE, _PRICE_A_ROW = 0.012, 6e-7
# A whole table costs a reader as much as this many more cells.
_TABLE_CELLS = 40
_PAIR_BINS = 6
_BESIDE = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
_CANDIDATES = 100
_SWEEPS = 3
# Weight that draws each cell towards zero: this share of all the rows', and at most this much.
_RIDGE_SHARE, _MOST_RIDGE = 0.001, 3.0
# A small sample is made up to this many rows, with at most so many altered copies.
_ENOUGH_ROWS, _MOST_COPIES = 8_000, 12
# In a copy, each input has this chance to come from another row.
_SWAPPED = 0.4


class GlassboxSettings(Section):
    """The params that are not LightGBM's."""

    max_pairs: Annotated[int, Field(ge=0, le=1000)] = 20
    # In a one-way table, beside those of blanks and special codes.
    max_table_bins: Annotated[int, Field(ge=2, le=255)] = 24
    # Above 1 the tables are fewer and coarser; below, closer to the boosted trees.
    pruning: Annotated[float, Field(ge=0, le=1e6)] = 1.0


@dataclass(frozen=True)
class FineTables:
    """score = intercept + each table's value at the bins of its inputs."""

    intercept: float
    columns: dict[str, Binning]
    values: dict[Key, np.ndarray]

    def bins(self, sample: Sample) -> ByInput:
        return {name: bin_numbers(c, sample.values[name]) for name, c in self.columns.items()}

    def shares(self, bins: ByInput, weight: np.ndarray) -> ByInput:
        """The share of the rows in each bin of each input."""
        return {
            name: np.bincount(bins[name], weight, bin_count(column)) / weight.sum()
            for name, column in self.columns.items()
        }

    def by_row(self, key: Key, bins: ByInput) -> np.ndarray:
        table = self.values[key]
        return table.take(_cell_numbers([bins[name] for name in key], table.shape))

    def effects(self, bins: ByInput, rows: int) -> np.ndarray:
        """Each row's score, less the intercept."""
        return sum((self.by_row(key, bins) for key in self.values), np.zeros(rows))

    def purified(self, shares: ByInput) -> Self:
        """The same scores, with each row and column of a table averaging zero over `shares`.

        A one-way table is then the input's whole effect, averaged over the other inputs, and a
        two-way table holds only what neither input does alone.
        """
        values: dict[Key, np.ndarray] = {(n,): np.zeros(len(shares[n])) for n in self.columns}
        for key, table in self.values.items():
            if len(key) == 1:
                values[key] += table
                continue
            by_row = table @ shares[key[1]]
            by_column = shares[key[0]] @ (table - by_row[:, None])
            values[key] = table - by_row[:, None] - by_column
            values[key[:1]] += by_row
            values[key[1:]] += by_column
        means = {name: float(shares[name] @ values[name,]) for name in self.columns}
        for name, mean in means.items():
            values[name,] -= mean
        return replace(self, intercept=self.intercept + sum(means.values()), values=values)

    def stored(self, sample: Sample) -> Part:
        """The stored form. A two-way table gets design columns of its own, with fewer bins."""
        bins = self.bins(sample)
        columns: list[Column] = []
        terms = []
        for key in sorted(self.values, key=lambda key: (len(key), key)):
            table = self.values[key]
            for axis, name in enumerate(key):
                opens = _changes(table, axis) if len(key) > 1 else np.ones(len(table), dtype=bool)
                columns.append(merged(self.columns[name], opens.cumsum() - 1))
                table = table.compress(opens, axis)
            mean = np.average(self.by_row(key, bins), weights=sample.weight)
            places = list(range(len(columns) - len(key), len(columns)))
            terms.append(BinTable(columns=places, values=table[..., None], mean=np.array([mean])))
        form = Additive(intercept=np.array([self.intercept]), tables=terms)
        return Part(columns=columns, form=form)


def _changes(table: np.ndarray, axis: int) -> np.ndarray:
    """Whether each row, or column, differs from the one before by more than rounding."""
    steps = np.abs(np.diff(table, axis=axis)).max(axis=1 - axis)
    return np.r_[True, steps > 1e-12 * np.abs(table).max()]


def _cell_numbers(bins: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Each row's place in a flattened table."""
    first = bins[0].astype(np.intp)
    return first if len(bins) == 1 else first * shape[1] + bins[1]


# Where to cut a table of fine cells so that a few coarse ones lose little.
#
# `weights` and `sums` hold, by fine cell, the rows' weight and their weighted sum of what is to be
# fitted. A cut at i parts cells i - 1 and i. Gains and prices are in weighted squared error. A
# `ridge` is weight added to each coarse cell, which keeps a thin one near zero.

Cuts = list[int]


def _groups_of(cuts: Cuts, size: int) -> np.ndarray:
    """The coarse bin of each fine one."""
    return np.searchsorted(cuts, np.arange(size), "right")


def _pooled(amounts: np.ndarray, cuts: list[Cuts]) -> np.ndarray:
    for axis, along in enumerate(cuts):
        amounts = np.add.reduceat(amounts, [0, *along], axis=axis)
    return amounts


def _cut_line(
    weights: np.ndarray, sums: np.ndarray, fixed: Cuts, price: float, ridge: float, most: int
) -> tuple[Cuts, float]:
    """`fixed` and each further cut worth its price, up to `most`; and their gain less prices."""
    cuts = list(fixed)
    while len(cuts) < min(most, len(weights) - 1):
        gains = _cut_gains(weights[:, None], sums[:, None], cuts, ridge)
        if gains.max() <= price:
            break
        cuts = sorted([*cuts, int(gains.argmax())])
    gain = _gain(_pooled(weights, [cuts]), _pooled(sums, [cuts]), ridge).sum()
    return cuts, float(gain - _gain(weights.sum(), sums.sum(), ridge) - price * len(cuts))


def _cut_grid(
    weights: np.ndarray,
    sums: np.ndarray,
    tolls: list[np.ndarray],
    price: float,
    ridge: float,
    most: int,
) -> tuple[list[Cuts], float]:
    """Up to `most` cuts an axis, and their gain less prices. `tolls` are extra prices, by cut."""
    # An interaction shows along neither axis alone, so the first two cuts are found together.
    corners = zip(_corners(weights), _corners(sums), strict=True)
    first = np.sum([_gain(*corner, ridge) for corner in corners], axis=0)
    first -= tolls[0][1:, None] + tolls[1][1:] + 4 * price
    cuts = [[int(place) + 1] for place in np.unravel_index(first.argmax(), first.shape)]
    worth = float(first.max())
    while True:
        offers = []
        for axis in (axis for axis in (0, 1) if len(cuts[axis]) < most):
            across = cuts[1 - axis]
            strips = [np.add.reduceat(a.T if axis else a, [0, *across], 1) for a in (weights, sums)]
            gains = _cut_gains(strips[0], strips[1], cuts[axis], ridge) - tolls[axis]
            offers.append((gains.max() - price * (len(across) + 1), axis, int(gains.argmax())))
        gain, axis, cut = max(offers, default=(0, 0, 0))
        if gain <= 0:
            return cuts, worth
        cuts[axis], worth = sorted([*cuts[axis], cut]), worth + gain


def _gain(weights: np.ndarray, sums: np.ndarray, ridge: float) -> np.ndarray:
    return sums**2 / (np.maximum(weights, 0) + ridge)


def _corners(amounts: np.ndarray) -> list[np.ndarray]:
    """The four quarters' totals, for each pair of cuts."""
    totals = amounts.cumsum(0).cumsum(1)
    both, rows, columns = totals[:-1, :-1], totals[:-1, -1:], totals[-1:, :-1]
    return [both, rows - both, columns - both, totals[-1, -1] - rows - columns + both]


def _cut_gains(weights: np.ndarray, sums: np.ndarray, cuts: Cuts, ridge: float) -> np.ndarray:
    """What one more cut along the first axis would gain, at each place."""
    size = len(weights)
    bounds, groups = np.array([0, *cuts, size]), _groups_of(cuts, size)
    totals = np.zeros((2, size + 1, weights.shape[1]))
    totals[0, 1:], totals[1, 1:] = weights.cumsum(0), sums.cumsum(0)
    before = totals[:, :-1] - totals[:, bounds[groups]]
    after = totals[:, bounds[groups + 1]] - totals[:, :-1]
    kept, left, right = (_gain(part[0], part[1], ridge) for part in (before + after, before, after))
    gains = (left + right - kept).sum(axis=1)
    gains[bounds[:-1]] = -np.inf
    return gains


def _with_made_up_rows(bins: ByInput, weight: np.ndarray) -> tuple[ByInput, np.ndarray]:
    """The rows' bins and then those of altered copies, with weights of the same total.

    A small sample has fewer rows than the tables have cells. Coarse tables could then match the
    fine scores on those very rows and be far from them on the next, so more rows are made.
    """
    rows = len(weight)
    copies = min(_ENOUGH_ROWS // rows, _MOST_COPIES)
    if copies < 2:
        return bins, weight
    random, own = np.random.default_rng(0), np.tile(np.arange(rows), copies - 1)

    def altered(column: np.ndarray) -> np.ndarray:
        others = random.choice(rows, len(own), p=weight / weight.sum())
        return column[np.where(random.random(len(own)) < _SWAPPED, others, own)]

    more = {name: np.r_[column, altered(column)] for name, column in bins.items()}
    return more, np.tile(weight, copies) / copies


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


def prune(tables: FineTables, sample: Sample, settings: GlassboxSettings) -> FineTables:
    """A few coarse tables that give nearly the same scores."""
    bins = tables.bins(sample)
    shares = tables.shares(bins, sample.weight)
    tables = tables.purified(shares)

    def spread(key: Key) -> float:
        squares = tables.values[key] ** 2
        return float(shares[key[0]] @ (squares @ shares[key[1]] if len(key) > 1 else squares))

    ranked = sorted(tables.values, key=spread)
    singles: list[Key] = [key for key in ranked if len(key) == 1]
    pairs: list[Key] = [key for key in ranked if len(key) == 2]
    pruner = _Pruner(tables, bins, sample, settings)
    for key in singles:
        values = tables.values[key] / pruner.unit
        in_order = values if isinstance(tables.columns[key[0]], Bins) else np.sort(values)
        pruner.put(key, _Coarse([list(range(1, len(values)))], in_order))
    # The weakest goes first, so that a stronger input that says the same can take its place.
    for key in singles * 2:
        pruner.fit_single(key)
    pruner.add_pairs(pairs[-max(_CANDIDATES, settings.max_pairs) :])
    for _ in range(_SWEEPS):
        for key in singles:
            pruner.fit_single(key)
        # One-way tables come last, as they are what keeps the sum monotone.
        for key in sorted(pruner.tables, key=len, reverse=True):
            pruner.fit_values(key, pruner.tables[key].cuts, *pruner.tally(key))
    coarse = pruner.result(tables.intercept)
    return coarse.purified(coarse.shares(coarse.bins(sample), sample.weight))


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


def _axis(tables: FineTables, item: Input, cells: np.ndarray) -> _Axis:
    """A category's bins are put in order of effect, so that neighbours can merge."""
    column = tables.columns[item.name]
    size = bin_count(column)
    if isinstance(column, Bins):
        return _Axis(column, cells, size, len(column.edges) + 1, item.monotone)
    ranks = tables.values[item.name,].argsort(kind="stable").argsort()
    return _Axis(merged(column, ranks), ranks.astype(cells.dtype)[cells], size, size, 0)


class _Pruner:
    """The coarse tables so far, and what they leave of each row's score."""

    def __init__(
        self, fine: FineTables, bins: ByInput, sample: Sample, settings: GlassboxSettings
    ) -> None:
        self.sample, self.settings = sample, settings
        weight, self.unit = _precision(sample, fine.intercept + fine.effects(bins, len(sample)))
        bins, self.weight = _with_made_up_rows(bins, weight)
        self.left = fine.effects(bins, len(self.weight)) / self.unit
        self.axes = {i.name: _axis(fine, i, bins[i.name]) for i in sample.inputs if i.name in bins}
        self.price = settings.pruning * max(_PRICE, _PRICE_A_ROW * len(self.left))
        self.ridge = min(_RIDGE_SHARE * self.weight.sum(), _MOST_RIDGE)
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
        fixed, most = sorted({*apart, *shared}), self.settings.max_table_bins - 1 + len(apart)
        cuts, worth = _cut_line(weights, sums, fixed, self.price, self.ridge, most)
        if shared or worth > _TABLE_CELLS * self.price:
            self.fit_values(key, [cuts], weights, sums)
        else:
            self.put(key, None)

    def fit_values(self, key: Key, cuts: list[Cuts], weights: np.ndarray, sums: np.ndarray) -> None:
        """The best values that keep the sum of a monotone input's tables in its direction."""
        weights, sums = _pooled(weights, cuts) + self.ridge, _pooled(sums, cuts)
        values = sums / weights
        if len(key) == 2:
            # A cell of too few people takes the mean of the fuller cells beside it.
            thin = self._thin(key, cuts)
            near = [convolve(one * ~thin, _BESIDE, mode="constant") for one in (sums, weights)]
            values[thin] = (near[0] / (near[1] + self.ridge))[thin]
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
        while offers and len(self.pairs()) < self.settings.max_pairs:
            key = heapq.heappop(offers)[1]
            weights, sums = self.tally(key)
            most = min(_PAIR_BINS, self.settings.max_table_bins) - 1
            tolls = [self._tolls(name, most) for name in key]
            cuts, worth = _cut_grid(weights, sums, tolls, self.price, self.ridge, most)
            if worth <= _TABLE_CELLS * self.price:
                continue
            if offers and worth < -offers[0][0]:
                heapq.heappush(offers, (-worth, key))
                continue
            self.fit_values(key, cuts, weights, sums)
            for name in key:
                self.fit_single((name,))

    def result(self, intercept: float) -> FineTables:
        """Every table of an input takes the bins of its one-way table, whose cuts hold theirs."""
        cuts = {name: self.tables[name,].cuts[0] for name in self.axes if (name,) in self.tables}
        columns = {
            name: merged(self.axes[name].column, _groups_of(along, self.axes[name].size))
            for name, along in cuts.items()
        }
        values = {
            key: self.unit * self._by_fine_cell(key)[np.ix_(*([0, *cuts[name]] for name in key))]
            for key in self.tables
        }
        intercept += self.unit * float(np.average(self.left, weights=self.weight))
        return FineTables(intercept, columns, values)

    def _thin(self, key: Key, cuts: list[Cuts]) -> np.ndarray:
        """By coarse cell: whether too few people are in it. Made-up rows are nobody."""
        shape = tuple(len(along) + 1 for along in cuts)
        axes = zip((self.axes[name] for name in key), cuts, strict=True)
        bins = [
            _groups_of(along, axis.size)[axis.cells[: len(self.sample)]] for axis, along in axes
        ]
        thin = too_few(_cell_numbers(bins, shape), self.sample.groups, math.prod(shape))
        return thin.reshape(shape)

    def _tolls(self, name: str, most: int) -> np.ndarray:
        """A pair's cut costs extra where it gives the input's one-way table another bin."""
        axis = self.axes[name]
        known = self.tables[name,].cuts[0] if (name,) in self.tables else []
        has_room = sum(cut < axis.ordered for cut in known) + most < self.settings.max_table_bins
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
        return _cell_numbers([self.axes[name].cells for name in key], self._shape(key))

    def _by_fine_cell(self, key: Key) -> np.ndarray:
        if key not in self.tables:
            return np.zeros(self._shape(key))
        table = self.tables[key]
        return table.values[np.ix_(*map(_groups_of, table.cuts, self._shape(key)))]
