"""The task's usual metric with each row's influence on it, for quick paired comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scoreline.core.tasks import Task, over_exposure
from scoreline.kinds.sample import Sample
from scoreline.statistics.estimates import normal_estimate
from scoreline.statistics.intervals import auc_influence
from scoreline.statistics.metrics import DEFAULT_METRIC, METRICS, Cases, measure


@dataclass(frozen=True)
class Quality:
    """A value whose sampling error is the sum of the rows' `influence`."""

    value: float
    influence: np.ndarray

    def bounds(self, groups: np.ndarray | None) -> tuple[float, float]:
        found = normal_estimate(self.value, self.influence, groups)
        return found.low, found.high


def quality(sample: Sample, scores: np.ndarray) -> Quality:
    """AUC, log loss or RMSE. None of them reads a threshold or a cost.

    `scores` are as a model gives them: for one unit of any exposure.
    """
    task, scores = sample.task, over_exposure(scores, sample.exposure)
    cases = Cases(sample.y, task.predict(scores), sample.weight)
    value = measure(DEFAULT_METRIC[task.name], cases)
    if task.name == "binary":
        return Quality(value, auc_influence(cases))
    losses = task.losses(sample.y, scores)
    influence = sample.weight * (losses - cases.mean(losses)) / sample.weight.sum()
    # A square root moves by half the change in its argument, over itself.
    return Quality(value, influence if task.classifies else influence / (2 * value or 1))


def loss(task: Task, before: Quality, after: Quality) -> Quality:
    """How much worse `after` is, on the same rows."""
    sign = METRICS[DEFAULT_METRIC[task.name]].direction
    return Quality(sign * (before.value - after.value), sign * (before.influence - after.influence))


def mean_quality(figures: Sequence[Quality]) -> Quality:
    """The mean of figures over the same rows."""
    influence = np.mean([figure.influence for figure in figures], axis=0)
    return Quality(float(np.mean([figure.value for figure in figures])), influence)
