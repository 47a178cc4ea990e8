"""Columns that do not determine the outcome, and yet show that they were worked out from it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from scoreline.splitting.guard.leaks import Leak
from scoreline.splitting.lineage import first_rows
from scoreline.splitting.rows import Rows

# How seldom an honest, perfectly calibrated estimate may fit its rows so closely.
_CHANCE, _CHANCE_IF_CERTAIN = 1e-3, 0.05
_FEWEST_CELLS, _FEWEST_ROWS = 5, 10
# A filled-in value holds this share of its class, and is this much rarer in the other classes.
_HEAP, _APART, _FINE_VALUES = 0.05, 10, 25
# Households are many. Their rows differ in outcome under this share as often as strangers' do.
_FEWEST_GROUPS, _FIXED = 50, 0.25


def outcome_traces(rows: Rows, columns: pd.DataFrame) -> Iterator[Leak]:
    for name, column in columns.select_dtypes("number").items():
        known = np.isfinite(column.to_numpy(float))
        x, y = column.to_numpy(float)[known], rows.y[known]
        if len(x) < _FEWEST_ROWS:
            continue
        if rows.task.name != "multiclass" and _is_own_mean(x, y, rows.task.classifies):
            words = (
                "it is the mean outcome of groups of these very rows, so it holds each row's own"
            )
            yield Leak((str(name),), words)
        elif rows.task.classifies and _is_filled_by_class(x, y):
            words = "its blanks seem filled with the mean or median of each outcome's own rows"
            yield Leak((str(name),), words)


def _is_own_mean(x: np.ndarray, y: np.ndarray, is_binary: bool) -> bool:
    """An estimate from other rows misses these rows' mean by their sampling error, at the least.
    One that fits closer than luck allows has seen them."""
    # scipy.stats has these by plainer names, and takes a quarter of a second to load.
    from scipy.special import chdtr, chdtri, stdtr

    if is_binary and x.max() > 1:
        x = x / 100
    if x.min() < y.min() - y.std() or abs(x.mean() - y.mean()) > y.std() / 4:
        return False
    cells = pd.Series(y).groupby(x).agg(["size", "mean", "std"])
    size, claimed = cells["size"].to_numpy(), cells.index.to_numpy()
    miss, chance = np.abs(cells["mean"].to_numpy() - claimed), _CHANCE
    if is_binary:
        variance = claimed * (1 - claimed) / size
        used = size**2 * variance >= 1
        squares = miss[used] ** 2 / variance[used]
        certain = variance == 0
        if (
            certain.sum() == 2
            and size[certain].sum() >= 3 * _FEWEST_ROWS
            and not miss[certain].any()
        ):
            chance = _CHANCE_IF_CERTAIN
    else:
        used = (size >= 3) & (cells["std"].to_numpy() > 0)
        t = miss[used] * size[used] ** 0.5 / cells["std"].to_numpy()[used]
        squares = chdtri(1, 2 * stdtr(size[used] - 1, -t))
    count = len(squares)
    return bool(
        count >= _FEWEST_CELLS and squares.mean() < 0.5 and chdtr(count, squares.sum()) < chance
    )


def _is_filled_by_class(x: np.ndarray, y: np.ndarray) -> bool:
    """Two classes each have a heap of their own, at their own centre."""
    if len(pd.unique(x)) < _FINE_VALUES:
        return False
    heaps = 0
    for label in np.unique(y):
        own, others = x[y == label], x[y != label]
        values, sizes = np.unique(own, return_counts=True)
        heap, size = values[sizes.argmax()], sizes.max()
        if len(values) < _FEWEST_CELLS or not len(others):
            continue
        stands_out = size >= max(_FEWEST_ROWS, _HEAP * len(own), 3 * np.sort(sizes)[-2])
        is_central = min(abs(heap - own.mean()), abs(heap - np.median(own))) <= own.std() / 4
        heaps += stands_out and is_central and _APART * (others == heap).mean() < size / len(own)
    return heaps >= 2


def hidden_groups(rows: Rows, columns: pd.DataFrame) -> Iterator[str]:
    """Columns such as an address or a house's value, whose rows share one outcome. A model would
    recall it from the training rows. Near values share none, as they would for a true cause."""
    if not rows.task.classifies:
        return
    people = first_rows(rows)
    for name, column in columns.iloc[people].items():
        codes, values = pd.factorize(column, sort=True)
        if not _FEWEST_GROUPS <= len(values) <= 0.75 * column.count():
            continue
        # Shuffled first, since the file may be sorted by the outcome.
        order = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
        order = order[np.argsort(codes[order], kind="stable")]
        is_same, differs = np.diff(codes[order]) == 0, np.diff(rows.y[people][order]) != 0
        # Each group counts once, so that a heap such as zero does not speak for the rest.
        within = pd.Series(differs[is_same]).groupby(codes[order][1:][is_same]).mean()
        between = differs[~is_same].mean()
        is_telling = len(within) >= len(values) / 2 and between * len(within) >= 2 * _FEWEST_ROWS
        if is_telling and within.mean() < _FIXED * between:
            yield str(name)
