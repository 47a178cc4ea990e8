"""Learn from every case for as long as it was watched, with kinds that only fit yes or no.

A hazard is events over time at risk, and odds are events over non-events. So each case is given
to the kind as a non-event that weighs its time at risk and, if it had the event, once more as an
event. The fitted log-odds then follow the hazard, from at most two rows a case. A case that exits
stays at risk, as in Fine and Gray (1999), so that the hazard is of the event really happening.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from scoreline.core.inputs import Input
from scoreline.core.schema import Entry
from scoreline.core.tasks import logit
from scoreline.kinds.kind import Sample, readable_by
from scoreline.model.forecast import MOST_INTERVALS, Timing
from scoreline.model.model import Model
from scoreline.splitting.rows import FOLD, WEIGHT, Folds, Rows, sample_rows
from scoreline.statistics.disclosure import FEWEST_PEOPLE
from scoreline.statistics.logistic_solver import LogisticFit, fit_logistic
from scoreline.statistics.survival import EVENT, EXIT, OPEN, FollowUp, rounded_down
from scoreline.training.fitting import fit_model

_INTERVALS, _ENDS_AN_INTERVAL = 24, 15
# A time at which this share of the cases end, such as a loan's term, is an interval of its own.
_SPIKE = 0.05
# Past the ages watched, intervals that double in length reach to 64 times as far.
_DOUBLINGS = 9
_SCORE_BINS = 50
# What is expected before any data: the spread of a log hazard's step from one interval to the
# next, and of the change in the score's slope over the whole life.
_STEP, _DRIFT = 0.7, 0.5
# A pilot model says how time at risk differs by score. Little depends on its precision.
_PILOT = Entry(kind="logistic", scale="rank")
_PILOT_EVENTS, _PILOT_OTHERS = 8_000, 16_000


def fit_timing(seen: FollowUp, scores: np.ndarray, horizons: list[float]) -> Timing:
    """The hazards of the event and of an exit, by age and score. `scores` is (cases,).

    Cases are first counted by score and interval, so the fit is as quick for any number of them.
    """
    edges, weight = _interval_edges(seen, horizons), seen.weight / seen.weight.mean()
    # Finest at both ends, where scores lie furthest apart.
    cuts = np.quantile(scores, (1 - np.cos(np.linspace(0, np.pi, _SCORE_BINS)[1:-1])) / 2)
    bins = np.unique(cuts.searchsorted(scores), return_inverse=True)[1]
    centre = np.average(scores, weights=weight)
    means = np.bincount(bins, weight * scores) / np.bincount(bins, weight) - centre
    last, end, part = _last_intervals(seen, edges)
    counts, leaving = np.zeros((len(means), len(edges), 3)), np.zeros((len(means), len(edges)))
    np.add.at(counts, (bins, last, end), weight * part)
    np.add.at(leaving, (bins, last), weight)
    counts[:, :, OPEN] += leaving.sum(axis=1, keepdims=True) - leaving.cumsum(axis=1)
    widths = np.diff(edges, prepend=0)
    intercepts, slopes = _smooth_hazards(counts, means, widths)
    intercepts -= slopes * centre
    more = edges[-1] / 8 * 2.0 ** np.arange(_DOUBLINGS)
    return Timing(
        edges=np.r_[edges, edges[-1] + more.cumsum()],
        intercepts=np.r_[intercepts, intercepts[-1] + np.log(more / widths[-1])[:, None]],
        slopes=np.r_[slopes, np.tile(slopes[-1], (_DOUBLINGS, 1))],
        horizons=horizons,
        watched=edges[-1],
    )


def _smooth_hazards(
    counts: np.ndarray, scores: np.ndarray, widths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Intercepts and slopes, (intervals, 2), from counts by (scores, intervals, ends).

    The coefficients are the steps between neighbouring intervals, so a ridge smooths them.
    """
    size = len(widths)
    level, interval, end = np.nonzero(counts > 1e-9)
    steps = np.tri(size)
    design = np.hstack([steps[interval], steps[interval] * scores[level, None]])
    ridge = np.r_[1e-3, np.full(size - 1, _STEP**-2), 1, np.full(size - 1, size / _DRIFT**2)]
    # They start from steady hazards, with the event's following the score and the exit's not.
    rates = np.maximum(counts.sum(axis=(0, 1))[1:], 1e-9) / (counts.sum(axis=(0, 2)) @ widths)
    intercepts, slopes = np.log(widths[:, None] * rates), np.array([1.0, 0.0])
    offset = (intercepts[interval] + scores[level, None] * slopes).T
    targets, weight = np.eye(3)[end, 1:], counts[level, interval, end]
    fitted = fit_logistic(design, targets, weight, offset=offset, ridge=ridge).coefficients
    return intercepts + steps @ fitted[:size], slopes + steps @ fitted[size:]


def _interval_edges(seen: FollowUp, horizons: list[float]) -> np.ndarray:
    """Times that are round or common, up to one that several cases reached."""
    ends = np.sort(seen.duration[seen.end != OPEN])
    longest = max(np.sort(seen.duration)[-FEWEST_PEOPLE:].min(), horizons[0])
    if np.sum(seen.duration == longest) < FEWEST_PEOPLE:
        longest = max([*rounded_down(np.array([longest])), *(h for h in horizons if h <= longest)])
    count = int(np.clip(len(ends) // _ENDS_AN_INTERVAL, 2, _INTERVALS))
    shares = np.arange(1, count) / count
    spread = np.r_[np.quantile(ends, shares, method="lower"), shares[1::3] * longest]
    wanted, edges = rounded_down(spread[spread > 0]), {horizons[0], longest}
    if (seen.duration % 1 == 0).all():
        times, counts = np.unique(ends, return_counts=True)
        spikes = times[counts >= max(FEWEST_PEOPLE, _SPIKE * len(ends))]
        # An event such as 90 days late cannot come in the first months at all.
        onset = np.sort(seen.duration[seen.end == EVENT])[FEWEST_PEOPLE - 1 : FEWEST_PEOPLE]
        sharp = np.r_[onset - 1, spikes - 1, spikes][:_INTERVALS]
        wanted, edges = np.ceil(wanted), edges | set(sharp[(sharp > 0) & (sharp < longest)])
    for edge in [*horizons[:8], *wanted]:
        if 0 < edge < longest and len(edges) < MOST_INTERVALS - _DOUBLINGS:
            before = max((other for other in edges if other < edge), default=-1)
            after = min(other for other in edges if other >= edge)
            if np.diff(ends.searchsorted([before, edge, after], "right")).min() >= FEWEST_PEOPLE:
                edges.add(edge)
    return np.array(sorted(edges), dtype=float)


def _last_intervals(seen: FollowUp, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By case: its last interval, how it left that, and the share of it that counts as at risk.

    As in a life table, a case that ends counts in full, and an open one for the part watched.
    """
    last = np.minimum(edges.searchsorted(seen.duration), len(edges) - 1)
    end = np.where(seen.duration <= edges[-1], seen.end, OPEN)
    unseen = np.maximum(edges[last] - seen.duration, 0) / np.diff(edges, prepend=0)[last]
    return last, end, np.where(end == OPEN, 1 - unseen, 1)


def _exposures(seen: FollowUp, scores: np.ndarray, horizons: list[float]) -> np.ndarray:
    """(2, cases, 2): up to the first horizon and after it, each case's weight as a non-event and
    as an event. Time at risk is counted in events expected over the odds that `scores` give, so
    that a kind's log-odds come out as those of the first horizon."""
    timing = fit_timing(seen, scores, horizons)
    edges = timing.edges[timing.edges <= timing.watched]
    levels, level = np.unique(scores.round(2), return_inverse=True)
    shares = np.array(timing.shares(levels)[0][: len(edges)])
    hazards = shares / np.maximum(1 - shares.cumsum(axis=0) + shares, 1e-9) / np.exp(levels)
    last, end, part = _last_intervals(seen, edges)
    # A case that exits stays at risk for as long as it would probably have been watched.
    staying = (end == EXIT) / seen.still_watched(seen.duration)
    found = np.zeros((2, len(scores), 2))
    for k, (edge, width) in enumerate(zip(edges, timing.widths, strict=False)):
        watched = seen.still_watched(edge - width * np.array([0.25, 0.75])).mean()
        at_risk = np.select([k < last, k == last], [1, part], staying * watched)
        period = found[int(edge > horizons[0])]
        period[:, 0] += at_risk * hazards[k, level]
        period[:, 1] += (k == last) & (end == EVENT)
    return found


@dataclass(frozen=True)
class AtRisk:
    """What one fit learns from."""

    # Every training case, the young ones too.
    cases: Sample
    # (cases, 2): each one's weight as a non-event and as an event. 0 for a case outside the fit.
    weights: np.ndarray

    @classmethod
    def of(cls, cases: Sample, seen: FollowUp, rows: np.ndarray) -> Self:
        """From the cases at the positions `rows` alone."""
        weights = np.zeros((len(cases), 2))
        # Sums split over several BLAS threads round differently from one machine to the next.
        with threadpool_limits(1):
            scores, late = _pilot(cases, seen, rows)
            early, later = _exposures(seen.take(rows), scores, cases.task.horizons)
        weights[rows] = (early + late * later) * seen.weight[rows, None]
        return cls(cases, weights)

    def taught(self, *_: object) -> Sample:
        """The sample that stands in for the fit's own rows."""
        rows, y = np.nonzero(self.weights)
        weight, groups = self.weights[rows, y], self.cases.groups
        return replace(
            self.cases.take(rows),
            y=y.astype(float),
            weight=weight / weight.mean(),
            # The latest cases alone have had too little time to stop a fit on.
            in_time_order=False,
            # A case's two rows are one person, and stay on one side of any inner split.
            groups=rows if groups is None else groups[rows],
        )


def _pilot(cases: Sample, seen: FollowUp, rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Rough scores for the cases at `rows`, and the weight that time after the first horizon earns.

    Later events sharpen a score only if they have the causes that early ones have. A line fitted
    to the first horizon alone gains one unit of deviance a column there by chance. The more it
    gains beyond that, the less later time counts.
    """
    horizons, is_event = cases.task.horizons, seen.end[rows] == EVENT
    events, others = rows[is_event], rows[~is_event]
    few_events = events[sample_rows(len(events), _PILOT_EVENTS)]
    few = np.sort(np.r_[few_events, others[sample_rows(len(others), _PILOT_OTHERS)]])
    sample, part = cases.take(few), seen.take(few)
    stands_for = max(len(others) / _PILOT_OTHERS, 1) * len(few_events) / len(events)
    weight = part.weight / part.weight.mean() * np.where(part.end == EVENT, 1, stands_for)
    part = replace(part, weight=weight)
    first = part.cases_at(horizons[0], np.arange(len(few)))
    flat = np.full(len(few), logit(np.clip(first.mean(first.y), 1e-6, 1 - 1e-6)))
    early, later = _exposures(part, flat, horizons) * weight[:, None]
    entry = _PILOT if readable_by(_PILOT.kind, cases.inputs) else Entry(kind="baseline")

    def line(late: float) -> tuple[Model, LogisticFit]:
        model = fit_model(AtRisk(sample, early + late * later).taught(), entry, 0)[0]
        raw = model.scores(sample.values.take(first.prediction))[:, 0]
        design = np.column_stack([np.ones(len(raw)), raw])
        ridge = np.array([1e-3, 1])
        return model, fit_logistic(design, first.y[:, None], first.weight, offset=raw, ridge=ridge)

    (model, whole), (_, alone) = line(1), line(0)
    chance = max(len(model.parts[0].columns) - 1, 1)
    late = chance / max(2 * (whole.loss - alone.loss), chance)
    model, calibration = line(late) if late < 1 else (model, whole)
    shift, stretch = calibration.coefficients[:, 0]
    return shift + (1 + stretch) * model.scores(cases.values.take(rows))[:, 0], late


def at_risk_by_fold(
    rows: Rows, young: Rows, inputs: list[Input], folds: Folds
) -> dict[int | None, AtRisk]:
    """For each fold, and under None for the fit on all training cases."""
    everyone = Rows(pd.concat([rows.frame, young.frame[rows.frame.columns]]), rows.task)
    everyone.frame[WEIGHT] = everyone.follow_up.weight
    cases = Sample.of(everyone, inputs)
    left_out_by = np.r_[folds.held_out_in, young.frame[FOLD]]
    return {
        fold: AtRisk.of(cases, everyone.follow_up, np.flatnonzero(left_out_by != fold))
        for fold in (None, *range(len(folds)))
    }


def champion_timing(rows: Rows, scores: np.ndarray) -> Timing | None:
    """From scores, (rows, 1), of rows that the champion had not seen. None without a duration."""
    if not rows.task.horizons:
        return None
    # The censoring weights make up for the young cases, which have no such scores.
    seen = replace(rows.follow_up, weight=rows.weight)
    with threadpool_limits(1):
        return fit_timing(seen, scores[:, 0], rows.task.horizons)
