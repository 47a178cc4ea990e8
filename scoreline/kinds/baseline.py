"""The same prediction for every case: the event rate, the class shares or the mean."""

from typing import Any

from scoreline.core.errors import unknown
from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.kind import Fit, Kind, Sample
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Part


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    return Fit(Part(columns=[], form=Additive(intercept=sample.prior_scores())))


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    for name in params:
        raise unknown(f"params.yaml: {where}.{name}", name, [], "parameter")


KIND = Kind(fit, check, monotone=True)
