"""From the target column to the task, and each row's outcome, weight and follow-up.

With `target.duration`, the training and test rows are an ordinary binary study of the first
horizon. The cases that are too young for that are kept beside them: they teach the models, and
count in measures over time.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from scoreline.columns.record import is_date, is_number
from scoreline.core import limits
from scoreline.core.errors import UserError, listing, unknown
from scoreline.core.names import YES, category_key
from scoreline.core.schema import Label, Target
from scoreline.core.tasks import Task
from scoreline.splitting.group_folds import deal_folds
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import (
    DURATION,
    END,
    FOLD,
    OUTCOME,
    OWN_WEIGHT,
    ROW,
    TESTED,
    WEIGHT,
    Folds,
    Rows,
)
from scoreline.splitting.split_methods import Parts, days_of, has_times
from scoreline.statistics.disclosure import FEWEST_PEOPLE
from scoreline.statistics.survival import EVENT, EXIT, OPEN, rounded_down

DAYS_IN = {"days": 1, "weeks": 7, "months": 30.4375, "quarters": 91.3125, "years": 365.25}
_MONTHS_IN = {"months": 1, "quarters": 3, "years": 12}
# In the right unit, open cases end much closer together than they began: at the export.
_CLOSE_ENDS = 0.2


def find_task(column: pd.Series, target: Target) -> Task:
    name = str(column.name)
    if target.task == "regression":
        return Task(name="regression", target=name)
    labels = sorted(column.dropna().unique().tolist(), key=_label_order)
    if len(labels) < 2:
        raise UserError(
            f'The target "{name}" needs two labels, but has: {listing(labels) or "none"}.'
        )
    if len(labels) > limits.CLASSES:
        raise UserError(
            f'The target "{name}" has {len(labels):,} labels, past the limit of {limits.CLASSES}. '
            "If it is a quantity, set target.task to regression in params.yaml."
        )
    if target.task == "multiclass":
        return Task(name="multiclass", target=name, labels=[[label] for label in labels])
    sides, exits = _two_sides(labels, target), _matching(target.exit, labels, "target.exit")
    if both := [label for label in exits if label in sides[1]]:
        raise UserError(f"params.yaml: target.positive and target.exit share {listing(both)}.")
    return Task(name="binary", target=name, labels=sides, exits=exits)


def _label_order(label: str) -> tuple[float, str]:
    return (float(label) if label.removeprefix("-").isdecimal() else np.inf, category_key(label))


def _matching(wanted: list[Label], labels: list[str], where: str) -> list[str]:
    by_key = {category_key(label): label for label in labels}
    for label in wanted:
        if category_key(label) not in by_key:
            raise unknown(f"params.yaml: {where}", label, labels, "label of the target")
    return list(dict.fromkeys(by_key[category_key(label)] for label in wanted))


def _two_sides(labels: list[str], target: Target) -> list[list[str]]:
    events = _matching(target.positive, labels, "target.positive")
    events = events or [label for label in labels if category_key(label) in YES][:1]
    if not events:
        raise UserError(f"params.yaml: set target.positive to the event: {listing(labels)}.")
    others = _matching(target.negative, labels, "target.negative")
    rest = [label for label in labels if label not in events]
    if target.duration and rest:
        # An unfinished case is a non-event for as long as it was watched.
        return [rest, events]
    if not others and len(rest) != 1:
        raise UserError(
            f"params.yaml: set target.negative to the labels that mean no event, among: "
            f"{listing(rest) or 'none left'}. Rows with another label are set aside as unfinished. "
            "To learn from those too, set target.duration."
        )
    if both := [label for label in others if label in events]:
        raise UserError(f"params.yaml: target.positive and target.negative share {listing(both)}.")
    return [others or rest, events]


def outcomes(column: pd.Series, task: Task) -> np.ndarray:
    """Each row's `y`; NaN where the target is blank, or a label of no class."""
    if not task.classifies:
        return column.to_numpy(float)
    classes = {category_key(name): y for y, names in enumerate(task.labels) for name in names}
    labels = pd.Categorical(column)
    found = [classes.get(category_key(label), np.nan) for label in labels.categories]
    return np.array([*found, np.nan], dtype=float)[labels.codes]


def weights(frame: pd.DataFrame) -> np.ndarray:
    """`frame` holds the rows' numbers and, if the study has one, the column of weights."""
    column = frame.columns[-1]
    if column == ROW:
        return np.ones(len(frame))
    if frame[column].dtype != float:
        raise UserError(f'params.yaml: columns.weight: "{column}" is not a number column.')
    _refuse_cells(frame, column, "weight", ~(frame[column].to_numpy() >= 0))
    return frame[column].to_numpy()


def _refuse_cells(frame: pd.DataFrame, column: str, noun: str, is_bad: np.ndarray) -> None:
    """Stop at the first of the rows whose weight or duration is no number from 0 up."""
    if len(bad := frame[is_bad]):
        found = "a blank" if np.isnan(value := bad[column].iloc[0]) else f"{value:g}"
        raise UserError(
            f'Data row {bad[ROW].iloc[0]}, column "{column}": a {noun} must be 0 or more, but '
            f"found {found} (first of {len(bad)} such cells). Correct them, or leave them out."
        )


def with_follow_up(rows: Rows, target: pd.Series, duration: str, horizons: list[float]) -> Rows:
    """From rows whose outcome is the event at any time, to the event by the first horizon."""
    if not is_number(rows.frame[duration]):
        raise UserError(
            f'The duration "{duration}" is not a number column. If it holds numbers, say so under '
            "columns.types in params.yaml. From two dates, make it under features with date_diff."
        )
    times = rows.frame[duration].to_numpy(float)
    _refuse_cells(rows.frame, duration, "duration", times < 0)
    exits = {category_key(label) for label in rows.task.exits}
    has_left = target.isin([label for label in target.unique() if category_key(label) in exits])
    end = np.select([rows.y == 1, has_left.to_numpy()], [EVENT, EXIT], OPEN).astype(np.int8)
    if not horizons:
        if not len(waits := times[(end == EVENT) & (times > 0)]):
            raise UserError(f'params.yaml: target.duration: "{duration}" is 0 for every event.')
        # A round time by which about half of the events had come.
        horizons = rounded_down(np.quantile(waits, [0.5], method="lower")).tolist()
    y = rows.y * (times <= horizons[0])
    columns = {DURATION: times, END: end, OWN_WEIGHT: rows.weight, OUTCOME: y}
    return rows.assign(columns, duration=duration, horizons=horizons)


def testing_matured(rows: Rows, roles: Roles) -> Roles:
    """The latest cases are too young to judge, so a test by time begins earlier: `test_size` is
    its share of the cases that are old enough for the first horizon."""
    if not rows.task.horizons:
        return roles
    params, longest = roles.params, rows.follow_up.duration.max()
    if rows.task.horizons[-1] > longest:
        raise UserError(
            f"params.yaml: target.horizons: no case was watched for {rows.task.horizons[-1]:g}. "
            f'The longest "{rows.task.duration}" is {longest:g}. Horizons are in its unit.'
        )
    if params.split.method != "time" or params.split.test_from is not None:
        return roles
    starts, size = rows.frame[roles.time], params.split.test_size
    times = np.sort(days_of(starts)[~began_too_late(rows, roles.time)])
    start = times[-min(max(round(size if size >= 1 else size * len(times)), 1), len(times))]
    start = np.datetime64(int(start), "D") if is_date(starts) else start
    return roles.with_split(test_from=str(start))


def at_first_horizon(rows: Rows, parts: Parts, roles: Roles) -> tuple[Rows, Parts, pd.DataFrame]:
    """The rows with censoring weights, the parts without the young cases, and those cases."""
    train, test, fold = parts.train, parts.test, parts.folds.held_out_in
    rows = rows.assign({}, unit=_unit(rows, roles))
    if parts.folds.look_back:
        rows = _as_known_at_test(rows, parts, rows.frame[roles.time])
        # Folds in time order would each be cut at their own boundary, and the early ones would
        # see no case reach the horizon.
        groups = None if rows.groups is None else rows.groups[train]
        fold = deal_folds(rows.y[train].astype(int), groups, len(parts.folds), roles.params.seed)
    weight, place = np.zeros(len(rows)), np.full(len(rows), TESTED)
    place[train] = fold
    for name, side in (("training", train), ("test", test)):
        weight[side] = _side_weights(rows.take(side), name, roles, parts.folds.look_back)
    used = np.r_[train, test]
    young = rows.frame.assign(**{FOLD: place}).iloc[used[weight[used] == 0]]
    train, test = train[weight[train] > 0], test[weight[test] > 0]
    folds = Folds.dealt(place[train], len(parts.folds))
    return rows.assign({WEIGHT: weight}), replace(parts, train=train, test=test, folds=folds), young


def _side_weights(rows: Rows, side: str, roles: Roles, by_time: bool) -> np.ndarray:
    horizon, seen = rows.task.horizons[0], rows.follow_up
    reached = int((seen.duration >= horizon).sum())
    if reached < (FEWEST_PEOPLE if side == "training" else 1):
        cut = by_time and side == "training"
        raise UserError(
            f"params.yaml: target.horizons: {reached} of the {side} cases were watched for "
            f"{horizon:g}{' before the test period began' if cut else ''}, which is too few. "
            "Shorten the first horizon"
            + (", move split.test_from, or set split.method to stratified." if by_time else ".")
        )
    if side == "training" and (events := int(rows.y.sum())) < roles.params.split.folds:
        raise UserError(
            f"params.yaml: target.horizons: {events} of the training cases have the event within "
            f"{horizon:g}, and each fold needs one. Lengthen the first horizon."
        )
    return censoring_weights(rows, roles.time)


def censoring_weights(rows: Rows, time: str | None) -> np.ndarray:
    """For the first horizon, (rows,). They are 0 for a case that is too young to be judged."""
    weight, old = np.zeros(len(rows)), ~began_too_late(rows, time)
    weight[old] = rows.follow_up.take(old).weights_at(rows.task.horizons[0])
    return weight


def began_too_late(rows: Rows, time: str | None) -> np.ndarray:
    """Whether each case began after all that reached the first horizon. Of such cases only the
    early events are known, so none of them can be judged there."""
    reached = rows.follow_up.duration >= rows.task.horizons[0]
    if not has_times(rows, time) or not reached.any():
        return np.full(len(rows), not reached.any())
    starts = days_of(rows.frame[time])
    return starts > np.fmax.reduce(starts[reached])


def _as_known_at_test(rows: Rows, parts: Parts, time: pd.Series) -> Rows:
    """With each training case as it stood just before the test period: open, if it ended later."""
    seen, starts = rows.follow_up, days_of(time)
    eve = starts[parts.test].min() - (1 if (starts % 1 == 0).all() else 0)
    is_whole, watched = (seen.duration % 1 == 0).all(), eve - starts
    if is_date(time):
        if (unit := rows.task.unit) is None:
            raise UserError(
                f'params.yaml: a split by time must know the unit of "{rows.task.duration}", to '
                f"hide what came after the boundary. Set target.unit to one of: {listing(DAYS_IN)}."
            )
        watched /= DAYS_IN[unit]
        if is_whole and unit in _MONTHS_IN:
            watched = _whole_months(starts, eve) / _MONTHS_IN[unit]
    limit = np.full(len(rows), np.inf)
    limit[parts.train] = np.maximum(np.floor(watched) if is_whole else watched, 0)[parts.train]
    is_cut = seen.duration > limit
    duration = np.minimum(seen.duration, limit)
    known = {DURATION: duration, END: np.where(is_cut, OPEN, seen.end), OUTCOME: rows.y * ~is_cut}
    return rows.assign(known | {str(rows.task.duration): duration})


def _whole_months(starts: np.ndarray, day: float) -> np.ndarray:
    begun, now = pd.to_datetime(starts, unit="D"), pd.Timestamp(day, unit="D")
    months = 12 * (now.year - begun.year) + now.month - begun.month
    return np.asarray(months - (now.day < begun.day))


def _unit(rows: Rows, roles: Roles) -> str | None:
    """As params give it, as the open cases' dates prove it, or as the column's name states it."""
    target, is_open = roles.params.target, rows.follow_up.end == OPEN
    if target.unit:
        return target.unit
    if roles.time and is_date(rows.frame[roles.time]) and not target.within:
        starts = days_of(rows.frame[roles.time])[is_open]
        if unit := proved_unit(starts, rows.follow_up.duration[is_open]):
            return unit
    stated = target.within if target.derive and target.within else str(rows.task.duration)
    named = [unit for unit in DAYS_IN if unit[:-1] in stated.lower()]
    return named[0] if len(named) == 1 else None


def proved_unit(starts: np.ndarray, times: np.ndarray) -> str | None:
    """The unit in which most of these times, from these days on, end at one date: the export."""

    def spread(values: np.ndarray) -> float:
        return float(np.ptp(np.quantile(values[known], [0.25, 0.75])))

    if (known := ~np.isnan(starts + times)).sum() < FEWEST_PEOPLE:
        return None
    limit = _CLOSE_ENDS * spread(starts)
    return next((unit for unit in DAYS_IN if spread(starts + times * DAYS_IN[unit]) < limit), None)


def follow_up_note(rows: Rows, young: pd.DataFrame) -> str:
    task, tested = rows.task, int((young[FOLD] == TESTED).sum())
    still_open = [label for label in task.labels[0] if label not in task.exits]
    note = f"The policy is for the event within {task.time_text(task.horizons[0])}."
    if still_open:
        note += f" Still open when last seen: {listing(still_open)}."
    if len(young):
        note += (
            f" {len(young):,} cases are too young for that horizon: {len(young) - tested:,} teach "
            f"the models for as long as they were watched, and {tested:,} are in the test's curves."
        )
    return note
