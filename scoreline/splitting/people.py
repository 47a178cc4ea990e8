"""Whose each row is, as params say, and whether a person's rows all repeat one outcome."""

import numpy as np
import pandas as pd

from scoreline.columns.identifiers import MANY_VALUES, names_case
from scoreline.columns.vocabulary import says
from scoreline.core.names import match_column
from scoreline.splitting.group_folds import codes_of, join_groups
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import GROUP, Rows

# A person has at most this many rows on average. A shop, a product or an airport has more.
_ROWS_A_PERSON = 20
# One outcome is copied over a person's rows if under this share of the people whom chance would
# give mixed outcomes have them. Where chance would give fewer than this many, nothing is shown.
_SLIPS, _EVIDENCE = 0.02, 10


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
