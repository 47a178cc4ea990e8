"""What kind of outcome the target is, and which of its labels is the event."""

import re

import pandas as pd

from scoreline.core.errors import UserError, listing
from scoreline.core.names import category_key, snake_case
from scoreline.core.schema import Label, TaskName
from scoreline.new_study import vocabulary
from scoreline.new_study.survey import Survey, is_date, is_number, is_whole
from scoreline.statistics.metrics import ranking_metric

# Whole numbers with more values than this are a quantity.
_CLASSES = 10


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
    survey.choose("select.metric", metric, "the usual one for the task")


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
    if len(counts) == 2:
        return "binary", "the target has two labels"
    if is_number(column):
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
