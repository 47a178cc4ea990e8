"""Columns that seem to tell what a decision may not rest on, such as a person's sex or age."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from scoreline.columns.record import is_date, is_number, is_whole
from scoreline.columns.vocabulary import says, says_only
from scoreline.core.names import category_key

# With more values than the first a column is no sex, and with more than the second no kind of job.
_FEW_LEVELS, MOST_LEVELS = 12, 60


def is_protected(column: pd.Series) -> bool:
    """By its name or by its labels. Age and postcode depend on the study, so they are apart."""
    if is_date(column) or is_number(column) != is_whole(column):
        return False
    if says(column.name, "protected"):
        # A film's `genero` is no sex, and a count of `male` residents is nobody's.
        most = _FEW_LEVELS if says(column.name, "sex") else MOST_LEVELS
        if is_number(column):
            return column.nunique() <= (2 if says(column.name, "counted", "amount") else most)
        return column.nunique() <= most or not says(column.name, "sex")
    labels = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else []
    return len(labels) <= _FEW_LEVELS and _tell_of_people(labels)


def is_postcode(column: pd.Series) -> bool:
    return says(column.name, "postcode") and is_number(column) == is_whole(column)


def is_coordinate(column: pd.Series) -> bool:
    """A latitude or a longitude, in degrees."""
    if not (says(column.name, "coordinate") and is_number(column)) or is_whole(column):
        return False
    return bool(column.abs().max() <= 180)


def protected_flags(frame: pd.DataFrame, of_people: bool) -> list[str]:
    """A category may come as one yes-or-no column a label, as `black` or as `group_black`.
    `of_people` says that the table has another protected column."""
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for name in frame:
        stem, _, label = name.removeprefix("is_").rpartition("_")
        families[stem][label] = name
    bare = families.pop("", {})
    concepts = ["protected_label", *(["colour"] if of_people or _tell_of_people(bare) else [])]
    named = [name for label, name in bare.items() if says_only(label, *concepts)]
    named += [name for one in families.values() if _tell_of_people(one) for name in one.values()]
    return [name for name in named if frame[name].nunique() == 2]


def _tell_of_people(labels: Iterable[str]) -> bool:
    keys = set(map(category_key, labels))
    signs = sum(says_only(key, "protected_label") for key in keys)
    signs += any(says_only(key, "colour") for key in keys)
    return signs >= 2 or keys in ({"m", "f"}, {"м", "ж"})


def holds_ages(column: pd.Series) -> bool:
    """Of adults: the age of an account or a car starts near zero. Bands such as 25-34 count too."""
    if not says(column.name, "age") or is_date(column):
        return False
    return not is_number(column) or (column.quantile(0.02) >= 14 and column.median() <= 90)


def tells_age(column: pd.Series) -> bool:
    """Whether it is an age, or a date or year of birth."""
    return holds_ages(column) or says(column.name, "birth")


def is_known(column: pd.Series) -> np.ndarray:
    """The rows in which a protected column tells something: not blank, and not "unknown".

    >>> is_known(pd.Series(["M", "F", "U", None], dtype="category")).tolist()
    [True, True, False, False]
    """
    known = column.dropna().unique()
    if not is_number(column) and len(known) <= MOST_LEVELS:
        sexes = [x for x in known if says_only(x, "sex_label") or category_key(x) in ("m", "f")]
        # Beside two sexes, any other label is a firm or a gap in the records.
        is_sex = len(sexes) > 1 and says(column.name, "sex")
        known = sexes if is_sex else [x for x in known if not says_only(x, "unknown")]
    # Where there is one label, as in a column of ticks, a blank means no.
    return column.isin(known).to_numpy() if len(known) > 1 else np.ones(len(column), bool)
