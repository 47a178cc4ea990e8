"""Check the entries under `models` and `tune` before training, and say which losses suit each."""

from math import prod
from typing import Any

import numpy as np

from scoreline.core import limits
from scoreline.core.errors import UserError, listing
from scoreline.core.inputs import Input, Inputs
from scoreline.core.names import find_column
from scoreline.core.schema import Entry, Params, Range, Search, TaskName
from scoreline.core.tasks import skewed
from scoreline.kinds.encoding import base_levels
from scoreline.kinds.kind import READS_TEXT, Sample, load_kind, readable_by
from scoreline.statistics.metrics import POWERS, allowed, ranking_metric

# A Poisson count's variance is its mean. Short of this multiple, Tweedie's could win only by luck.
_OVERDISPERSED = 1.5


def entry_key(name: str, entry: Entry) -> str:
    return f"{'tune' if isinstance(entry, Search) else 'models'}.{name}"


def check_entry(name: str, entry: Entry, task: TaskName) -> None:
    """What can be known without the data. This imports the kind's library."""
    where = entry_key(name, entry)
    kind = load_kind(entry.kind, f"{where}.kind")
    one_vs_rest = task == "multiclass" and (entry.one_vs_rest or task not in kind.tasks)
    if ("binary" if one_vs_rest else task) not in kind.tasks:
        raise UserError(
            f"params.yaml: {where}.kind: {entry.kind} cannot do {task}, only {listing(kind.tasks)}."
        )
    # A kind that can only do one class at a time is told that there are many.
    told: TaskName = "binary" if one_vs_rest and task in kind.tasks else task
    # A search may try several estimators.
    points = _trial_points(entry)
    tried = {key: value for one in points[:1] for key, value in one.items() if key == "estimator"}
    kind.check(entry.params | tried, told, f"{where}.params")
    _check_loss(entry, task, where)
    if entry.kind == "existing" and (keys := sorted(entry.model_fields_set - {"kind", "params"})):
        raise UserError(
            f"params.yaml: {where}: a model file is not fitted again, so it takes no {keys[0]}. "
            "Put it under models, with only kind and params."
        )
    if entry.impute == "none" and not kind.takes_blanks:
        raise UserError(f"params.yaml: {where}.impute: a {entry.kind} model cannot take blanks.")
    if isinstance(entry, Search):
        _check_search(entry, task, where)
    for point in points:
        kind.check(entry.params | point, told, f"{where}.space")


def _trial_points(entry: Entry) -> list[dict[str, Any]]:
    """Points that between them hold every value that a search tries, or the ends of each range."""
    points = []
    for space in entry.space if isinstance(entry, Search) else []:
        values = {k: [v.low, v.high] if isinstance(v, Range) else v for k, v in space.items()}
        longest = max(map(len, values.values()), default=0)
        points += [{key: v[i % len(v)] for key, v in values.items()} for i in range(longest)]
    return points


def _check_search(search: Search, task: TaskName, where: str) -> None:
    ranking_metric(search.metric, task, f"{where}.metric")
    trials = search.trials
    if search.search == "grid":
        if any(isinstance(v, Range) for space in search.space for v in space.values()):
            raise UserError(
                f"params.yaml: {where}.space: a grid needs lists of values. "
                "For a range with low and high, set search to random or tpe."
            )
        trials = sum(prod(len(v) for v in s.values() if isinstance(v, list)) for s in search.space)
    elif len(search.space) > 1:
        raise UserError(f"params.yaml: {where}.space: only a grid can be a list of spaces.")
    if trials > limits.TRIALS:
        raise UserError(
            f"params.yaml: {where} has {trials:,} trials, past the limit of {limits.TRIALS:,}. "
            "Use search: tpe, with fewer trials."
        )


def _check_texts(entry: Entry, chosen: list[Input], where: str) -> None:
    """A kind that cannot read text passes it over, unless it is named or nothing else is left."""
    read = readable_by(entry.kind, chosen)
    unread = [item.name for item in chosen if item not in read]
    if unread and (entry.columns or not read) and entry.kind != "baseline":
        raise UserError(
            f"params.yaml: {where}: a {entry.kind} model cannot read the text in "
            f"{listing(unread)}. These kinds can: {listing(READS_TEXT)}."
        )


def check_entry_columns(params: Params, inputs: Inputs) -> None:
    """The columns and levels that entries name, against those that the data has."""
    for name, entry in params.candidates.items():
        where = entry_key(name, entry)
        chosen = inputs.chosen(entry.columns, f"{where}.columns")
        _check_texts(entry, chosen, where)
        base_levels(entry, chosen, f"{where}.base")
        if entry.listing_params:
            for column in load_kind(entry.kind).named_columns(entry.params):
                find_column(column, [item.name for item in chosen], f"{where}.params")


def loss_options(entry: Entry, sample: Sample, where: str) -> list[Entry]:
    """The entry under each loss that is worth trying: three at most, the plainest first."""
    y = sample.y
    if sample.task.classifies:
        return [entry]
    if entry.log_target is not None or entry.loss is not None:
        _check_outcomes(entry, y, where)
        return [entry]
    if entry.kind == "baseline" or y.min() < 0 or not (skewed(y) or sample.task.exposure):
        return [entry]
    logged = [{"log_target": True}] if y.min() > 0 else []
    others: list[dict] = logged
    if _takes_deviance(entry):
        others = [{"loss": "poisson"}, {"loss": "tweedie"}]
        if sample.task.shape == "positive":
            others = [*logged, {"loss": "gamma"}]
        elif sample.task.shape == "counts" and y.var() < _OVERDISPERSED * y.mean():
            others = [{"loss": "poisson"}]
    return [entry, *(entry.model_copy(update=option) for option in others)]


def _check_loss(entry: Entry, task: TaskName, where: str) -> None:
    """What can be known without the data."""
    if entry.loss is None:
        return
    if task != "regression":
        raise UserError(f"params.yaml: {where}.loss is for regression only.")
    if POWERS[entry.loss] and entry.log_target:
        raise UserError(f"params.yaml: {where}: set only one of loss and log_target.")
    if POWERS[entry.loss] and not _takes_deviance(entry):
        raise UserError(
            f"params.yaml: {where}.loss: {entry.loss} needs the kind linear or words (with no "
            "params but alpha, and a penalty of ridge or none), or glassbox, boosting or mlp (with "
            "no objective or loss of their own under params)."
        )


def _takes_deviance(entry: Entry) -> bool:
    takes = load_kind(entry.kind).takes_deviance
    return all(takes(entry.params | point) for point in [{}, *_trial_points(entry)])


def _check_outcomes(entry: Entry, y: np.ndarray, where: str) -> None:
    power = POWERS["gamma"] if entry.log_target else POWERS[entry.loss or "squared_error"]
    if power and not allowed(y, power).all():
        asked = "log_target" if entry.log_target else f"the {entry.loss} loss"
        needed = "above 0" if power == POWERS["gamma"] else "of 0 or more"
        raise UserError(f"params.yaml: {where}: {asked} needs outcomes {needed}, not {y.min():g}.")
