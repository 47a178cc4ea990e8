"""Which of a column's labels and values may leave the study's data folder."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, unknown
from scoreline.core.inputs import Input
from scoreline.core.names import category_key
from scoreline.core.schema import Label
from scoreline.splitting.rows import OUTCOME, Rows
from scoreline.statistics.disclosure import fewest_people, people_by_level, shared_range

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


def pooled(column: pd.Series, levels: Collection[str]) -> pd.Series:
    """With one label in the place of all that are not among `levels`. Blanks stay blank."""
    return column.astype("str").where(column.isin(levels) | column.isna(), RARE).astype("category")


def shown_column(train: Rows, name: str, column: pd.Series) -> pd.Series:
    """Any rows of that column, as a report may show them."""
    return column if column.dtype.kind in "fiubM" else pooled(column, public_levels(train, name))


def with_extremes_pulled_in(rows: Rows, among: Rows, inputs: Iterable[Input]) -> Rows:
    """The rows as a report may show them: each number or date among the inputs, and a numeric
    outcome, is held within the range that five people of `among` reach."""
    frame = rows.frame.copy(deep=False)
    outcome = [] if rows.task.classifies else [Input(name=OUTCOME, type="number")]
    for item in [*(one for one in inputs if one.type in ("number", "date")), *outcome]:
        known, values = item.values(among.frame[item.name]), item.values(frame[item.name])
        ends = shared_range(np.where(item.quantities(known), known, np.nan), among.groups)
        held = np.where(item.quantities(values), values.clip(*ends), values)
        is_date = item.type == "date"
        frame[item.name] = (held * 86_400e6).round().astype("datetime64[us]") if is_date else held
    return Rows(frame, rows.task)
