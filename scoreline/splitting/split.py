"""Set aside the rows outside the study, then fix the test rows and the folds."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import as_number
from scoreline.core.schema import Params
from scoreline.core.tasks import Task, shape_of
from scoreline.features.features import evaluate
from scoreline.features.outcome import WINDOW_OPEN
from scoreline.features.spans import DAY, Span
from scoreline.splitting.group_folds import codes_of, join_groups
from scoreline.splitting.outcomes import (
    at_first_horizon,
    find_task,
    follow_up_note,
    outcomes,
    testing_matured,
    weights,
    with_follow_up,
)
from scoreline.splitting.people import MATERIAL, is_copied, look_alikes, people_of, ties_most
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import (
    FOLLOW_UP,
    GROUP,
    OUTCOME,
    PLACE,
    ROW,
    TIME,
    WEIGHT,
    Folds,
    Rows,
    weight_column,
)
from scoreline.splitting.split_methods import Parts, divide, marked_as_test

_FEWEST_TRAINING_ROWS = 20
# Sets of columns, each with a code a row that is equal for rows that look alike in them.
_Links = list[tuple[list[str], np.ndarray]]


@dataclass(frozen=True)
class Divided:
    task: Task
    train: pd.DataFrame
    test_inputs: pd.DataFrame
    test_outcomes: pd.DataFrame
    folds: Folds
    account: dict[str, Any]
    # What the user should know of how the rows were parted.
    notes: list[str]
    # The declined rows that teach, where `target.rejected` is set.
    declined: pd.DataFrame | None = None
    # The cases that have not reached the first horizon, where `target.duration` is set.
    young: pd.DataFrame | None = None


def split_rows(frame: pd.DataFrame, params: Params, made: Collection[str] = ()) -> Divided:
    """`frame` is featurized, and `made` names the columns that lookups and history added."""
    roles = _with_gap(Roles(params, frame.columns.tolist()), frame)
    roles.refuse_target("id", "weight")
    rows, declined, set_aside = _study_rows(frame, roles)
    rows, links = _grouped(rows, roles, made)
    parts = divide(rows, testing_matured(rows, roles))
    if params.split.method == "time":
        _refuse_recalled(rows, parts, links, roles)
    if parts.other_side:
        set_aside["person_on_other_side"] = parts.other_side
    if in_gap := len(rows) - len(parts.train) - len(parts.test) - parts.other_side:
        set_aside["in_time_gap"] = in_gap
    young = None
    if rows.task.horizons:
        rows, parts, young = at_first_horizon(rows, parts, roles)
    _check_parts(rows, parts)
    if not rows.task.classifies:
        rows = rows.assign({}, shape=shape_of(rows.y[parts.train]))
    rows, declined = _for_fitting(rows, declined, parts, roles, made, parts.folds.look_back)
    train, test = rows.take(parts.train).frame, rows.take(parts.test).frame
    account = {"set_aside": set_aside, "train": len(train), "test": len(test)}
    # With a population rate, a row's weight tells its outcome.
    hidden = [name for name in (OUTCOME, WEIGHT, *FOLLOW_UP) if name in test]
    inputs, notes = test.drop(columns=hidden), list(_notes(rows, parts, roles, links))
    if declined is not None:
        unused = set_aside.pop("declined") - len(declined)
        set_aside |= {"declined_inferred": len(declined), "declined_unused": unused}
        notes.append(
            f"Declined rows: {len(declined):,} teach the models, and {unused:,} do not. "
            "None counts in a figure."
        )
    if young is not None:
        account["young"] = len(young)
        notes.append(follow_up_note(rows, young))
    return Divided(
        rows.task, train, inputs, test[hidden], parts.folds, account, notes, declined, young
    )


def all_rows(
    frame: pd.DataFrame, params: Params, made: Collection[str], in_time_order: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """For a fit that is never tested: every row with an outcome, and the declined that teach."""
    roles = Roles(params, frame.columns.tolist())
    rows, declined, _ = _study_rows(frame, roles)
    if in_time_order:
        rows = rows.take(np.argsort(_times(rows.frame, roles).to_numpy(), kind="stable"))
    rows, every = _grouped(rows, roles, made)[0], np.arange(len(rows))
    parts = Parts(every, every[:0], Folds(np.empty((len(rows), 0))))
    rows, declined = _for_fitting(rows, declined, parts, roles, made, in_time_order)
    return rows.frame, declined


def _for_fitting(
    rows: Rows,
    declined: pd.DataFrame | None,
    parts: Parts,
    roles: Roles,
    made: Collection[str],
    in_time_order: bool,
) -> tuple[Rows, pd.DataFrame | None]:
    """The rows with their final weights and any times, and the declined ones that teach."""
    if declined is not None:
        both = Rows(
            pd.concat([rows.frame[declined.columns], declined], ignore_index=True), rows.task
        )
        both = both.assign({TIME: as_number(_times(both.frame, roles))} if in_time_order else {})
        declined = _teaching(declined, _grouped(both, roles, made)[0], parts)
    if (rate := roles.params.target.population_rate) is not None:
        if rows.task.name != "binary":
            raise UserError("params.yaml: target.population_rate is for binary tasks only.")
        sampled = np.average(rows.y[parts.train], weights=rows.weight[parts.train])
        factors = np.where(rows.y == 1, rate / sampled, (1 - rate) / (1 - sampled))
        rows = rows.assign({WEIGHT: rows.weight * factors})
    # Models follow the trend of a number only. An event rate that has lately fallen is too often
    # one whose events are still to come.
    if in_time_order and not rows.task.classifies:
        rows = rows.assign({TIME: as_number(_times(rows.frame, roles))})
    return rows, declined


def _teaching(declined: pd.DataFrame, both: Rows, parts: Parts) -> pd.DataFrame:
    """The declined rows that any fit learns from, with their weight in each. `both` holds the
    booked rows, which have outcomes, followed by the declined ones."""
    weight, times, train, folds = both.weight, both.times, parts.train, parts.folds
    is_declined = np.arange(len(both)) >= len(both) - len(declined)

    def weights_in(fit: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """For a fit on the booked rows `fit` that is judged on `measured`."""
        in_time = np.ones(len(both), dtype=bool) if times is None else times <= times[fit].max()
        teaches = is_declined & in_time
        if both.groups is not None:
            teaches &= ~np.isin(both.groups, both.groups[measured])
        if not teaches.any():
            return np.zeros(len(declined))
        # A fit sees only a share of the booked rows, so the declined must count for that share too.
        share = weight[fit].sum() / weight[in_time & ~is_declined].sum()
        scale = share * weight[in_time & is_declined].sum() / weight[teaches].sum()
        return (scale * weight * teaches)[is_declined]

    columns = {weight_column(None): weights_in(train, parts.test)}
    for fold in range(len(folds)):
        measured = np.append(parts.test, train[folds.held_out_rows(fold)])
        columns[weight_column(fold)] = weights_in(train[folds.fit_rows(fold)], measured)
    place = len(train) if times is None else times[train].searchsorted(times[is_declined])
    used = columns[weight_column(None)] > 0
    return declined.assign(**columns, **{PLACE: place})[used].reset_index(drop=True)


def _notes(rows: Rows, parts: Parts, roles: Roles, links: _Links) -> Iterator[str]:
    if rows.task.name == "binary" and 2 * rows.y.sum() == len(rows) and rows.weight.std() == 0:
        yield (
            "Exactly half of the rows are events. If they were sampled so, probabilities and "
            "precision will be too high until you set target.population_rate in params.yaml."
        )
    if parts.other_side:
        yield (
            "Each person has one outcome on all of her rows, so a model would only recall it. To "
            f"test on other people, {parts.other_side:,} rows are set aside."
        )
    elif (people := people_of(rows.frame, roles)) is not None:
        seen = np.isin(people[parts.test], people[parts.train]).mean()
        yield (
            f"{seen:.0%} of the test rows are of people met in training."
            if seen
            else "Each person's rows stay on one side of the split."
        )
    for columns, codes in links if not parts.folds.look_back else ():
        alike = pd.Index(codes).duplicated(keep=False).sum()
        where = f" in {listing(columns)}" if len(columns) <= 6 else ""
        yield f"{alike:,} rows look like another row{where}, so each stays in that row's fold."


def _with_gap(roles: Roles, frame: pd.DataFrame) -> Roles:
    """An outcome is known only once its window has closed, so that is the gap unless one is set.
    With a duration none is needed, since training cases are cut at the boundary."""
    params, target = roles.params, roles.params.target
    if target.within is None or target.duration or params.split.gap or roles.time is None:
        return roles
    has_dates = frame[roles.time].dtype.kind == "M"
    length = Span.parse(target.within, "target.within", has_dates).length
    return roles.with_split(gap=-(-length // DAY) if has_dates else length)


def _study_rows(
    frame: pd.DataFrame, roles: Roles
) -> tuple[Rows, pd.DataFrame | None, dict[str, int]]:
    """The rows that the study is about, the declined ones, and a count of each row that is not
    among the former, under its first reason."""
    params, kept, set_aside = roles.params, np.ones(len(frame), dtype=bool), {}

    def keep(reason: str, wanted: Any) -> None:
        if lost := int((kept & ~np.asarray(wanted)).sum()):
            set_aside[reason] = lost
        kept[:] &= np.asarray(wanted)

    if params.split.where is not None:
        keep("filtered_out", evaluate(params.split.where, frame, "split.where") == 1)
        if not kept.any():
            raise UserError("params.yaml: split.where is true for no row.")
    declined = None
    if rejected := params.target.rejected:
        is_declined = kept & (evaluate(rejected.where, frame, "target.rejected.where") == 1)
        if is_declined.sum() in (0, kept.sum()):
            share = "every" if is_declined.any() else "no"
            raise UserError(
                f"params.yaml: target.rejected.where is true for {share} row of the study."
            )
        # An outcome that a declined row has is not real.
        declined = frame[is_declined].drop(columns=[roles.target, WINDOW_OPEN], errors="ignore")
        declined[WEIGHT] = weights(declined[[ROW, *roles.listed("weight")]])
        keep("declined", ~is_declined)
    target = frame[roles.target]
    if WINDOW_OPEN in frame:
        keep("window_open", ~frame[WINDOW_OPEN])
        frame = frame.drop(columns=WINDOW_OPEN)
    keep("no_outcome", target.notna())
    task = find_task(target[kept], params.target)
    y = outcomes(target, task)
    keep("unfinished_outcome", ~np.isnan(y))
    if params.split.method == "time":
        keep("no_date", _times(frame, roles).notna())
    if exposure := roles.of_target("exposure"):
        if task.classifies:
            raise UserError("params.yaml: target.exposure is for regression only.")
        if frame[exposure].dtype != float:
            raise UserError(f'params.yaml: target.exposure: "{exposure}" is not a number column.')
        task = task.model_copy(update={"exposure": exposure})
        keep("no_exposure", frame[exposure] > 0)
    if duration := roles.of_target("duration"):
        keep("no_duration", frame[duration].notna())
    weight = np.zeros(len(frame))
    weight[kept] = weights(frame.loc[kept, [ROW, *roles.listed("weight")]])
    keep("zero_weight", weight > 0)
    if kept.sum() < _FEWEST_TRAINING_ROWS:
        raise _too_few(int(kept.sum()), f"in all (set aside: {set_aside or 'none'})")
    rows = frame.drop(columns=roles.target).assign(**{OUTCOME: y, WEIGHT: weight})
    found = Rows(rows if kept.all() else rows[kept].reset_index(drop=True), task)
    if duration:
        found = with_follow_up(found, target[kept], duration, params.target.horizons)
    return found, declined, set_aside


def _times(frame: pd.DataFrame, roles: Roles) -> pd.Series:
    roles.refuse_target("time")
    if roles.time is None:
        raise UserError("params.yaml: split.method time needs columns.time.")
    if frame[roles.time].dtype.kind not in "fiM":
        raise UserError(
            f'params.yaml: columns.time: "{roles.time}" is text, but a split by time needs dates '
            "or numbers."
        )
    return frame[roles.time]


def _grouped(rows: Rows, roles: Roles, made: Collection[str]) -> tuple[Rows, _Links]:
    """The rows with their groups, and the look-alikes among those. `random` lets a group part, yet
    intervals must still treat a person's rows as one."""
    frame, method = rows.frame, roles.params.split.method
    people = people_of(frame, roles)
    codings = [] if people is None else [people]
    if method == "group":
        codings.append(codes_of(frame[[roles.split_column]]))
    groups, links = join_groups(codings), _Links()
    for columns, codes in look_alikes(frame, roles, made) if method != "random" else ():
        joined = join_groups([codes] if groups is None else [groups, codes])
        if joined is None or (groups is not None and joined.max() == groups.max()):
            continue
        # Links can chain, as when two people share a phone. What was only inferred must give way.
        if not ties_most(joined) and not _is_overruled(codes, frame, roles):
            groups, links = joined, [*links, (columns, codes)]
    return rows if groups is None else rows.assign({GROUP: groups}), links


def _is_overruled(codes: np.ndarray, frame: pd.DataFrame, roles: Roles) -> bool:
    """Where the user's own test is of things met in training, such as one mix of concrete at
    another age, the folds should be too. A copied outcome would only be learned by heart."""
    if roles.params.split.method != "column":
        return False
    in_test = marked_as_test(frame[roles.split_column])
    met = np.isin(codes[in_test], codes[~in_test]).sum() > MATERIAL * in_test.sum()
    return bool(met) and not is_copied(frame[OUTCOME].to_numpy()[~in_test], codes[~in_test])


def _refuse_recalled(rows: Rows, parts: Parts, links: _Links, roles: Roles) -> None:
    """No row is dropped for looking like another, so only the user can settle this."""
    allowed = set(roles.listed("allow"))
    for columns, codes in (link for link in links if not allowed.issuperset(link[0])):
        met = np.isin(codes[parts.test], codes[parts.train]).sum()
        if met > MATERIAL * len(parts.test) and is_copied(rows.y[parts.train], codes[parts.train]):
            raise UserError(
                f"{met:,} of the latest rows look like earlier rows in {listing(columns)}, and "
                "such rows share their outcome, so a model would only recall it. In params.yaml, "
                "name the column that says whose row it is under columns.id, or set split.method "
                "to stratified. If the rows are unrelated, add those columns to columns.allow."
            )


def _too_few(count: int, place: str) -> UserError:
    return UserError(
        f"The study has {count} rows {place}, and needs {_FEWEST_TRAINING_ROWS} to train on. "
        "Bring more rows, or look at split.where and split.test_size in params.yaml."
    )


def _check_parts(rows: Rows, parts: Parts) -> None:
    if len(parts.train) < _FEWEST_TRAINING_ROWS:
        raise _too_few(len(parts.train), "for training")
    if not len(parts.test):
        raise UserError("params.yaml: split leaves no test rows.")
    y, folds = rows.y[parts.train], parts.folds
    for fold in range(len(folds)):
        if not len(folds.held_out_rows(fold)):
            raise UserError(
                f"params.yaml: split.folds is {len(folds)}, but the training rows form fewer "
                "groups than that. Lower it, or check columns.id and split.column."
            )
        if len(np.unique(y[folds.fit_rows(fold)])) < 2:
            raise UserError(
                f'Fold {fold + 1} would learn from rows with only one "{rows.task.target}". '
                "Bring more rows of the other outcomes, or change split in params.yaml."
            )
    if rows.task.name == "binary" and (rarer := int(min(y.sum(), (1 - y).sum()))) < len(folds):
        raise UserError(
            f'Only {rarer} training rows have the rarer outcome of "{rows.task.target}", and each '
            f"of the {len(folds)} folds needs one. Bring more rows, or lower split.folds."
        )
