"""Signs that a table was prepared with the outcome in hand, though no column determines it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.leakage.leaks import Leak
from scoreline.splitting.group_folds import join_groups
from scoreline.splitting.lineage import Lineage, in_order_of
from scoreline.splitting.people import copy_codes, fine_columns, first_rows, near_copy_codes
from scoreline.splitting.rows import Rows, sample_rows

# How seldom an honest, perfectly calibrated estimate may fit its rows so closely.
_CHANCE, _CHANCE_IF_CERTAIN = 1e-3, 0.05
_FEWEST_CELLS, _FEWEST_ROWS = 5, 10
# A filled-in value holds this share of its class, and is this much rarer in the other classes.
_HEAP, _APART, _FINE_VALUES = 0.05, 10, 25
# Households are many. Their rows differ in outcome under this share as often as strangers' do.
_FEWEST_GROUPS, _FIXED = 50, 0.25
# One class must have this share of made rows, and another under a tenth as many.
_MADE, _CLASS_ROWS = 0.25, 50
_TRIED_ROWS, _NEIGHBOURS, _MOST_COLUMNS = 200, 12, 12
# Three rows are in line within this angle, in radians, which leaves room for rounding.
_ANGLE = 0.03
# In fewer directions, three rows are often in line by chance.
_DIRECTIONS = 3


def outcome_traces(rows: Rows, columns: pd.DataFrame) -> Iterator[Leak]:
    for name, column in columns.items():
        if not rows.task.classifies and _are_bands(column, rows.y):
            yield Leak((str(name),), "its values are bands of the outcome")
    for name, column in columns.select_dtypes("number").items():
        known = np.isfinite(column.to_numpy(float))
        x, y = column.to_numpy(float)[known], rows.y[known]
        if len(x) < _FEWEST_ROWS:
            continue
        if rows.task.name != "multiclass" and _is_own_mean(x, y, rows.task.classifies):
            words = "it is the mean outcome of groups of these very rows"
            yield Leak((str(name),), f"{words}, so it holds each row's own")
        elif rows.task.classifies and _is_filled_by_class(x, y):
            words = "its blanks seem filled with the mean or median of each outcome's own rows"
            yield Leak((str(name),), words)


def _are_bands(column: pd.Series, y: np.ndarray) -> bool:
    """Whether each value holds its own range of the outcome, and the ranges meet. Two kinds of
    product whose prices lie far apart are no bands."""
    codes, values = pd.factorize(column)
    if not 1 < len(values) <= _FINE_VALUES or (codes >= 0).mean() < 0.5:
        return False
    order = in_order_of(y, np.flatnonzero(codes >= 0))
    ranked, edges = y[order], np.flatnonzero(np.diff(codes[order])) + 1
    by_chance = len(order) * (1 - ((np.bincount(codes[order]) / len(order)) ** 2).sum())
    slips = len(edges) - (len(values) - 1)
    if by_chance < 3 * _FEWEST_ROWS or slips > by_chance / 50:
        return False
    # A limit cuts through crowded values, while between two kinds the values thin out.
    places = edges[:, None] + np.array([-3, -1, 1, 3]) * (len(order) // 50)
    below, across, above = np.diff(ranked[places.clip(0, len(order) - 1)]).T
    step = np.diff(np.unique(ranked)).min(initial=np.inf)
    return bool((across <= 1.5 * np.maximum(below, above) + step).any())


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
        if certain.sum() == 2 and size[certain].sum() >= 3 * _FEWEST_ROWS:
            chance = _CHANCE if miss[certain].any() else _CHANCE_IF_CERTAIN
    else:
        used = (size >= 3) & (cells["std"].to_numpy() > 0)
        t = miss[used] * size[used] ** 0.5 / cells["std"].to_numpy()[used]
        squares = chdtri(1, 2 * stdtr(size[used] - 1, -t))
    is_close = len(squares) >= _FEWEST_CELLS and squares.mean() < 0.5
    return bool(is_close and chdtr(len(squares), squares.sum()) < chance)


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
        order = in_order_of(codes, np.flatnonzero(codes >= 0))
        is_same, differs = np.diff(codes[order]) == 0, np.diff(rows.y[people][order]) != 0
        # Each group counts once, so that a heap such as zero does not speak for the rest.
        within = pd.Series(differs[is_same]).groupby(codes[order][1:][is_same]).mean()
        between = differs[~is_same].mean()
        is_telling = len(within) >= len(values) / 2 and between * len(within) >= 2 * _FEWEST_ROWS
        if is_telling and within.mean() < _FIXED * between:
            yield str(name)


def guard_sampling(names: list[str], lineage: Lineage) -> None:
    """Stop at a class that was enlarged, by copying its rows or by blending them (SMOTE)."""
    rows, params = lineage.rows, lineage.roles.params
    records = rows.frame[[name for name in names if not lineage.raw_parts(name)]]
    if found := _lopsided(_blended(records, rows), rows):
        raise UserError(
            f"{found} lie on a straight line between two others, as SMOTE leaves them. A test on "
            "such rows flatters the model. Use the table from before it was oversampled: rare "
            "outcomes need no balancing here. To reproduce a published result, set split.method "
            "to random in params.yaml."
        )
    if rows.task.name != "binary" or params.target.population_rate or rows.groups is None:
        return
    if found := _lopsided(_copied(records, rows), rows):
        raise UserError(
            f"{found} are copies or near copies of each other, as oversampling leaves them. That "
            "inflates probabilities and precision. Use the table from before it was oversampled "
            "or, in params.yaml, set target.population_rate to the true share of events."
        )


def _lopsided(shares: dict[int, float], rows: Rows) -> str | None:
    """Words for the class whose rows are made, if another's are not."""
    label = max(shares, key=lambda one: shares[one], default=0)
    if not shares or shares[label] < max(_MADE, 10 * min(shares.values())):
        return None
    target, name = rows.task.target, rows.task.classes[label]
    return f'{shares[label]:.0%} of the rows where {target} is "{name}"'


def _classes(y: np.ndarray) -> dict[int, np.ndarray]:
    found = {int(label): np.flatnonzero(y == label) for label in np.unique(y)}
    return {label: own for label, own in found.items() if len(own) >= _CLASS_ROWS}


def _copied(records: pd.DataFrame, rows: Rows) -> dict[int, float]:
    if records.empty:
        return {}
    codings = [copy_codes(records), near_copy_codes(records)]
    if (groups := join_groups([one for one in codings if one is not None])) is None:
        return {}
    repeats = pd.Index(groups).duplicated()
    shares = {label: float(repeats[own].mean()) for label, own in _classes(rows.y).items()}
    # Nobody enlarges the commoner class. Its repeats are real, such as idle accounts.
    commoner = int(rows.y[~repeats].mean() > 0.5)
    return shares if shares.get(commoner, 1) <= min(shares.values(), default=0) else {}


def _blended(records: pd.DataFrame, rows: Rows) -> dict[int, float]:
    """One row a person, since her balance may well move along a line from month to month."""
    people = records.iloc[first_rows(rows)]
    people = people[fine_columns(people)[:_MOST_COLUMNS]].dropna()
    if people.shape[1] < _DIRECTIONS or len(people) < _CLASS_ROWS:
        return {}
    # Columns that go together would put all rows in line, so each direction gets the same spread.
    standard = ((people - people.mean()) / people.std()).to_numpy()
    points, spreads, _ = np.linalg.svd(np.nan_to_num(standard), full_matrices=False)
    points = points[:, spreads > spreads[0] / 20]
    if points.shape[1] < _DIRECTIONS:
        return {}
    classes = _classes(rows.y[people.index])
    return {label: _share_in_line(points[own]) for label, own in classes.items()}


def _share_in_line(points: np.ndarray) -> float:
    from sklearn.neighbors import NearestNeighbors

    points = np.unique(points, axis=0)
    if len(points) <= _NEIGHBOURS:
        return 0.0
    tried = points[sample_rows(len(points), _TRIED_ROWS)]
    search = NearestNeighbors(n_neighbors=_NEIGHBOURS + 1, algorithm="brute").fit(points)
    ways = points[search.kneighbors(tried, return_distance=False)[:, 1:]] - tried[:, None]
    ways /= np.maximum(np.linalg.norm(ways, axis=2, keepdims=True), 1e-300)
    cosines = np.abs(np.triu(ways @ ways.transpose(0, 2, 1), 1))
    return float((cosines.max(axis=(1, 2)) > np.cos(_ANGLE)).mean())
