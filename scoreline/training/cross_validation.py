"""Fit an entry on the shared folds, and measure it fold by fold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np

from scoreline.core.inputs import Values
from scoreline.core.parallel import Pool
from scoreline.core.schema import Entry
from scoreline.core.tasks import over_exposure
from scoreline.kinds.kind import Sample, load_kind
from scoreline.model.model import Model
from scoreline.splitting.rows import Folds
from scoreline.statistics.intervals import difference
from scoreline.statistics.metrics import Cases, mean_of_defined, measure, merit, suited_metric
from scoreline.training.entries import loss_options
from scoreline.training.fitting import fit_model
from scoreline.training.hazards import AtRisk
from scoreline.training.rejects import InferredRows

# What a fit learns from besides its own rows: declined cases, or every case's time at risk.
Lesson = InferredRows | AtRisk

# How many losses stay in the race, and up to what share of the folds. Three losses on five folds
# then cost ten fits.
_HEATS = ((3, 0.4), (2, 0.6), (1, 1.0))
# A trend must also improve the figure by this share, since the model then goes stale sooner.
_WORTH_A_TREND = 0.01


@dataclass(frozen=True)
class Problem:
    """All that a worker needs for any fit of one candidate."""

    sample: Sample
    folds: Folds
    test: Values
    seed: int
    test_exposure: np.ndarray | None = None
    # By fold, and under None for the fit on all training rows.
    lessons: Mapping[int | None, Lesson] = field(default_factory=dict)

    def fit_sample(self, fold: int | None) -> Sample:
        rows = np.arange(len(self.sample)) if fold is None else self.folds.fit_rows(fold)
        booked = self.sample if fold is None else self.sample.take(rows)
        return self.lessons[fold].taught(booked, rows) if fold in self.lessons else booked

    def cases(self, scores: np.ndarray) -> Cases:
        sample = self.sample
        prediction = sample.task.predict(scores)
        return Cases(sample.y, prediction, sample.weight, input_count=len(sample.inputs))

    def gather(self, by_fold: Sequence[np.ndarray]) -> np.ndarray:
        """Each fold's scores for its held-out rows, put in the training rows' order."""
        scores = np.full((len(self.sample), self.sample.task.outputs), np.nan)
        for fold, found in enumerate(by_fold):
            scores[self.folds.held_out_rows(fold)] = found
        return scores


def by_fold(metrics: Iterable[str], cases: Cases, folds: Folds) -> dict[str, list[float]]:
    """Each metric on each fold's held-out rows. `cases` are all the training rows."""
    held_out = [cases.take(folds.held_out_rows(fold)) for fold in range(len(folds))]
    return {metric: [measure(metric, fold) for fold in held_out] for metric in metrics}


def cv_figure(metric: str, cases: Cases, folds: Folds) -> float:
    return mean_of_defined(by_fold([metric], cases, folds)[metric])


def fit_fold(problem: Problem, entry: Entry, fold: int, grown: int) -> tuple[Model, np.ndarray]:
    """A fold's model, and its raw output for the held-out rows. See `Sample.grown`."""
    sample = replace(problem.fit_sample(fold), is_fold=True, grown=grown)
    model, _ = fit_model(sample, entry, problem.seed)
    return model, model.raw(problem.sample.values.take(problem.folds.held_out_rows(fold)))


def fold_scores(problem: Problem, job: tuple[Entry, int]) -> np.ndarray:
    """An entry's scores for the held-out rows of a fold."""
    (entry, fold), exposure = job, problem.sample.exposure
    model, raw = fit_fold(problem, entry, fold, grown=0)
    rows = problem.folds.held_out_rows(fold)
    return over_exposure(model.linked(raw), None if exposure is None else exposure[rows])


def cross_validate(
    pool: Pool[Problem], problem: Problem, entries: list[Entry], title: str
) -> list[np.ndarray]:
    """Out-of-fold scores for each entry."""
    count = len(problem.folds)
    found = pool.run(fold_scores, [(e, fold) for e in entries for fold in range(count)], title)
    return [problem.gather(found[start : start + count]) for start in range(0, len(found), count)]


def settle(
    pool: Pool[Problem], problem: Problem, entry: Entry, title: str, metric: str | None = None
) -> tuple[Entry, np.ndarray | None]:
    """The entry with its loss and `follow_trend` decided, and its out-of-fold scores if deciding
    needed them. A trend is followed only where that is measurably better."""
    sample = problem.sample
    if sample.task.classifies:
        return entry, None
    metric = metric or suited_metric(sample.y, sample.exposure is not None)
    entry, scores = _settle_loss(pool, problem, entry, title, metric)
    can_follow = sample.times is not None and load_kind(entry.kind).follows_trend
    if entry.follow_trend is not None or not can_follow:
        return entry, scores
    trending, steady = (entry.model_copy(update={"follow_trend": way}) for way in (True, False))
    found = cross_validate(pool, problem, [trending, steady] if scores is None else [steady], title)
    with_trend, without = found[0] if scores is None else scores, found[-1]
    cases = [problem.cases(one).take(problem.folds.is_held_out) for one in (with_trend, without)]
    gap, least = difference(metric, *cases), _WORTH_A_TREND * abs(measure(metric, cases[1]))
    is_better = gap.verdict == "better" and abs(gap.value) > least
    return (trending, with_trend) if is_better else (steady, without)


def _settle_loss(
    pool: Pool[Problem], problem: Problem, entry: Entry, title: str, metric: str
) -> tuple[Entry, np.ndarray | None]:
    """The losses race over the folds, last first: in time order, that one has the most rows."""
    sample, count = problem.sample, len(problem.folds)
    options = loss_options(entry, sample, title)
    if len(options) == 1:
        return entry, None
    scores = np.full((len(options), len(sample), 1), np.nan)
    racing, done = list(range(len(options))), 0
    for most, share in _HEATS:
        racing, until = racing[:most], ceil(share * count)
        runs = [(k, count - 1 - fold) for k in racing for fold in range(done, until)]
        found = pool.run(fold_scores, [(options[k], fold) for k, fold in runs], title)
        for (k, fold), own in zip(runs, found, strict=True):
            scores[k, problem.folds.held_out_rows(fold)] = own
        seen, done = problem.folds.held_out_in >= count - until, until
        figures = {k: measure(metric, problem.cases(scores[k]).take(seen)) for k in racing}
        racing.sort(key=lambda k: -merit(metric, figures[k]))
    return options[racing[0]], scores[racing[0]]
