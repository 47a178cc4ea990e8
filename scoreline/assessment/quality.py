"""Does the model beat the baseline, and is it as good on these cases as it was on others?"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from scoreline.assessment.checks import ALL_ROWS, Check, Finding, Limit, Scope, Status
from scoreline.core.tasks import Task
from scoreline.decision.make_reference import quality_of
from scoreline.model.reference import Quality
from scoreline.statistics.formulas import chance_above
from scoreline.statistics.intervals import (
    UNDEFINED,
    Z_95,
    Estimate,
    difference,
    effective_rows,
    estimate,
)
from scoreline.statistics.metrics import METRICS, Cases, measure, ratio

Source = Literal["folds", "approved_folds", "all_rows", "all_periods"]
_FEWEST_OF_EACH, _FEWEST_ROWS = 10, 30
# Metrics that run from 0 to 1 worsen by a difference, and losses by a share of themselves.
_BY_DIFFERENCE, _BY_SHARE = Limit(0.025, 0.05), Limit(0.10, 0.25, is_share=True)
# A constant that differs from the baseline by a hair can be measurably better, and is no model.
_LEAST_GAIN = 0.001
# The chance, at most, that the best of the models tried on noise seems to beat the baseline.
_CHANCE_OF_SKILL = 0.05
# Out of fold, two rows each sway the other's prediction. On noise that about doubles the variance
# that an interval for independent rows sees.
_SHARED_LUCK = 2**0.5


@dataclass(frozen=True)
class Skill:
    """A model against the baseline, which predicts the training mean for each unit of exposure.

    A classifier's skill is its AUC, where the baseline's is 0.5. A regression's is the share of
    the baseline's loss that it removes.
    """

    found: Estimate
    limit: Limit
    finding: Finding
    has_rows_enough: bool

    @classmethod
    def of(cls, task: Task, cases: Cases, baseline: np.ndarray | None = None) -> "Skill":
        """`baseline` holds its prediction for each case. Only a regression needs it."""
        facts: dict[str, Any]
        if task.classifies:
            metric, limit = "roc_auc", Limit(0, 0, ideal=0.5, side=-1)
            found = estimate(metric, cases)
            kind, facts = "ranking", {"auc": found}
        else:
            assert baseline is not None
            metric, limit = _loss(task, cases), Limit(0, 0, _LEAST_GAIN, -1, is_share=True)
            guesses = replace(cases, prediction=baseline)
            ours, theirs = measure(metric, cases), measure(metric, guesses)
            gap = difference(metric, cases, guesses)
            found = gap.through(lambda more: -more / theirs) if theirs else UNDEFINED
            kind, facts = "gain", {"metric": metric, "value": ours, "expected": theirs}
        if np.isnan(found.value):
            return cls(found, limit, Finding("one_outcome"), False)
        error = found.standard_error
        chance = chance_above(limit.ideal - found.value, error)
        finding = Finding(kind, facts, figure=found.value, p_value=chance, error=error)
        return cls(found, limit, finding, _enough(metric, cases))

    def check(self) -> Check:
        """On new rows alone, where too few of them decide nothing."""
        finding = self.finding
        if not self.has_rows_enough:
            finding = replace(finding, at_least="not_judged", at_most="not_judged")
        return Check("quality.skill", self.limit, [finding])

    def check_with_folds(self, held_out: "Skill", tried: int) -> Check:
        """Few test rows cannot confirm a sound model, so it fails only if the folds cannot either,
        or if the test rows refute it. The folds chose it as the best of `tried` models, so they
        must show more than the test rows."""
        test, cv, ideal = self.found, held_out.found, self.limit.ideal
        errors = NormalDist().inv_cdf(1 - _CHANCE_OF_SKILL / tried) * _SHARED_LUCK
        status: Status = "fail"
        shown = "refuted" if test.high < ideal - _LEAST_GAIN else "nothing"
        if test.low > ideal:
            status = "pass"
        elif shown != "refuted" and cv.value - (cv.value - cv.low) * errors / Z_95 > ideal:
            status, shown = "watch", "only_folds"
        elif shown == "nothing" and tried > 1:
            shown = "best_of_many"
        finding = replace(self.finding, at_least=status, at_most=status)
        return Check("quality.skill", self.limit, [finding.saying(shown=shown, tried=tried)])


def _loss(task: Task, cases: Cases) -> str:
    """One that the true mean minimises. Squared errors of counts are mostly luck."""
    if task.shape == "any" or cases.prediction.min() <= 0 or cases.y.min() < 0:
        return "rmse"
    if task.shape == "counts":
        return "poisson_deviance"
    return "tweedie_deviance" if task.exposure else "rmse"


def decay_limit(metric: str, times: float = 1, can_fail: bool = True) -> Limit:
    limit = _BY_DIFFERENCE if METRICS[metric].direction > 0 else _BY_SHARE
    fail = limit.fail and limit.fail * times if can_fail else None
    return replace(limit, watch=limit.watch * times, fail=fail)


def shortfall(kind: str, metric: str, value: float, expected: float, error: float) -> Finding:
    """How much worse `value` is than `expected`, as `decay_limit` bounds it.

    `error` is the standard error of their difference, in the metric's own units.
    """
    worse = expected - value
    if METRICS[metric].direction <= 0:
        worse = ratio(value - expected, max(expected, 1e-9 * value)) if value else 0.0
        error = error and ratio(error, expected)
    facts = {"metric": metric, "value": value, "expected": expected}
    return Finding(kind, facts, figure=worse, error=error)


@dataclass(frozen=True)
class Standard:
    """The quality that cases are held to, and the rows on which it was measured."""

    quality: Quality
    source: Source

    @classmethod
    def of(cls, metric: str, cases: Cases, source: Source) -> "Standard | None":
        """None where the cases are too few to measure."""
        quality = quality_of(metric, cases)
        return cls(quality, source) if quality else None

    def finding(self, cases: Cases, now: Estimate, scope: Scope = ALL_ROWS) -> Finding:
        before, metric = self.quality, self.quality.metric
        if not _enough(metric, cases):
            return Finding("few_outcomes", {"metric": metric}, scope)
        error = np.hypot(before.standard_error, max(now.standard_error, self._usual_error(cases)))
        chance = chance_above((before.value - now.value) * METRICS[metric].direction, error)
        found = shortfall("decay", metric, now.value, before.value, error)
        return replace(found.saying(source=self.source), scope=scope, p_value=chance)

    def _usual_error(self, cases: Cases) -> float:
        """A small sample can understate its own spread, so it is given at least the usual one."""
        before = self.quality
        information = effective_rows(cases, cases.y) / before.effective_rows
        if before.metric == "roc_auc":
            rate = cases.mean(cases.y)
            information *= ratio(rate * (1 - rate), before.mean_outcome * (1 - before.mean_outcome))
        return before.standard_error / information**0.5 if information > 0 else np.inf


def overfit_check(train: float, cv: Quality, decay: Finding) -> Check:
    """A forest knows its own rows by heart. That matters only if the test figure falls too."""
    metric, limit = cv.metric, decay_limit(cv.metric)
    # Turned round, so that a loss's gap is a share of the larger: the training loss can be nothing.
    gain = shortfall("overfit", metric, train, cv.value, cv.standard_error)
    finding = replace(
        gain.saying(value=cv.value, expected=train, borne_out=limit.clears(decay)),
        figure=0 - gain.figure,
        p_value=decay.p_value if limit.is_passed_by(decay) else 1,
        at_most="pass" if limit.clears(decay) else "fail",
    )
    return Check("quality.train_gap", decay_limit(metric, 2, can_fail=False), [finding])


def _enough(metric: str, cases: Cases) -> bool:
    if metric == "roc_auc" and cases.prediction.ndim == 1:
        return min(cases.y.sum(), (1 - cases.y).sum()) >= _FEWEST_OF_EACH
    return len(cases.y) >= _FEWEST_ROWS
