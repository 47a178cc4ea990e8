"""Is the mean prediction right, in all or in one grade, group or period?"""

from dataclasses import replace

import numpy as np

from scoreline.assessment.checks import CheckContext, Finding, Limit, Scope
from scoreline.assessment.evidence import Level, Measured
from scoreline.decision.make_reference import quantile_edges
from scoreline.model.reference import range_of
from scoreline.statistics import formulas
from scoreline.statistics.intervals import Estimate, effective_rows, mean_estimate, share_estimate
from scoreline.statistics.metrics import Cases, measure, ratio

# Observed less predicted: as a share of the predicted rate, or of a regression's RMSE.
OVERALL = Limit(0.10, 0.20, side=0, is_share=True)
IN_A_PART = replace(OVERALL, watch=0.15, fail=0.25)
# Fewer errors than this are too skewed for a test of their mean.
_FEWEST_ERRORS = 30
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


def as_confidence(cases: Cases) -> Cases:
    """Multiclass cases as binary ones: is the likeliest class right? Others stay as they are."""
    if cases.prediction.ndim == 1:
        return cases
    right = (cases.y == cases.chosen).astype(float)
    return Cases(right, cases.prediction.max(axis=1), cases.weight, groups=cases.groups)


def observed(cases: Cases, context: CheckContext) -> Estimate:
    return (share_estimate if context.task.classifies else mean_estimate)(cases, cases.y)


def level(cases: Cases, context: CheckContext) -> Level:
    cases = as_confidence(cases)
    return Level(
        predicted=cases.mean(cases.prediction), observed=Measured.of(observed(cases, context))
    )


def level_findings(
    cases: Cases, whole: Cases, context: CheckContext, scope: Scope, share: float = 1
) -> list[Finding]:
    """One finding, or one a class. `cases` are a part of `whole`.

    `share` is that of the training rows from which the model could learn about such cases.
    """
    # A prediction is itself an estimate, so its chance adds to that of these cases.
    learned = context.learned_from * share
    if not len(cases.y):
        return []
    if not context.task.classifies and len(cases.y) < _FEWEST_ERRORS:
        return [Finding("few_errors", scope=scope)]
    if context.task.name == "regression":
        return [_mean_finding(cases, learned, scope)]
    if context.task.name == "binary":
        return [_rate_finding(cases, learned, whole.mean(whole.prediction), scope)]
    return [
        _rate_finding(one_class(cases, k), learned, 1 / whole.class_count, scope, name)
        for k, name in enumerate(context.task.classes)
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


def _rate_finding(
    cases: Cases, learned: float, usual: float, scope: Scope, class_name: str | None = None
) -> Finding:
    predicted, found = cases.mean(cases.prediction), min(cases.mean(cases.y), 1)
    # A gap is no more material for lying in a part where events hardly ever happen.
    scale = max(min(predicted, 1 - predicted), min(usual, 1 - usual) / 2, 1e-9)
    rows = rows_behind(cases)
    scales = {1 - predicted: "complement", predicted: "prediction"}
    facts = {"value": found, "expected": predicted, "class_name": class_name}
    return Finding(
        "rate",
        facts | {"scale": scales.get(scale, "floor")},
        scope,
        figure=(found - predicted) / scale,
        p_value=formulas.either_way(predicted, found, formulas.together(rows, learned)),
        error=formulas.share_error(predicted, IN_A_PART.material * scale, rows) / scale,
    )


def _mean_finding(cases: Cases, learned: float, scope: Scope) -> Finding:
    errors = cases.y - cases.prediction
    gap, rows = cases.mean(errors), effective_rows(cases, errors)
    # The whole RMSE, not the spread around the mean error: skewed errors then cause no alarm.
    size = measure("rmse", cases)
    if size <= 1e-9 * np.abs(cases.y).max():
        size = np.inf
    return Finding(
        "mean",
        {"value": cases.mean(cases.y), "expected": cases.mean(cases.prediction)},
        scope,
        figure=ratio(gap, size),
        p_value=2 * formulas.chance_above(abs(gap), size / formulas.together(rows, learned) ** 0.5),
        error=rows**-0.5,
    )
