"""Which of a column's labels may leave the study's data folder."""

import re
from collections.abc import Collection
from difflib import get_close_matches

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, unknown
from scoreline.core.names import category_key
from scoreline.core.schema import Label
from scoreline.splitting.rows import Rows

# The usual least cell of published statistics. A model learns little from fewer, too.
FEWEST_PEOPLE = 5
RARE = "(rare)"
# An email address, or a phone or account number, points to someone however many rows share it.
_CONTACT = re.compile(r"[^\s@]@[^\s@]+\.\w|^\+?(?:[ ().-]{0,2}\d){10,}$")


def public_levels(train: Rows, name: str) -> list[str]:
    """The labels that enough people share in the training rows, in alphabetical order."""
    codes, labels = pd.factorize(train.frame[name])
    shared = labels[people_by_level(codes, train.groups) >= fewest_people(train.groups)]
    public = (str(label) for label in shared if not _CONTACT.search(str(label)))
    return sorted(public, key=lambda label: (category_key(label), label))


def ordered_levels(train: Rows, name: str, order: list[Label]) -> list[str]:
    """The levels of `columns.order`, spelt as in the rows, and then the other public labels.

    A level that few rows hold, or none, keeps its place, so that it is scored as its neighbours.
    """
    where, column = f"params.yaml: columns.order.{name}", train.frame[name]
    if column.dtype.kind in "fiM":
        raise UserError(
            f"{where}: {name} is a number or a date, which has an order already. If its values "
            "are codes, make it a category under columns.types."
        )
    labels = column.astype("category").cat.categories
    spellings = {category_key(label): str(label) for label in labels}
    listed = {category_key(label): str(label) for label in order}
    if len(listed) < len(order):
        raise UserError(f"{where} names a level twice.")
    public = public_levels(train, name)
    others = {key: level for level in public if (key := category_key(level)) not in listed}
    for key, label in listed.items():
        misspelt = get_close_matches(key, others, cutoff=0.8) or not listed.keys() & spellings
        if key not in spellings and misspelt:
            raise unknown(where, label, public, "level")
    return [*(spellings.get(key, label) for key, label in listed.items()), *others.values()]


def fewest_people(groups: np.ndarray | None) -> int:
    """How many must share a label or a word. A handful of groups are branches or regions."""
    if groups is None:
        return FEWEST_PEOPLE
    return int(np.clip(len(pd.unique(groups)) // 2, 2, FEWEST_PEOPLE))


def people_by_level(codes: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """`codes` are -1 for no level. The rows of one group count once."""
    if groups is not None:
        codes = pd.DataFrame({"code": codes, "who": groups}).drop_duplicates().code.to_numpy()
    return np.bincount(codes[codes >= 0])


def pooled(column: pd.Series, levels: Collection[str]) -> pd.Series:
    """With one label in the place of all that are not among `levels`. Blanks stay blank."""
    return column.astype("str").where(column.isin(levels) | column.isna(), RARE).astype("category")


def shown_column(train: Rows, name: str, column: pd.Series) -> pd.Series:
    """Any rows of that column, as a report may show them."""
    return column if column.dtype.kind in "fiubM" else pooled(column, public_levels(train, name))
