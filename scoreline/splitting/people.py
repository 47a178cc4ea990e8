"""Whose each row is, as params say, and whether a person's rows all repeat one outcome."""

import numpy as np
import pandas as pd

from scoreline.columns.identifiers import MANY_VALUES, names_case
from scoreline.columns.vocabulary import says
from scoreline.core.names import match_column
from scoreline.splitting.group_folds import codes_of, join_groups
from scoreline.splitting.roles import Roles

# A person has at most this many rows on average. A shop, a product or an airport has more.
_ROWS_A_PERSON = 20
# One outcome is copied over a person's rows if under this share of the people whom chance would
# give mixed outcomes have them. Where chance would give fewer than this many, nothing is shown.
_SLIPS, _EVIDENCE = 0.02, 10


def person_keys(frame: pd.DataFrame, roles: Roles) -> dict[str, str]:
    """The keys to lookups that are as fine as a person, such as a firm's, each with its table."""
    lookups = {n: one for n, one in roles.params.related.items() if not one.time}
    found, allowed = {}, roles.listed("allow")
    for table, entry in lookups.items():
        key = match_column(next(iter(entry.key)), frame.columns)
        if len(entry.key) > 1 or key is None or key in allowed:
            continue
        values = frame[key].nunique()
        is_fine = values >= max(5 * MANY_VALUES, len(frame) / _ROWS_A_PERSON)
        is_kind = says(key, "postcode", "nominal", "article_code", "date", "period")
        if (is_fine and not is_kind) or (names_case(key) and values >= MANY_VALUES):
            found[key] = table
    return found


def people_of(frame: pd.DataFrame, roles: Roles) -> np.ndarray | None:
    """A code a row, equal for the rows of one person. None where each has one row."""
    names = dict.fromkeys([*roles.listed("id"), *person_keys(frame, roles)])
    # With several id columns, such as customer and visit, any that repeats ties rows together,
    # unless it has so few values that it only numbers the visits.
    codings = [codes_of(frame[[n]]) for n in sorted(names, key=lambda n: -frame[n].nunique())]
    while len(codings) > 1 and ties_most(codings):
        codings.pop()
    return join_groups(codings)


def ties_most(codings: list[np.ndarray]) -> bool:
    """Whether these links together would leave the rows in a few large groups."""
    groups = join_groups(codings)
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
