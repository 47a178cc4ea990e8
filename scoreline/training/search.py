"""Search an entry's space on the shared folds: a grid, random draws, or Optuna's TPE."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from math import ceil
from typing import Any

import numpy as np

from scoreline.core.parallel import Pool, slices
from scoreline.core.schema import Entry, Range, Search, Space
from scoreline.core.tasks import over_exposure
from scoreline.kinds.kind import load_kind, without
from scoreline.model.model import Model
from scoreline.statistics.metrics import (
    mean_of_defined,
    merit,
    metric_names,
    ranking_metric,
    ranking_metrics,
    spread_of_defined,
    suited_metric,
)
from scoreline.training.candidates import Trial, Tuning
from scoreline.training.cross_validation import Problem, by_fold, cross_validate, fit_fold, settle

Point = dict[str, Any]
# Trials proposed at once. It is fixed, so that results do not depend on the number of workers.
_TPE_BATCH = 2
# Bounds the out-of-fold scores held at once.
_SCORES_A_BATCH = 20_000_000
# Smaller forests are too noisy to judge a family by.
_SIZE_TO_JUDGE = 25
_SURVIVING_SHARE = 1 / 4


def tune(
    pool: Pool[Problem], problem: Problem, search: Search, title: str
) -> tuple[Entry, np.ndarray, Tuning]:
    """The winning entry, its out-of-fold scores, and every trial."""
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
    return tuner.at(winner), scores, tuning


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
