"""Quality and calibration period by period, and outcomes that have not had time to happen."""

from dataclasses import replace

import numpy as np

from scoreline.analysis.number_text import rate
from scoreline.analysis.validation import formulas, levels
from scoreline.analysis.validation.checks import Check, Finding, Limit
from scoreline.analysis.validation.decay import Standard, decay_limit
from scoreline.analysis.validation.evidence import Part
from scoreline.analysis.validation.parts import Parts, part_of
from scoreline.analysis.validation.phrases import Terms
from scoreline.model.reference import Quality
from scoreline.statistics.estimates import effective_rows
from scoreline.statistics.intervals import estimate
from scoreline.statistics.metrics import Cases, ratio

# The share by which the latest event rate falls short.
_COLLAPSE = Limit(0.20, 0.30)
_LATEST_PERIODS, _TELLING_EVENTS = 3, 30


def timeline(
    cases: Cases, periods: Parts, standard: Standard | None, terms: Terms
) -> tuple[list[Part], list[Check]]:
    rows, calibration, quality = [], [], []
    for label, positions in periods:
        inside, where = cases.take(positions), during([label], periods)
        found = estimate(terms.metric, inside)
        rows.append(part_of(label, inside, cases, found, terms))
        off = levels.level_findings(inside, cases, terms, where)
        calibration += [replace(finding, part=label) for finding in off]
        quality += [replace(standard.finding(inside, found, where), part=label)] if standard else []
    if len(rows) < 2:
        return rows, []
    recent = []
    if len(rows) > _LATEST_PERIODS + 1:
        where, positions = _latest(periods, _LATEST_PERIODS)
        recent = levels.level_findings(cases.take(positions), cases, terms, where)
    return rows, [
        Check("time.calibration", "The period furthest off", levels.IN_A_PART, calibration),
        Check("time.latest", "The latest periods", levels.IN_A_PART, recent),
        Check("time.quality", "The weakest period", decay_limit(terms.metric, 2), quality),
    ]


def unfinished(cases: Cases, periods: Parts, terms: Terms, before: Quality | None = None) -> Check:
    """Each run of latest periods is held against the periods before it.

    With `before`, all the cases are later than the training rows, and are held against those too.
    """
    count, findings = len(list(periods)), []
    runs = range(1, count + 1 if before else count // 2 + 1)
    for length in runs if terms.task.name == "binary" else []:
        where, positions = _latest(periods, length)
        earlier = cases.take(np.setdiff1d(np.flatnonzero(periods.places >= 0), positions, True))
        findings.append(_collapse(cases.take(positions), earlier, before, terms, where))
    # A low period that the last one plainly recovers from is no collapse.
    if findings and findings[0].figure <= _COLLAPSE.watch:
        events = cases.y[_latest(periods, 1)[1]].sum()
        findings = findings[:1] if events >= _TELLING_EVENTS else findings
    return Check("time.unfinished", "Unfinished outcomes", _COLLAPSE, findings, overlapping=True)


def _collapse(
    latest: Cases, earlier: Cases, before: Quality | None, terms: Terms, where: str
) -> Finding:
    known = [(before.mean_outcome, before.effective_rows)] if before else []
    if len(earlier.y):
        known.append((earlier.mean(earlier.y), effective_rows(earlier, earlier.y)))
    rates, sizes = np.array(known).T
    usual, now = float(np.average(rates, weights=sizes)), latest.mean(latest.y)
    # A frozen model has not seen these outcomes, so a fall that it predicts is one of risk.
    expected = min(usual, latest.mean(latest.prediction)) if before else usual
    finding = Finding(
        1 - ratio(now, expected),
        formulas.same_share(expected, now, sizes.sum(), effective_rows(latest, latest.y)),
        f"{where}, the rate of {terms.event} is {rate(now)} against {rate(usual)} before",
        ", so the latest outcomes may be unfinished",
    )
    if expected == usual:
        return finding
    return replace(finding, text=f"{finding.text} and {rate(expected)} predicted")


def _latest(periods: Parts, length: int) -> tuple[str, np.ndarray]:
    labels, rows = zip(*list(periods)[-length:], strict=True)
    return during(list(labels), periods), np.concatenate(rows)


def during(labels: list[str], periods: Parts) -> str:
    span = " to ".join(dict.fromkeys([labels[0], labels[-1]]))
    return (
        f"In the week{'s' * (len(labels) > 1)} of {span}"
        if periods.unit == "week"
        else f"In {span}"
    )
