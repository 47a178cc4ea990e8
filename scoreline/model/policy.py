"""What is done with a score: the cut-off, the grades, and a regression's interval."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from scoreline.core.column_arrays import Columns
from scoreline.core.stored import Stored
from scoreline.core.stored_arrays import Floats, require
from scoreline.features.features import Features
from scoreline.statistics.metrics import Cases

COST_FN, COST_FP = "_cost_fn", "_cost_fp"
# A leaf's probability can equal a cut-off exactly. It must be this far above to count as above,
# so that rounding in another engine cannot change a decision.
TIE = 1e-9

Rule = Literal["cost", "per_case", "fixed", "flagged", "precision", "recall", "points"]


def break_even(cost_fn: np.ndarray | float, cost_fp: np.ndarray | float) -> np.ndarray:
    """The probability above which flagging costs less than not; 1 where nothing is at stake."""
    total = np.asarray(cost_fn + cost_fp, dtype=float)
    return np.divide(cost_fp, total, out=np.ones(total.shape), where=total > 0)


def above(probability: np.ndarray, threshold: np.ndarray | float) -> np.ndarray:
    return probability > threshold + TIE


class Costs(Stored):
    """Of a missed event and of a false alarm: the numbers, or the typical values of SQL costs."""

    fn: float = Field(1.0, ge=0)
    fp: float = Field(1.0, ge=0)
    # Computes COST_FN, COST_FP or both from the featurized columns.
    per_case: Features = Features()

    def of(self, frame: Columns) -> tuple[np.ndarray | float, np.ndarray | float]:
        """Each row's two costs. A blank one is the typical one, and a negative one is zero."""
        if not self.per_case.features:
            return self.fn, self.fp
        computed = self.per_case.apply(pd.DataFrame(frame))
        fn, fp = (
            computed[name].fillna(typical).clip(lower=0).to_numpy() if name in computed else typical
            for name, typical in ((COST_FN, self.fn), (COST_FP, self.fp))
        )
        return fn, fp

    def priced(self, cases: Cases, frame: pd.DataFrame) -> Cases:
        cost_fn, cost_fp = self.of(frame)
        return replace(cases, cost_fn=cost_fn, cost_fp=cost_fp)


class Grades(Stored):
    """From the lowest probability to the highest. A grade holds those up to its edge."""

    names: list[str] = Field(min_length=1)
    edges: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.edges.shape == (len(self.names) - 1,), "one edge between two grades")
        return self

    def of(self, probability: np.ndarray) -> np.ndarray:
        """Positions in `names`."""
        return (self.edges + TIE).searchsorted(probability)


class Interval(Stored):
    """What to add to a prediction for its bounds: linear between the knots, flat past them."""

    coverage: float
    knots: Floats
    lower: Floats
    upper: Floats

    @model_validator(mode="after")
    def _check(self) -> Self:
        shapes = {self.knots.shape, self.lower.shape, self.upper.shape, (self.knots.size,)}
        require(len(shapes) == 1 and self.knots.size, "one pair of offsets a knot")
        return self

    def of(self, prediction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (
            prediction + np.interp(prediction, self.knots, self.lower),
            prediction + np.interp(prediction, self.knots, self.upper),
        )


class Policy(Stored):
    action: str
    adverse: bool
    # Binary tasks. With the rule `per_case`, `threshold` is only that of the typical costs.
    rule: Rule | None = None
    threshold: float = 0.5
    costs: Costs = Costs()
    grades: Grades | None = None
    # Regression.
    interval: Interval | None = None

    def flagged(self, probability: np.ndarray, frame: Columns) -> np.ndarray:
        """`frame` holds the same rows, featurized."""
        per_case = self.rule == "per_case"
        return above(probability, break_even(*self.costs.of(frame)) if per_case else self.threshold)

    def decided(self, cases: Cases, frame: pd.DataFrame) -> Cases:
        """The cases with their costs and decisions. Other tasks have none, and come back as is."""
        if self.rule is None:
            return cases
        flagged = self.flagged(cases.prediction, frame)
        return replace(self.costs.priced(cases, frame), flagged=flagged)
