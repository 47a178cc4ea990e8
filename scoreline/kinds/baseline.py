"""The same prediction for every case: the event rate, the class shares or the mean."""

from typing import Any

from scoreline.core.schema import Entry, TaskName
from scoreline.kinds.kind import Fit, Kind, Sample, refuse_unknown
from scoreline.model.forms.additive import Additive
from scoreline.model.model import Part


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    return Fit(Part(columns=[], form=Additive(intercept=sample.prior_scores())))


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    refuse_unknown(params, [], where)


KIND = Kind(fit, check, monotone=True)
