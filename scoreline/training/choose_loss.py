"""Which losses suit an outcome, and which of them an entry may be fitted with."""

import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.schema import Entry, Search, TaskName
from scoreline.core.tasks import skewed
from scoreline.kinds.kind import load_kind
from scoreline.kinds.sample import Sample
from scoreline.statistics.deviance import POWERS, allowed

# A Poisson count's variance is its mean. Short of this multiple, Tweedie's could win only by luck.
_OVERDISPERSED = 1.5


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


def check_loss(entry: Entry, task: TaskName, where: str) -> None:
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
    spaces = entry.space if isinstance(entry, Search) else []
    searched = [
        {key: value}
        for space in spaces
        for key, values in space.items()
        for value in (values if isinstance(values, list) else [values.low])
    ]
    return all(takes(entry.params | point) for point in [{}, *searched])


def _check_outcomes(entry: Entry, y: np.ndarray, where: str) -> None:
    power = POWERS["gamma"] if entry.log_target else POWERS[entry.loss or "squared_error"]
    if power and not allowed(y, power).all():
        asked = "log_target" if entry.log_target else f"the {entry.loss} loss"
        needed = "above 0" if power == POWERS["gamma"] else "of 0 or more"
        raise UserError(f"params.yaml: {where}: {asked} needs outcomes {needed}, not {y.min():g}.")
