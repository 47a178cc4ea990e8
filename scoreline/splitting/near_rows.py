"""Rows that are almost another's: copies with noise added, or one moment after another."""

import math

import numpy as np
import pandas as pd

from scoreline.splitting.group_folds import linked_groups
from scoreline.splitting.rows import sample_rows

_FINE_VALUES, _HEAP = 50, 0.1
# In fewer columns strangers are often close. In more, a search for neighbours is slow.
_FEWEST_COLUMNS, _MOST_COLUMNS = 4, 8
_TRIED_ROWS, _NEIGHBOURS = 1000, 4
# The strangers who may be expected near one row by chance, and the share of rows worth linking.
_STRANGERS, _MATERIAL = 0.01, 0.05
_STRETCHES, _ROWS_A_STRETCH = 20, 10


def fine_columns(records: pd.DataFrame) -> list[str]:
    """Measurements and amounts: numbers with many values, no heap and hardly a blank."""
    sample = records.iloc[sample_rows(len(records), 5 * _TRIED_ROWS)].select_dtypes("number")
    shares = {name: sample[name].value_counts(normalize=True, dropna=False) for name in sample}
    return [str(n) for n, own in shares.items() if len(own) >= _FINE_VALUES and own.max() < _HEAP]


def near_copy_codes(records: pd.DataFrame) -> np.ndarray | None:
    """Equal for rows that nearly agree on every fine column, if the table has many such."""
    names = fine_columns(records)[:_MOST_COLUMNS]
    if len(names) < _FEWEST_COLUMNS:
        return None
    from scipy.spatial import KDTree

    points = records[names].rank(pct=True, na_option="top").to_numpy()
    size, half = len(points), len(names) / 2
    ball = math.pi**half / math.gamma(half + 1)
    radius = (_STRANGERS / (size * ball)) ** (1 / len(names))
    tree, tried = KDTree(points), points[sample_rows(size, _TRIED_ROWS)]
    near, wider = (tree.query_ball_point(tried, k * radius, return_length=True) - 1 for k in (1, 2))
    # Copies have empty space around them. Where columns merely go together, or rows crowd, twice
    # the distance holds several times the rows.
    if ((near > 0) & (wider < 1.5 * near)).mean() < max(_MATERIAL, (near > 0).mean() / 2):
        return None
    others = tree.query(points, _NEIGHBOURS + 1, distance_upper_bound=radius)[1]
    rows, places = np.nonzero(others < size)
    return linked_groups(rows, others[rows, places], size)


def stretch_codes(records: pd.DataFrame) -> np.ndarray | None:
    """Equal within long runs of rows, if the file is a log in which each row follows the last."""
    size = len(records)
    if size < _STRETCHES * _ROWS_A_STRETCH:
        return None
    names = fine_columns(records)
    ranks = (records[name].rank() for name in names)
    steps = [own.diff().dropna() for own in ranks if _wanders(own, size // _STRETCHES)]
    # A file that is sorted in runs, such as by size within each class, only looks like a log.
    if any(min((own > 0).sum(), (own < 0).sum()) < (own != 0).sum() / 20 for own in steps):
        return None
    moving = sum((own != 0).mean() > 0.6 for own in steps)
    return np.arange(size) * _STRETCHES // size if moving >= max(2, len(names) / 2) else None


def _wanders(ranks: pd.Series, stretch: int) -> bool:
    """Moves a little from row to row, and far within a stretch, as a sorted column does not."""
    step, far = ((ranks.diff(lag) ** 2).mean() for lag in (1, stretch))
    return bool(step < far / 4 and far > ranks.var() / 4)
