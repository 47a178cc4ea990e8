"""Describe the training rows, for later data to be compared with."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from scoreline.core.inputs import Input
from scoreline.core.tasks import Task, over_exposure
from scoreline.features.history import History
from scoreline.features.related.tables import RelatedTable
from scoreline.features.spans import DAY
from scoreline.features.window_aggregates import Summary
from scoreline.model.policy import Policy
from scoreline.model.reference import (
    ENOUGH,
    NOT_TOO_MANY,
    PRESENT,
    Fences,
    InputReference,
    Quality,
    Reference,
    ReferenceBins,
    ScoreReference,
    TableReference,
    gauge,
    is_joined,
    latest_quarter,
    shares,
    sizes_of,
)
from scoreline.splitting.rows import Rows, sample_rows
from scoreline.statistics.disclosure import (
    FEWEST_PEOPLE,
    blurred,
    people_by_level,
    shared_range,
    without_far,
)
from scoreline.statistics.intervals import effective_rows, estimate, independent_rows
from scoreline.statistics.metrics import DEFAULT_METRIC, Cases

# Twice the usual least cell, since a share that rests on fewer is too unsure to stop a batch.
_FEWEST_FOR_A_SHARE = 2 * FEWEST_PEOPLE
# Holidays leave a table so many days without a row, and a shorter window sees only a quiet night.
_WEEK = 7
# A column's usual sizes reach so many times below and above the middle half of training's.
_SIZE_RATIO = 5
_WITHOUT_UNIT = ("count", "distinct", "trend", "days_since_first", "days_since_last")
# The smallest size is divided by at least this, so a count of 1 leaves room for a half.
_LEAST_RATIO = 3
_SMALL_SHARE = 0.05
# Sizes that come within this share of their median make 0, and the other sign, unsurprising.
_NEAR_ZERO = 0.01
_LARGEST = 1e300
_BINS, _MOST_LEVELS, _ROWS_FOR_EDGES = 10, 20, 100_000
_RARE_SHARE, _RARE_ROWS = 0.01, 10
# A description of fewer rows would be no standard, and could point to a person.
_FEWEST_APPROVED = 50


def fit_fences(item: Input, values: np.ndarray, groups: np.ndarray | None = None) -> Fences | None:
    """Training's range, widened by its own width on each side, but not much of the way to 0.

    >>> fit_fences(Input(name="age", type="number"), np.arange(18.0, 81))
    Fences(low=6.0, high=142.0, least=6.0)
    """
    numbers = np.where(item.quantities(values), values.clip(-_LARGEST, _LARGEST), np.nan)
    numbers = (near := without_far(numbers, groups))[~np.isnan(near)]
    # A text of any length is scored soundly.
    if not len(numbers) or item.type == "text":
        return None
    lowest, highest = float(numbers.min()), float(numbers.max())
    width = highest - lowest or abs(highest) or 1.0
    low = _rounded(lowest - width, width, math.floor)
    high = _rounded(highest + width, width, math.ceil)
    sizes = np.abs(numbers[numbers != 0])
    if item.type == "date" or not len(sizes):
        return Fences(low=low, high=high)
    least = _least(sizes)
    if least > _NEAR_ZERO * np.median(sizes):
        low = max(low, least) if lowest > 0 else low
        high = min(high, -least) if highest < 0 else high
    return Fences(low=low, high=high, least=least)


def _least(sizes: np.ndarray) -> float:
    """As many times below the smallest size as that is below the small ones.

    Where sizes thin out towards 0, as incomes do, this is near the smallest. Where they run right
    down to 0, as shares do, it is too small ever to be met.
    """
    smallest, small = float(sizes.min()), float(np.quantile(sizes, _SMALL_SHARE))
    least = smallest / max(_LEAST_RATIO, small / smallest)
    return _rounded(least, least, math.floor) if least > 1 / _LARGEST else 0.0


def _rounded(value: float, scale: float, way: Callable[[float], int]) -> float:
    """To the second digit of `scale`, so that no one case's value can be worked back from it."""
    power = max(math.floor(math.log10(scale)) - 1, -300)
    return float(f"{way(value / 10.0**power)}e{power}")


def make_reference(
    task: Task,
    inputs: list[Input],
    frame: pd.DataFrame,
    held_out: Cases,
    refit: Cases,
    policy: Policy,
) -> Reference:
    """`frame` holds the training rows. `held_out` are the champion's decided out-of-fold cases,
    and `refit` its decided cases on all training rows, from the final model."""

    def described(frame: pd.DataFrame, held_out: Cases, refit: Cases) -> Reference:
        return Reference(
            rows=len(frame),
            with_blanks=[item.name for item in inputs if frame[item.name].hasnans],
            independent_rows=independent_rows(refit.weight, refit.groups),
            inputs={item.name: _input_reference(item, frame[item.name], refit) for item in inputs},
            score=_score_reference(held_out, refit, policy),
            quality=quality_of(DEFAULT_METRIC[task.name], held_out),
        )

    whole = described(frame, held_out, refit)
    if not task.classifies:
        units = over_exposure(np.ones(len(frame)), task.exposures(frame))
        return whole.model_copy(update={"baseline": refit.mean(refit.y) / refit.mean(units)})
    out_of_fold, own = (cases.chosen != policy.adverse for cases in (held_out, refit))
    if policy.rule is None or min(out_of_fold.sum(), own.sum()) < _FEWEST_APPROVED:
        return whole
    frame = frame.loc[own, [item.name for item in inputs]]
    approved = described(frame, held_out.take(out_of_fold), refit.take(own))
    return whole.model_copy(update={"approved": approved})


def _input_reference(item: Input, column: pd.Series, cases: Cases) -> InputReference:
    values = item.values(column)
    bins, blank = fit_bins(item, values, cases.groups), column.isna().to_numpy()
    found = shares(bins.of(item, values, blank), cases.weight, bins.size(item))
    if item.type != "category":
        fences = fit_fences(item, values, cases.groups)
        return InputReference(bins=bins, shares=found, fences=fences)
    # Without this row's person, a level that only just has enough people would not be kept.
    people = people_by_level(np.nan_to_num(values, nan=-1).astype(int), cases.groups)
    marginal = np.isin(values, np.flatnonzero(people == FEWEST_PEOPLE))
    unseen = cases.mean(marginal | (np.isnan(values) & ~blank))
    return InputReference(bins=bins, shares=found, unseen=unseen)


def _score_reference(held_out: Cases, refit: Cases, policy: Policy) -> ScoreReference:
    both = (held_out, refit)
    if refit.prediction.ndim == 2:
        edges, size = np.zeros(0), refit.class_count
    else:
        pooled = np.concatenate([cases.prediction for cases in both])
        edges = quantile_edges(pooled[sample_rows(len(pooled), _ROWS_FOR_EDGES)])
        size = len(edges) + 1
    out_of_fold, own = (
        shares(ScoreReference.bins(edges, cases.prediction), cases.weight, size) for cases in both
    )
    flagged = (held_out.mean(held_out.chosen), refit.mean(refit.chosen)) if policy.rule else None
    worst = min(c.mean(policy.in_worst_band(c)) for c in both) if policy.actions else None
    return ScoreReference(
        edges=edges, held_out=out_of_fold, refit=own, flagged=flagged, worst_band=worst
    )


def quality_of(metric: str, cases: Cases) -> Quality | None:
    found = estimate(metric, cases)
    if not np.isfinite([found.value, found.standard_error]).all():
        return None
    return Quality(
        metric=metric,
        value=found.value,
        standard_error=found.standard_error,
        mean_outcome=cases.mean(cases.y),
        effective_rows=effective_rows(cases, cases.y),
    )


def fit_bins(item: Input, values: np.ndarray, groups: np.ndarray | None = None) -> ReferenceBins:
    rows = sample_rows(len(values), _ROWS_FOR_EDGES)
    values, groups = values[rows], None if groups is None else groups[rows]
    if item.type != "category":
        numbers = np.where(item.quantities(values), values, np.nan)
        numbers = numbers.clip(*shared_range(numbers, groups))
        edges = quantile_edges(numbers[~np.isnan(numbers)])
        return ReferenceBins(edges=np.unique(blurred(edges, numbers, groups)))
    sizes = np.bincount(values[~np.isnan(values)].astype(int), minlength=len(item.levels))
    largest = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
    common = sizes[largest] >= max(_RARE_ROWS, _RARE_SHARE * len(values))
    return ReferenceBins(levels=np.sort(largest[common]))


def quantile_edges(numbers: np.ndarray, count: int = _BINS) -> np.ndarray:
    """Edges of about equal ranges. A value that fills a range alone gets one to itself."""
    distinct, sizes = np.unique(numbers, return_counts=True)
    if len(distinct) <= count:
        return distinct
    cuts = sizes.cumsum().searchsorted(np.arange(1, count) * len(numbers) / count)
    before_ties = cuts[(sizes[cuts] > len(numbers) / count) & (cuts > 0)] - 1
    return distinct[np.union1d(cuts, before_ties)]


def make_table_references(history: History, rows: Rows) -> dict[str, TableReference]:
    """`history` is the model's own, and `rows` are the training rows."""
    cases = _TrainingCases(history, rows)
    return {t.name: cases.reference(t) for t in history.related if is_joined(t, rows.frame)}


class _TrainingCases:
    def __init__(self, history: History, rows: Rows) -> None:
        self._history, self._frame = history, rows.frame
        self._people = np.arange(len(rows)) if rows.groups is None else rows.groups
        self._latest = latest_quarter(history, rows.frame, len(rows))

    def reference(self, table: RelatedTable) -> TableReference:
        usual = TableReference(sizes=self._sizes(table), **self._typical(table))
        tests = usual.tests(self._history, table, self._frame)
        if table.kind == "events":
            # A batch may honestly bring only the rows of the longest window.
            tests[PRESENT] = (gauge(self._frame, table.name, "window") > 0).astype(float)
            if self._longest_days(table) < _WEEK:
                del tests[ENOUGH], tests[NOT_TOO_MANY]
        shares = {test: share for test, passes in tests.items() if (share := self._share(passes))}
        return usual.model_copy(update={"shares": shares})

    def _share(self, passes: np.ndarray) -> float:
        """Of all the cases or of the latest, whichever is lower. 0 where too few passed."""
        parts = (part for part in (self._latest, True) if self._are_many((passes >= 0) & part))
        shares = [np.nanmean(np.where(part, passes, np.nan)) for part in parts]
        return _significant(float(min(shares)), 2) if self._are_many(passes == 1) else 0

    def _typical(self, table: RelatedTable) -> dict:
        if table.kind != "events":
            return {}
        rows, window, times, oldest, newest = (
            gauge(self._frame, table.name, name)
            for name in ("rows", "window", "times", "oldest", "newest")
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            spacing, rows_a_time = (oldest - newest) / (times - 1), rows / times
        # Monthly statements are fresh for a whole month, on whichever day the cases fall.
        until_next = self._quantile(newest, 0.05) + 1.1 * self._quantile(spacing, 0.5)
        least = _WEEK if self._history.time_type == "date" else 0
        return {
            "rows": _significant(self._quantile(np.where(window > 0, window, np.nan), 0.5), 2),
            "oldest": _significant(self._quantile(oldest, 0.5), 2),
            "rows_a_time": max(_significant(self._quantile(rows_a_time, 0.5), 2), 1),
            "fresh": math.ceil(max(self._quantile(newest, 0.5), until_next, least)),
        }

    def _sizes(self, table: RelatedTable) -> dict[str, tuple[float, float | None]]:
        """A summary over a short window is left out, since it may be empty for a season."""
        least_days = min(self._longest_days(table), 360)
        own = [one for one in self._history.summaries if one.table == table.name]
        has_unit = dict.fromkeys(table.added_names, True)
        has_unit |= {s.name: s.summary not in _WITHOUT_UNIT for s in own if _days(s) >= least_days}
        found: dict[str, tuple[float, float | None]] = {}
        for name in filter(self._frame.__contains__, has_unit):
            sizes = sizes_of(self._frame[name])
            low, high = (self._quantile(np.where(sizes, sizes, np.nan), q) for q in (0.25, 0.75))
            low, high = low / _SIZE_RATIO, min(high, _LARGEST) * _SIZE_RATIO
            bounds = _significant(low, 1), _significant(high, 1)
            found[name] = bounds if has_unit[name] else (0, None)
        return found

    def _longest_days(self, table: RelatedTable) -> float:
        gauges = (one for one in self._history.gauges if one.table == table.name and one.span)
        return max(map(_days, gauges), default=math.inf)

    def _quantile(self, values: np.ndarray, level: float) -> float:
        """Of the latest cases that have a value or, if they are few, of all. 0 if all are few."""
        known = np.isfinite(values)
        parts = (part for part in (known & self._latest, known) if self._are_many(part))
        return next((float(np.quantile(values[part], level)) for part in parts), 0.0)

    def _are_many(self, chosen: np.ndarray) -> bool:
        return len(pd.unique(self._people[chosen])) >= _FEWEST_FOR_A_SHARE


def _days(summary: Summary) -> float:
    return summary.span.length / DAY if summary.span else math.inf


def _significant(number: float, digits: int) -> float:
    """So that no one case's value can be worked back from it."""
    return float(f"{number:.{digits}g}")
