"""A linear model of each text's word score and of the other inputs.

`params` are those of `logistic`, or for a number those of `linear`.
"""

from typing import Any

from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.kind import Fit, Kind, Sample
from scoreline.kinds.linear import KIND as LINEAR
from scoreline.kinds.logistic import KIND as LOGISTIC


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    # A text's length has a long tail, as many of the amounts beside it have.
    ranked = entry.model_copy(update={"scale": entry.scale or "rank"})
    return (LOGISTIC if sample.task.classifies else LINEAR).fit(sample, ranked, seed)


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    (LINEAR if task == "regression" else LOGISTIC).check(params, task, where)


KIND = Kind(fit, check, monotone=True, takes_deviance=LINEAR.takes_deviance)
