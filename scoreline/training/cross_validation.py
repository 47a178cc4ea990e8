"""Fit an entry on the shared folds, and measure it fold by fold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoreline.core.errors import UserError
from scoreline.core.inputs import Values
from scoreline.core.jobs import Pool
from scoreline.core.schema import Entry
from scoreline.kinds.kind import load_kind
from scoreline.kinds.sample import Sample
from scoreline.model.model import Model
from scoreline.splitting.rows import Folds
from scoreline.statistics.metrics import Cases, mean_of_defined, measure
from scoreline.training.candidates import Scores, Trained
from scoreline.training.details import Details
from scoreline.training.fitting import fit_model

# Below this skewness a logarithm is not worth trying.
_SKEWED = 0.5


@dataclass(frozen=True)
class Problem:
    """All that a worker needs for any fit of one candidate."""

    sample: Sample
    folds: Folds
    test: Values
    seed: int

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


@dataclass(frozen=True)
class Job:
    entry: Entry
    # None is the refit on all training rows.
    fold: int | None


def by_fold(metrics: Iterable[str], cases: Cases, folds: Folds) -> dict[str, list[float]]:
    """Each metric on each fold's held-out rows. `cases` are all the training rows."""
    held_out = [cases.take(folds.held_out_rows(fold)) for fold in range(len(folds))]
    return {metric: [measure(metric, fold) for fold in held_out] for metric in metrics}


def cv_figure(metric: str, cases: Cases, folds: Folds) -> float:
    return mean_of_defined(by_fold([metric], cases, folds)[metric])


def fit_fold(problem: Problem, entry: Entry, fold: int, skip: int = 0) -> tuple[Model, np.ndarray]:
    """A fold's model, and its raw output for the held-out rows, from the stored form."""
    sample = problem.sample
    model, _ = fit_model(sample.take(problem.folds.fit_rows(fold)), entry, problem.seed, skip)
    return model, model.raw(sample.values.take(problem.folds.held_out_rows(fold)))


def run_job(problem: Problem, job: Job) -> Any:
    if job.fold is not None:
        model, raw = fit_fold(problem, job.entry, job.fold)
        return model.linked(raw)
    model, details = fit_model(problem.sample, job.entry, problem.seed)
    return model, details, model.scores(problem.sample.values), model.scores(problem.test)


def cross_validate(
    pool: Pool[Problem], problem: Problem, entries: list[Entry], title: str
) -> list[np.ndarray]:
    """Out-of-fold scores for each entry."""
    count = len(problem.folds)
    found = pool.run(run_job, [Job(e, fold) for e in entries for fold in range(count)], title)
    return [problem.gather(found[start : start + count]) for start in range(0, len(found), count)]


def settle_log_target(
    pool: Pool[Problem], problem: Problem, entry: Entry, title: str
) -> tuple[Entry, np.ndarray | None]:
    """The entry with `log_target` decided, and its out-of-fold scores if deciding needed them."""
    y = problem.sample.y
    if problem.sample.task.classifies:
        return entry, None
    if entry.log_target and y.min() <= 0:
        raise UserError(
            f"params.yaml: {title}: log_target needs outcomes above 0, not {y.min():g}."
        )
    skewed = y.min() > 0 and np.mean((y - y.mean()) ** 3) > _SKEWED * y.std() ** 3
    if entry.log_target is not None or not skewed or entry.kind == "baseline":
        return entry, None
    entries = [entry.model_copy(update={"log_target": logged}) for logged in (False, True)]
    scores = cross_validate(pool, problem, entries, title)
    best = int(np.argmin([cv_figure("rmse", problem.cases(s), problem.folds) for s in scores]))
    return entries[best], scores[best]


def train(
    pool: Pool[Problem], problem: Problem, entry: Entry, title: str, cv: np.ndarray | None = None
) -> Trained:
    """Refit on all training rows, and cross-validate unless `cv` has the scores already."""
    if cv is None:
        entry, cv = settle_log_target(pool, problem, entry, title)
    folds = range(len(problem.folds)) if cv is None else []
    # The refit is the longest job, so it starts first.
    refit, *held_out = pool.run(run_job, [Job(entry, fold) for fold in (None, *folds)], title)
    model, details, train_scores, test_scores = refit
    constrained = any(item.monotone for item in model.inputs)
    summary = Details(
        kind=entry.kind,
        inputs=[item.name for item in model.inputs],
        honours_monotone=load_kind(entry.kind).monotone or not constrained,
        has_points=model.points is not None,
        log_target=model.link == "exp",
        **details,
    )
    scores = Scores(problem.gather(held_out) if cv is None else cv, train_scores, test_scores)
    return Trained(model, scores, summary)
