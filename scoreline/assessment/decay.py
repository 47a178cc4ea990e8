"""Is the model as good on these cases as it was on others?"""

from dataclasses import dataclass, replace

import numpy as np

from scoreline.assessment.checks import Finding, Limit
from scoreline.decision.number_text import figure
from scoreline.model.reference import Quality
from scoreline.statistics.estimates import Estimate, effective_rows
from scoreline.statistics.formulas import chance_above
from scoreline.statistics.metrics import METRICS, Cases, ratio

_FEWEST_OF_EACH, _FEWEST_ROWS = 10, 30
# Metrics that run from 0 to 1 worsen by a difference, and losses by a share of themselves.
_BY_DIFFERENCE = Limit(0.025, 0.05, measure="the shortfall in")
_BY_SHARE = Limit(0.10, 0.25, measure="the excess in", is_share=True)


def decay_limit(metric: str, times: float = 1, can_fail: bool = True) -> Limit:
    limit = _BY_DIFFERENCE if METRICS[metric].direction > 0 else _BY_SHARE
    fail = limit.fail and limit.fail * times if can_fail else None
    measure = f"{limit.measure} {METRICS[metric].label}"
    return replace(limit, watch=limit.watch * times, fail=fail, measure=measure)


def worsening(metric: str, before: float, now: float) -> float:
    """The figure that `decay_limit` bounds. Positive is worse."""
    if METRICS[metric].direction > 0:
        return before - now
    return ratio(now - before, max(before, 1e-9 * now)) if now else 0.0


def worsening_error(metric: str, before: float, error: float) -> float:
    """A standard error in the metric's units, on the scale of `worsening`."""
    return error if METRICS[metric].direction > 0 or not error else ratio(error, before)


@dataclass(frozen=True)
class Standard:
    """The quality that cases are held to."""

    quality: Quality
    # Follows the figure in a sentence, such as "in cross-validation".
    source: str

    def finding(self, cases: Cases, now: Estimate, where: str) -> Finding:
        before, metric = self.quality, self.quality.metric
        if not _enough(metric, cases):
            label = METRICS[metric].label
            return Finding.unmeasured(f"{where}, there are too few outcomes to measure {label}")
        error = np.hypot(before.standard_error, max(now.standard_error, self._usual_error(cases)))
        return Finding(
            worsening(metric, before.value, now.value),
            chance_above((before.value - now.value) * METRICS[metric].direction, error),
            f"{where}, {METRICS[metric].label} is {figure(metric, now.value)} against "
            f"{figure(metric, before.value)} {self.source}",
            ", so the model does measurably worse there",
            error=worsening_error(metric, before.value, error),
        )

    def _usual_error(self, cases: Cases) -> float:
        """A small sample can understate its own spread, so it is given at least the usual one."""
        before = self.quality
        information = effective_rows(cases, cases.y) / before.effective_rows
        if before.metric == "roc_auc":
            rate = cases.mean(cases.y)
            information *= ratio(rate * (1 - rate), before.mean_outcome * (1 - before.mean_outcome))
        return before.standard_error / information**0.5 if information > 0 else np.inf


def as_too_good(finding: Finding) -> Finding:
    """A finding of decay turned round, for cases on which the model does better."""
    meaning = ", so split.column seems to mark easier rows, and the test figure flatters the model"
    return replace(finding, figure=-finding.figure, p_value=1 - finding.p_value, meaning=meaning)


def _enough(metric: str, cases: Cases) -> bool:
    if metric == "roc_auc":
        return min(cases.y.sum(), (1 - cases.y).sum()) >= _FEWEST_OF_EACH
    return len(cases.y) >= _FEWEST_ROWS
