"""The rows that one fit may learn from."""

from dataclasses import dataclass, replace

import numpy as np

from scoreline.core.inputs import Input, Values
from scoreline.core.tasks import Task, logit
from scoreline.model.model import SMALLEST_PROBABILITY
from scoreline.splitting.group_folds import deal_folds, strata_of
from scoreline.splitting.rows import Rows

# The name of the input that `clock.with_clock` adds. No column of a user starts with an underscore.
CLOCK = "_clock"
_MEAN_FOLDS = 5


@dataclass(frozen=True)
class Sample:
    """`y`, `weight`, `groups`, `exposure` and `times` have shape (rows,)."""

    task: Task
    inputs: list[Input]
    values: Values
    y: np.ndarray
    # Scaled to a mean of 1, so that penalties and minimum sizes keep their meaning.
    weight: np.ndarray
    groups: np.ndarray | None = None
    in_time_order: bool = False
    # A kind never sees one: it is given `per_unit`.
    exposure: np.ndarray | None = None
    # Above 0, the fit is of the logarithm of the mean, by the deviance of this Tweedie power.
    power: float = 0.0
    # When each row happened, where a number is to be predicted for later rows.
    times: np.ndarray | None = None
    # Whether params ask for leaves of fewer than five people, so that none is merged.
    may_hold_rows: bool = False
    # Whether these are a fold's rows, whose model is measured and never stored.
    is_fold: bool = False

    @classmethod
    def of(cls, rows: Rows, inputs: list[Input], in_time_order: bool = False) -> "Sample":
        values, weight = Values.of(rows.frame, inputs), rows.weight / rows.weight.mean()
        exposure = rows.task.exposures(rows.frame)
        known = (rows.groups, in_time_order, exposure)
        return cls(rows.task, inputs, values, rows.y, weight, *known, times=rows.times)

    def __len__(self) -> int:
        return len(self.y)

    def prior_scores(self) -> np.ndarray:
        """The best constant score, of shape (outputs,): the mean or its logarithm, the event's
        log-odds, or the logarithm of each class's share."""
        mean = np.average(self.task.targets(self.y), axis=0, weights=self.weight)
        if not self.task.classifies:
            return np.log(mean) if self.power else mean
        shares = mean.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        return logit(shares) if self.task.name == "binary" else np.log(shares)

    @property
    def sample_weight(self) -> np.ndarray | None:
        """None where rows count alike: scikit-learn then draws the same bootstraps as usual."""
        return None if (self.weight == 1).all() else self.weight

    def take(self, rows: np.ndarray) -> "Sample":
        weight = self.weight[rows]
        return replace(
            self,
            values=self.values.take(rows),
            y=self.y[rows],
            weight=weight / weight.mean(),
            groups=None if self.groups is None else self.groups[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
            times=None if self.times is None else self.times[rows],
        )

    def per_unit(self) -> "Sample":
        """Rates, weighted by exposure. Under Poisson's loss that is exactly an offset."""
        if self.exposure is None:
            return self
        weight = self.weight * self.exposure
        return replace(self, y=self.y / self.exposure, weight=weight / weight.mean(), exposure=None)

    def mean_folds(self) -> np.ndarray:
        """The inner folds in which a row's mean outcome or word score is learned from others."""
        return self.inner_folds(_MEAN_FOLDS, seed=0)

    def inner_folds(self, count: int, seed: int) -> np.ndarray:
        """A number below `count` for each row, to choose a stopping round inside this fit.

        Groups stay whole. In time order, fold 0 is the latest rows.
        """
        if self.in_time_order:
            return np.arange(len(self))[::-1] * count // len(self)
        strata = strata_of(self.y, self.task)
        enough = self.groups is not None and len(np.unique(self.groups)) >= count
        return deal_folds(strata, self.groups if enough else None, count, seed)
