"""The ways to split rows into training rows, test rows and folds."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import as_number
from scoreline.core.names import category_key
from scoreline.core.schema import Split
from scoreline.splitting.dealing import deal_folds, deal_test, strata_of
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import FIT, HELD_OUT, UNUSED, Folds, Rows

_SIDES = {"train": 0, "training": 0, "0": 0, "false": 0, "test": 1, "holdout": 1, "1": 1, "true": 1}
# Time folds hold out this share of the training rows; the earliest are only ever learned from.
_HELD_OUT_SHARE = 0.6


@dataclass(frozen=True)
class Parts:
    """Row positions, in the order to keep. Rows in neither part fall in a time split's gap."""

    train: np.ndarray
    test: np.ndarray
    folds: Folds


def _test_share(split: Split, size: int) -> float:
    if split.test_size >= size:
        raise UserError(
            f"params.yaml: split.test_size is {split.test_size}, but the study has {size} rows."
        )
    return split.test_size / size if split.test_size >= 1 else split.test_size


def _folds_from(fold: np.ndarray, count: int) -> Folds:
    return Folds(np.where(fold[:, None] == np.arange(count), HELD_OUT, FIT).astype(np.int8))


def _with_dealt_folds(rows: Rows, in_test: np.ndarray, roles: Roles) -> Parts:
    train, count = np.flatnonzero(~in_test), roles.params.split.folds
    groups = None if rows.groups is None else rows.groups[train]
    strata = strata_of(rows.y[train], rows.task) if len(train) else train
    fold = deal_folds(strata, groups, count, roles.params.seed)
    return Parts(train, np.flatnonzero(in_test), _folds_from(fold, count))


def _stratified(rows: Rows, roles: Roles) -> Parts:
    share = _test_share(roles.params.split, len(rows))
    in_test = deal_test(strata_of(rows.y, rows.task), rows.groups, share, roles.params.seed)
    return _with_dealt_folds(rows, in_test, roles)


def _by_column(rows: Rows, roles: Roles) -> Parts:
    column = rows.frame[roles.split_column]
    codes, labels = pd.factorize(column, use_na_sentinel=False)
    if strange := [label for label in labels if category_key(label) not in _SIDES]:
        raise UserError(
            f'params.yaml: split.column: "{column.name}" must say train or test (or 0 and 1) in '
            f"every row, but it also has: {listing(strange)}."
        )
    in_test = np.array([_SIDES[category_key(label)] for label in labels], dtype=bool)[codes]
    return _with_dealt_folds(rows, in_test, roles)


def _random(rows: Rows, roles: Roles) -> Parts:
    """Exactly scikit-learn's split and folds, so that published results can be reproduced."""
    from sklearn.model_selection import KFold, StratifiedKFold, train_test_split

    split = roles.params.split
    _test_share(split, len(rows))
    try:
        train, test = train_test_split(
            np.arange(len(rows)), test_size=split.test_size, random_state=roles.params.seed
        )
        fold = np.empty(len(train), dtype=int)
        splitter = (StratifiedKFold if rows.task.classifies else KFold)(split.folds)
        for number, (_, held_out) in enumerate(splitter.split(train, rows.y[train])):
            fold[held_out] = number
    except ValueError as error:
        raise UserError(f"params.yaml: split: too few rows for these settings: {error}") from None
    return Parts(train, test, _folds_from(fold, split.folds))


def _by_time(rows: Rows, roles: Roles) -> Parts:
    split, column = roles.params.split, rows.frame[roles.time]
    times = as_number(column)
    # One date is never on both sides, whatever the hour.
    times = np.floor(times) if column.dtype.kind == "M" else times
    order = np.argsort(times, kind="stable")
    if split.test_from is None:
        start = _nearest_start(times[order], 1 - _test_share(split, len(rows)))
    else:
        start = _test_from(split.test_from, column)
    train, test = order[times[order] < start - split.gap], order[times[order] >= start]
    return Parts(train, test, _time_folds(times[train], split))


def _nearest_start(times: np.ndarray, share: float) -> float:
    """The date, after the first, that has about `share` of these sorted rows before it."""
    dates, before = np.unique(times, return_index=True)
    later = min(1, len(dates) - 1)
    return float(dates[later:][np.abs(before[later:] - share * len(times)).argmin()])


def _test_from(text: str, column: pd.Series) -> float:
    with suppress(ValueError):
        if column.dtype.kind != "M":
            return float(text)
        # numpy also takes "today", which would make the split depend on the clock.
        if text[:1].isdecimal():
            return float(np.datetime64(text, "D").astype(int))
    form = 'a date such as "2018-10-01"' if column.dtype.kind == "M" else "a number"
    raise UserError(f"params.yaml: split.test_from must be {form}, not {text!r}.")


def _time_folds(times: np.ndarray, split: Split) -> Folds:
    """Consecutive blocks of dates, each predicted from the rows before it, less the gap."""
    dates, before = np.unique(times, return_index=True)
    first = int(np.searchsorted(dates, dates[:1].sum() + split.gap, side="right"))
    if len(dates) - first < split.folds:
        raise UserError(
            f"params.yaml: split.folds is {split.folds}, but only {len(dates) - first} training "
            "dates have earlier rows to learn from. Lower split.folds, split.gap or the test size."
        )
    starts = []
    for fold in range(split.folds):
        wanted = len(times) * (1 - _HELD_OUT_SHARE * (1 - fold / split.folds))
        nearest = np.abs(before - wanted).argmin()
        first = int(np.clip(nearest, first, len(dates) - split.folds + fold))
        starts.append(dates[first])
        first += 1
    begin, end = np.array(starts), np.array([*starts[1:], np.inf])
    held_out = (times[:, None] >= begin) & (times[:, None] < end)
    fit = times[:, None] < begin - split.gap
    return Folds(np.select([held_out, fit], [HELD_OUT, FIT], UNUSED).astype(np.int8))


METHODS: dict[str, Callable[[Rows, Roles], Parts]] = {
    "stratified": _stratified,
    # The groups are in the rows already.
    "group": _stratified,
    "random": _random,
    "time": _by_time,
    "column": _by_column,
}
