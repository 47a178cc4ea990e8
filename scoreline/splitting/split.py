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
from scoreline.features.outcome import WINDOW_OPEN
from scoreline.features.spans import DAY, Span
from scoreline.splitting.declined import Applicants, declined_rows
from scoreline.splitting.follow_up import (
    at_first_horizon,
    follow_up_note,
    testing_matured,
    with_follow_up,
)
from scoreline.splitting.group_folds import codes_of, join_groups
from scoreline.splitting.look_alikes import MATERIAL, look_alikes
from scoreline.splitting.outcomes import find_task, outcomes, population_factors, weights
from scoreline.splitting.people import is_copied, people_of, ties_most
from scoreline.splitting.roles import Roles
from scoreline.splitting.rows import FOLLOW_UP, GROUP, OUTCOME, ROW, TIME, WEIGHT, Folds, Rows
from scoreline.splitting.split_methods import METHODS, Parts, marked_as_test

_FEWEST_TRAINING_ROWS = 20
# Sets of columns, each with a code a row that is equal for rows that look alike in them.
_Links = list[tuple[list[str], np.ndarray]]


class LookAlikeError(UserError):
    """A split by time would test on rows whose outcomes training has seen."""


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
    set_aside: dict[str, int] = {}
    rows, declined = _study_rows(frame, roles, set_aside)
    groups, links = _groups(rows.frame, roles, made)
    if groups is not None:
        rows = Rows(rows.frame.assign(**{GROUP: groups}), rows.task)
    parts = METHODS[params.split.method](rows, testing_matured(rows, roles))
    if params.split.method == "time":
        _refuse_recalled(rows, parts, links)
    if parts.other_side:
        set_aside["person_on_other_side"] = parts.other_side
    if in_gap := len(rows) - len(parts.train) - len(parts.test) - parts.other_side:
        set_aside["in_time_gap"] = in_gap
    young = None
    if rows.task.horizons:
        rows, parts, young = at_first_horizon(rows, parts, roles)
    _check_parts(rows, parts)
    if declined is not None:
        declined = _teaching(rows, declined, parts, roles, made, parts.folds.look_back)
        unused = set_aside.pop("declined") - len(declined)
        set_aside |= {"declined_inferred": len(declined), "declined_unused": unused}
    if params.target.population_rate is not None:
        rows = _at_population_rate(rows, parts.train, params.target.population_rate)
    if not rows.task.classifies:
        rows = Rows(
            rows.frame, rows.task.model_copy(update={"shape": shape_of(rows.y[parts.train])})
        )
    if parts.folds.look_back:
        rows = _with_times(rows, roles)
    train, test = rows.take(parts.train), rows.take(parts.test).frame
    account = {"set_aside": set_aside, "train": len(train), "test": len(test)}
    # With a population rate, a row's weight tells its outcome.
    hidden = [name for name in (OUTCOME, WEIGHT, *FOLLOW_UP) if name in test]
    inputs, notes = test.drop(columns=hidden), list(_notes(rows, parts, roles, links))
    if declined is not None:
        notes.append(
            f"Declined rows: {len(declined):,} teach the models, and {unused:,} do not. "
            "None counts in a figure."
        )
    if young is not None:
        account["young"] = len(young)
        notes.append(follow_up_note(rows, young))
    return Divided(
        rows.task, train.frame, inputs, test[hidden], parts.folds, account, notes, declined, young
    )


def all_rows(
    frame: pd.DataFrame, params: Params, made: Collection[str], in_time_order: bool
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """For a fit that is never tested: every row with an outcome, and the declined that teach."""
    roles = Roles(params, frame.columns.tolist())
    rows, declined = _study_rows(frame, roles, {})
    if in_time_order:
        rows = rows.take(np.argsort(_times(rows.frame, roles).to_numpy(), kind="stable"))
        rows = _with_times(rows, roles)
    if (groups := _groups(rows.frame, roles, made)[0]) is not None:
        rows = Rows(rows.frame.assign(**{GROUP: groups}), rows.task)
    every = np.arange(len(rows))
    if params.target.population_rate is not None:
        rows = _at_population_rate(rows, every, params.target.population_rate)
    if declined is not None:
        parts = Parts(every, every[:0], Folds(np.empty((len(rows), 0))))
        declined = _teaching(rows, declined, parts, roles, made, in_time_order)
    return rows.frame, declined


def _with_times(rows: Rows, roles: Roles) -> Rows:
    """Models follow the trend of a number only. An event rate that has lately fallen is too often
    one whose events are still to come."""
    if rows.task.classifies:
        return rows
    return Rows(rows.frame.assign(**{TIME: as_number(_times(rows.frame, roles))}), rows.task)


def _teaching(
    rows: Rows,
    declined: pd.DataFrame,
    parts: Parts,
    roles: Roles,
    made: Collection[str],
    in_time_order: bool,
) -> pd.DataFrame:
    both = pd.concat([rows.frame[declined.columns], declined], ignore_index=True)
    times = as_number(_times(both, roles)) if in_time_order else None
    applicants = Applicants(
        len(rows), both[WEIGHT].to_numpy(), _groups(both, roles, made)[0], times
    )
    return applicants.teaching(declined, parts.train, parts.test, parts.folds)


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
    split = params.split.model_copy(update={"gap": -(-length // DAY) if has_dates else length})
    return Roles(params.model_copy(update={"split": split}), roles.columns)


def _study_rows(
    frame: pd.DataFrame, roles: Roles, set_aside: dict[str, int]
) -> tuple[Rows, pd.DataFrame | None]:
    """The rows that the study is about, and the declined ones. Each row that is not among the
    former is counted under its first reason."""
    params, kept = roles.params, np.ones(len(frame), dtype=bool)

    def keep(reason: str, wanted: Any) -> None:
        if lost := int((kept & ~np.asarray(wanted)).sum()):
            set_aside[reason] = lost
        kept[:] &= np.asarray(wanted)

    if params.split.where is not None:
        from scoreline.features.features import evaluate

        keep("filtered_out", evaluate(params.split.where, frame, "split.where") == 1)
        if not kept.any():
            raise UserError("params.yaml: split.where is true for no row.")
    declined = None
    if params.target.rejected is not None:
        declined = declined_rows(frame, kept, roles)
        keep("declined", ~frame[ROW].isin(declined[ROW]))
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
    if exposure := roles.exposure:
        if frame[exposure].dtype != float:
            raise UserError(f'params.yaml: target.exposure: "{exposure}" is not a number column.')
        task = task.model_copy(update={"exposure": exposure})
        keep("no_exposure", frame[exposure] > 0)
    if duration := roles.duration:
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
    return found, declined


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


def _groups(
    frame: pd.DataFrame, roles: Roles, made: Collection[str]
) -> tuple[np.ndarray | None, _Links]:
    """Each row's group, and the look-alikes among the groups. `random` lets a group part, yet
    intervals must still treat a person's rows as one."""
    method, people = roles.params.split.method, people_of(frame, roles)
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
    return groups, links


def _is_overruled(codes: np.ndarray, frame: pd.DataFrame, roles: Roles) -> bool:
    """Where the user's own test is of things met in training, such as one mix of concrete at
    another age, the folds should be too. A copied outcome would only be learned by heart."""
    if roles.params.split.method != "column":
        return False
    in_test = marked_as_test(frame[roles.split_column])
    met = np.isin(codes[in_test], codes[~in_test]).sum() > MATERIAL * in_test.sum()
    return bool(met) and not is_copied(frame[OUTCOME].to_numpy()[~in_test], codes[~in_test])


def _refuse_recalled(rows: Rows, parts: Parts, links: _Links) -> None:
    """No row is dropped for looking like another, so only the user can settle this."""
    for columns, codes in links:
        met = np.isin(codes[parts.test], codes[parts.train]).sum()
        if met > MATERIAL * len(parts.test) and is_copied(rows.y[parts.train], codes[parts.train]):
            raise LookAlikeError(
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


def _at_population_rate(rows: Rows, train: np.ndarray, rate: float) -> Rows:
    if rows.task.name != "binary":
        raise UserError("params.yaml: target.population_rate is for binary tasks only.")
    factors = population_factors(rows.y[train], rows.weight[train], rate)
    return Rows(rows.frame.assign(**{WEIGHT: rows.weight * factors[rows.y.astype(int)]}), rows.task)
