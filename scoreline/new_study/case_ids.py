"""Which columns say whose row it is."""

import numpy as np
import pandas as pd

from scoreline.new_study import vocabulary
from scoreline.new_study.survey import Survey, is_date, is_number, is_whole
from scoreline.splitting.public_levels import FEWEST_PEOPLE

# Among fewer rows, any column may differ in every row by chance.
_ENOUGH = 20
_AMOUNT = r"[1-9]\d{0,14}"


def choose_ids(survey: Survey) -> None:
    frame, typed = survey.frame, survey.roles.mapped("types")
    inputs = survey.inputs()
    names = [name for name in inputs if name not in typed and not is_date(frame[name])]
    ids = [name for name in names if _is_id(frame[name])]
    # A table's only input is no row number, even if it runs 1, 2, 3.
    numbering = [n for n in names if n not in ids and len(inputs) > 1 and _numbers_rows(frame[n])]
    why = "named like an id"
    if not ids and not survey.is_set("columns.id"):
        ids, why = [name for name in names if _is_reference(frame[name])][:1], "one code a row"
        if not ids:
            ids, numbering, why = numbering[:1], numbering[1:], "it numbers the rows"
    # The id that repeats most comes first, since the split keeps the first id's rows together.
    ids.sort(key=lambda name: frame[name].nunique())
    if survey.is_set("columns.id"):
        survey.extend("columns.exclude", ids, why)
    survey.extend("columns.id", ids, why)
    survey.extend("columns.exclude", numbering, "it numbers the rows")
    for name in names:
        if vocabulary.SAMPLE_WEIGHT.fullmatch(name) and is_number(frame[name]):
            survey.choose("columns.weight", name, "named like a sample weight")


def exclude_looked_up_ids(survey: Survey) -> None:
    names = [name for name in survey.inputs() if name in survey.looked_up]
    # A lookup's own ids repeat among the cases, so each is judged by its distinct values.
    columns = (survey.frame[name] for name in names if not is_date(survey.frame[name]))
    ids = [str(c.name) for c in columns if c.nunique() >= _ENOUGH and _is_id(c.drop_duplicates())]
    survey.extend("columns.exclude", ids, "an id in a lookup")


def exclude_rare_ids(survey: Survey) -> None:
    """Such as an item's. A model would know few of them, and warn of nearly every row it scores."""
    frame, roles = survey.frame, survey.roles
    asked = {*roles.listed("allow"), *roles.mapped("types")}
    names = [name for name in survey.inputs() if vocabulary.ID.search(name) and name not in asked]
    rare = [name for name in names if _is_mostly_rare(frame[name])]
    survey.extend("columns.exclude", rare, "an id that too few rows share")


def _is_mostly_rare(column: pd.Series) -> bool:
    if is_date(column) or is_number(column) != is_whole(column) or column.nunique() < _ENOUGH:
        return False
    rows = column.value_counts()
    return bool(rows[rows < FEWEST_PEOPLE].sum() > 0.5 * rows.sum())


def _is_id(column: pd.Series) -> bool:
    name = str(column.name)
    named_case = vocabulary.CASE_ID.fullmatch(name)
    if not (named_case or vocabulary.ID.search(name) or vocabulary.RECORD.fullmatch(name)):
        return False
    if is_number(column) and (not is_whole(column) or vocabulary.RECORD.fullmatch(name)):
        return False
    values = column.nunique()
    if values > 0.5 * column.count() > 0:
        return True
    # An id may repeat often. A count, such as num_account, has small values with rare large ones.
    counted = is_number(column) and not vocabulary.ID.search(name) and column.median() < values / 4
    return bool(named_case) and values >= _ENOUGH and not counted


def _numbers_rows(column: pd.Series) -> bool:
    if len(column) < _ENOUGH or not is_whole(column) or column.hasnans or not column.is_unique:
        return False
    if vocabulary.ROW_NUMBER.fullmatch(str(column.name)):
        # Without a header, a first column of amounts is `column_1` too.
        return column.is_monotonic_increasing or np.ptp(column) < 20 * len(column)
    return column.min() in (0, 1) and np.ptp(column) == len(column) - 1


def _is_reference(column: pd.Series) -> bool:
    """Such as LP001002. Names and addresses also differ in every row, but are no ids to pass on."""
    if not isinstance(column.dtype, pd.StringDtype) or column.hasnans:
        return False
    start = column.head(1000).str
    # Plain numbers are text only while it is in doubt how to read them.
    coded = start.fullmatch(r"[\w-]*\d[\w-]*").all() and not start.fullmatch(_AMOUNT).all()
    return bool(coded) and column.is_unique
