"""A class that was enlarged before the split, by copying its rows or by blending them (SMOTE)."""

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError
from scoreline.splitting.group_folds import copy_codes, join_groups
from scoreline.splitting.lineage import Lineage, first_rows
from scoreline.splitting.look_alikes import fine_columns, near_copy_codes
from scoreline.splitting.rows import Rows, sample_rows

# One class must have this share of made rows, and another under a tenth as many.
_MADE, _FEWEST_ROWS = 0.25, 50
_TRIED_ROWS, _NEIGHBOURS, _MOST_COLUMNS = 200, 12, 12
# Three rows are in line within this angle, in radians, which leaves room for rounding.
_ANGLE = 0.03
# In fewer directions, three rows are often in line by chance.
_DIRECTIONS = 3


def guard_sampling(names: list[str], lineage: Lineage) -> None:
    rows, params = lineage.rows, lineage.roles.params
    if not rows.task.classifies or params.split.method == "random":
        return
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
    return (
        f'{shares[label]:.0%} of the rows where {rows.task.target} is "{rows.task.classes[label]}"'
    )


def _classes(y: np.ndarray) -> dict[int, np.ndarray]:
    found = {int(label): np.flatnonzero(y == label) for label in np.unique(y)}
    return {label: own for label, own in found.items() if len(own) >= _FEWEST_ROWS}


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
    if people.shape[1] < _DIRECTIONS or len(people) < _FEWEST_ROWS:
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
