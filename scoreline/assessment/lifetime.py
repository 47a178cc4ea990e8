"""A model with horizons, held against cases that were each watched for their own time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from scoreline.assessment.calibration import OVERALL, level_findings
from scoreline.assessment.checks import ALL_ROWS, Check, CheckContext, Finding
from scoreline.core.stored import Figure, Result
from scoreline.core.tasks import logit
from scoreline.model.forecast import LIFETIME_LOSS, Timing
from scoreline.model.model import Points
from scoreline.splitting.outcomes import began_too_late
from scoreline.splitting.rows import Rows
from scoreline.statistics.disclosure import FEWEST_PEOPLE, too_few
from scoreline.statistics.intervals import Estimate, estimate
from scoreline.statistics.survival import EVENT, OPEN, FollowUp, rounded_down

# Curves have about this many points, from the start to the longest time watched.
_AGES = 18


class HorizonFigures(Result):
    """The measures are weighted for censoring, and absent where too few cases are that old."""

    horizon: float
    # Such as "12 months".
    label: str
    predicted: Figure
    # The cases whose outcome is known by then.
    rows: int = 0
    observed: Estimate | None = None
    roc_auc: Estimate | None = None
    brier: Estimate | None = None


class GradeCurve(Result):
    grade: str
    ages: list[float]
    predicted: list[Figure]
    # By Aalen-Johansen, for as many of the ages as enough cases reached.
    observed: list[Estimate]


class GradeLoss(Result):
    """Totals, each discounted to its case's start. Without a grade, they are of all cases."""

    grade: str | None
    rows: int
    amount: Figure
    lifetime_loss: Figure
    # These two add up to what the lifetime loss has turned out to be, as far as is known.
    seen_loss: Figure
    loss_to_come: Figure


class Lifetimes(Result):
    """Empty, unless the study has a duration."""

    rows: int = 0
    still_open: float = 0
    # The longest time that the model learned from.
    watched: float = 0
    concordance: Estimate | None = None
    horizons: list[HorizonFigures] = []
    curves: list[GradeCurve] = []
    losses: list[GradeLoss] = []
    # For a scorecard: by points, the probability at each of the study's horizons.
    by_points: dict[int, list[float]] = {}

    def measures(self) -> dict[str, Estimate]:
        """By a name such as `brier_within_12`."""
        found = {"concordance": self.concordance} | {
            f"{key}_within_{one.horizon:g}": getattr(one, key)
            for one in self.horizons
            for key in ("observed", "roc_auc", "brier")
        }
        return {name: one for name, one in found.items() if one}


@dataclass(frozen=True)
class Book:
    """Featurized rows with their follow-up. Arrays have the shape (cases,)."""

    rows: Rows
    # Within the first horizon.
    probability: np.ndarray
    # The column of each case's start, if there is one.
    time: str | None
    context: CheckContext

    @property
    def _timing(self) -> Timing:
        assert self.context.policy.timing is not None
        return self.context.policy.timing

    @cached_property
    def _scores(self) -> np.ndarray:
        return logit(self.probability.clip(1e-13, 1 - 1e-13))

    @cached_property
    def _is_young(self) -> np.ndarray:
        return began_too_late(self.rows, self.time)

    @cached_property
    def _young_ages(self) -> list[float]:
        """The ages that a half, and a quarter, of the young cases that are open have reached."""
        young = self.rows.follow_up.take(self._is_young)
        ages = young.duration[(young.end == OPEN) & (young.duration > 0)]
        if len(ages) < FEWEST_PEOPLE:
            return []
        return np.unique(rounded_down(np.quantile(ages, [0.5, 0.75], method="lower"))).tolist()

    def checks(self) -> list[Check]:
        """Those that the checks of the first horizon leave open."""
        everyone = np.ones(len(self.rows), dtype=bool)
        later = [self._finding(everyone, horizon) for horizon in self._timing.horizons[1:]]
        young = [self._finding(self._is_young, age) for age in self._young_ages]
        return [
            Check("lifetime.horizons", OVERALL, later, overlapping=True),
            Check("lifetime.young", OVERALL, young, overlapping=True),
        ]

    def _finding(self, rows: np.ndarray, age: float) -> Finding:
        seen = self.rows.follow_up.take(rows)
        if not _can_show(seen, age):
            return Finding("not_reached", {"age": age})
        # Every case has a prediction, so their mean needs no censoring weights.
        chances = self._timing.chances(self._scores[rows], [age])[:, 0]
        mean = np.average(chances, weights=seen.weight)
        cases = seen.cases_at(age, np.full(len(seen.end), mean))
        (found,) = level_findings(cases, cases, self.context, ALL_ROWS)
        return replace(found, kind="rate_by_age").saying(age=age, is_young=rows is self._is_young)

    def figures(self, points: Points | None = None) -> Lifetimes:
        seen, timing, grades = self.rows.follow_up, self._timing, self.context.policy.grades
        assert grades is not None
        places = grades.of(self.probability)
        graded = {
            name: places == place
            for place, name in enumerate(grades.names)
            if (places == place).any() and not self._are_few(places == place)
        }
        ages = list(timing.horizons)
        if not _can_show(seen, ages[0]):
            ages = [age for age in self._young_ages if age < ages[0]] + ages
        chances = timing.chances(self._scores, ages).T
        return Lifetimes(
            rows=len(self.rows),
            still_open=np.average(seen.end == OPEN, weights=seen.weight),
            watched=timing.watched,
            concordance=seen.concordance(self.probability),
            horizons=[self._at(*pair) for pair in zip(ages, chances, strict=True)],
            curves=[self._curve(name, rows) for name, rows in graded.items()],
            losses=self._losses(graded),
            by_points=self._by_points(points) if points else {},
        )

    def _at(self, horizon: float, chances: np.ndarray) -> HorizonFigures:
        seen, label = self.rows.follow_up, self.rows.task.time_text(horizon)
        predicted = np.average(chances, weights=seen.weight)
        found = HorizonFigures(horizon=horizon, label=label, predicted=predicted)
        if _can_show(seen, horizon):
            cases = seen.cases_at(horizon, chances)
            found.rows, found.observed = len(cases.y), seen.incidence(horizon)
            found.roc_auc = estimate("roc_auc", cases)
            found.brier = estimate("brier", cases)
        return found

    def _curve(self, grade: str, rows: np.ndarray) -> GradeCurve:
        timing, seen = self._timing, self.rows.follow_up.take(rows)
        steps = rounded_down(np.linspace(0, timing.horizons[-1], _AGES + 1)[1:])
        steps = np.ceil(steps) if (seen.duration % 1 == 0).all() else steps
        ages = sorted({*steps.tolist(), *timing.horizons})
        chances = timing.chances(self._scores[rows], ages)
        return GradeCurve(
            grade=grade,
            ages=ages,
            predicted=np.average(chances, axis=0, weights=seen.weight),
            observed=[seen.incidence(age) for age in ages if _can_show(seen, age)],
        )

    def _losses(self, graded: dict[str, np.ndarray]) -> list[GradeLoss]:
        """By grade, and then in all."""
        seen, forecast = self.rows.follow_up, self.context.policy.forecast(self.rows.frame)
        if "term" not in forecast.loan:
            return []
        live = replace(forecast, elapsed=seen.duration)
        new, left = (one.in_batches(self._scores, self.probability) for one in (forecast, live))
        is_event = seen.end == EVENT
        ledger = {
            "amount": forecast.loan["amount"],
            LIFETIME_LOSS: new[LIFETIME_LOSS],
            "seen_loss": is_event * forecast.loss_at(seen.duration),
            "loss_to_come": (seen.end == OPEN) * left[LIFETIME_LOSS] * live.discount(seen.duration),
        }
        found, hidden = [], np.zeros(len(is_event), dtype=bool)
        for name, rows in [*graded.items(), (None, ~hidden)]:
            # A lone event's loss would give its amount away, and so would a total less the rest.
            if self._are_few(hidden) and name is None:
                ledger["seen_loss"][hidden] = 0
            totals = {key: np.nansum((seen.weight * own)[rows]) for key, own in ledger.items()}
            if self._are_few(rows & is_event):
                totals["seen_loss"], hidden = np.nan, hidden | (rows & is_event)
            found.append(GradeLoss(grade=name, rows=rows.sum(), **totals))
        return found

    def _are_few(self, rows: np.ndarray) -> bool:
        return bool(too_few(rows.astype(int), self.rows.groups, 2)[1])

    def _by_points(self, scale: Points) -> dict[int, list[float]]:
        """Every whole score from a first-horizon chance of 1 in 1,000 to one of 9 in 10."""
        ends = scale.of(logit(np.array([[0.9], [0.001]])))
        points = np.arange(ends[1], ends[0] - 1, -1)
        scores = (scale.offset - points) / scale.factor
        chances = self._timing.chances(scores, self._timing.horizons)
        return dict(zip(points.tolist(), chances.tolist(), strict=True))


def _can_show(seen: FollowUp, age: float) -> bool:
    """Whether several cases were watched that long, or all had ended sooner."""
    return int(np.sum(seen.duration >= age)) >= FEWEST_PEOPLE or not (seen.end == OPEN).any()
