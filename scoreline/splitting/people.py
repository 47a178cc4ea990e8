"""Whose each row is: as params say, and as the rows' looks suggest.

Rows may look like one case's, though no id says so: a shared contact, unusual values in common,
copies, or one moment after another. They share a fold, which costs nothing if they are strangers.
"""

import math
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from scoreline.columns.identifiers import MANY_VALUES, is_contact, is_named_id, names_case
from scoreline.columns.sensitive import is_coordinate
from scoreline.columns.vocabulary import says
from scoreline.core.inputs import as_number
from scoreline.core.names import match_column, snake_case
from scoreline.splitting.group_folds import codes_of, join_groups, linked_groups
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import GROUP, Rows, sample_rows

# A person has at most this many rows on average. A shop, a product or an airport has more.
_ROWS_A_PERSON = 20
# One outcome is copied over a person's rows if under this share of the people whom chance would
# give mixed outcomes have them. Where chance would give fewer than this many, nothing is shown.
_SLIPS, _EVIDENCE = 0.02, 10
# Equal records are copies unless chance alone would bring at least this many such twins.
_TWINS_BY_CHANCE = 0.05
# A record that fills more of the table than this is a common profile, such as all zeros.
_COMMON_SHARE = 0.02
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


def _lookup_keys(frame: pd.DataFrame, roles: Roles) -> dict[str, str]:
    """The cases' columns that are each the whole key to a table without a time, with that table."""
    found, allowed = {}, roles.listed("allow")
    for table, entry in roles.params.related.items():
        key = match_column(next(iter(entry.key)), frame.columns)
        if not entry.time and len(entry.key) == 1 and key is not None and key not in allowed:
            found[key] = table
    return found


def person_keys(frame: pd.DataFrame, roles: Roles) -> list[str]:
    """The keys to lookups that are as fine as a person, such as a firm's. Judged on all rows."""

    def is_fine(key: str) -> bool:
        values = frame[key].nunique()
        if names_case(key):
            return values >= MANY_VALUES
        is_kind = says(key, "postcode", "nominal", "article_code", "date", "period")
        return values >= max(5 * MANY_VALUES, len(frame) / _ROWS_A_PERSON) and not is_kind

    return list(filter(is_fine, _lookup_keys(frame, roles)))


def grouping_keys(train: Rows, roles: Roles) -> dict[str, str]:
    """The same, after the split: the keys whose rows it kept together, with their tables."""
    if train.groups is None:
        return {}
    keys = _lookup_keys(train.frame, roles).items()
    return {k: table for k, table in keys if train.frame.groupby(k)[GROUP].nunique().max() == 1}


def people_of(frame: pd.DataFrame, roles: Roles) -> np.ndarray | None:
    """A code a row, equal for the rows of one person. None where each has one row."""
    return _linked_by(frame, [*roles.listed("id"), *person_keys(frame, roles)])


def _linked_by(frame: pd.DataFrame, names: list[str]) -> np.ndarray | None:
    # With several id columns, such as customer and visit, any that repeats ties rows together,
    # unless it has so few values that it only numbers the visits.
    codings = [codes_of(frame[[n]]) for n in sorted(names, key=lambda n: -frame[n].nunique())]
    while len(codings) > 1 and ties_most(join_groups(codings)):
        codings.pop()
    return join_groups(codings)


def returning(train: Rows, test: Rows, roles: Roles) -> np.ndarray:
    """Which test rows are of a person who has training rows too."""
    names = list(dict.fromkeys([*roles.listed("id"), *grouping_keys(train, roles)]))
    both = pd.concat([train.frame[names], test.frame[names]], ignore_index=True)
    if (people := _linked_by(both, names)) is None:
        return np.zeros(len(test), dtype=bool)
    return np.isin(people[len(train) :], people[: len(train)])


def ties_most(groups: np.ndarray | None) -> bool:
    """Whether most rows are in a few large groups."""
    return groups is not None and np.median(np.bincount(groups)[groups]) > len(groups) / 10


def is_copied(y: np.ndarray, groups: np.ndarray) -> bool:
    """Whether each group has one outcome, written on all of its rows.

    >>> people = np.arange(200) // 4
    >>> is_copied(people % 2, people), is_copied(np.arange(200) % 2, people)
    (True, False)
    """
    both = pd.DataFrame({"own": y, "shuffled": np.random.default_rng(0).permutation(y)})
    by_group = both.groupby(groups)
    mixed, by_chance = (by_group.max() > by_group.min()).sum()
    return bool(by_chance >= _EVIDENCE and mixed <= _SLIPS * by_chance)


def first_rows(rows: Rows) -> np.ndarray:
    """One row a person. Groups that are too few to be people are no reason to drop rows."""
    if rows.groups is not None:
        firsts = np.flatnonzero(~pd.Index(rows.groups).duplicated())
        if len(firsts) >= 50:
            return firsts
    return np.arange(len(rows))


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
    passed_over = {*made, *map(snake_case, roles.params.features), *roles.listed("allow")}
    own = [name for name in names if name not in passed_over and name != roles.time]
    contacts = [name for name in own if is_contact(frame[name]) or is_named_id(frame[name])]
    for name in (name for name in contacts if not says(name, "name_part")):
        codes = codes_of(frame[[name]])
        yield [name], _linking(codes, _is_shared(codes))
    # Neighbours share a place, however many digits it has.
    own = [name for name in own if name not in contacts and not is_coordinate(frame[name])]
    if columns := telling_columns(frame[own]):
        yield columns, copy_codes(frame[columns])
    measured = frame[[name for name in own if name in records]]
    # Where dates or ids say how the rows follow each other, they decide the split.
    is_bare = roles.time is None and all(frame[name].is_unique for name in roles.listed("id"))
    near = stretch_codes(measured) if is_bare else None
    if (near := near_copy_codes(measured) if near is None else near) is not None:
        yield fine_columns(measured), near


def copy_codes(records: pd.DataFrame) -> np.ndarray:
    """Equal for copies of one record.

    In a table of a few coarse columns, different cases are bound to look alike. Those are not
    copies, and keeping them together would test on profiles that training never saw.
    """
    codes, size = codes_of(records), len(records)
    repeated = np.flatnonzero(_is_shared(codes))
    log_chance = np.full(len(repeated), np.log(size))
    for name in records if len(repeated) else []:
        values = pd.factorize(records[name], use_na_sentinel=False)[0]
        log_chance += np.log(np.bincount(values)[values[repeated]] / size)
    return _linking(codes, repeated[log_chance < np.log(_TWINS_BY_CHANCE)])


def _is_shared(codes: np.ndarray) -> np.ndarray:
    """The rows whose code a few others have. A stand-in such as none@none.com links nobody."""
    sizes = np.bincount(codes)[codes]
    return (sizes > 1) & (sizes <= max(10, _COMMON_SHARE * len(codes)))


def _linking(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These `rows` keep their codes, and every other row gets one of its own."""
    own = 2 * len(codes) + np.arange(len(codes))
    own[rows] = codes[rows]
    return own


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
