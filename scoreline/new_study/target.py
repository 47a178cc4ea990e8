"""What kind of outcome the target is, and which of its labels is the event."""

import re

import numpy as np
import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.names import category_key, snake_case
from scoreline.core.schema import Label, TaskName
from scoreline.core.tasks import shape_of
from scoreline.new_study import vocabulary
from scoreline.new_study.survey import Survey, is_date, is_number, is_whole
from scoreline.statistics.metrics import ranking_metric, suited_metric

# Whole numbers with more values than this are a quantity.
_CLASSES = 10
# A count has no top, so its highest value is rare: at most this share of the rows, or this many.
_RARE_SHARE, _RARE_ROWS = 0.02, 3
# A column with more blanks and zeros than this is something other than the time at risk.
_MOST_UNEXPOSED = 0.1


def choose_task(survey: Survey) -> None:
    column = survey.frame[survey.roles.target]
    counts = column.value_counts()
    if is_date(column) or (counts > 0).sum() < 2:
        found = "dates" if is_date(column) else f"only {listing(counts.index) or 'blanks'}"
        raise UserError(
            f'--target: "{column.name}" holds {found}. Name a column of labels or quantities.'
        )
    survey.choose("target.task", *_task(survey, column, counts))
    metric = ranking_metric(None, survey.params.target.task, "select.metric")
    why = "the usual one for the task"
    if survey.params.target.task == "regression" and is_number(column):
        if exposure := _exposure(survey, column):
            survey.choose(
                "target.exposure", exposure, "named like the time at risk; if not, set null"
            )
        suited = suited_metric(column.dropna().to_numpy(), bool(survey.params.target.exposure))
        metric, why = suited, why if suited == metric else "it suits counts and claims"
    survey.choose("select.metric", metric, why)


def _exposure(survey: Survey, outcome: pd.Series) -> str | None:
    """The column of the time at risk, where the outcome is a count or an amount with zeros."""
    if outcome.min() < 0 or not (outcome.min() == 0 or is_whole(outcome)):
        return None
    named = [survey.frame[n] for n in survey.frame if vocabulary.EXPOSURE.fullmatch(n)]
    found = [c.name for c in named if is_number(c) and (c > 0).mean() >= 1 - _MOST_UNEXPOSED]
    roles = survey.roles
    taken = {roles.target, *roles.listed("weight"), *roles.listed("exclude"), *roles.listed("id")}
    return next((str(name) for name in found if name not in taken), None)


def _thins_out(counts: pd.Series) -> bool:
    """Counts start at 0, or are commonest at 1, and fall away to a rare highest value. Ratings and
    codes stop at a value that is still in use, or rise and fall at will."""
    rows = counts.sort_index().to_numpy()
    tail = rows[rows.argmax() :]
    starts = counts.index.min() == 0 or (len(tail) == len(rows) > 4)
    # Within chance: twice the standard error of the difference between two counts.
    falls = len(tail) > 2 and (np.diff(tail) <= 2 * np.sqrt(tail[1:] + tail[:-1])).all()
    return bool(starts and falls and rows[-1] <= max(_RARE_ROWS, _RARE_SHARE * rows.sum()))


def choose_event(survey: Survey) -> None:
    task, column = survey.params.target.task, survey.frame[survey.roles.target]
    if task == "binary":
        counts = column.value_counts()
        _choose_labels(survey, {_label(value): count for value, count in counts.items() if count})
    _choose_adverse(survey, str(column.name), task)


def _label(value: object) -> str:
    return category_key(value) if isinstance(value, float) else str(value)


def _task(survey: Survey, column: pd.Series, counts: pd.Series) -> tuple[TaskName, str]:
    if survey.params.target.positive:
        return "binary", "you named the event"
    if survey.params.target.exposure:
        return "regression", "you named an exposure"
    if len(counts) == 2:
        return "binary", "the target has two labels"
    if is_number(column):
        few = len(counts) <= _CLASSES and shape_of(counts.index.to_numpy()) == "counts"
        if few and (_thins_out(counts) or (column.min() == 0 and _exposure(survey, column))):
            return "regression", "the target looks like a count; if classes, use multiclass"
        if is_whole(column) and len(counts) <= _CLASSES and counts.median() >= 5:
            return "multiclass", f"{len(counts)} whole numbers; if a quantity, use regression"
        return "regression", f"the target is a number with {len(counts):,} values"
    if {_meaning(str(label)) for label in counts.index} == {"event", "none", "unfinished"}:
        return "binary", "the labels say good, bad or not known yet"
    return "multiclass", f"the target has {len(counts):,} labels"


def _meaning(label: str) -> str | None:
    """ "event", "none" or "unfinished", where the label's words say."""
    key, name = category_key(label), snake_case(label)
    if key in vocabulary.YES | vocabulary.NO:
        return "event" if key in vocabulary.YES else "none"
    bad, good = bool(vocabulary.BAD.search(name)), bool(vocabulary.GOOD.search(name))
    if bad != good:
        return "event" if bad != bool(vocabulary.NEGATION.match(name)) else "none"
    return "unfinished" if vocabulary.UNFINISHED.search(name) else None


def _choose_labels(survey: Survey, counts: dict[str, int]) -> None:
    if not survey.params.target.positive:
        events, why = _events(counts, survey.params.target.negative)
        share = sum(counts[label] for label in events) / sum(counts.values())
        survey.choose("target.positive", _written(events), f"{why}; {share:.1%} of rows")
    if len(counts) == 2:
        return
    keys = set(map(category_key, survey.params.target.positive))
    meanings = {_meaning(label) for label in counts if category_key(label) in keys}
    rest = [label for label in counts if category_key(label) not in keys]
    # Beside "Charged Off", neither "Default" nor "Current" means that nothing happened.
    unclear = set() if meanings & {None, "unfinished"} else {*meanings, "unfinished"}
    others = [label for label in rest if _meaning(label) not in unclear] or rest
    aside = [f"{label} ({counts[label]:,} rows)" for label in rest if label not in others]
    why = f"set aside, as neither: {listing(aside)}" if aside else "every other label"
    survey.choose("target.negative", _written(others), why)


def _events(counts: dict[str, int], negative: list[Label]) -> tuple[list[str], str]:
    if keys := set(map(category_key, negative)):
        rest = [label for label in counts if category_key(label) not in keys]
        finished = [label for label in rest if _meaning(label) != "unfinished"]
        return finished or rest, "what is left beside target.negative"
    meanings = {label: _meaning(label) for label in counts}
    events = [label for label in counts if meanings[label] == "event"]
    if any(category_key(label) in vocabulary.YES for label in events):
        # 1 beside 2 is only a code.
        if any(category_key(label) in vocabulary.NO for label in counts):
            return events, "it means yes"
    elif 0 < len(events) < len(counts):
        return events, "it names a bad outcome"
    if len(counts) > 2:
        raise UserError(f"Say which label is the event, with --positive: {listing(counts)}.")
    plain = [label for label in counts if not vocabulary.NEGATION.match(snake_case(label))]
    if len(plain) == 1:
        return plain, "the other label denies it"
    return [min(sorted(counts, reverse=True), key=counts.__getitem__)], "it is the rarer label"


def _written(labels: list[str]) -> Label | list[Label]:
    typed: list[Label] = [
        int(label) if re.fullmatch("0|-?[1-9][0-9]{0,14}", label) else label for label in labels
    ]
    return typed[0] if len(typed) == 1 else typed


def _choose_adverse(survey: Survey, target: str, task: TaskName) -> None:
    if task == "regression":
        adverse = bool(vocabulary.BAD.search(target) or vocabulary.BURDEN.search(target))
        why = f"a high {target} is taken as {'bad' if adverse else 'no harm'} for the person"
    elif task == "binary":
        label = str(next(iter(survey.params.target.positive), ""))
        if category_key(label) in vocabulary.YES | vocabulary.NO:
            adverse = (_meaning(target) == "none") != (category_key(label) in vocabulary.YES)
        else:
            adverse = _meaning(label) != "none"
        why = f"the event is taken as {'bad' if adverse else 'good'} for the person"
    else:
        return
    survey.choose("decision.adverse", adverse, why)
