"""The rows that `monitor` judges: all of a file's, or an even sample of a huge one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from scoreline.assessment.checks import Finding
from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import Values
from scoreline.core.names import category_key, snake_case
from scoreline.core.schema import Source
from scoreline.core.tasks import over_exposure
from scoreline.features.related.tables import TableFile
from scoreline.model.file import ModelFile
from scoreline.reading.rules import ColumnRule, ColumnType, match_columns
from scoreline.scoring.batches import featurized_batches, joined
from scoreline.scoring.scorer import Scorer, checked_scores
from scoreline.splitting.group_folds import codes_of
from scoreline.splitting.outcomes import censoring_weights, outcomes, weights, with_follow_up
from scoreline.splitting.rows import GROUP, OUTCOME, ROW, WEIGHT, Rows
from scoreline.statistics import formulas
from scoreline.statistics.intervals import independent_rows
from scoreline.statistics.metrics import Cases

# Declined cases lack outcomes once they have one under this share as often as approved cases do.
_SELDOM = 0.8
# Overrides make up less than this share of the usual declines. More than that is drift.
_OVERRIDES = 0.25
_CHANCE = 0.01
NO_PERIODS = "none"
# Bounds memory. Even the fewest rows tell a share to within a point.
_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**24, 20_000, 500_000


def lacks_declined(file: ModelFile, cases: Cases) -> bool:
    """Whether these decided cases are only the booked ones, but for a few overrides."""
    reference, policy = file.reference, file.policy
    if reference.score.flagged is None or np.isnan(cases.y).all():
        return False
    usual = min(share if policy.adverse else 1 - share for share in reference.score.flagged)
    sides = [(usual, cases.chosen == policy.adverse)]
    # Many referred cases are booked in the end, and would hide that the declined are not.
    sides.append((reference.score.worst_band or 0, policy.in_worst_band(cases)))
    sizes = reference.independent_rows, _rows(cases)
    return any(_below(share, cases.mean(rows), _OVERRIDES, *sizes) for share, rows in sides)


def approved_only(file: ModelFile, cases: Cases) -> bool:
    """Whether only approved cases can be back-tested, since a declined case has no outcome.

    They have a narrower range of scores than all applicants, so even a sound model ranks them less
    well, and they must be held against the training rows that the policy approves. False where
    outcomes do not depend on the decision, as for a model not yet in use.
    """
    approved, known = cases.chosen != file.policy.adverse, ~np.isnan(cases.y)
    if file.policy.rule is None or not (approved & known).any():
        return False
    if (lacks := lacks_declined(file, cases)) or approved.all():
        return lacks
    booked = cases.take(approved)
    usual, worst = booked.mean(known[approved]), file.policy.in_worst_band(cases)
    sides = ((cases.take(rows), known[rows]) for rows in (~approved, worst) if rows.any())
    return not known[~approved].any() or any(
        _below(usual, own.mean(has), _SELDOM, _rows(booked), _rows(own)) for own, has in sides
    )


def _rows(cases: Cases) -> float:
    return independent_rows(cases.weight, cases.groups)


def _below(usual: float, found: float, part: float, before: float, now: float) -> bool:
    return bool(found < part * usual and formulas.same_share(usual, found, before, now) < _CHANCE)


@dataclass(frozen=True)
class Watched:
    # In the whole file.
    rows: int
    # The rest is of the rows judged. An outcome that is not known is NaN.
    frame: pd.DataFrame
    cases: Cases
    # The column that dates them, if the file has one.
    time: str | None
    notes: list[Finding]
    # Every case that has an outcome, where some of those were left out of `cases`.
    booked: Cases | None = None


def read_watched(
    file: ModelFile,
    source: Source,
    by: str | None,
    history: Path | None,
    related: Mapping[str, TableFile] | None = None,
) -> Watched:
    time, owners = file.time, list(file.ids)
    if by == NO_PERIODS:
        by = time = None
    if by is not None:
        file, time = _reading_also(file, by, "date")
    if file.group is not None:
        file, group = _reading_also(file, file.group, "text")
        owners.append(group)
    scorer, target = Scorer(file), file.task.target
    also = [name for name in (target, time, file.weight, *owners) if name]
    timed_by = sorted(file.duration.sources(filter(None, [file.task.duration])))
    skipped: list[str] = []
    wanted = also + timed_by
    batches = featurized_batches(scorer, source, history, wanted, skipped=skipped, related=related)
    rows, frame = _sampled(batches)
    if not rows:
        raise UserError(f"{source.path} has no rows, so there is nothing to monitor.")
    if by is not None and time not in frame:
        raise UserError(f'--by: {source.path} has no column "{by}".')
    notes = [Finding("skipped", {"message": one}) for one in skipped] + _notes(file, frame, rows)
    frame = _exposed(frame, file.task.exposure, source, notes)
    weight = weights(frame[[name for name in (ROW, file.weight) if name in frame]])
    if not weight.any():
        raise UserError(f'{source.path}, column "{file.weight}": every weight is 0.')
    if not weight.all():
        notes.append(Finding("zero_weight", {"rows": np.sum(weight == 0)}))
        frame, weight = frame[weight > 0].reset_index(drop=True), weight[weight > 0]
    y = np.full(len(frame), np.nan)
    if target in frame:
        y = _outcomes(file, frame[target], source)
    if timed_by and target in frame:
        if lacking := [name for name in timed_by if name not in frame]:
            raise UserError(
                f"{source.path} has outcomes, but lacks {listing(lacking)}. The model needs each "
                "case's duration to judge them."
            )
        frame = file.duration.apply(frame)
        y[frame[file.task.duration].isna()] = np.nan
    scores = checked_scores(file, Values.of(frame, file.champion.inputs))
    prediction = file.task.predict(over_exposure(scores, file.task.exposures(frame)))
    cases = Cases(y, prediction, weight, groups=_groups(frame, owners))
    notes += _outcome_notes(frame.get(target), y)
    time = time if time in frame and frame[time].notna().any() else None
    watched = Watched(rows, frame, file.policy.decided(cases, frame), time, notes)
    return _without_referrals(file, watched)


def _without_referrals(file: ModelFile, watched: Watched) -> Watched:
    """A file of booked cases is held against the approved training rows, so the referred cases
    that were booked too would look like drift."""
    approved = watched.cases.chosen != file.policy.adverse
    is_mixed = file.policy.actions and approved.any() and not approved.all()
    if not (is_mixed and lacks_declined(file, watched.cases)):
        return watched
    note = Finding("referred", {"rows": np.sum(~approved)})
    return replace(
        watched,
        frame=watched.frame[approved].reset_index(drop=True),
        cases=watched.cases.take(approved),
        notes=[*watched.notes, note],
        booked=watched.cases.take(~np.isnan(watched.cases.y)),
    )


def _exposed(
    frame: pd.DataFrame, name: str | None, source: Source, notes: list[Finding]
) -> pd.DataFrame:
    """The rows that were at risk for some time, as in training."""
    if name is None or (kept := frame[name] > 0).all():
        return frame
    if not kept.any():
        raise UserError(f'{source.path}, column "{name}": no row has an exposure above 0.')
    notes.append(Finding("no_exposure", {"rows": np.sum(~kept), "column": name}))
    return frame[kept].reset_index(drop=True)


def _reading_also(file: ModelFile, written: str, kind: ColumnType) -> tuple[ModelFile, str]:
    """The model file with a rule to read one more column, and that column's name."""
    reading = file.reading
    found = match_columns(tuple(reading.headers.items()), (written,))
    name = next(iter(found), snake_case(written))
    if name in [rule.name for rule in reading.columns] + file.features.names:
        return file, name
    rule = ColumnRule(name=name, header=reading.headers.get(name, written), type=kind)
    changes = {
        "columns": [*reading.columns, rule],
        "headers": reading.headers | {name: rule.header},
    }
    return file.model_copy(update={"reading": reading.model_copy(update=changes)}), name


def _sampled(batches: Iterator[pd.DataFrame]) -> tuple[int, pd.DataFrame]:
    """Each row draws a lot, and those with the lowest lots are kept, in order."""
    random, rows, bound = np.random.default_rng(0), 0, 1.0
    frames: list[pd.DataFrame] = []
    with tqdm(desc="Reading", unit=" rows", unit_scale=True, delay=2, leave=False) as bar:
        for batch in batches:
            most = int(np.clip(_MOST_CELLS // (batch.shape[1] + 2), _FEWEST_ROWS, _MOST_ROWS))
            numbers, lots = rows + 1 + np.arange(len(batch)), random.random(len(batch))
            own = pd.DataFrame({ROW: numbers, "_lot": lots}, index=batch.index)
            frames.append(pd.concat([batch, own], axis=1)[lots < bound])
            rows += len(batch)
            if sum(map(len, frames)) > 1.5 * most:
                frames = [_lowest(frames, most)]
                bound = frames[0]["_lot"].max()
            bar.update(len(batch))
    return rows, _lowest(frames, most)


def _lowest(frames: list[pd.DataFrame], most: int) -> pd.DataFrame:
    frame = joined(iter(frames))
    if len(frame) <= most:
        return frame
    return frame.iloc[np.sort(np.argsort(frame["_lot"].to_numpy())[:most])].reset_index(drop=True)


def _groups(frame: pd.DataFrame, owners: list[str]) -> np.ndarray | None:
    """By the finest id that repeats: of a customer and a visit's number, the customer."""
    codings = [codes_of(frame[[name]]) for name in owners if name in frame]
    repeating = [codes for codes in codings if np.bincount(codes).max() > 1]
    return max(repeating, key=lambda codes: len(np.unique(codes)), default=None)


def _notes(file: ModelFile, frame: pd.DataFrame, rows: int) -> list[Finding]:
    notes = [Finding("sampled", {"rows": rows, "used": len(frame)})] if len(frame) < rows else []
    if file.weight is not None and file.weight not in frame:
        notes.append(Finding("no_weights", {"column": file.weight}))
    if file.population_rate:
        notes.append(Finding("population", {"expected": file.population_rate}))
    return notes


def _outcomes(file: ModelFile, column: pd.Series, source: Source) -> np.ndarray:
    """A new label may mean "not finished". Where a class is missing too, it may be that class."""
    task, y = file.task, outcomes(column, file.task)
    missing = [labels[0] for k, labels in enumerate(task.labels) if k not in y]
    rules = [rule for rule in file.reading.columns if rule.name == task.target]
    seen = {category_key(label) for rule in rules for label in rule.labels}
    others = column[np.isnan(y)].dropna().unique()
    new = sorted(str(label) for label in others if category_key(label) not in seen)
    if missing and new:
        known = listing(label for labels in task.labels for label in labels)
        raise UserError(
            f'{source.path}, column "{task.target}": the model knows the outcomes {known}, but '
            f"found {listing(new)}, and no row with {listing(missing)}. Write each outcome as in "
            "training, and leave it blank where a case has none."
        )
    return y


def _outcome_notes(column: pd.Series | None, y: np.ndarray) -> list[Finding]:
    if column is None:
        return [Finding("no_target")]
    blank = column.isna().to_numpy()
    other = np.isnan(y) & ~blank
    notes = [Finding("blank_outcomes", {"rows": blank.sum()})] if blank.any() else []
    if other.any():
        facts = {"rows": other.sum(), "labels": sorted(column[other].unique())}
        notes.append(Finding("open_outcomes", facts))
    return [*notes, Finding("only_drift")] if np.isnan(y).all() else notes


def judged_by_age(file: ModelFile, watched: Watched, rows: np.ndarray) -> tuple[Watched, Rows]:
    """For a model with horizons. Of the `rows` that have an outcome at any age, only those that are
    old enough keep one, with censoring weights. All of them come back too, with their follow-up."""
    cases, task = watched.cases.take(rows), file.task
    own = {OUTCOME: cases.y, WEIGHT: cases.weight}
    own |= {} if cases.groups is None else {GROUP: cases.groups}
    frame = watched.frame[rows].assign(**own)
    known = with_follow_up(Rows(frame, task), frame[task.target], str(task.duration), task.horizons)
    censored = censoring_weights(known, watched.time)
    y, weight = np.full(len(rows), np.nan), watched.cases.weight.copy()
    y[rows] = np.where(censored > 0, known.y, np.nan)
    weight[rows] = np.where(censored > 0, censored, cases.weight)
    young = [Finding("young", {"rows": np.sum(censored == 0)})] if not censored.all() else []
    judged = replace(watched.cases, y=y, weight=weight)
    return replace(watched, cases=judged, notes=[*watched.notes, *young], booked=None), known
