"""The training distributions and quality that later data is compared with."""

from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from scoreline.core.inputs import Input, Values
from scoreline.core.stored import Stored
from scoreline.core.stored_arrays import Floats, Integers, require
from scoreline.core.tasks import Task
from scoreline.model.policy import TIE, Policy
from scoreline.splitting.rows import sample_rows
from scoreline.statistics.estimates import effective_rows, independent_rows
from scoreline.statistics.intervals import estimate
from scoreline.statistics.metrics import DEFAULT_METRIC, Cases

_BINS, _MOST_LEVELS, _ROWS_FOR_EDGES = 10, 20, 100_000
_RARE_SHARE, _RARE_ROWS = 0.01, 10


class Bins(Stored):
    """The bins of one input: ranges then special codes, or common categories then the rest.
    Blanks are always the last."""

    # A range holds the numbers up to its edge.
    edges: Floats = np.zeros(0)
    # Positions in the input's `levels`.
    levels: Integers = np.zeros(0, dtype=int)

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.edges.ndim == self.levels.ndim == 1, "bins must be a list")
        return self

    @classmethod
    def fit(cls, item: Input, values: np.ndarray, count: int = _BINS) -> "Bins":
        values = values[sample_rows(len(values), _ROWS_FOR_EDGES)]
        if item.type != "category":
            return cls(edges=quantile_edges(values[item.quantities(values)], count))
        sizes = np.bincount(values[~np.isnan(values)].astype(int), minlength=len(item.levels))
        largest = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
        common = sizes[largest] >= max(_RARE_ROWS, _RARE_SHARE * len(values))
        return cls(levels=np.sort(largest[common]))

    def size(self, item: Input) -> int:
        named = len(self.levels) if item.type == "category" else len(self.edges) + len(item.special)
        return named + 2

    def of(self, item: Input, values: np.ndarray, blank: np.ndarray) -> np.ndarray:
        """Each row's bin. `values` are NaN for unseen categories too, so `blank` tells which."""
        if item.type == "category":
            places = np.full(len(item.levels) + 1, len(self.levels))
            places[self.levels] = np.arange(len(self.levels))
            found = places[np.nan_to_num(values, nan=-1).astype(int)]
        else:
            found = range_of(self.edges, values)
            for place, code in enumerate(item.special, len(self.edges) + 1):
                found[values == code] = place
        return np.where(blank, self.size(item) - 1, found)

    def labels(self, item: Input) -> list[str]:
        if item.type == "category":
            rest = "unseen" if len(self.levels) == len(item.levels) else "rare or unseen"
            return [*(item.levels[place] for place in self.levels), rest, "blank"]
        codes = [f"code {item.show(code)}" for code in item.special]
        return [*range_labels(item.show_apart(list(self.edges))), *codes, "blank"]


def quantile_edges(numbers: np.ndarray, count: int = _BINS) -> np.ndarray:
    """Edges of about equal ranges. A value that fills a range alone gets one to itself."""
    distinct, sizes = np.unique(numbers, return_counts=True)
    if len(distinct) <= count:
        return distinct
    cuts = sizes.cumsum().searchsorted(np.arange(1, count) * len(numbers) / count)
    before_ties = cuts[(sizes[cuts] > len(numbers) / count) & (cuts > 0)] - 1
    return distinct[np.union1d(cuts, before_ties)]


def range_of(edges: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """An edge is a value of the data, so rounding must not carry that value over it."""
    return (edges + TIE * np.abs(edges)).searchsorted(numbers)


def range_labels(edges: list[str]) -> list[str]:
    if not edges:
        return ["any"]
    between = [f"over {low}, up to {high}" for low, high in pairwise(edges)]
    return [f"up to {edges[0]}", *between, f"over {edges[-1]}"]


def shares(bins: np.ndarray, weight: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(bins, weight, size) / weight.sum()


def _are_shares(parts: np.ndarray) -> np.ndarray:
    require(parts.ndim == 1 and (parts >= 0).all() and np.isclose(parts.sum(), 1), "bad shares")
    return parts


Shares = Annotated[Floats, AfterValidator(_are_shares)]
# A sum of weights can round to just over 1.
Share = Annotated[float, Field(ge=0, le=1 + TIE)]


class InputReference(Stored):
    bins: Bins
    shares: Shares
    # The share of new rows that should bring a new category: that of the categories seen once.
    unseen: Share = 0


class ScoreReference(Stored):
    """New rows are scored by the refit, which has not seen them. Neither the refit's scores of
    its own rows nor the fold models' scores are quite that, so both are kept."""

    # Of the prediction. A multiclass model has none: its bins are the predicted classes.
    edges: Floats
    held_out: Shares
    refit: Shares
    # The shares flagged, out of fold and by the refit.
    flagged: tuple[Share, Share] | None

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.held_out.shape == self.refit.shape, "score shares differ in number")
        require(self.edges.ndim == 1, "bins must be a list")
        return self

    @staticmethod
    def bins(edges: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return prediction.argmax(axis=1) if prediction.ndim == 2 else range_of(edges, prediction)


class Quality(Stored):
    """Out of fold."""

    metric: str
    value: float
    standard_error: float = Field(ge=0)
    mean_outcome: float
    # The independent rows that `mean_outcome` is worth.
    effective_rows: float = Field(gt=0)


class Reference(Stored):
    rows: int
    # The inputs that had blanks in training.
    with_blanks: list[str]
    independent_rows: float = Field(gt=0)
    inputs: dict[str, InputReference]
    score: ScoreReference
    # None where the training rows were too few to measure it.
    quality: Quality | None

    def check(self, task: Task, inputs: list[Input]) -> None:
        """For the model file's validator."""
        ranges = task.outputs if task.name == "multiclass" else self.score.edges.size + 1
        require(self.score.refit.size == ranges, "the score has other bins")
        require(self.inputs.keys() == {item.name for item in inputs}, "other inputs are described")
        for item in inputs:
            own = self.inputs[item.name]
            known = np.isin(own.bins.levels, np.arange(len(item.levels))).all()
            require(known and own.shares.size == own.bins.size(item), "an input has other bins")
        sound = self.quality is None or self.quality.metric == DEFAULT_METRIC[task.name]
        require(sound, "quality is in another metric")

    @property
    def learned_from(self) -> float:
        """The independent rows that the training outcomes are worth."""
        return self.quality.effective_rows if self.quality else self.independent_rows


def make_reference(
    task: Task, inputs: list[Input], values: Values, held_out: Cases, refit: Cases, policy: Policy
) -> Reference:
    """`values` are the training rows. `held_out` are the champion's decided out-of-fold cases,
    and `refit` its decided cases on all training rows, from the final model."""
    return Reference(
        rows=values.size,
        with_blanks=[item.name for item in inputs if np.isnan(values[item.name]).any()],
        independent_rows=independent_rows(refit.weight, refit.groups),
        inputs={item.name: _input_reference(item, values[item.name], refit) for item in inputs},
        score=_score_reference(held_out, refit, policy),
        quality=quality_of(DEFAULT_METRIC[task.name], held_out),
    )


def _input_reference(item: Input, values: np.ndarray, cases: Cases) -> InputReference:
    bins, blank = Bins.fit(item, values), np.isnan(values)
    found = shares(bins.of(item, values, blank), cases.weight, bins.size(item))
    if item.type != "category":
        return InputReference(bins=bins, shares=found)
    levels = values[~blank].astype(int)
    owners = (np.arange(len(values)) if cases.groups is None else cases.groups)[~blank]
    last_owner = np.zeros(len(item.levels), dtype=owners.dtype)
    last_owner[levels] = owners
    shared = np.bincount(levels, owners != last_owner[levels], len(item.levels)) > 0
    once = cases.weight[~blank][~shared[levels]].sum() / cases.weight.sum()
    return InputReference(bins=bins, shares=found, unseen=once)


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
    return ScoreReference(edges=edges, held_out=out_of_fold, refit=own, flagged=flagged)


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
