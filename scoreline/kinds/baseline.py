"""The same prediction for every case: the event rate, the class shares or the mean."""

from typing import Any

import numpy as np

from scoreline.core.errors import unknown
from scoreline.core.schema import Entry, TaskName
from scoreline.core.tasks import logit
from scoreline.kinds.kind import Fit, Kind
from scoreline.kinds.sample import Sample
from scoreline.model.forms.additive import Additive
from scoreline.model.model import SMALLEST_PROBABILITY, Part


def prior_scores(sample: Sample) -> np.ndarray:
    """The best constant score, by output."""
    mean = np.average(sample.task.targets(sample.y), axis=0, weights=sample.weight)
    if not sample.task.classifies:
        return mean
    shares = mean.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
    return logit(shares) if sample.task.name == "binary" else np.log(shares)


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    return Fit(Part(columns=[], form=Additive(intercept=prior_scores(sample))))


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    for name in params:
        raise unknown(f"params.yaml: {where}.{name}", name, [], "parameter")


KIND = Kind(fit, check, monotone=True)
