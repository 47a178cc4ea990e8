"""Rows that look like one case's, though no id says so: a shared contact, unusual values in common,
copies, or one moment after another. They share a fold, which costs nothing if they are strangers.
"""

import math
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from scoreline.columns.identifiers import MANY_VALUES, is_contact, is_named_id
from scoreline.columns.sensitive import is_coordinate
from scoreline.columns.vocabulary import says
from scoreline.core.inputs import as_number
from scoreline.core.names import snake_case
from scoreline.splitting.group_folds import codes_of, contact_codes, copy_codes, linked_groups
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import sample_rows

_ROWS, _PAIRS, _PEOPLE, _COLUMNS, _ANCHORS = 50_000, 20_000, 2000, 60, 8
# A column belongs to the person if this share of pairs of her rows agree on it.
_STEADY = 0.9
# A number that others explain this well, as two floors do an area, is no further fact.
_EXPLAINED = 0.6
# The strangers who may be expected to match one row by chance, and the share of rows worth linking.
_STRANGERS, MATERIAL = 0.01, 0.05
_FINE_VALUES, _HEAP = 50, 0.1
# In fewer columns strangers are often close. In more, a search for neighbours is slow.
_FEWEST_COLUMNS, _MOST_COLUMNS = 4, 8
_TRIED_ROWS, _NEIGHBOURS = 1000, 4
_STRETCHES, _ROWS_A_STRETCH = 20, 10


def look_alikes(
    frame: pd.DataFrame, roles: Roles, made: Collection[str]
) -> Iterator[tuple[list[str], np.ndarray]]:
    """Each set of columns that links rows, with a code a row that is equal for linked rows.

    `made` are the columns that lookups and history added. Like features, they agree wherever their
    keys or their parts do, so they would count those twice.
    """
    outside = {*roles.listed("id"), *roles.listed("weight")}
    names = [name for name in frame if name not in outside and not name.startswith("_")]
    if records := [name for name in names if name not in roles.listed("exclude")]:
        yield records, copy_codes(frame[records])
    passed_over = {
        *made,
        *map(snake_case, roles.params.features),
        *roles.listed("allow"),
        roles.time,
    }
    own = [name for name in names if name not in passed_over]
    contacts = [name for name in own if is_contact(frame[name]) or is_named_id(frame[name])]
    yield from (([n], contact_codes(frame[n])) for n in contacts if not says(n, "name_part"))
    # Neighbours share a place, however many digits it has.
    own = [name for name in own if name not in contacts and not is_coordinate(frame[name])]
    if columns := telling_columns(frame[own]):
        yield columns, copy_codes(frame[columns])
    measured = frame[[name for name in own if name in records]]
    # Where dates or ids say how the rows follow each other, they decide the split.
    is_bare = roles.time is None and all(frame[name].is_unique for name in roles.listed("id"))
    codes = stretch_codes(measured) if is_bare else None
    if (codes := near_copy_codes(measured) if codes is None else codes) is not None:
        yield fine_columns(measured), codes


def telling_columns(records: pd.DataFrame) -> list[str]:
    """The columns, if any, on which many pairs of rows agree and two strangers hardly ever would.

    A person's rows repeat her income, limit and age, while her spending differs. Each search starts
    from the pairs that share one fine column, and narrows them until the rest is beyond chance.
    """
    sample = records.iloc[sample_rows(len(records), _ROWS)]
    codes = {name: pd.factorize(sample[name], use_na_sentinel=False)[0] for name in sample}
    chances = pd.Series({name: _chance_of_agreeing(one) for name, one in codes.items()})
    chances = chances[(chances > 0) & (chances < _STEADY)].sort_values(kind="stable")[:_COLUMNS]
    found: list[str] = []
    most = 0
    for anchor in chances.index[:_ANCHORS]:
        if anchor in found:
            continue
        first, second = _pairs(codes[anchor], sample[anchor].notna().to_numpy())
        agree = pd.DataFrame({n: codes[n][first] == codes[n][second] for n in chances.index})
        for pairs, steady in _narrowed(agree, chances):
            # One row for each supposed person, so these are strangers to each other.
            people = sample[steady].iloc[first[pairs]].drop_duplicates(steady[0])
            facts = _separate_facts(people.iloc[:_PEOPLE])
            strangers = len(records) * _chance_of_match(people[facts], chances)
            if len(people) >= MANY_VALUES and strangers < _STRANGERS:
                # A table has one kind of person: several sets would only chain strangers together.
                if (linked := int(sample.duplicated(facts).sum())) > most:
                    found, most = facts, linked
                break
    return found


def _chance_of_match(people: pd.DataFrame, chances: pd.Series) -> float:
    """That two strangers agree on all of these facts, of which the finest comes first."""
    finest, *rest = people.columns
    # Two labels that go together are only two names for one thing, such as a town.
    if len(rest) < 2 and sum(dtype.kind in "fiM" for dtype in people.dtypes) < 2:
        return 1.0
    # Facts that go together, such as a row of zeros, agree more often than their product says.
    seen = _chance_of_agreeing(codes_of(people[rest]))
    return float(chances[finest] * max(seen, chances[rest].prod()))


def _chance_of_agreeing(codes: np.ndarray) -> float:
    counts = np.bincount(codes)
    return float(counts @ (counts - 1)) / max(1, len(codes) * (len(codes) - 1))


def _pairs(codes: np.ndarray, filled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Distinct pairs of rows with the same code, drawn evenly over the rows."""
    rows = np.flatnonzero(filled)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    ends = np.searchsorted(codes[rows], codes[rows], side="right")
    later = ends - np.arange(len(rows)) - 1
    if not len(starts := np.flatnonzero(later)):
        return starts, starts
    random = np.random.default_rng(0)
    first = random.choice(starts, _PAIRS)
    second = first + 1 + random.integers(later[first])
    first, second = np.divmod(np.unique(first * len(rows) + second), len(rows))
    return rows[first], rows[second]


def _narrowed(agree: pd.DataFrame, chances: pd.Series) -> Iterator[tuple[pd.Index, list[str]]]:
    """These pairs and their steady columns; then those that also share the next most telling."""
    while len(agree) >= MANY_VALUES:
        shares = agree.mean()
        yield agree.index, list(shares.index[shares >= _STEADY])
        expected = len(agree) * chances
        excess = ((agree.sum() - expected) / np.sqrt(expected + 1))[shares < _STEADY]
        if excess.empty or excess.max() < 5:
            return
        agree = agree[agree[excess.idxmax()]]


def _separate_facts(people: pd.DataFrame) -> list[str]:
    """The columns, without each number that follows from those before it."""
    facts: list[str] = []
    known = np.ones((len(people), 1))
    for name, column in people.items():
        if column.dtype.kind in "fiM":
            ranks = pd.Series(as_number(column)).rank(na_option="top").to_numpy()
            left = ranks - known @ np.linalg.lstsq(known, ranks)[0]
            if facts and left.var() <= (1 - _EXPLAINED) * ranks.var():
                continue
            known = np.column_stack([known, ranks])
        facts.append(str(name))
    return facts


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
    if ((near > 0) & (wider < 1.5 * near)).mean() < max(MATERIAL, (near > 0).mean() / 2):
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
    needed = max(2, len(names) / 2)
    steps: list[pd.Series] = []
    for place, name in enumerate(names):
        if len(steps) + len(names) - place < needed:
            return None
        if _wanders(ranks := records[name].rank(), size // _STRETCHES):
            steps.append(ranks.diff().dropna())
    # A file that is sorted in runs, such as by size within each class, only looks like a log.
    if any(min((own > 0).sum(), (own < 0).sum()) < (own != 0).sum() / 20 for own in steps):
        return None
    moving = sum((own != 0).mean() > 0.6 for own in steps)
    return np.arange(size) * _STRETCHES // size if moving >= needed else None


def _wanders(ranks: pd.Series, stretch: int) -> bool:
    """Moves a little from row to row, and far within a stretch, as a sorted column does not."""
    step, far = ((ranks.diff(lag) ** 2).mean() for lag in (1, stretch))
    return bool(step < far / 4 and far > ranks.var() / 4)
