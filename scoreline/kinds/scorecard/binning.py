"""Coarse classing: merge an input's fine bins by their weight of evidence, unless params fix them.

Throughout, `rows` is each bin's total weight and `sums` its weighted sum of outcomes, (bins,).
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, Self

import numpy as np

from scoreline.core.inputs import Input
from scoreline.core.tasks import logit
from scoreline.kinds.fine_bins import (
    Binning,
    bin_count,
    bin_numbers,
    bins_at,
    fine_bins,
    merged,
    without_thin_bins,
)
from scoreline.kinds.kind import Sample
from scoreline.model.columns import Bins, Lookup
from scoreline.model.model import SMALLEST_PROBABILITY
from scoreline.statistics.disclosure import too_few

# A bin with fewer events, or fewer non-events, is drawn towards the overall rate.
_THIN = 5
# No bin is judged on fewer rows than this.
FEWEST_ROWS = 10
# Nor on fewer than these, or than would hold `_THIN` of the rarer outcome, unless it removes more
# deviance than chance does once in a hundred times.
_ENOUGH_ROWS, _PLAIN_GAIN = 30, 6.63
_FINE_BINS = 32
# What one more bin, and a change of direction, must gain: a deviance, and a share of the whole.
_PRICE, _PRICE_SHARE = 2.0, 0.001
_TURN, _TURN_SHARE = 12.0, 0.03
# With more levels than this, a category's bins fit their own rows too well to be judged on them.
_FEW_LEVELS = 8
_INNER_FOLDS = 5
# Levels are ranked as if each also had this many average rows.
_AVERAGE_ROWS = 50
# Rising, and falling.
_SIGNS = np.array([1, -1])

Blanks = Literal["own", "neutral", "worst"]


def weight_of_evidence(rows: np.ndarray, events: np.ndarray, rate: float) -> np.ndarray:
    """ln(share of all non-events / share of all events), where `rate` is the overall event rate.

    A thin bin first gains average rows: as many as hold half a case of the rarer outcome.

    >>> weight_of_evidence(np.array([100.0, 100.0]), np.array([10.0, 30.0]), 0.2).round(3)
    array([ 0.811, -0.539])
    """
    rate = float(np.clip(rate, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))
    events, others = np.maximum(events, 0), np.maximum(rows - events, 0)
    added = (np.minimum(events, others) < _THIN) * 0.5 / min(rate, 1 - rate)
    return np.log((others + added * (1 - rate)) / (events + added * rate)) + logit(rate)


def information_values(rows: np.ndarray, events: np.ndarray) -> np.ndarray:
    """Each bin's part of an input's information value."""
    others = rows - events
    gaps = others / (others.sum() or 1) - events / (events.sum() or 1)
    return gaps * weight_of_evidence(rows, events, events.sum() / rows.sum())


@dataclass(frozen=True)
class Response:
    """The outcome that bins are judged by. `y` and `weight` are (rows,).

    `y` is 0 or 1, or a standardised number: the number itself is `centre + spread * y`.
    """

    y: np.ndarray
    weight: np.ndarray
    binary: bool
    centre: float
    spread: float
    # How many rows are worth one independent row, given uneven weights and groups.
    dispersion: float
    groups: np.ndarray | None = None

    @classmethod
    def of(cls, sample: Sample) -> Self:
        weight, binary = sample.weight, sample.task.classifies
        centre = float(np.average(sample.y, weights=weight))
        errors = sample.y - centre
        spread = float(np.sqrt(np.average(errors**2, weights=weight))) or 1.0
        pulls = weight * errors / spread
        variance = pulls @ pulls
        if sample.groups is not None:
            by_group = np.bincount(np.unique(sample.groups, return_inverse=True)[1], pulls)
            variance = max(variance, by_group @ by_group)
        y = sample.y.astype(float) if binary else errors / spread
        dispersion = float(variance / weight.sum()) or 1.0
        return cls(y, weight, binary, centre, spread, dispersion, sample.groups)

    @property
    def prior(self) -> float:
        """The best constant score for `y`."""
        rate = np.clip(self.centre, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        return float(logit(rate)) if self.binary else 0.0

    def tally(self, bins: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """By bin: the weight of its rows, and the weighted sum of their outcomes."""
        return np.bincount(bins, self.weight, size), np.bincount(bins, self.weight * self.y, size)

    def effects(self, rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """How far above average each bin is: in log-odds (minus its WoE), or in `y`."""
        if self.binary:
            return -weight_of_evidence(rows, sums, self.centre)
        return sums / (np.maximum(rows, 0) + 1)

    def thin(self, bins: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """By bin: whether its rows are too few to say how it differs from the average.

        `bins` is each row's bin, and `rows` and `sums` are their `tally`.
        """
        worth = rows / self.dispersion
        few = worth < _ENOUGH_ROWS
        if self.binary:
            few |= worth * min(self.centre, 1 - self.centre) < _THIN
        counts = np.bincount(bins[self.weight > 0], minlength=len(rows))
        return (counts < FEWEST_ROWS) | (few & (self.gains(rows, sums) < _PLAIN_GAIN))

    def gains(self, rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
        """The deviance that each bin's effect removes. By chance alone it is about 1."""
        effects = self.effects(rows, sums)
        cost = 2 * np.log1p(self.centre * np.expm1(effects)) if self.binary else effects**2
        return (2 * sums * effects - rows * cost) / self.dispersion


def best_partition(
    response: Response,
    rows: np.ndarray,
    sums: np.ndarray,
    *,
    smallest: float,
    price: float,
    turn: float = np.inf,
    direction: int = 0,
) -> np.ndarray:
    """The best way to merge neighbouring fine bins, found exactly by dynamic programming.

    Returns each fine bin's coarse bin, (bins,). It maximises the deviance removed, less `price`
    for each bin and `turn` for each change between rising and falling. Each bin weighs at least
    `smallest`. A `direction` of 1 or -1 lets the effects only rise, or only fall.

    >>> response = Response(np.zeros(0), np.zeros(0), True, centre=0.2, spread=1, dispersion=1)
    >>> rows, events = np.full(4, 100.0), np.array([9.0, 11.0, 31.0, 29.0])
    >>> best_partition(response, rows, events, smallest=10, price=2)
    array([0, 0, 1, 1])
    """
    size = len(rows)
    # Entry [i, j] is about the run of fine bins from i up to, but not including, j.
    run_rows, run_sums = (_runs(amounts) for amounts in (rows, sums))
    effects = response.effects(run_rows, run_sums)
    allowed = run_rows >= max(smallest, 1e-9)
    allowed[0, size] = True
    worth = np.where(allowed, response.gains(run_rows, run_sums) - price, -np.inf)
    # The best total that ends with each run, having risen into it or having fallen into it.
    best = np.full((2, size + 1, size + 1), -np.inf)
    best[_SIGNS * direction >= 0, 0] = worth[0]
    turn = np.inf if direction else turn

    def arrivals(start: int, ends: slice) -> np.ndarray:
        """Totals before runs from `start`: by side, the previous run's start, and the end."""
        before = best[:, :start, start]
        steps = effects[start, ends] - effects[:start, start, None]
        reached = np.maximum(before, before[::-1] - turn)
        return np.where(_SIGNS[:, None, None] * steps > 0, reached[:, :, None], -np.inf)

    for start in range(1, size):
        ends = slice(start + 1, None)
        best[:, start, ends] = arrivals(start, ends).max(axis=1) + worth[start, ends]

    opens = np.zeros(size, dtype=np.intp)
    end, (side, start) = size, divmod(int(best[:, :size, size].argmax()), size)
    while start:
        opens[start] = 1
        end, start = start, int(arrivals(start, slice(end, end + 1))[side].argmax())
        if best[1 - side, start, end] - turn > best[side, start, end]:
            side = 1 - side
    return opens.cumsum()


def _runs(amounts: np.ndarray) -> np.ndarray:
    totals = np.r_[0, amounts.cumsum()]
    return np.triu(totals - totals[:, None])


@dataclass(frozen=True)
class Rules:
    """What a scorecard's params ask of one input."""

    # The least weight of a bin. Blanks, special codes and fixed bins may have less.
    smallest: float
    edges: list[float] | None = None
    # Positions of levels. Each list is one bin.
    groups: list[list[int]] = field(default_factory=list)
    # Split the input even where the evidence is weak.
    forced: bool = False
    dropped: bool = False
    blanks: Blanks = "own"
    # A value as `Input.values` gives it, and the points of the bin that holds it.
    points: list[tuple[float, int]] = field(default_factory=list)

    @property
    def apart(self) -> list[float]:
        """Values that must not borrow the bin of others, even if no row holds them."""
        return [value for value, _ in self.points] + [np.nan] * (self.blanks != "own")


@dataclass(frozen=True)
class Binned:
    """One input's bins, with what the training rows say about each."""

    column: Binning
    # Each row's bin, (rows,).
    bins: np.ndarray
    # These four are (bins,): see `Response`. A thin bin has too few rows to judge, and no effect.
    rows: np.ndarray
    sums: np.ndarray
    effects: np.ndarray
    thin: np.ndarray
    # The deviance that the bins remove, beyond what chance would.
    evidence: float
    # For a category of many levels: each row's effect, learned without its inner fold, (rows,).
    out_of_fold: np.ndarray | None = None

    def by_row(self) -> np.ndarray:
        """The input's column in the regression, (rows,)."""
        return self.effects[self.bins] if self.out_of_fold is None else self.out_of_fold


def bin_input(item: Input, sample: Sample, response: Response, rules: Rules) -> Binned:
    """Bin one input. An ordered category must come as `Input.as_rank` gives it."""
    values = sample.values[item.name]
    if item.type == "category":
        binned = _bin_category(item, values, response, rules)
        if len(item.levels) - sum(map(len, rules.groups)) <= _FEW_LEVELS:
            return binned
        return _cross_fitted(binned, item, sample, response, rules)
    edges = _edges_around_groups(item, values, response, rules) if rules.groups else rules.edges
    if edges is not None:
        return _bin_at_edges(item, values, response, edges, rules.apart)
    fine = fine_bins(item, values, response.weight, _FINE_BINS, rules.apart)
    fine = without_thin_bins(fine, values, response.groups)
    cells, ordered = bin_numbers(fine, values), len(fine.edges) + 1
    rows, sums = response.tally(cells, bin_count(fine))
    groups = _merge(response, rows[:ordered], sums[:ordered], rules, item.monotone)
    chosen = _split(groups)
    groups = np.r_[groups, groups[-1] + 1 + np.arange(len(rows) - ordered)]
    return _measured(merged(fine, groups), groups[cells], response, ordered, chosen)


def by_level(item: Input, column: Binning) -> Binning:
    """The bins of an ordered category's ranks, as each level's bin. Others stay as they are."""
    if not (item.ordered and isinstance(column, Bins)):
        return column
    bins = column.apply(np.arange(len(item.levels), dtype=float))
    return Lookup(input=item.name, values=bins, blank=float(column.blank))


def _edges_around_groups(
    item: Input, ranks: np.ndarray, response: Response, rules: Rules
) -> list[float]:
    """Each of the user's groups is one bin. The levels between two groups are binned as usual."""
    cells = np.where(item.quantities(ranks), ranks, item.ordered).astype(np.intp)
    rows, sums = response.tally(cells, item.ordered + 1)
    group_of = np.full(len(item.levels), -1)
    for number, levels in enumerate(rules.groups):
        group_of[levels] = number
    tops: list[float] = []
    starts = np.flatnonzero(np.diff(group_of[: item.ordered])) + 1
    for run in np.split(np.arange(item.ordered), starts):
        if group_of[run[0]] < 0:
            bins = _merge(response, rows[run], sums[run], rules, item.monotone)
            tops += run[:-1][np.diff(bins) > 0].tolist()
        tops.append(run[-1])
    return tops[:-1]


def _merge(
    response: Response, rows: np.ndarray, sums: np.ndarray, rules: Rules, direction: int
) -> np.ndarray:
    """Each fine bin's coarse bin. A forced input is split even where no cut is worth its price."""
    whole = float(response.gains(rows, sums).sum())
    turn = max(_TURN, _TURN_SHARE * whole)
    search = partial(best_partition, smallest=rules.smallest, turn=turn, direction=direction)
    groups = search(response, rows, sums, price=max(_PRICE, _PRICE_SHARE * whole))
    return search(response, rows, sums, price=0) if rules.forced and not groups.any() else groups


def _split(groups: np.ndarray) -> np.ndarray:
    """The bins that a search cut apart. One lone bin has passed no test."""
    return np.unique(groups) if groups.any() else groups[:0]


def _measured(
    column: Binning, bins: np.ndarray, response: Response, choices: int, chosen: np.ndarray
) -> Binned:
    """Tally the bins, and weigh their evidence against what a search would find by chance.

    The search had `choices` fine bins, and made the `chosen` ones. Others may be too thin to judge.
    """
    size = bin_count(column)
    rows, sums = response.tally(bins, size)
    thin = response.thin(bins, rows, sums)
    thin[chosen] = False
    thin |= too_few(np.where(response.weight > 0, bins.astype(np.intp), -1), response.groups, size)
    chance = _PRICE * (np.count_nonzero(rows) - 1) + 1.5 * np.log(choices)
    evidence = float(response.gains(rows, sums)[~thin].sum() - chance)
    effects = np.where(thin, 0.0, response.effects(rows, sums))
    small = bins.astype(np.min_scalar_type(size))
    return Binned(column, small, rows, sums, effects, thin, evidence)


def _bin_at_edges(
    item: Input, values: np.ndarray, response: Response, edges: list[float], apart: list[float]
) -> Binned:
    """The user's edges all stay. Neighbours that are thin, or break `monotone`, share one effect
    where the input is monotone, since a neutral bin among them would break it too."""
    column, ranges = bins_at(item, values, response.weight, edges, apart), len(edges) + 1
    bins = bin_numbers(column, values)
    if not item.monotone:
        return _measured(column, bins, response, 1, np.arange(0))
    rows, sums = (tally[:ranges] for tally in response.tally(bins, bin_count(column)))
    pools = best_partition(
        response, rows, sums, smallest=FEWEST_ROWS, price=0, direction=item.monotone
    )
    groups = np.r_[pools, pools[-1] + 1 + np.arange(bin_count(column) - ranges)]
    pooled = _measured(merged(column, groups), groups[bins], response, 1, _split(pools))
    binned = _measured(column, bins, response, 1, np.arange(ranges))
    return replace(binned, effects=pooled.effects[groups], thin=pooled.thin[groups])


def _bin_category(item: Input, values: np.ndarray, response: Response, rules: Rules) -> Binned:
    blank = len(item.levels)
    codes = np.where(np.isnan(values), blank, values).astype(np.intp)
    rows, sums = response.tally(codes, blank + 1)
    bins = np.full(blank + 1, -1)
    for number, levels in enumerate(rules.groups):
        bins[levels] = number
    free = np.flatnonzero((bins[:blank] < 0) & (rows[:blank] > 0))
    chosen = np.arange(0)
    if len(free):
        cells = _ranked_cells(rows[free], sums[free])
        by_cell = np.bincount(cells, rows[free]), np.bincount(cells, sums[free])
        groups = _merge(response, *by_cell, rules, 1)
        bins[free], chosen = len(rules.groups) + groups[cells], len(rules.groups) + _split(groups)
    for level in (int(value) for value in rules.apart if not np.isnan(value)):
        bins[level] = bins.max() + 1 if bins[level] < 0 else bins[level]
    own_bin = rows[blank] or np.isnan(rules.apart).any()
    bins[blank] = bins.max() + 1 if own_bin else bins[rows.argmax()]
    # A level that these rows lack is scored as any unseen one is.
    bins[bins < 0] = bins[blank]
    column = Lookup(input=item.name, values=bins[:blank], blank=float(bins[blank]))
    return _measured(column, bins[codes], response, max(len(free), 1), chosen)


def _ranked_cells(rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Fine bins of levels, in order of effect. A rare level ranks near the average."""
    average = sums.sum() / rows.sum()
    order = np.argsort((sums - average * rows) / (rows + _AVERAGE_ROWS), kind="stable")
    ranks = np.arange(len(rows))
    if len(rows) > _FINE_BINS:
        middles = (rows[order].cumsum() - rows[order] / 2) / rows.sum()
        ranks = np.unique(np.floor(middles * _FINE_BINS), return_inverse=True)[1]
    return ranks[order.argsort()]


def _cross_fitted(
    binned: Binned, item: Input, sample: Sample, response: Response, rules: Rules
) -> Binned:
    """Judge the category by bins that were learned without the rows they are applied to."""
    values, folds = sample.values[item.name], sample.inner_folds(_INNER_FOLDS, seed=0)
    out_of_fold = np.zeros(len(sample))
    for fold in range(_INNER_FOLDS):
        held = folds == fold
        weight = response.weight * ~held
        if weight.any():
            inner = _bin_category(item, values, replace(response, weight=weight), rules)
            out_of_fold[held] = inner.effects[inner.bins[held]]
    products = response.weight * (response.y - np.average(response.y, weights=response.weight))
    products *= out_of_fold - np.average(out_of_fold, weights=response.weight)
    z = products.sum() / (np.sqrt(products @ products) or 1.0)
    return replace(binned, out_of_fold=out_of_fold, evidence=float(z * abs(z) - _PRICE))
