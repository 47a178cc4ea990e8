"""Quality and calibration period by period, and outcomes that have not had time to happen."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from scoreline.assessment import levels
from scoreline.assessment.checks import Check, CheckContext, Finding, Limit, Scope
from scoreline.assessment.evidence import GroupFigures, PeriodOutcome, Season
from scoreline.assessment.parts import Partition, part_of, periods_of
from scoreline.assessment.quality import Standard, decay_limit
from scoreline.model.reference import Quality
from scoreline.statistics import formulas
from scoreline.statistics.disclosure import too_few
from scoreline.statistics.intervals import effective_rows, estimate
from scoreline.statistics.metrics import Cases, ratio

# The share by which the latest event rate falls short of the lowest that can be explained.
_COLLAPSE = Limit(0.20, 0.30, is_share=True)
_LATEST_PERIODS, _TELLING_EVENTS = 3, 30
# Event rates move for many reasons, but hardly ever to under this share of their own trend.
_ORDINARY_FALL = 0.4
# Periods with under this share of the usual number of outcomes have probably left cases open.
_THINNED = 2 / 3
_DAYS_A_YEAR, _LONGEST_SEASON, _ROWS_A_SEASON = 365.25, 275, 30


def timeline(
    cases: Cases, periods: Partition, standard: Standard | None, context: CheckContext
) -> tuple[list[GroupFigures], list[Check]]:
    rows, calibration, quality = [], [], []
    for label, positions in periods:
        inside, scope = cases.take(positions), periods.during(label)
        found = estimate(context.metric, inside)
        rows.append(part_of(label, inside, cases, found, context))
        calibration += levels.level_findings(inside, cases, context, scope)
        quality += [standard.finding(inside, found, scope)] if standard else []
    if len(rows) < 2:
        return rows, []
    recent = []
    if len(rows) > _LATEST_PERIODS + 1:
        scope, positions = _latest(periods, _LATEST_PERIODS)
        recent = levels.level_findings(cases.take(positions), cases, context, scope)
    return rows, [
        Check("time.calibration", levels.IN_A_PART, calibration),
        Check("time.latest", levels.IN_A_PART, recent),
        Check("time.quality", decay_limit(context.metric, 2), quality),
    ]


def outcomes_by_period(times: pd.Series, cases: Cases, is_test: np.ndarray) -> list[PeriodOutcome]:
    """The mean outcome of each period that enough people make up."""
    periods = periods_of(times)
    is_rare = too_few(periods.places, cases.groups, len(periods.labels))
    return [
        PeriodOutcome(label=label, mean=_mean_outcome(cases, rows), test_share=is_test[rows].mean())
        for label, rows in periods
        if not is_rare[periods.labels.index(label)]
    ]


def season_of(times: pd.Series, cases: Cases, is_test: np.ndarray) -> Season | None:
    """None unless the test rows are of some months of the year only."""
    if times.dtype.kind != "M" or times[is_test].isna().all():
        return None
    first, last = times[is_test].min(), times[is_test].max()
    # By the day of the year, so that a split in mid-month does not pass for a year before.
    length, since = (last - first).days, (times - first).dt.days.to_numpy(float)
    if length > _LONGEST_SEASON:
        return None
    is_same = since % _DAYS_A_YEAR <= length + 1
    same = ~is_test & is_same
    return Season(
        first_month=first.month,
        last_month=last.month,
        test=_mean_outcome(cases, is_test),
        same_months=_mean_outcome(cases, same) if same.sum() >= _ROWS_A_SEASON else np.nan,
        other_months=_mean_outcome(cases, ~is_test & ~is_same),
    )


def _mean_outcome(cases: Cases, rows: np.ndarray) -> float:
    inside = cases.take(rows)
    return inside.mean(inside.y)


def unfinished(
    cases: Cases,
    periods: Partition,
    context: CheckContext,
    before: Quality | None = None,
    unseen: Mapping[str, float] | None = None,
) -> Check:
    """Each run of latest periods is held against the periods before it.

    With `before`, all the cases are later than the training rows, and are held against those too.
    `unseen` is what the events' own dates show, however gradual the fall.
    """
    count = len(list(periods)) * (context.task.name == "binary")
    runs = range(1, count + 1 if before else count // 2 + 1)
    findings = [_collapse(cases, periods, length, before) for length in runs]
    # A low period that the last one plainly recovers from is no collapse.
    if findings:
        last = cases.take(_latest(periods, 1)[1])
        usual = before.mean_outcome if before else cases.mean(cases.y)
        if last.y.sum() >= _TELLING_EVENTS and last.mean(last.y) >= (1 - _COLLAPSE.watch) * usual:
            findings = findings[:1]
    for column, share in (unseen or {}).items():
        findings.append(
            Finding("unseen_events", {"column": column}, figure=share, p_value=0, error=0)
        )
    return Check("time.unfinished", _COLLAPSE, findings, overlapping=True)


def _collapse(cases: Cases, periods: Partition, length: int, before: Quality | None) -> Finding:
    """A falling rate alone proves nothing: new customers may simply differ from old ones. It must
    either collapse far below its own trend, or come with a fall in the number of outcomes."""
    scope, positions = _latest(periods, length)
    latest, by_period = cases.take(positions), [rows for _, rows in periods]
    earlier = [cases.take(rows) for rows in by_period[:-length]]
    known = [(one.mean(one.y), effective_rows(one, one.y)) for one in earlier]
    trend = _trend(known, length)
    known += [(before.mean_outcome, before.effective_rows)] if before else []
    rates, sizes = np.array(known).T
    usual, now = float(np.average(rates, weights=sizes)), latest.mean(latest.y)
    # A frozen model has not seen these outcomes, so a fall that it predicts is one of risk.
    expected = min(usual, latest.mean(latest.prediction)) if before else usual
    is_thinned = _thinned([len(rows) for rows in by_period], length)
    facts = {"value": now, "expected": usual, "predicted": expected, "is_thinned": is_thinned}
    kind = "predicted_fall" if expected < usual else "fall"
    if not is_thinned:
        expected = _ORDINARY_FALL * min(expected, trend)
    rows = effective_rows(latest, latest.y)
    return Finding(
        kind,
        facts,
        scope,
        figure=1 - ratio(now, expected),
        p_value=formulas.same_share(expected, now, sizes.sum(), rows),
        error=ratio(formulas.share_error(expected, 0, rows), expected),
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


def _latest(periods: Partition, length: int) -> tuple[Scope, np.ndarray]:
    labels, rows = zip(*list(periods)[-length:], strict=True)
    return periods.during(*labels), np.concatenate(rows)
