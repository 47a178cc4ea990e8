"""Do predictions mean what they say: in all, along their range, and grade by grade?"""

from dataclasses import replace

import numpy as np

from scoreline.analysis.decision.grades import grade_table
from scoreline.analysis.number_text import percent
from scoreline.analysis.slices import bands, one_class
from scoreline.analysis.validation import formulas, levels
from scoreline.analysis.validation.checks import Check, Finding, Limit, Table, shown
from scoreline.analysis.validation.phrases import Terms
from scoreline.analysis.validation.slope import Line, number_line, probability_line
from scoreline.model.policy import Grades, Interval
from scoreline.statistics.estimates import effective_rows, share_estimate
from scoreline.statistics.metrics import Cases

_SLOPE = Limit(0.15, 0.30, ideal=1, side=0)
_CONCENTRATION = Limit(0.30)
_OF = {"binary": "event", "multiclass": "confidence", "regression": "number"}


def calibration(cases: Cases, terms: Terms) -> tuple[Table, list[Check]]:
    task, policy, plain = terms.task, terms.policy, levels.as_confidence(cases)
    line = (probability_line if task.classifies else number_line)(plain)
    classes = task.classes if task.name == "multiclass" else []
    table = {
        "of": _OF[task.name],
        **levels.level(cases, terms),
        "slope": shown(line.slope),
        "intercept": shown(line.intercept),
        "curve": [{"rows": len(band.y), **levels.level(band, terms)} for band in bands(plain)],
        "classes": [
            {"class": name, **levels.level(one_class(cases, k), terms)}
            for k, name in enumerate(classes)
        ],
        "grades": [],
        "concentration": None,
        "coverage": None,
    }
    overall = levels.level_findings(cases, cases, terms, f"In {terms.rows}")
    checks = [
        Check("calibration.level", "Predicted against observed", levels.OVERALL, overall),
        Check(
            "calibration.slope", "Calibration slope", _SLOPE, [_slope_finding(line, plain, terms)]
        ),
    ]
    if policy.grades is not None:
        checks += _grades(cases, policy.grades, terms, table)
    if policy.interval is not None:
        checks.append(_coverage(cases, policy.interval, terms, table))
    return table, checks


def _slope_finding(line: Line, cases: Cases, terms: Terms) -> Finding:
    slope = line.slope.value
    with_training = (1 + effective_rows(cases, cases.y) / terms.learned_from) ** 0.5
    return Finding(
        slope,
        2 * formulas.chance_above(line.surprise, with_training),
        f"In {terms.rows}, the calibration slope is {slope:.2f} where 1 is ideal",
        f", so the predictions of {terms.target} are too {'extreme' if slope < 1 else 'cautious'}",
    )


def _grades(cases: Cases, grades: Grades, terms: Terms, table: Table) -> list[Check]:
    places, findings = grades.of(cases.prediction), []
    for place, counted in enumerate(grade_table(cases, grades)):
        inside = cases.take(places == place)
        row = {key: counted[key] for key in ("grade", "up_to", "rows", "share")}
        row |= levels.level(inside, terms) | {"p_too_low": np.nan, "status": "pass"}
        table["grades"].append(row)
        where = f"In grade {row['grade']}"
        for finding in levels.level_findings(inside, cases, terms, where, row["share"]):
            rows = levels.rows_behind(inside)
            events = min(counted["event_rate"], 1) * rows
            row["p_too_low"] = formulas.jeffreys(row["predicted"], events, rows)
            findings.append(replace(finding, row=row))
    shares = np.array([row["share"] for row in table["grades"]])
    table["concentration"] = formulas.concentration(shares)
    fullest = table["grades"][shares.argmax()]
    even, rows = 1 / len(shares), effective_rows(cases, places == shares.argmax())
    crowding = Finding(
        table["concentration"],
        formulas.either_way(even, min(fullest["share"], 1), rows) if even < 1 else 0,
        f"The fullest grade, {fullest['grade']}, holds {percent(fullest['share'])} of cases, and "
        f"the concentration index is {table['concentration']:.2f}",
        ", so the grades tell few cases apart",
    )
    return [
        Check("grades.back_test", "The grade furthest off", levels.IN_A_PART, findings),
        Check("grades.concentration", "Grade concentration", _CONCENTRATION, [crowding]),
    ]


def _coverage(cases: Cases, interval: Interval, terms: Terms, table: Table) -> Check:
    lower, upper = interval.of(cases.prediction)
    slack = 1e-9 * np.abs(cases.y)
    held, aim = (lower - slack <= cases.y) & (cases.y <= upper + slack), interval.coverage
    found = share_estimate(cases, held)
    table["coverage"] = {"aim": aim, "observed": shown(found)}
    finding = Finding(
        found.value,
        formulas.same_share(aim, found.value, terms.learned_from, effective_rows(cases, held)),
        f"In {terms.rows}, the prediction interval holds {terms.target} for "
        f"{percent(found.value)} of cases, and aims at {percent(aim)}",
        ", so it is too narrow",
    )
    limit = Limit(0.04, 0.08, ideal=aim, side=-1)
    return Check("interval.coverage", "Prediction intervals", limit, [finding])
