"""Quality and calibration period by period, and outcomes that have not had time to happen."""

from dataclasses import replace

import numpy as np

from scoreline.assessment import levels
from scoreline.assessment.checks import Check, Finding, Limit
from scoreline.assessment.decay import Standard, decay_limit
from scoreline.assessment.evidence import GroupFigures
from scoreline.assessment.parts import Partition, part_of
from scoreline.assessment.phrases import Terms
from scoreline.decision.number_text import rate
from scoreline.leakage.censoring import UnseenEvents
from scoreline.model.reference import Quality
from scoreline.statistics import formulas
from scoreline.statistics.estimates import effective_rows
from scoreline.statistics.intervals import estimate
from scoreline.statistics.metrics import Cases, ratio

# The share by which the latest event rate falls short of the lowest that can be explained.
_COLLAPSE = Limit(0.20, 0.30, measure="the unexplained fall", is_share=True)
_LATEST_PERIODS, _TELLING_EVENTS = 3, 30
# Event rates move for many reasons, but hardly ever to under this share of their own trend.
_ORDINARY_FALL = 0.4
# Periods with under this share of the usual number of outcomes have probably left cases open.
_THINNED = 2 / 3


def timeline(
    cases: Cases, periods: Partition, standard: Standard | None, terms: Terms
) -> tuple[list[GroupFigures], list[Check]]:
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
        off = levels.level_findings(cases.take(positions), cases, terms, where)
        spanned = [row.label for row in rows[-_LATEST_PERIODS:]]
        recent = [replace(finding, periods=spanned) for finding in off]
    return rows, [
        Check("time.calibration", "The period furthest off", levels.IN_A_PART, calibration),
        Check("time.latest", "The latest periods", levels.IN_A_PART, recent),
        Check("time.quality", "The weakest period", decay_limit(terms.metric, 2), quality),
    ]


def unfinished(
    cases: Cases,
    periods: Partition,
    terms: Terms,
    before: Quality | None = None,
    unseen: UnseenEvents | None = None,
) -> Check:
    """Each run of latest periods is held against the periods before it.

    With `before`, all the cases are later than the training rows, and are held against those too.
    `unseen` is what the events' own dates show, however gradual the fall.
    """
    count = len(list(periods)) * (terms.task.name == "binary")
    runs = range(1, count + 1 if before else count // 2 + 1)
    findings = [_collapse(cases, periods, length, before, terms) for length in runs]
    # A low period that the last one plainly recovers from is no collapse.
    if findings:
        last = cases.take(_latest(periods, 1)[1])
        usual = before.mean_outcome if before else cases.mean(cases.y)
        if last.y.sum() >= _TELLING_EVENTS and last.mean(last.y) >= (1 - _COLLAPSE.watch) * usual:
            findings = findings[:1]
    if unseen:
        meaning, measure = ", so their outcomes are unfinished", "the share of events still to come"
        findings.append(Finding(unseen.share, 0, str(unseen), meaning, error=0, measure=measure))
    return Check("time.unfinished", "Unfinished outcomes", _COLLAPSE, findings, overlapping=True)


def _collapse(
    cases: Cases, periods: Partition, length: int, before: Quality | None, terms: Terms
) -> Finding:
    """A falling rate alone proves nothing: new customers may simply differ from old ones. It must
    either collapse far below its own trend, or come with a fall in the number of outcomes."""
    where, positions = _latest(periods, length)
    latest, by_period = cases.take(positions), [rows for _, rows in periods]
    earlier = [cases.take(rows) for rows in by_period[:-length]]
    known = [(one.mean(one.y), effective_rows(one, one.y)) for one in earlier]
    trend = _trend(known, length)
    known += [(before.mean_outcome, before.effective_rows)] if before else []
    rates, sizes = np.array(known).T
    usual, now = float(np.average(rates, weights=sizes)), latest.mean(latest.y)
    # A frozen model has not seen these outcomes, so a fall that it predicts is one of risk.
    expected = min(usual, latest.mean(latest.prediction)) if before else usual
    text = f"{where}, the rate of {terms.event} is {rate(now)} against {rate(usual)} before"
    text += f" and {rate(expected)} predicted" * (expected < usual)
    sign = "fewer cases than usual have an outcome"
    if not _thinned([len(rows) for rows in by_period], length):
        expected, sign = _ORDINARY_FALL * min(expected, trend), "no trend explains such a collapse"
    rows = effective_rows(latest, latest.y)
    return Finding(
        1 - ratio(now, expected),
        formulas.same_share(expected, now, sizes.sum(), rows),
        text,
        f", and {sign}, so the latest outcomes may be unfinished",
        error=ratio(formulas.share_error(expected, 0, rows), expected),
        periods=[label for label, _ in periods][-length:],
    )


def _trend(earlier: list[tuple[float, float]], length: int) -> float:
    """The rate in the next `length` periods, had these rates and sizes kept their pace."""
    if len(earlier) < 2:
        return 1.0
    rates, sizes = np.array(earlier).T
    events = rates * sizes + 0.5
    line = np.polyfit(np.arange(-len(sizes), 0), np.log(events / sizes), 1, w=events**0.5)
    return float(np.exp(np.polyval(line, np.arange(length)).clip(max=0)).mean())


def _thinned(sizes: list[int], length: int) -> bool:
    """The last period alone shows nothing, since an export may end in the middle of it."""
    if not 1 < length < len(sizes):
        return False
    return bool(max(sizes[-length:]) < _THINNED * np.median(sizes[:-length]))


def _latest(periods: Partition, length: int) -> tuple[str, np.ndarray]:
    labels, rows = zip(*list(periods)[-length:], strict=True)
    return during(list(labels), periods), np.concatenate(rows)


def during(labels: list[str], periods: Partition) -> str:
    span = " to ".join(dict.fromkeys([labels[0], labels[-1]]))
    return (
        f"In the week{'s' * (len(labels) > 1)} of {span}"
        if periods.unit == "week"
        else f"In {span}"
    )
