"""Do predictions mean what they say: in all, along their range, and grade by grade?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from scoreline.assessment import levels
from scoreline.assessment.checks import ALL_ROWS, Check, CheckContext, Finding, Limit, Scope
from scoreline.assessment.evidence import (
    Calibration,
    ClassLevel,
    Coverage,
    CurvePoint,
    GradeTest,
    Measured,
)
from scoreline.assessment.levels import bands, one_class
from scoreline.core.tasks import logit
from scoreline.model.policy import Grades, Interval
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
from scoreline.statistics.metrics import Cases, ratio

_FEWEST_OF_EACH, _FEWEST_NUMBERS = 5, 30
_SUREST = 1e-6
_SLOPE, _CONCENTRATION = Limit(0.15, 0.30, ideal=1, side=0), Limit(0.30)
_OF: dict[str, Literal["event", "confidence", "number"]] = {
    "binary": "event",
    "multiclass": "confidence",
    "regression": "number",
}


@dataclass(frozen=True)
class Line:
    """Outcomes on predictions: in log-odds for a probability, by least squares for a number."""

    # With the slope held at 1.
    intercept: Estimate = UNDEFINED
    slope: Estimate = UNDEFINED
    # How many standard errors the slope lies from 1.
    surprise: float = np.nan


def number_line(cases: Cases) -> Line:
    errors = cases.y - cases.prediction
    intercept = mean_estimate(cases, errors)
    centred = cases.prediction - cases.mean(cases.prediction)
    if len(errors) < _FEWEST_NUMBERS or _is_constant(cases.prediction):
        return Line(intercept)
    pull = cases.weight * centred / np.sum(cases.weight * centred**2)
    tilt = float(pull @ errors)
    # A row that pulls the line to itself hides its own error, which this restores (HC3).
    leverage = np.minimum(pull * centred + cases.weight / cases.weight.sum(), 0.99)
    left = (errors - intercept.value - tilt * centred) / (1 - leverage)
    slope = normal_estimate(1 + tilt, pull * left, cases.groups)
    untilted = standard_error(pull * (errors - intercept.value), cases.groups)
    return Line(intercept, slope, ratio(abs(tilt), max(slope.standard_error, untilted)))


def probability_line(cases: Cases) -> Line:
    if min(cases.y.sum(), (1 - cases.y).sum()) < _FEWEST_OF_EACH:
        return Line()
    log_odds = logit(cases.prediction.clip(_SUREST, 1 - _SUREST))
    design = np.stack([np.ones(len(log_odds)), log_odds - cases.mean(log_odds)], axis=1)
    level = _Fit.of(cases, log_odds, design[:, :1])
    if level is None:
        return Line()
    intercept = normal_estimate(level.coefficient, level.influence, cases.groups)
    line = None if _is_constant(log_odds) else _Fit.of(cases, log_odds, design)
    if line is None:
        return Line(intercept)
    slope = normal_estimate(1 + line.coefficient, line.influence, cases.groups)
    # A likelihood ratio holds with few events, where a test by the standard error does not.
    statistic = 2 * max(level.loss - line.loss, 0) * line.plain_variance
    error = max(slope.standard_error, line.weighted_variance**0.5)
    return Line(intercept, slope, ratio(statistic**0.5, error))


def _is_constant(values: np.ndarray) -> bool:
    return bool(np.ptp(values) <= 1e-9 * np.abs(values).max())


@dataclass(frozen=True)
class _Fit:
    """A logistic regression on top of given log-odds. The figures are of its last coefficient."""

    coefficient: float
    influence: np.ndarray
    loss: float
    # If the fit is right: were weights counts of rows, and as the sample weights that they are.
    plain_variance: float
    weighted_variance: float

    @classmethod
    def of(cls, cases: Cases, offset: np.ndarray, design: np.ndarray) -> "_Fit | None":
        """None where the outcomes are separated, so that no best fit exists."""
        y, weight = cases.y, cases.weight / cases.weight.mean()
        fit = fit_logistic(design, y[:, None], weight, offset=offset)
        if not fit.settled:
            return None
        fitted, last = fit.chances[:, 0], np.linalg.inv(fit.information)[-1]
        pull = weight * (design @ last)
        weighted_variance = float(pull**2 @ (fitted * (1 - fitted)))
        influence = pull * (y - fitted)
        return cls(fit.coefficients[-1, 0], influence, fit.loss, last[-1], weighted_variance)


def calibration(cases: Cases, context: CheckContext) -> tuple[Calibration, list[Check]]:
    task, policy, plain = context.task, context.policy, levels.as_confidence(cases)
    line = (probability_line if task.classifies else number_line)(plain)
    classes = task.classes if task.name == "multiclass" else []
    checks = [
        level_check(levels.level_findings(cases, cases, context, ALL_ROWS)),
        Check("calibration.slope", _SLOPE, [_slope_finding(line, plain, context)]),
    ]
    grades: list[GradeTest] = []
    concentration, coverage = None, None
    if policy.grades is not None:
        grades, back_test = _grades(cases, policy.grades, context)
        concentration, crowding = _concentration(cases, policy.grades, grades)
        checks += [back_test, crowding]
    if policy.interval is not None:
        coverage, holding = _coverage(cases, policy.interval, context)
        checks.append(holding)
    return Calibration(
        of=_OF[task.name],
        **dict(levels.level(cases, context)),
        slope=Measured.of(line.slope),
        intercept=Measured.of(line.intercept),
        curve=[CurvePoint(rows=len(b.y), **dict(levels.level(b, context))) for b in bands(plain)],
        classes=[
            ClassLevel(name=name, **dict(levels.level(one_class(cases, k), context)))
            for k, name in enumerate(classes)
        ],
        grades=grades,
        concentration=concentration,
        coverage=coverage,
    ), checks


def level_check(findings: list[Finding]) -> Check:
    return Check("calibration.level", levels.OVERALL, findings)


def _slope_finding(line: Line, cases: Cases, context: CheckContext) -> Finding:
    slope = line.slope.value
    if np.isnan(slope):
        return Finding("no_slope")
    with_training = (1 + effective_rows(cases, cases.y) / context.learned_from) ** 0.5
    return Finding(
        "slope" if slope >= 0 else "negative_slope",
        figure=slope,
        p_value=2 * formulas.chance_above(line.surprise, with_training),
        error=line.slope.standard_error,
    )


def _grades(cases: Cases, grades: Grades, context: CheckContext) -> tuple[list[GradeTest], Check]:
    places, tests, findings = grades.of(cases.prediction), [], []
    for place, (name, edge) in enumerate(zip(grades.names, [*grades.edges, 1], strict=True)):
        inside, share = cases.take(places == place), cases.mean(places == place)
        findings += levels.level_findings(inside, cases, context, Scope("grade", (name,)), share)
        tests.append(
            GradeTest(
                grade=name,
                up_to=edge,
                rows=len(inside.y),
                share=share,
                **dict(levels.level(inside, context)),
                p_too_low=_p_too_low(inside),
                status="not_judged",
            )
        )
    return tests, Check("grades.back_test", levels.IN_A_PART, findings)


def _p_too_low(cases: Cases) -> float:
    if not len(cases.y):
        return np.nan
    rows = levels.rows_behind(cases)
    return formulas.jeffreys(cases.mean(cases.prediction), min(cases.mean(cases.y), 1) * rows, rows)


def _concentration(cases: Cases, grades: Grades, tests: list[GradeTest]) -> tuple[float, Check]:
    shares = np.array([test.share for test in tests])
    index, fullest = formulas.concentration(shares), tests[shares.argmax()]
    even = 1 / len(shares)
    rows = effective_rows(cases, grades.of(cases.prediction) == shares.argmax())
    crowding = Finding(
        "concentration",
        {"grade": fullest.grade, "value": fullest.share},
        figure=index,
        p_value=formulas.either_way(even, min(fullest.share, 1), rows) if even < 1 else 0,
        # Near the limit it is a little under this, whatever the number of grades.
        error=rows**-0.5,
    )
    return index, Check("grades.concentration", _CONCENTRATION, [crowding])


def _coverage(cases: Cases, interval: Interval, context: CheckContext) -> tuple[Coverage, Check]:
    lower, upper = interval.of(cases.prediction)
    slack = 1e-9 * np.abs(cases.y)
    held, aim = (lower - slack <= cases.y) & (cases.y <= upper + slack), interval.coverage
    found, rows = share_estimate(cases, held), effective_rows(cases, held)
    limit = Limit(0.04, 0.08, ideal=aim, side=-1, is_share=True)
    finding = Finding(
        "coverage",
        {"expected": aim},
        figure=found.value,
        p_value=formulas.same_share(aim, found.value, context.learned_from, rows),
        error=formulas.share_error(aim, limit.material, rows),
    )
    check = Check("interval.coverage", limit, [finding])
    return Coverage(aim=aim, observed=Measured.of(found)), check
