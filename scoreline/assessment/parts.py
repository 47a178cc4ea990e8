"""Cases divided by a column, into groups or periods; and the checks that go period by period."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from scoreline.assessment.calibration import IN_A_PART, Level, level, level_findings
from scoreline.assessment.checks import Check, CheckContext, Finding, Limit, Scope
from scoreline.assessment.quality import Standard, decay_limit
from scoreline.core.inputs import Input, as_number
from scoreline.core.names import category_key
from scoreline.core.stored import Figure, Result
from scoreline.decision.make_reference import quantile_edges
from scoreline.model.reference import Quality, range_of
from scoreline.splitting.public_levels import RARE
from scoreline.splitting.rows import Rows
from scoreline.statistics import formulas
from scoreline.statistics.disclosure import fewest_people, people_by_level, too_few
from scoreline.statistics.intervals import Estimate, effective_rows, estimate
from scoreline.statistics.metrics import Cases, ratio

_MOST_GROUPS, _BANDS, _MOST_UNBANDED = 30, 5, 10
_MOST_PERIODS, _FEWEST_PERIODS, _ROWS_A_PERIOD = 24, 4, 100
# People think in months, so these need fewer rows, and may run to three years.
_MOST_MONTHS, _ROWS_A_MONTH = 36, 50
_UNITS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
# The share by which the latest event rate falls short of the lowest that can be explained.
_COLLAPSE = Limit(0.20, 0.30, is_share=True)
_LATEST_PERIODS, _TELLING_EVENTS = 3, 30
# Event rates move for many reasons, but hardly ever to under this share of their own trend.
_ORDINARY_FALL = 0.4
# Periods with under this share of the usual number of outcomes have probably left cases open.
_THINNED = 2 / 3
_DAYS_A_YEAR, _LONGEST_SEASON, _ROWS_A_SEASON = 365.25, 275, 30


class GroupFigures(Level):
    """A group or a period."""

    label: str
    quality: Estimate

    @classmethod
    def of(cls, label: str, cases: Cases, context: CheckContext, **more: Any) -> Self:
        quality = estimate(context.metric, cases)
        return cls(label=label, quality=quality, **level(cases, context), **more)


class OverTime(Result):
    column: str | None
    label: str | None
    unit: str | None
    # The earliest and the latest value of the column, where it holds dates or numbers.
    first: str | None
    last: str | None
    metric: str


class PeriodOutcome(Result):
    label: str
    mean: Figure
    test_share: Figure


class Season(Result):
    """The calendar months of test rows that span less than a year, and the mean outcome in them."""

    first_month: int
    last_month: int
    test: Figure
    # In the training rows: those of the same months, if there are any, and those of the others.
    same_months: Figure
    other_months: Figure


class PeriodEvidence(OverTime):
    # Oldest first.
    periods: list[GroupFigures]
    # Of every row, the earliest too, which no model scored without having learned from them.
    outcomes: list[PeriodOutcome] = []
    season: Season | None = None


@dataclass(frozen=True)
class Partition:
    """Rows divided into groups or periods."""

    labels: list[str]
    # Each row's position in `labels`, or -1 for none.
    places: np.ndarray
    unit: str | None = None

    def __iter__(self) -> Iterator[tuple[str, np.ndarray]]:
        """The label and the rows of each part that has any."""
        for place, label in enumerate(self.labels):
            if len(rows := np.flatnonzero(self.places == place)):
                yield label, rows

    def masks(self) -> list[np.ndarray]:
        return [self.places == place for place in range(len(self.labels))]

    def take(self, rows: np.ndarray | slice) -> "Partition":
        return Partition(self.labels, self.places[rows], self.unit)

    def during(self, *labels: str) -> Scope:
        """The scope of some of its periods."""
        return Scope("weeks" if self.unit == "week" else "periods", labels)


def groups_of(column: pd.Series, special: list[float] | None = None) -> Partition:
    """The largest categories and the rest, or bands of a number. Blanks are a group too."""
    if column.dtype.kind in "fiM":
        parts = _bands(column, _BANDS, _MOST_UNBANDED, special or [])
    else:
        codes, found = pd.factorize(column)
        names, sizes = [str(name) for name in found], np.bincount(codes[codes >= 0])
        order = sorted(range(len(names)), key=lambda k: (-sizes[k], names[k]))
        kept = sorted(order[:_MOST_GROUPS], key=lambda k: category_key(names[k]))
        places = np.full(len(names) + 1, len(kept))
        places[kept], places[-1] = np.arange(len(kept)), -1
        parts = Partition([*(names[k] for k in kept), "all others"], places[codes])
    places = np.where(parts.places < 0, len(parts.labels), parts.places)
    return Partition([*parts.labels, "blank"], places)


def without_rare(parts: Partition, train: Rows) -> Partition:
    """With one part for the codes or bands that few share in `train`, whose rows come first."""
    people = np.zeros(len(parts.labels), dtype=int)
    counted = people_by_level(parts.places[: len(train)], train.groups)
    people[: len(counted)] = counted
    is_rare = (people < fewest_people(train.groups)) & (np.array(parts.labels) != "blank")
    labels = list(dict.fromkeys([*parts.labels, RARE]))
    return Partition(labels, np.where(is_rare[parts.places], labels.index(RARE), parts.places))


def periods_of(column: pd.Series) -> Partition:
    """Oldest first, and as fine as the rows can fill. A blank is in no period."""
    most = int(np.clip(column.count() // _ROWS_A_PERIOD, _FEWEST_PERIODS, _MOST_PERIODS))
    if column.dtype.kind in "fi":
        return _bands(column, most // 2, _MOST_PERIODS, [])
    if column.dtype.kind != "M":
        parts = groups_of(column)
        return Partition(parts.labels[:-1], parts.places, "value")
    codes, days = pd.factorize(column.dt.floor("D"), sort=True)
    by_unit = {unit: pd.factorize(days.to_period(code)) for unit, code in _UNITS.items()}
    counts = {unit: len(periods) for unit, (_, periods) in by_unit.items()}
    usable = [unit for unit in _UNITS if counts[unit] <= most]
    if counts["month"] <= min(column.count() // _ROWS_A_MONTH, _MOST_MONTHS):
        usable = [unit for unit in _UNITS if unit in (*usable, "month")]
    if counts["month"] >= 3 or counts["month"] == counts["day"]:
        usable = [unit for unit in usable if unit not in ("day", "week")]
    if not usable:
        return _bands(column, most // 2, 0, [])
    # Dates that only name a quarter or a year are shown as that.
    alike = [unit for unit in usable if counts[unit] == counts[usable[0]] > 1 and unit != "week"]
    unit = (alike or usable[:1])[-1]
    places, periods = by_unit[unit]
    labels = [str(period).partition("/")[0] for period in periods]
    return Partition(labels, np.append(places, -1)[codes], unit)


def _bands(column: pd.Series, count: int, most_unbanded: int, special: list[float]) -> Partition:
    item = Input(name="", type="date" if column.dtype.kind == "M" else "number", special=special)
    values = as_number(column)
    known = item.quantities(values)
    distinct = np.unique(values[known])
    edges = distinct if len(distinct) <= most_unbanded else quantile_edges(values[known], count)
    ends = np.union1d(range_of(edges, distinct).searchsorted(np.arange(len(edges) + 2)), [0])

    def show(value: float) -> str:
        return f"{value:.0f}" if item.type == "number" and value % 1 == 0 else item.show(value)

    labels = [
        " to ".join(dict.fromkeys(map(show, distinct[[start, end - 1]])))
        for start, end in pairwise(ends)
    ]
    places = np.where(known, distinct[ends[1:] - 1].searchsorted(values), -1)
    for place, code in enumerate(special, len(labels)):
        places[values == code] = place
    return Partition([*labels, *(f"code {show(code)}" for code in special)], places, "value")


def timeline(
    cases: Cases, periods: Partition, standard: Standard | None, context: CheckContext
) -> tuple[list[GroupFigures], list[Check]]:
    rows, calibration, quality = [], [], []
    for label, positions in periods:
        inside, scope = cases.take(positions), periods.during(label)
        rows.append(row := GroupFigures.of(label, inside, context))
        calibration += level_findings(inside, cases, context, scope)
        quality += [standard.finding(inside, row.quality, scope)] if standard else []
    if len(rows) < 2:
        return rows, []
    recent = []
    if len(rows) > _LATEST_PERIODS + 1:
        scope, positions = _latest(periods, _LATEST_PERIODS)
        recent = level_findings(cases.take(positions), cases, context, scope)
    return rows, [
        Check("time.calibration", IN_A_PART, calibration),
        Check("time.latest", IN_A_PART, recent),
        Check("time.quality", decay_limit(context.metric, 2), quality),
    ]


def over_time(column: pd.Series | None, unit: str | None, context: CheckContext) -> dict[str, Any]:
    """The fields of an `OverTime`: what dates the rows, if any column does."""
    found = dict.fromkeys(["column", "label", "first", "last"])
    if column is not None:
        found |= {"column": str(column.name), "label": context.label(str(column.name))}
        if column.dtype.kind in "fiM" and column.count():
            form = "%Y-%m-%d" if column.dtype.kind == "M" else ".15g"
            found |= {"first": format(column.min(), form), "last": format(column.max(), form)}
    return found | {"unit": unit, "metric": context.metric}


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
    for name, share in (unseen or {}).items():
        findings.append(Finding.exact("unseen_events", share, column=name))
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
    counts = [len(rows) for rows in by_period]
    # The last period alone shows nothing, since an export may end in the middle of it.
    is_thinned = 1 < length < len(counts) and (
        max(counts[-length:]) < _THINNED * float(np.median(counts[:-length]))
    )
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


def _latest(periods: Partition, length: int) -> tuple[Scope, np.ndarray]:
    labels, rows = zip(*list(periods)[-length:], strict=True)
    return periods.during(*labels), np.concatenate(rows)
