"""Whose row it is, when it happened, and so how the rows are to be split."""

import numpy as np
import pandas as pd

from scoreline.core.names import category_key
from scoreline.new_study import vocabulary
from scoreline.new_study.survey import Survey, is_date, is_number, is_whole

# Among fewer rows, any column may differ in every row by chance.
_ENOUGH = 20
# Ids are snapshots when this share of rows is an id seen again on another date.
_SEEN_AGAIN = 0.1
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


def choose_time(survey: Survey) -> None:
    frame, ids = survey.frame, survey.roles.listed("id")
    filled = [name for name in survey.inputs() if frame[name].notna().mean() >= 0.95]
    dates = [n for n in filled if is_date(frame[n]) and not vocabulary.OTHER_DATE.search(n)]
    periods = [n for n in filled if vocabulary.PERIOD.fullmatch(n) and is_whole(frame[n])]
    # A number is the time only where it tells an id's rows apart.
    periods = [name for name in periods if ids and _tells_apart(frame, ids[0], name)]

    def claim(name: str) -> tuple[bool, bool, bool]:
        snapshots = _seen_again(frame, ids, name) >= _SEEN_AGAIN
        return snapshots, is_date(frame[name]), bool(vocabulary.CASE_DATE.search(name))

    if found := dates + periods:
        # Of equal claims the latest wins, since a case knows only what came before it.
        best = max(found, key=lambda name: (*claim(name), frame[name].median()))
        survey.choose("columns.time", best, "the date of each case")
    _exclude_later_dates(survey)


def _tells_apart(frame: pd.DataFrame, identity: str, name: str) -> bool:
    return frame.duplicated([identity, name]).mean() < 0.05 < frame.duplicated(identity).mean()


def _seen_again(frame: pd.DataFrame, ids: list[str], time: str) -> float:
    pairs = (frame[[name, time]].dropna().drop_duplicates() for name in ids if name != time)
    return max((pair.iloc[:, 0].duplicated().sum() / len(frame) for pair in pairs), default=0)


def _exclude_later_dates(survey: Survey) -> None:
    frame, time = survey.frame, survey.roles.time
    if time is None or not is_date(frame[time]):
        return
    allowed, day = survey.roles.listed("allow"), frame[time].dt.floor("D")
    later = [
        name
        for name in survey.inputs()
        if is_date(frame[name])
        and name not in allowed
        and (frame[name].dt.floor("D") > day).sum() > 0.01 * frame[name].count()
    ]
    survey.extend("columns.exclude", later, f"dated after {time}, so perhaps not known by then")


def choose_split(survey: Survey) -> None:
    frame, roles = survey.frame, survey.roles
    sides = [name for name in survey.inputs() if _says_train_or_test(frame[name])]
    if sides and not survey.is_set("split.method"):
        survey.choose("split.method", "column", "the file has its own split")
        survey.choose("split.column", sides[0], "it says train or test")
    elif roles.time and roles.params.split.test_from:
        survey.choose("split.method", "time", "you gave split.test_from")
    elif roles.time and _seen_again(frame, roles.listed("id"), roles.time) >= _SEEN_AGAIN:
        why = "the same ids recur by date; set split.gap to the days that an outcome takes"
        survey.choose("split.method", "time", why)
    else:
        hint = "; to test on the latest cases, use time" if roles.time else ""
        survey.choose("split.method", "stratified", f"each part has the same mix of outcomes{hint}")


def _says_train_or_test(column: pd.Series) -> bool:
    if not isinstance(column.dtype, pd.CategoricalDtype) or column.hasnans:
        return False
    return set(map(category_key, column.cat.categories)) == {"train", "test"}
