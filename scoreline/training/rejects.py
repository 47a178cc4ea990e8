"""Reject inference: let a fit learn from declined cases too, as well as can be done."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from scoreline.core.inputs import Values
from scoreline.core.schema import Entry, Inference
from scoreline.kinds.kind import Sample
from scoreline.splitting.rows import PLACE, Folds, weight_column
from scoreline.training.fitting import fit_model

# A line carries a trend on past the booked cases, where bins and trees stay flat. A model that
# taught itself would learn nothing.
_TEACHER = Entry(kind="logistic")
# No booked case stands for more than ten applicants, or a few would decide the whole fit.
_LEAST_APPROVAL = 0.1


@dataclass(frozen=True)
class InferredRows:
    """What the declined rows add to one fit: rows with inferred outcomes, or new weights."""

    values: Values
    weight: np.ndarray
    place: np.ndarray
    # Under `fuzzy`, each declined row's chance of the event.
    chance: np.ndarray | None = None
    # Under `reweight`, how many applicants each booked row stands for.
    factor: np.ndarray | None = None

    @classmethod
    def of(
        cls, infer: Inference, booked: Sample, declined: pd.DataFrame, fold: int | None, unit: float
    ) -> Self | None:
        """`unit` is the mean weight of the booked rows, before it was scaled to 1."""
        rows = declined[declined[weight_column(fold)] > 0]
        if rows.empty:
            return None
        weight = rows[weight_column(fold)].to_numpy() / unit
        lesson = cls(Values.of(rows, booked.inputs), weight, rows[PLACE].to_numpy())
        if infer == "fuzzy":
            return replace(lesson, chance=_predicted(booked, lesson.values))
        approved = replace(booked, y=np.ones(len(booked)), in_time_order=False)
        # A direction is that of the outcome, not of approval.
        free = [item.model_copy(update={"monotone": 0}) for item in booked.inputs]
        everyone = lesson._added(replace(approved, inputs=free), [(0, weight)])
        approval = _predicted(everyone, booked.values)
        return replace(lesson, factor=1 / np.maximum(approval, _LEAST_APPROVAL))

    def taught(self, booked: Sample, places: np.ndarray) -> Sample:
        """`places` are the booked rows' positions among the training rows."""
        if self.factor is not None:
            weight = booked.weight * self.factor
            return replace(booked, weight=weight / weight.mean())
        assert self.chance is not None
        halves = [(0, self.weight * (1 - self.chance)), (1, self.weight * self.chance)]
        everyone = self._added(booked, halves)
        if not booked.in_time_order:
            return everyone
        return everyone.take(np.argsort(np.r_[places, self.place, self.place], kind="stable"))

    def _added(self, booked: Sample, copies: list[tuple[int, np.ndarray]]) -> Sample:
        """With the declined rows once for each outcome and weights."""
        size, count = self.values.size, len(copies)
        columns = {
            name: np.concatenate([booked.values[name], *[own] * count])
            for name, own in self.values.columns.items()
        }
        again = np.tile(np.arange(size), count)
        texts = {n: booked.values.texts[n].then(own[again]) for n, own in self.values.texts.items()}
        groups = np.arange(len(booked)) if booked.groups is None else booked.groups
        weight = np.concatenate([booked.weight, *(weight for _, weight in copies)])
        return replace(
            booked,
            values=Values(columns, len(weight), texts),
            y=np.append(booked.y, np.repeat([y for y, _ in copies], size)),
            weight=weight / weight.mean(),
            # A row's copies stay on one side of the fit's own early-stopping split.
            groups=np.append(groups, groups.max() + 1 + again),
        )


def lessons_of(
    infer: Inference, sample: Sample, weight: np.ndarray, declined: pd.DataFrame, folds: Folds
) -> dict[int | None, InferredRows]:
    """By fold, each from that fold's own rows. `weight` is the training rows', before scaling."""
    fits = {None: np.arange(len(sample))} | {k: folds.fit_rows(k) for k in range(len(folds))}
    lessons = {
        fold: InferredRows.of(infer, sample.take(rows), declined, fold, weight[rows].mean())
        for fold, rows in fits.items()
    }
    return {fold: lesson for fold, lesson in lessons.items() if lesson}


def _predicted(sample: Sample, values: Values) -> np.ndarray:
    # Sums split over several BLAS threads round differently from one machine size to the next.
    with threadpool_limits(1):
        return sample.task.predict(fit_model(sample, _TEACHER, 0)[0].scores(values))
