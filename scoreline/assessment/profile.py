"""The training rows in summary, for the report's Data section. Shares and rates honour weights."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from scoreline.assessment.parts import Partition
from scoreline.core.inputs import Input
from scoreline.splitting.public_levels import RARE, pooled, public_levels, with_extremes_pulled_in
from scoreline.splitting.rows import Rows, sample_rows

_MOST_CELLS, _MOST_ROWS, _CORRELATED_ROWS = 20_000_000, 200_000, 10_000
_MOST_CLASSES = 8
# A number with no more values than this is shown value by value, not as a smooth curve.
_FEW_VALUES = 15
_GRID = 80


def group_rows(item: Input, values: np.ndarray, most: int) -> Partition:
    """Up to `most` levels or bands of about equal size; then special codes, and blanks."""
    plain = item.quantities(values)
    distinct, counts = np.unique(values[plain], return_counts=True)
    masks: list[tuple[str, np.ndarray]]
    if len(distinct) <= most:
        masks = [(item.show(value), values == value) for value in distinct]
    elif item.type == "category":
        common = distinct[np.argsort(-counts, kind="stable")[: most - 1]]
        masks = [(item.show(value), values == value) for value in common]
        masks.append((f"{len(distinct) - len(common):,} others", plain & ~np.isin(values, common)))
    else:
        edges = np.quantile(values[plain], np.arange(1, most) / most, method="lower")
        # A heap at the top would otherwise take every edge, and leave one band.
        edges = np.unique(np.minimum(edges, distinct[-2]))
        bands = (
            plain & (a < values) & (values <= b) for a, b in pairwise([-np.inf, *edges, np.inf])
        )
        masks = [(_band_label(item, values[band]), band) for band in bands]
    masks += [(item.show(code), values == code) for code in item.special]
    masks = [pair for pair in [*masks, ("blank", np.isnan(values))] if pair[1].any()]
    labels, rows = zip(*masks, strict=True)
    return Partition(list(labels), np.argmax(rows, axis=0))


def _band_label(item: Input, values: np.ndarray) -> str:
    return " to ".join(dict.fromkeys([item.show(values.min()), item.show(values.max())]))


def quantiles(values: np.ndarray, weight: np.ndarray, levels: list[float]) -> np.ndarray:
    # Equal weights need no sorting.
    uneven = weight if np.ptp(weight) else None
    return np.quantile(values, levels, weights=uneven, method="inverted_cdf")


@dataclass(frozen=True)
class Spread:
    """How one group's values lie: a curve, or the share at each of a few values; and a box."""

    x: np.ndarray
    y: np.ndarray
    smooth: bool
    # The 5th, 25th, 50th, 75th and 95th percentiles.
    box: np.ndarray


@dataclass
class ColumnSummary:
    name: str
    missing: float
    distinct: int
    # A category's commonest levels, each with its share.
    commonest: list[tuple[str, float]] = field(default_factory=list)
    # A number's. The quartiles run from the least value that five people reach to the most.
    mean: float = np.nan
    sd: float = np.nan
    quartiles: list[float] = field(default_factory=list)


class Profile:
    """`rows` are the training rows, or a sample of them; `columns` those that may be described."""

    def __init__(self, rows: Rows, inputs: list[Input], others: list[str], extremes: bool) -> None:
        """`others` are more columns to group by. Free text among them is left out.

        Unless `extremes` may be shown, the four most extreme people at each end are pulled in.
        """
        most = min(_MOST_ROWS, _MOST_CELLS // rows.frame.shape[1])
        sample = rows.take(sample_rows(len(rows), most)) if len(rows) > most else rows
        columns = {item.name: item for item in inputs}
        for name in others:
            column = sample.frame.get(name)
            if name in columns or column is None:
                continue
            if isinstance(column.dtype, pd.CategoricalDtype):
                columns[name] = Input(name=name, type="category", levels=public_levels(rows, name))
            elif column.dtype.kind in "fiM":
                is_date = column.dtype.kind == "M"
                columns[name] = Input(name=name, type="date" if is_date else "number")
        # Rare labels are described together, and apart from blanks.
        held = sample if extremes else with_extremes_pulled_in(sample, sample, columns.values())
        shown = held.frame.copy(deep=False)
        for name, item in columns.items():
            if item.type == "category":
                # An order may name levels that few people share.
                public = public_levels(rows, name) if item.ordered else item.levels
                shown[name] = pooled(shown[name], public)
                if RARE in shown[name].cat.categories:
                    columns[name] = Input(name=name, type="category", levels=[*item.levels, RARE])
        self.rows, self.of_rows, self.columns = Rows(shown, rows.task), len(rows), columns
        # The same rows with their extremes, for means.
        self.whole = sample
        # By column. Counting a text's words is slow.
        self.values = cache(lambda name: columns[name].values(shown[name]))
        self.distinct = cache(lambda name: int(pd.Series(self.quantities(name)).nunique()))

    def quantities(self, name: str) -> np.ndarray:
        """`values`, with special codes as NaN."""
        values = self.values(name)
        return np.where(self.columns[name].quantities(values), values, np.nan)

    def is_smooth(self, name: str) -> bool:
        return self.columns[name].type != "category" and self.distinct(name) > _FEW_VALUES

    def groups(self, name: str, most: int) -> Partition:
        return group_rows(self.columns[name], self.values(name), most)

    @cached_property
    def outcomes(self) -> Partition:
        """The classes, the rarest merged where there are many; or thirds of a number."""
        task, y = self.rows.task, self.rows.y.astype(float)
        if task.classifies:
            item = Input(name=task.target, type="category", levels=task.classes)
            return group_rows(item, y, _MOST_CLASSES)
        return group_rows(Input(name=task.target, type="number"), y, 3)

    def summary(self, name: str) -> ColumnSummary:
        item, values, weight = self.columns[name], self.quantities(name), self.rows.weight
        known = ~np.isnan(values)
        found = ColumnSummary(name, np.average(~known, weights=weight), self.distinct(name))
        values, weight = values[known], weight[known]
        if item.type == "category":
            shares = np.bincount(values.astype(int), weight) / self.rows.weight.sum()
            common = np.argsort(-shares, kind="stable")[:3]
            found.commonest = [(item.levels[k], shares[k]) for k in common if shares[k]]
        elif known.any():
            whole = item.values(self.whole.frame[name])[known]
            found.mean = np.average(whole, weights=weight)
            found.sd = np.average((whole - found.mean) ** 2, weights=weight) ** 0.5
            found.quartiles = quantiles(values, weight, [0, 0.25, 0.5, 0.75, 1]).tolist()
        return found

    def view(self, name: str) -> tuple[float, float]:
        """The range to show. A few extreme values would squeeze all the rest into a corner."""
        values = self.quantities(name)
        low, high = np.nanquantile(values, [0.01, 0.99] if self.is_smooth(name) else [0, 1])
        least, most = np.nanmin(values), np.nanmax(values)
        if low == high:
            return least, most
        reach = 0.25 * (high - low)
        return least if low - least < reach else low, most if most - high < reach else high

    def spreads(self, name: str, masks: list[np.ndarray]) -> list[Spread | None]:
        """One a mask, on a shared grid; None where a mask has no values."""
        values, weight = self.quantities(name), self.rows.weight
        known = ~np.isnan(values)
        masks = [mask & known for mask in masks]
        if self.is_smooth(name):
            grid = np.linspace(*self.view(name), _GRID)
            # One width for all, so that a curve is not smoother only because its group is small.
            rows = np.mean([mask.sum() for mask in masks])
            width = _bandwidth(values[known], max(rows, 1), grid[1] - grid[0])
        else:
            grid, width = np.unique(values[known]), None
        return [_spread(values[m], weight[m], grid, width) if m.any() else None for m in masks]

    def crossed(self, groups: Partition) -> np.ndarray:
        """The weight in each group (rows) with each outcome (columns)."""
        shape = len(groups.labels), len(self.outcomes.labels)
        cells = groups.places * shape[1] + self.outcomes.places
        return np.bincount(cells, self.rows.weight, shape[0] * shape[1]).reshape(shape)

    def means(self, groups: Partition) -> np.ndarray:
        """Each group's event rate, or mean outcome."""
        weight = self.rows.weight
        return np.bincount(groups.places, weight * self.rows.y) / np.bincount(groups.places, weight)

    def ranks(self, names: list[str]) -> pd.DataFrame:
        """Percentiles from 0 to 1, of a sample that keeps its positions in `rows` as its index."""
        table = pd.DataFrame({name: self.quantities(name) for name in names})
        table = table.iloc[sample_rows(len(table), _CORRELATED_ROWS)]
        return (table.rank() - 0.5) / table.count()

    def correlations(self, names: list[str]) -> np.ndarray:
        """Rank correlations, each over the rows that have both values."""
        return self.ranks(names).corr().to_numpy()


def _bandwidth(values: np.ndarray, rows: float, step: float) -> float:
    """Silverman's rule, but no finer than the grid or than the gaps between whole numbers."""
    spread = np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34
    return max(0.9 * spread * rows**-0.2, step, 0.6 * np.diff(np.unique(values)).min())


def _spread(
    values: np.ndarray, weight: np.ndarray, grid: np.ndarray, width: float | None
) -> Spread:
    box = quantiles(values, weight, [0.05, 0.25, 0.5, 0.75, 0.95])
    if width is None:
        shares = np.bincount(grid.searchsorted(values), weight, len(grid)) / weight.sum()
        return Spread(grid, shares, False, box)
    step = grid[1] - grid[0]
    edges = np.append(grid - step / 2, grid[-1] + step / 2)
    shares = np.histogram(values, edges, weights=weight)[0] / weight.sum()
    kernel = np.exp(-0.5 * ((grid[:, None] - grid) / width) ** 2)
    return Spread(grid, kernel @ (shares / kernel.sum(axis=0)) / step, True, box)
