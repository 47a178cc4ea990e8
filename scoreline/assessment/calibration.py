"""Do predictions mean what they say: in all, along their range, and grade by grade?"""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from scoreline.assessment.checks import ALL_ROWS, Check, CheckContext, Finding, Limit, Scope
from scoreline.core.stored import Figure, Result
from scoreline.core.tasks import logit
from scoreline.decision.make_reference import quantile_edges
from scoreline.model.policy import Grades, Interval
from scoreline.model.reference import range_of
from scoreline.statistics import formulas
from scoreline.statistics.intervals import (
    UNDEFINED,
    Estimate,
    effective_rows,
    mean_estimate,
    normal_estimate,
    share_estimate,
    standard_error,
)
from scoreline.statistics.logistic_solver import fit_logistic
from scoreline.statistics.metrics import Cases, measure, ratio

# Observed less predicted: as a share of the predicted rate, or of a regression's RMSE.
OVERALL = Limit(0.10, 0.20, side=0, is_share=True)
IN_A_PART = replace(OVERALL, watch=0.15, fail=0.25)
# Fewer errors than this are too skewed for a test of their mean.
_FEWEST_ERRORS = 30
_ROWS_A_BAND, _MOST_BANDS = 30, 10
_FEWEST_OF_EACH = 5
_SUREST = 1e-6
_SLOPE, _CONCENTRATION = Limit(0.15, 0.30, ideal=1, side=0), Limit(0.30)
_OF: dict[str, Literal["event", "confidence", "number"]] = {
    "binary": "event",
    "multiclass": "confidence",
    "regression": "number",
}


class Level(Result):
    """The mean prediction in some rows, and their mean outcome."""

    rows: int
    predicted: Figure
    observed: Estimate


class ClassLevel(Level):
    name: str = Field(alias="class")


class GradeTest(Level):
    grade: str
    p_too_low: Figure


class Calibration(Level):
    of: Literal["event", "confidence", "number"]
    slope: Estimate
    curve: list[Level]
    classes: list[ClassLevel]
    grades: list[GradeTest]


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


def level(cases: Cases, context: CheckContext) -> dict[str, Any]:
    """The fields of a `Level`."""
    cases = as_confidence(cases)
    observed = (share_estimate if context.task.classifies else mean_estimate)(cases, cases.y)
    predicted = cases.mean(cases.prediction)
    return {"rows": len(cases.y), "predicted": predicted, "observed": observed}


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


def _rows_behind(cases: Cases) -> float:
    """The independent rows that a back-test may count on."""
    if cases.groups is None:
        return effective_rows(cases, cases.y)
    alone, errors = replace(cases, groups=None), cases.y - cases.prediction
    # Only what a group shares beyond its predictions costs evidence.
    kept = min(effective_rows(cases, errors) / effective_rows(alone, errors), 1)
    return effective_rows(alone, cases.y) * kept


def _rate_finding(
    cases: Cases, learned: float, usual: float, scope: Scope, class_name: str | None = None
) -> Finding:
    predicted, found = cases.mean(cases.prediction), min(cases.mean(cases.y), 1)
    # A gap is no more material for lying in a part where events hardly ever happen.
    scale = max(min(predicted, 1 - predicted), min(usual, 1 - usual) / 2, 1e-9)
    rows = _rows_behind(cases)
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


def calibration(cases: Cases, context: CheckContext) -> tuple[Calibration, list[Check]]:
    task, policy, plain = context.task, context.policy, as_confidence(cases)
    slope, errors = (probability_slope if task.classifies else number_slope)(plain)
    checks = [
        Check("calibration.level", OVERALL, level_findings(cases, cases, context, ALL_ROWS)),
        Check("calibration.slope", _SLOPE, [_slope_finding(slope, errors, plain, context)]),
    ]
    grades: list[GradeTest] = []
    if policy.grades is not None:
        grades, back_test = _grades(cases, policy.grades, context)
        checks += [back_test, _concentration(cases, policy.grades)]
    if policy.interval is not None:
        checks.append(_coverage(cases, policy.interval, context))
    return Calibration(
        **level(cases, context),
        of=_OF[task.name],
        slope=slope,
        curve=[Level(**level(band, context)) for band in bands(plain)],
        classes=[
            ClassLevel(name=name, **level(one_class(cases, k), context))
            for k, name in enumerate(task.classes if task.name == "multiclass" else [])
        ],
        grades=grades,
    ), checks


def number_slope(cases: Cases) -> tuple[Estimate, float]:
    """Of outcomes on predictions by least squares, and how many standard errors it lies from 1."""
    if len(cases.y) < _FEWEST_ERRORS or _is_constant(cases.prediction):
        return UNDEFINED, np.nan
    errors = cases.y - cases.prediction
    errors, centred = errors - cases.mean(errors), cases.prediction - cases.mean(cases.prediction)
    pull = cases.weight * centred / np.sum(cases.weight * centred**2)
    tilt = float(pull @ errors)
    # A row that pulls the line to itself hides its own error, which this restores (HC3).
    leverage = np.minimum(pull * centred + cases.weight / cases.weight.sum(), 0.99)
    left = (errors - tilt * centred) / (1 - leverage)
    slope = normal_estimate(1 + tilt, pull * left, cases.groups)
    untilted = standard_error(pull * errors, cases.groups)
    return slope, ratio(abs(tilt), max(slope.standard_error, untilted))


def probability_slope(cases: Cases) -> tuple[Estimate, float]:
    """The same in log-odds, by a logistic regression on top of the predicted ones."""
    y, weight = cases.y[:, None], cases.weight / cases.weight.mean()
    log_odds = logit(cases.prediction.clip(_SUREST, 1 - _SUREST))
    if min(y.sum(), (1 - y).sum()) < _FEWEST_OF_EACH or _is_constant(log_odds):
        return UNDEFINED, np.nan
    design = np.stack([np.ones(len(y)), log_odds - cases.mean(log_odds)], axis=1)
    flat, line = (fit_logistic(own, y, weight, offset=log_odds) for own in (design[:, :1], design))
    # Where the outcomes are separated, no best fit exists.
    if not (flat.settled and line.settled):
        return UNDEFINED, np.nan
    fitted, covariances = line.chances[:, 0], np.linalg.inv(line.information)[1]
    pull = weight * (design @ covariances)
    slope = normal_estimate(1 + line.coefficients[1, 0], pull * (cases.y - fitted), cases.groups)
    # A likelihood ratio holds with few events, where a test by the standard error does not. It
    # takes weights for counts of rows, so it is rescaled to their error as sample weights.
    statistic = 2 * max(flat.loss - line.loss, 0) * covariances[1]
    error = max(slope.standard_error, (pull**2 @ (fitted * (1 - fitted))) ** 0.5)
    return slope, ratio(statistic**0.5, error)


def _is_constant(values: np.ndarray) -> bool:
    return bool(np.ptp(values) <= 1e-9 * np.abs(values).max())


def _slope_finding(slope: Estimate, errors: float, cases: Cases, context: CheckContext) -> Finding:
    if np.isnan(slope.value):
        return Finding("no_slope")
    with_training = (1 + effective_rows(cases, cases.y) / context.learned_from) ** 0.5
    chance = 2 * formulas.chance_above(errors, with_training)
    kind = "slope" if slope.value >= 0 else "negative_slope"
    return Finding(kind, figure=slope.value, p_value=chance, error=slope.standard_error)


def _grades(cases: Cases, grades: Grades, context: CheckContext) -> tuple[list[GradeTest], Check]:
    places, tests, findings = grades.of(cases.prediction), [], []
    for place, name in enumerate(grades.names):
        own, share = cases.take(places == place), cases.mean(places == place)
        findings += level_findings(own, cases, context, Scope("grade", (name,)), share)
        rows = _rows_behind(own) if len(own.y) else np.nan
        chance = formulas.jeffreys(own.mean(own.prediction), min(own.mean(own.y), 1) * rows, rows)
        tests.append(GradeTest(grade=name, p_too_low=chance, **level(own, context)))
    return tests, Check("grades.back_test", IN_A_PART, findings)


def _concentration(cases: Cases, grades: Grades) -> Check:
    places = grades.of(cases.prediction)
    shares = np.array([cases.mean(places == place) for place in range(len(grades.names))])
    even, rows = 1 / len(shares), effective_rows(cases, places == shares.argmax())
    crowding = Finding(
        "concentration",
        {"grade": grades.names[shares.argmax()], "value": shares.max()},
        figure=formulas.concentration(shares),
        p_value=formulas.either_way(even, min(shares.max(), 1), rows) if even < 1 else 0,
        # Near the limit it is a little under this, whatever the number of grades.
        error=rows**-0.5,
    )
    return Check("grades.concentration", _CONCENTRATION, [crowding])


def _coverage(cases: Cases, interval: Interval, context: CheckContext) -> Check:
    lower, upper = interval.of(cases.prediction)
    slack = 1e-9 * np.abs(cases.y)
    held, aim = (lower - slack <= cases.y) & (cases.y <= upper + slack), interval.coverage
    found, rows = min(cases.mean(held), 1), effective_rows(cases, held)
    limit = Limit(0.04, 0.08, ideal=aim, side=-1, is_share=True)
    finding = Finding(
        "coverage",
        {"expected": aim},
        figure=found,
        p_value=formulas.same_share(aim, found, context.learned_from, rows),
        error=formulas.share_error(aim, limit.material, rows),
    )
    return Check("interval.coverage", limit, [finding])
