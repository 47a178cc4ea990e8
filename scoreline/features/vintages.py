"""Vintage curves: how each cohort's event rate grows with its age. A window is chosen from them."""

import math

import numpy as np
import pandas as pd

from scoreline.core.names import YES, category_key
from scoreline.core.schema import Label
from scoreline.features.outcome import Outcome
from scoreline.features.related.related_account import Cohort, Vintages
from scoreline.features.related.related_rows import RelatedRows
from scoreline.features.spans import Span
from scoreline.features.sql.program import held

_MOST_AGES, _MOST_COHORTS = 24, 12
# Curves go on past the window, to show what it misses.
_WINDOWS_SHOWN = 2
_FINER = {"year": ("month", 12), "quarter": ("month", 3), "week": ("day", 7)}


def vintages(
    outcome: Outcome, cases: pd.DataFrame, given: RelatedRows, end: float, positive: list[Label]
) -> Vintages:
    """For a binary outcome of related rows, which cover the time up to `end`."""
    assert outcome.within is not None
    unit, factor = _FINER.get(outcome.within.unit, (outcome.within.unit, 1))
    window = outcome.within.size * factor
    step = math.ceil(_WINDOWS_SHOWN * window / _MOST_AGES)
    ages = sorted({*range(step, _WINDOWS_SHOWN * window + 1, step), window})
    spans = [Span.model_validate({"size": age, "unit": unit}) for age in ages]
    times = held(cases, outcome.later.time, outcome.later.time_type)
    cases, times = cases[np.isfinite(times)], times[np.isfinite(times)]
    labels = set(map(category_key, positive)) or YES
    events, rows = _events_by_age(outcome, cases, given, spans, labels)
    # Past the oldest age that any row has, the cases were no longer watched.
    spans = spans[: max(ages.index(window), int(rows.argmax())) + 1]
    codes, names = _cohorts(cases[outcome.later.time])
    cohorts = []
    for code, name in enumerate(names):
        youngest = times[codes == code].max(keepdims=True)
        reached = sum(not outcome.still_open(youngest, span, end)[0] for span in spans)
        seen = events[:reached, codes == code]
        if reached and (known := ~np.isnan(seen[-1])).any():
            rates = np.nan_to_num(seen[:, known]).mean(axis=1)
            cohorts.append(Cohort(name=name, cases=known.sum(), rates=rates))
    return Vintages(unit=unit, window=window, ages=ages, cohorts=cohorts)


def _events_by_age(
    outcome: Outcome,
    cases: pd.DataFrame,
    given: RelatedRows,
    spans: list[Span],
    positive: set[str] | frozenset[str],
) -> tuple[np.ndarray, np.ndarray]:
    """1, 0 or NaN for each age and case, and the related rows up to each age, from one pass."""
    first, *_ = parts = outcome.later.summaries
    counter = first.model_copy(update={"name": "_rows", "summary": "count", "filter": None})
    copies = [
        one.model_copy(update={"name": f"{one.name} {span}", **dict(span)})
        for span in spans
        for one in (*parts, counter)
    ]
    found = outcome.later.changed(summaries=tuple(copies)).computed(cases, given)
    events = np.empty((len(spans), len(cases)))
    for line, span in zip(events, spans, strict=True):
        columns = dict(cases.items()) | {one.name: found[f"{one.name} {span}"] for one in parts}
        labels = outcome.formula.computed(columns, len(cases))[outcome.name]
        is_event = [category_key(label) in positive for label in labels.categories]
        line[:] = np.array([*is_event, np.nan])[labels.codes]
    return events, np.array([np.nansum(found[f"_rows {span}"]) for span in spans])


def _cohorts(times: pd.Series) -> tuple[np.ndarray, list[str]]:
    """By the shortest period that makes few enough of them."""
    if times.dtype.kind != "M":
        ranks = times.rank(method="dense").to_numpy() - 1
        codes = (ranks // math.ceil(times.nunique() / _MOST_COHORTS or 1)).astype(int)
        return codes, [f"from {first:g}" for first in times.groupby(codes).min()]
    for period in "DMQY":
        codes, names = pd.factorize(times.dt.to_period(period), sort=True)
        if len(names) <= _MOST_COHORTS:
            break
    return codes, [str(name) for name in names]
