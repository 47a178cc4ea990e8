"""Do predictions mean what they say: in all, along their range, and grade by grade?"""

from dataclasses import replace
from typing import Literal

import numpy as np

from scoreline.analysis.number_text import fixed, percent
from scoreline.analysis.slices import bands, one_class
from scoreline.analysis.validation import formulas, levels
from scoreline.analysis.validation.checks import Check, Finding, Limit
from scoreline.analysis.validation.evidence import (
    Calibration,
    ClassLevel,
    Coverage,
    CurvePoint,
    GradeTest,
    Measured,
)
from scoreline.analysis.validation.phrases import Terms
from scoreline.analysis.validation.slope import Line, number_line, probability_line
from scoreline.model.policy import Grades, Interval
from scoreline.statistics.estimates import effective_rows, share_estimate
from scoreline.statistics.metrics import Cases

_SLOPE = Limit(0.15, 0.30, ideal=1, side=0, measure="the slope")
_CONCENTRATION = Limit(0.30, measure="the index")
_OF: dict[str, Literal["event", "confidence", "number"]] = {
    "binary": "event",
    "multiclass": "confidence",
    "regression": "number",
}


def calibration(cases: Cases, terms: Terms) -> tuple[Calibration, list[Check]]:
    task, policy, plain = terms.task, terms.policy, levels.as_confidence(cases)
    line = (probability_line if task.classifies else number_line)(plain)
    classes = task.classes if task.name == "multiclass" else []
    overall = levels.level_findings(cases, cases, terms, f"In {terms.rows}")
    checks = [
        level_check(overall),
        Check(
            "calibration.slope", "Calibration slope", _SLOPE, [_slope_finding(line, plain, terms)]
        ),
    ]
    grades: list[GradeTest] = []
    concentration, coverage = None, None
    if policy.grades is not None:
        grades, back_test = _grades(cases, policy.grades, terms)
        concentration, crowding = _concentration(cases, policy.grades, grades)
        checks += [back_test, crowding]
    if policy.interval is not None:
        coverage, holding = _coverage(cases, policy.interval, terms)
        checks.append(holding)
    return Calibration(
        of=_OF[task.name],
        **dict(levels.level(cases, terms)),
        slope=Measured.of(line.slope),
        intercept=Measured.of(line.intercept),
        curve=[CurvePoint(rows=len(b.y), **dict(levels.level(b, terms))) for b in bands(plain)],
        classes=[
            ClassLevel(name=name, **dict(levels.level(one_class(cases, k), terms)))
            for k, name in enumerate(classes)
        ],
        grades=grades,
        concentration=concentration,
        coverage=coverage,
    ), checks


def level_check(findings: list[Finding]) -> Check:
    return Check("calibration.level", "Predicted against observed", levels.OVERALL, findings)


def _slope_finding(line: Line, cases: Cases, terms: Terms) -> Finding:
    slope = line.slope.value
    if np.isnan(slope):
        return Finding.unmeasured(
            f"In {terms.rows}, the cases are too few or too alike to fit a slope"
        )
    fault = (
        "are too cautious" if slope > 1 else "are too extreme" if slope >= 0 else "run backwards"
    )
    with_training = (1 + effective_rows(cases, cases.y) / terms.learned_from) ** 0.5
    return Finding(
        slope,
        2 * formulas.chance_above(line.surprise, with_training),
        f"In {terms.rows}, the calibration slope is {fixed(slope, 2)} where 1 is ideal",
        f", so the predictions of {terms.target} {fault}",
        error=line.slope.standard_error,
    )


def _grades(cases: Cases, grades: Grades, terms: Terms) -> tuple[list[GradeTest], Check]:
    places, tests, findings = grades.of(cases.prediction), [], []
    for place, (name, edge) in enumerate(zip(grades.names, [*grades.edges, 1], strict=True)):
        inside, share = cases.take(places == place), cases.mean(places == place)
        found = levels.level_findings(inside, cases, terms, f"In grade {name}", share)
        findings += [replace(finding, part=name) for finding in found]
        tests.append(
            GradeTest(
                grade=name,
                up_to=edge,
                rows=len(inside.y),
                share=share,
                **dict(levels.level(inside, terms)),
                p_too_low=_p_too_low(inside),
                status="not_judged",
            )
        )
    return tests, Check("grades.back_test", "The grade furthest off", levels.IN_A_PART, findings)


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
        index,
        formulas.either_way(even, min(fullest.share, 1), rows) if even < 1 else 0,
        f"The fullest grade, {fullest.grade}, holds {percent(fullest.share)} of cases, and "
        f"the concentration index is {index:.2f}",
        ", so the grades tell few cases apart",
        # Near the limit it is a little under this, whatever the number of grades.
        error=rows**-0.5,
    )
    return index, Check("grades.concentration", "Grade concentration", _CONCENTRATION, [crowding])


def _coverage(cases: Cases, interval: Interval, terms: Terms) -> tuple[Coverage, Check]:
    lower, upper = interval.of(cases.prediction)
    slack = 1e-9 * np.abs(cases.y)
    held, aim = (lower - slack <= cases.y) & (cases.y <= upper + slack), interval.coverage
    found, rows = share_estimate(cases, held), effective_rows(cases, held)
    limit = Limit(0.04, 0.08, ideal=aim, side=-1, measure="the share held", is_share=True)
    finding = Finding(
        found.value,
        formulas.same_share(aim, found.value, terms.learned_from, rows),
        f"In {terms.rows}, the prediction interval holds {terms.target} for "
        f"{percent(found.value)} of cases, and aims at {percent(aim)}",
        ", so it is too narrow",
        error=formulas.share_error(aim, limit.material, rows),
    )
    check = Check("interval.coverage", "Prediction intervals", limit, [finding])
    return Coverage(aim=aim, observed=Measured.of(found)), check
