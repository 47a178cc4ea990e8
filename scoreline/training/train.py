"""Train one candidate of the study on the shared folds.

An entry under `tune` is first searched: by a grid, by random draws, or by Optuna's TPE.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.inputs import Input, Inputs, Values
from scoreline.core.parallel import Pool, open_pool, slices
from scoreline.core.schema import Entry, Range, Search, Space
from scoreline.core.tasks import Task, over_exposure
from scoreline.kinds.kind import Sample, load_kind, without
from scoreline.model.model import Model
from scoreline.splitting.rows import read_declined, read_folds, read_train, read_young
from scoreline.statistics.metrics import (
    DEFAULT_METRIC,
    METRICS,
    mean_of_defined,
    merit,
    metric_names,
    ranking_metric,
    ranking_metrics,
    spread_of_defined,
    suited_metric,
)
from scoreline.studies import paths
from scoreline.studies.study import Study
from scoreline.training.candidates import Details, Scores, Trained, Trial, Tuning
from scoreline.training.cross_validation import (
    Lesson,
    Problem,
    by_fold,
    cross_validate,
    cv_figure,
    fit_fold,
    fold_scores,
    settle,
)
from scoreline.training.entries import entry_key
from scoreline.training.existing import enter_existing, prepare_existing
from scoreline.training.fitting import fit_model, holds_rows
from scoreline.training.hazards import at_risk_by_fold
from scoreline.training.rejects import lessons_of

Point = dict[str, Any]
# Trials proposed at once. It is fixed, so that results do not depend on the number of workers.
_TPE_BATCH = 2
# Bounds the out-of-fold scores held at once.
_SCORES_A_BATCH = 20_000_000
# Smaller forests are too noisy to judge a family by.
_SIZE_TO_JUDGE = 25
_SURVIVING_SHARE = 1 / 4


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
        if isinstance(entry, Search):
            trained = _tune(pool, problem, entry, title)
        else:
            trained = _train(pool, problem, *settle(pool, problem, entry, title), title)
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
    pool: Pool[Problem], problem: Problem, entry: Entry, cv: np.ndarray | None, title: str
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


def _tune(pool: Pool[Problem], problem: Problem, search: Search, title: str) -> Trained:
    """The winner, refitted, with every trial in its details."""
    sample, where = problem.sample, f"{title}.metric"
    usual = None if sample.task.classifies else suited_metric(sample.y, sample.exposure is not None)
    metric = ranking_metric(search.metric or usual, sample.task.name, where, sample.y)
    entry, _ = settle(pool, problem, search, title, search.metric)
    tuner = _Tuner(pool, problem, entry, metric, title)
    if search.search == "grid":
        tuner.run_grid(search)
    else:
        tuner.run_optuna(search)
    assert tuner.best is not None
    _, winner, scores = tuner.best
    tuning = Tuning(method=search.search, metric=metric, winner=winner, trials=tuner.trials)
    trained = _train(pool, problem, tuner.at(winner), scores, title)
    trained.details.search = tuning
    return trained


@dataclass
class _Family:
    """Forests that differ only in size: the one of 400 trees contains those of 25, 100 and 200."""

    # The trials still to reach, smallest first: size, number and entry.
    waiting: list[tuple[int, int, Entry]] = field(default_factory=list)
    size: int = 0
    raw: np.ndarray | float = 0.0
    merit: float = -np.inf


@dataclass
class _Tuner:
    """Every trial so far, and the best one's rank, point and scores."""

    pool: Pool[Problem]
    problem: Problem
    entry: Entry
    metric: str
    title: str
    trials: list[Trial] = field(default_factory=list)
    best: tuple[tuple[float, int], Point, np.ndarray] | None = None

    def at(self, point: Point) -> Entry:
        return self.entry.model_copy(update={"params": self.entry.params | point})

    def run_grid(self, search: Search) -> None:
        points = [
            dict(zip(space, values, strict=True))
            for space in search.space
            for values in product(*space.values())
        ]
        if families := _families([self.at(point) for point in points]):
            self.trials = [Trial(params=point, cut_short=True) for point in points]
            self._grow(families, search.exhaustive)
            return
        step = _SCORES_A_BATCH // (len(self.problem.sample) * self.problem.sample.task.outputs)
        for some in slices(len(points), max(1, step)):
            self._try(points[some])

    def run_optuna(self, search: Search) -> None:
        import optuna

        sampler = optuna.samplers.RandomSampler(self.problem.seed)
        if search.search == "tpe":
            first = int(np.clip(search.trials // 3, 2, 10))
            sampler = optuna.samplers.TPESampler(seed=self.problem.seed, n_startup_trials=first)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            study = optuna.create_study(direction="maximize", sampler=sampler)
            while left := search.trials - len(self.trials):
                asked = [study.ask() for _ in range(min(_TPE_BATCH, left))]
                merits = self._try([_suggest(trial, search.space[0]) for trial in asked])
                for trial, found in zip(asked, merits, strict=True):
                    study.tell(trial, found)
                print(f"{self.title}: {len(self.trials)} of {search.trials} trials", flush=True)
        finally:
            optuna.logging.set_verbosity(verbosity)

    def _try(self, points: list[Point]) -> list[float]:
        """Cross-validate these points as further trials, and return their merits."""
        first = len(self.trials)
        self.trials += [Trial(params=point, cut_short=True) for point in points]
        found = cross_validate(self.pool, self.problem, list(map(self.at, points)), self.title)
        return [self._record(number, scores) for number, scores in enumerate(found, first)]

    def _grow(self, families: list[_Family], exhaustive: bool) -> None:
        """One size at a time, and no tree twice. Unless `exhaustive`, weak families stop early."""
        problem, count = self.problem, len(self.problem.folds)
        while families:
            jobs = [(f.waiting[0][2], fold, f.size) for f in families for fold in range(count)]
            title = f"{self.title}, {families[0].waiting[0][0]} trees"
            found = self.pool.run(_grow_fold, jobs, title)
            for family, own in zip(families, slices(len(found), count), strict=True):
                models, raws = zip(*found[own], strict=True)
                size, share = family.waiting[0][0], family.size / family.waiting[0][0]
                family.raw = share * family.raw + (1 - share) * problem.gather(raws)
                # Rounding keeps equal votes equal, whichever batch of trees cast them.
                family.size, scores = size, models[0].linked(np.round(family.raw, 12))
                scores = over_exposure(scores, problem.sample.exposure)
                while family.waiting and family.waiting[0][0] == size:
                    family.merit = self._record(family.waiting.pop(0)[1], scores)
            families = [family for family in families if family.waiting]
            if not exhaustive and all(family.size >= _SIZE_TO_JUDGE for family in families):
                families.sort(key=lambda family: -family.merit)
                families = families[: ceil(len(families) * _SURVIVING_SHARE)]

    def _record(self, number: int, scores: np.ndarray) -> float:
        """Finish a trial, and return its merit. The earlier of two equal trials wins."""
        trial, task = self.trials[number], self.problem.sample.task
        metrics = [n for n in metric_names(task, self.metric) if n in ranking_metrics(task.name)]
        figures = by_fold(metrics, self.problem.cases(scores), self.problem.folds)
        trial.mean = {name: mean_of_defined(values) for name, values in figures.items()}
        trial.std = {name: spread_of_defined(values) for name, values in figures.items()}
        trial.cut_short, rank = False, (merit(self.metric, trial.mean[self.metric]), -number)
        if self.best is None or rank > self.best[0]:
            self.best = (rank, trial.params, scores)
        return rank[0]


def _families(entries: list[Entry]) -> list[_Family]:
    """None at all, unless these are forests of several sizes."""
    key = load_kind(entries[0].kind).size_parameter
    # Smearing for a log target depends on the whole model, so its parts do not simply average.
    plain = all(key in entry.params and not entry.log_target for entry in entries)
    if key is None or not plain or len({entry.params[key] for entry in entries}) == 1:
        return []
    families: dict[str, _Family] = defaultdict(_Family)
    for size, number in sorted((entry.params[key], n) for n, entry in enumerate(entries)):
        others = repr(sorted(without(entries[number].params, key).items()))
        families[others].waiting.append((size, number, entries[number]))
    return list(families.values())


def _grow_fold(problem: Problem, job: tuple[Entry, int, int]) -> tuple[Model, np.ndarray]:
    """The new members' raw output, and a model emptied of them that still knows its link."""
    model, raw = fit_fold(problem, *job)
    return model.model_copy(update={"parts": []}), raw


def _suggest(trial: Any, space: Space) -> Point:
    point = {}
    for name, options in space.items():
        if not isinstance(options, Range):
            # By position, since Optuna's choices cannot be lists, as a network's layers are.
            point[name] = options[trial.suggest_categorical(name, range(len(options)))]
        elif isinstance(options.low, int) and isinstance(options.high, int):
            point[name] = trial.suggest_int(name, options.low, options.high, log=options.log)
        else:
            drawn = trial.suggest_float(name, options.low, options.high, log=options.log)
            point[name] = float(f"{drawn:.4g}")
    return point
