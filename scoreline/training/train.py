"""Train or tune one candidate of the study."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.inputs import Input, Inputs, Values
from scoreline.core.parallel import Pool, open_pool
from scoreline.core.schema import Entry, Search
from scoreline.core.tasks import Task, over_exposure
from scoreline.kinds.kind import Sample, load_kind
from scoreline.splitting.rows import read_declined, read_folds, read_train, read_young
from scoreline.statistics.metrics import DEFAULT_METRIC, METRICS
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Details, Scores, Trained
from scoreline.training.cross_validation import Lesson, Problem, cv_figure, fold_scores, settle
from scoreline.training.entries import entry_key
from scoreline.training.existing import enter_existing, prepare_existing
from scoreline.training.fitting import fit_model, holds_rows
from scoreline.training.hazards import at_risk_by_fold
from scoreline.training.rejects import lessons_of
from scoreline.training.search import tune


def write_entries(study: Study, inputs: Inputs) -> None:
    """Give each candidate its inputs: the study's, or those that its model file makes."""
    for name, entry in study.params.candidates.items():
        if entry.kind == "existing":
            prepare_existing(study, name, inputs)
        else:
            inputs.write(study / paths.ENTRIES / name / paths.INPUTS.name)


def train_entry(study: Study, name: str) -> None:
    """Write a candidate's folder, from what `write_entries` gave it."""
    entry = study.params.candidates[name]
    if entry.kind == "existing":
        enter_existing(study, name)
        return
    given = Inputs.read(study / paths.ENTRIES / name / paths.INPUTS.name)
    inputs = given.chosen(entry.columns, f"{entry_key(name, entry)}.columns")
    trained = train_candidate(name, entry, read_problem(study, inputs, study.params.seed))
    trained.write(study / paths.CANDIDATES / name)


def read_problem(study: Study, inputs: list[Input], seed: int) -> Problem:
    names, folds = [item.name for item in inputs], read_folds(study)
    names += filter(None, [Task.read(study / paths.TASK).exposure])
    rows = read_train(study, names)
    sample = Sample.of(rows, inputs, folds.look_back)
    lessons: Mapping[int | None, Lesson] = {}
    if rows.task.horizons:
        lessons = at_risk_by_fold(rows, read_young(study, tested=False), inputs, folds)
    declined, rejected = read_declined(study), study.params.target.rejected
    if rejected and declined is not None:
        lessons = lessons_of(rejected.infer, sample, rows.weight, declined, folds)
    test = pd.read_parquet(study / paths.TEST, columns=names)
    exposure = sample.task.exposures(test)
    return Problem(sample, folds, Values.of(test, inputs), seed, exposure, lessons)


def train_candidate(name: str, entry: Entry, problem: Problem) -> Trained:
    # Imported before the pool opens, so that the pool's limit on BLAS threads covers it.
    load_kind(entry.kind)
    title = entry_key(name, entry)
    with open_pool(problem) as pool:
        tuning = None
        if isinstance(entry, Search):
            entry, cv, tuning = tune(pool, problem, entry, title)
        else:
            entry, cv = settle(pool, problem, entry, title)
        trained = _train(pool, problem, entry, title, cv)
    trained.details.search = tuning
    metric = DEFAULT_METRIC[problem.sample.task.name]
    figure = cv_figure(metric, problem.cases(trained.scores.cv), problem.folds)
    loss = f", with the {trained.details.loss} loss" if trained.details.loss else ""
    trend = ", as of the latest rows" if trained.details.follows_trend else ""
    print(f"{name}: cross-validated {METRICS[metric].label} {figure:,.5g}{loss}{trend}")
    if trained.details.holds_rows:
        print(
            f"{name}: its params allow leaves of fewer than five people, so a model file or query "
            "with this model holds training rows. Share it only as you would the table."
        )
    return trained


def _train(
    pool: Pool[Problem], problem: Problem, entry: Entry, title: str, cv: np.ndarray | None
) -> Trained:
    """Refit on all training rows, and cross-validate unless `cv` has the scores already."""
    kind, folds = load_kind(entry.kind), range(len(problem.folds) if cv is None else 0)
    # The refit is the longest job, so it starts first.
    refit, *held_out = pool.run(_fit, [(entry, fold) for fold in (None, *folds)], title)
    model, own_details, on_train, on_test = refit
    details = Details(
        kind=entry.kind,
        inputs=[item.name for item in model.inputs],
        honours_monotone=kind.monotone or not any(item.monotone for item in model.inputs),
        has_points=model.points is not None,
        barred=None if kind.stored else "it cannot be stored in a model file",
        log_target=model.link == "exp" and not model.power,
        loss=entry.loss if model.power else None,
        holds_rows=holds_rows(entry, len(problem.sample)),
        **own_details,
    )
    scores = Scores(problem.gather(held_out) if cv is None else cv, on_train, on_test)
    return Trained(model, scores, details)


def _fit(problem: Problem, job: tuple[Entry, int | None]) -> Any:
    """A fold's scores. With no fold: the refit, its details, and its training and test scores."""
    entry, fold = job
    if fold is not None:
        return fold_scores(problem, (entry, fold))
    model, details = fit_model(problem.fit_sample(None), entry, problem.seed)
    on_train = over_exposure(model.scores(problem.sample.values), problem.sample.exposure)
    on_test = over_exposure(model.scores(problem.test), problem.test_exposure)
    return model, details, on_train, on_test
