"""Is the mean prediction right, in all or in one grade, group or period?"""

from dataclasses import replace

import numpy as np

from scoreline.assessment.checks import Finding, Limit
from scoreline.assessment.evidence import Level, Measured
from scoreline.assessment.phrases import Terms
from scoreline.decision.make_reference import quantile_edges
from scoreline.decision.number_text import amount, rate
from scoreline.model.reference import range_of
from scoreline.statistics import formulas
from scoreline.statistics.estimates import Estimate, effective_rows, mean_estimate, share_estimate
from scoreline.statistics.metrics import Cases, measure, ratio

# Parts of some cases that are judged apart: one class, or a band of the prediction.

_ROWS_A_BAND, _MOST_BANDS = 30, 10


def one_class(cases: Cases, label: int) -> Cases:
    """Multiclass cases as binary ones: this class against the rest."""
    inside = (cases.y == label).astype(float)
    return Cases(inside, cases.prediction[:, label], cases.weight, groups=cases.groups)


def bands(cases: Cases) -> list[Cases]:
    """The points of a calibration curve: of about equal size, from the lowest prediction up."""
    count = int(np.clip(len(cases.y) // _ROWS_A_BAND, 2, _MOST_BANDS))
    places = range_of(quantile_edges(cases.prediction, count), cases.prediction)
    return [cases.take(places == place) for place in np.unique(places)]


# Is the mean prediction right, in all or in one grade, group or period?

# Observed less predicted: as a share of the predicted rate, or of a regression's RMSE.
OVERALL = Limit(0.10, 0.20, side=0, measure="the gap as a share of the prediction", is_share=True)
IN_A_PART = replace(OVERALL, watch=0.15, fail=0.25)
# Fewer errors than this are too skewed for a test of their mean.
_FEWEST_ERRORS = 30


def as_confidence(cases: Cases) -> Cases:
    """Multiclass cases as binary ones: is the likeliest class right? Others stay as they are."""
    if cases.prediction.ndim == 1:
        return cases
    right = (cases.y == cases.chosen).astype(float)
    return Cases(right, cases.prediction.max(axis=1), cases.weight, groups=cases.groups)


def observed(cases: Cases, terms: Terms) -> Estimate:
    return (share_estimate if terms.task.classifies else mean_estimate)(cases, cases.y)


def level(cases: Cases, terms: Terms) -> Level:
    cases = as_confidence(cases)
    return Level(
        predicted=cases.mean(cases.prediction), observed=Measured.of(observed(cases, terms))
    )


def level_findings(
    cases: Cases, whole: Cases, terms: Terms, where: str, share: float = 1
) -> list[Finding]:
    """One finding, or one a class. `cases` are a part of `whole`, and `where` opens a sentence.

    `share` is that of the training rows from which the model could learn about such cases.
    """
    # A prediction is itself an estimate, so its chance adds to that of these cases.
    learned = terms.learned_from * share
    if not len(cases.y):
        return []
    if not terms.task.classifies and len(cases.y) < _FEWEST_ERRORS:
        return [Finding.unmeasured(f"{where}, there are too few cases to test the mean error")]
    if terms.task.name == "regression":
        return [_mean_finding(cases, learned, terms.target, where)]
    if terms.task.name == "binary":
        return [_rate_finding(cases, learned, whole.mean(whole.prediction), terms.event, where)]
    even = 1 / whole.class_count
    return [
        _rate_finding(one_class(cases, k), learned, even, terms.outcome(name), where)
        for k, name in enumerate(terms.task.classes)
    ]


def rows_behind(cases: Cases) -> float:
    """The independent rows that a back-test may count on."""
    if cases.groups is None:
        return effective_rows(cases, cases.y)
    alone = replace(cases, groups=None)
    errors = cases.y - cases.prediction
    # Only what a group shares beyond its predictions costs evidence.
    return effective_rows(alone, cases.y) * min(
        effective_rows(cases, errors) / effective_rows(alone, errors), 1
    )


def _rate_finding(cases: Cases, learned: float, usual: float, event: str, where: str) -> Finding:
    predicted, found = cases.mean(cases.prediction), min(cases.mean(cases.y), 1)
    # A gap is no more material for lying in a part where events hardly ever happen.
    scale = max(min(predicted, 1 - predicted), min(usual, 1 - usual) / 2, 1e-9)
    rows = rows_behind(cases)
    scales = {1 - predicted: "100% less the prediction", predicted: "the prediction"}
    return Finding(
        (found - predicted) / scale,
        formulas.either_way(predicted, found, formulas.together(rows, learned)),
        f"{where}, the rate of {event} is {rate(found)} against {rate(predicted)} predicted",
        _direction(found - predicted),
        error=formulas.share_error(predicted, IN_A_PART.material * scale, rows) / scale,
        measure=f"the gap as a share of {scales.get(scale, 'half the usual rate')}",
    )


def _mean_finding(cases: Cases, learned: float, target: str, where: str) -> Finding:
    errors = cases.y - cases.prediction
    gap, rows = cases.mean(errors), effective_rows(cases, errors)
    # The whole RMSE, not the spread around the mean error: skewed errors then cause no alarm.
    size = measure("rmse", cases)
    if size <= 1e-9 * np.abs(cases.y).max():
        size = np.inf
    return Finding(
        ratio(gap, size),
        2 * formulas.chance_above(abs(gap), size / formulas.together(rows, learned) ** 0.5),
        f"{where}, {target} averages {amount(cases.mean(cases.y), 4)} against "
        f"{amount(cases.mean(cases.prediction), 4)} predicted",
        _direction(gap),
        error=rows**-0.5,
        measure="the gap as a share of the RMSE",
    )


def _direction(gap: float) -> str:
    return f", so it is {'under' if gap > 0 else 'over'}predicted"
