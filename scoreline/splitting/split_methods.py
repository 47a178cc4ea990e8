"""The ways to split rows into training rows, test rows and folds."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scoreline.columns.record import is_date
from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import as_number
from scoreline.core.names import category_key
from scoreline.core.schema import Split
from scoreline.splitting.group_folds import deal_folds, deal_test, strata_of
from scoreline.splitting.people import is_copied, people_of
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import FIT, HELD_OUT, UNUSED, Folds, Rows

_SIDES = {"train": 0, "training": 0, "0": 0, "false": 0, "test": 1, "holdout": 1, "1": 1, "true": 1}
# Time folds hold out this share of the training rows; the earliest are only ever learned from.
_HELD_OUT_SHARE = 0.6


@dataclass(frozen=True)
class Parts:
    """Row positions, in the order to keep. A split by time may leave rows in neither part."""

    train: np.ndarray
    test: np.ndarray
    folds: Folds
    # Rows left out because their person has rows in the other part. The rest fall in the gap.
    other_side: int = 0


def _test_share(split: Split, size: int) -> float:
    if split.test_size >= size:
        raise UserError(
            f"params.yaml: split.test_size is {split.test_size}, but the study has {size} rows."
        )
    return split.test_size / size if split.test_size >= 1 else split.test_size


def _with_dealt_folds(rows: Rows, in_test: np.ndarray, roles: Roles) -> Parts:
    train, count = np.flatnonzero(~in_test), roles.params.split.folds
    groups = None if rows.groups is None else rows.groups[train]
    strata = strata_of(rows.y[train], rows.task) if len(train) else train
    fold = deal_folds(strata, groups, count, roles.params.seed)
    return Parts(train, np.flatnonzero(in_test), Folds.dealt(fold, count))


def _stratified(rows: Rows, roles: Roles) -> Parts:
    share = _test_share(roles.params.split, len(rows))
    in_test = deal_test(strata_of(rows.y, rows.task), rows.groups, share, roles.params.seed)
    return _with_dealt_folds(rows, in_test, roles)


def marked_as_test(column: pd.Series) -> np.ndarray:
    codes, labels = pd.factorize(column, use_na_sentinel=False)
    if strange := [label for label in labels if category_key(label) not in _SIDES]:
        raise UserError(
            f'params.yaml: split.column: "{column.name}" must say train or test (or 0 and 1) in '
            f"every row, but it also has: {listing(strange)}."
        )
    return np.array([_SIDES[category_key(label)] for label in labels], dtype=bool)[codes]


def _by_column(rows: Rows, roles: Roles) -> Parts:
    in_test = marked_as_test(rows.frame[roles.split_column])
    if has_times(rows, roles.time) and 0 < in_test.sum() < len(rows):
        times = days_of(rows.frame[roles.time])
        # The test rows come after the others, give or take a few stragglers. None lacks its time.
        if np.quantile(times[in_test], 0.02) >= np.quantile(times[~in_test], 0.98):
            # With too few dates for that, the folds are dealt as usual.
            with suppress(UserError):
                return _looking_back(~in_test, in_test, times, rows, roles)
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
    return Parts(train, test, Folds.dealt(fold, split.folds))


def _by_time(rows: Rows, roles: Roles) -> Parts:
    split, times = roles.params.split, days_of(rows.frame[roles.time])
    start = start_of_test(rows.frame[roles.time], split)
    earlier, later = times < start - split.gap, times >= start
    people, before = people_of(rows.frame, roles), earlier.sum() + later.sum()
    if people is not None and is_copied(rows.y[earlier], people[earlier]):
        goes_later = _lots(people, roles.params.seed) < later.mean()
        earlier, later = _parted(earlier, later, people, goes_later)
    parts = _looking_back(earlier, later, times, rows, roles)
    return replace(parts, other_side=int(before - earlier.sum() - later.sum()))


def days_of(column: pd.Series) -> np.ndarray:
    """Dates in whole days, so that one is never on both sides, whatever the hour. Numbers stay."""
    return np.floor(as_number(column)) if is_date(column) else as_number(column)


def has_times(rows: Rows, time: str | None) -> bool:
    """Whether the cases have a time, and one that can be put in order."""
    return time is not None and rows.frame[time].dtype.kind in "fiM"


def _lots(people: np.ndarray, seed: int) -> np.ndarray:
    """A number from 0 to 1 for each row, the same for all of one person's."""
    return np.random.default_rng(seed).random(people.max() + 1)[people]


def _parted(
    earlier: np.ndarray, later: np.ndarray, people: np.ndarray, goes_later: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both masks, with each person who is in both left in one: the later where `goes_later`."""
    in_both = np.isin(people, people[earlier]) & np.isin(people, people[later])
    return earlier & ~(in_both & goes_later), later & ~(in_both & ~goes_later)


def _looking_back(
    earlier: np.ndarray, later: np.ndarray, times: np.ndarray, rows: Rows, roles: Roles
) -> Parts:
    """The rows in time order, with folds that each learn from earlier rows. Where a group has one
    outcome, they learn from other groups."""
    split, order = roles.params.split, np.argsort(times, kind="stable")
    train, test = order[earlier[order]], order[later[order]]
    fit, held_out = _time_folds(times[train], split)
    if (groups := rows.groups) is not None and is_copied(rows.y[train], groups[train]):
        # Another draw than the test's, whose lucky people are no longer here.
        turn = (_lots(groups, roles.params.seed + 1)[train] * split.folds).astype(int)
        for k in range(split.folds):
            fit[:, k], held_out[:, k] = _parted(fit[:, k], held_out[:, k], groups[train], turn == k)
    folds = Folds(np.select([held_out, fit], [HELD_OUT, FIT], UNUSED).astype(np.int8))
    return Parts(train, test, folds)


def start_of_test(column: pd.Series, split: Split) -> float:
    """The test's first day, as `days_of` counts: that of `test_from`, or else the date, after the
    first, that leaves the nearest to `test_size`."""
    if (text := split.test_from) is None:
        dates, before = np.unique(np.sort(days_of(column)), return_index=True)
        later, share = min(1, len(dates) - 1), 1 - _test_share(split, len(column))
        return float(dates[later:][np.abs(before[later:] - share * len(column)).argmin()])
    with suppress(ValueError):
        if not is_date(column):
            return float(text)
        # numpy also takes "today", which would make the split depend on the clock.
        if text[:1].isdecimal():
            return float(np.datetime64(text, "D").astype(int))
    form = 'a date such as "2018-10-01"' if is_date(column) else "a number"
    raise UserError(f"params.yaml: split.test_from must be {form}, not {text!r}.")


def _time_folds(times: np.ndarray, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Rows by folds: the rows before each block of dates, less the gap, and the block's own."""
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
    return times[:, None] < begin - split.gap, held_out


def divide(rows: Rows, roles: Roles) -> Parts:
    """By `split.method`. For `group`, the groups are in the rows already."""
    methods = {"random": _random, "time": _by_time, "column": _by_column}
    return methods.get(roles.params.split.method, _stratified)(rows, roles)
