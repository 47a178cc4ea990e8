"""Wider intervals where an outcome is rare.

A handful of events can all fall alike by chance, and then show far less spread than there is. So,
much as Agresti and Coull add made-up cases to a share, each side of an interval also allows for
how far one more event could move the figure.
"""

from dataclasses import replace

import numpy as np

from scoreline.statistics.estimates import Estimate, effective_rows
from scoreline.statistics.metrics import METRICS, Cases, measure

# The events that a sample may have missed. They fade to none at the number that is enough to show
# its own spread. Both were set by the coverage simulation in the tests.
_UNSEEN, _ENOUGH = 2.5, 40


def widened(found: Estimate, metric: str, models: list[Cases]) -> Estimate:
    """`found` is of one model's `metric`, or of its difference between two."""
    cases = models[0]
    task = "binary" if cases.prediction.ndim == 1 else "multiclass"
    classifies = cases.prediction.ndim == 2 or np.isin(cases.y, (0, 1)).all()
    if not (classifies and task in METRICS[metric].tasks and np.isfinite(found.high - found.low)):
        return found
    labels, places = np.unique(cases.y, return_inverse=True)
    totals = np.bincount(places, cases.weight)
    label, total = int(labels[totals.argmin()]), totals.min()
    if len(labels) < 2 or not total:
        return found
    events = effective_rows(cases, 1.0 * (cases.y == label)) * total / totals.sum()
    if not events < _ENOUGH:
        return found
    first, *second = (_ranks(one, label) for one in models)
    order, moves = first - sum(second), [0.0]
    # Two models seldom disagree on an event as much as they do on the row where they differ most.
    unseen = _UNSEEN * (1 - events / _ENOUGH) / len(models)
    for row in (order.argmin(), order.argmax()):
        more = (_with_event(one, row, label, total / max(events, 1)) for one in models)
        figure, *other = (measure(metric, one) for one in more)
        moves.append((figure - sum(other) - found.value) * unseen)
    low = found.value - np.hypot(found.value - found.low, min(moves))
    high = found.value + np.hypot(found.high - found.value, max(moves))
    if len(models) == 1:
        low, high = np.clip([low, high], *METRICS[metric].bounds)
    # A standard error is a quarter of a 95% interval.
    error = max(found.standard_error, (high - low) / 4)
    return Estimate(found.value, float(low), float(high), float(error))


def _ranks(cases: Cases, label: int) -> np.ndarray:
    scores = cases.prediction if cases.prediction.ndim == 1 else cases.prediction[:, label]
    return np.sort(scores).searchsorted(scores)


def _with_event(cases: Cases, row: int, label: int, weight: float) -> Cases:
    """With one more case of the class, which is scored as `row` is."""
    more = cases.take(np.append(np.arange(len(cases.y)), row))
    return replace(more, y=np.append(cases.y, label), weight=np.append(cases.weight, weight))
