"""Search an entry's space on the shared folds: a grid, random draws, or Optuna's TPE."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from math import ceil
from typing import Any

import numpy as np

from scoreline.core.parallel import Pool
from scoreline.core.schema import Entry, Range, Search, Space
from scoreline.core.tasks import over_exposure
from scoreline.kinds.kind import load_kind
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
from scoreline.training.candidates import Trained, Trial, Tuning
from scoreline.training.cross_validation import (
    Problem,
    by_fold,
    cross_validate,
    fit_fold,
    settle,
    train,
)

# A grid over the size of a forest, without growing any tree twice.
#
# Points that differ only in size are a family: its 400 trees contain its 25, 100 and 200. Families
# grow one size at a time, and unless the search is exhaustive, the weaker ones stop early.

# Smaller forests are too noisy to judge a family by.
_SIZE_TO_JUDGE = 25
_SURVIVING_SHARE = 1 / 4


@dataclass
class _Family:
    # The points still to reach, smallest first: size, trial number and entry.
    waiting: list[tuple[int, int, Entry]] = field(default_factory=list)
    size: int = 0
    raw: np.ndarray | float = 0.0
    merit: float = -np.inf


def can_grow(entries: list[Entry]) -> bool:
    key = load_kind(entries[0].kind).size_parameter
    # Smearing for a log target depends on the whole model, so its parts do not simply average.
    plain = all(key in entry.params and not entry.log_target for entry in entries)
    return key is not None and plain and len({entry.params[key] for entry in entries}) > 1


def _families(entries: list[Entry]) -> list[_Family]:
    key = load_kind(entries[0].kind).size_parameter
    families: dict[str, _Family] = {}
    for number, entry in sorted(enumerate(entries), key=lambda pair: pair[1].params[str(key)]):
        others = repr(sorted(item for item in entry.params.items() if item[0] != key))
        waiting = families.setdefault(others, _Family()).waiting
        waiting.append((entry.params[str(key)], number, entry))
    return list(families.values())


def _grow_fold(problem: Problem, job: tuple[Entry, int, int]) -> tuple[Model, np.ndarray]:
    """The new members' raw output, and a model emptied of them that still knows its link."""
    model, raw = fit_fold(problem, *job)
    return model.model_copy(update={"parts": []}), raw


def grow(
    pool: Pool[Problem],
    problem: Problem,
    entries: list[Entry],
    record: Callable[[int, np.ndarray], float],
    exhaustive: bool,
    title: str,
) -> None:
    """Call `record` with the number and out-of-fold scores of each entry that is reached."""
    families, count = _families(entries), len(problem.folds)
    while families:
        jobs = [(f.waiting[0][2], fold, f.size) for f in families for fold in range(count)]
        found = pool.run(_grow_fold, jobs, f"{title}, {families[0].waiting[0][0]} trees")
        for place, family in enumerate(families):
            models, raws = zip(*found[place * count : (place + 1) * count], strict=True)
            size, share = family.waiting[0][0], family.size / family.waiting[0][0]
            family.raw = share * family.raw + (1 - share) * problem.gather(raws)
            # Rounding keeps equal votes equal, whichever batch of trees cast them.
            family.size, scores = size, models[0].linked(np.round(family.raw, 12))
            scores = over_exposure(scores, problem.sample.exposure)
            while family.waiting and family.waiting[0][0] == size:
                family.merit = record(family.waiting.pop(0)[1], scores)
        families = [family for family in families if family.waiting]
        if not exhaustive and all(family.size >= _SIZE_TO_JUDGE for family in families):
            families.sort(key=lambda family: -family.merit)
            families = families[: ceil(len(families) * _SURVIVING_SHARE)]


# Search an entry's space on the shared folds: a grid, random draws, or Optuna's TPE.

Point = dict[str, Any]
# Trials proposed at once. It is fixed, so that results do not depend on the number of workers.
_TPE_BATCH = 2
# Bounds the out-of-fold scores held at once.
_SCORES_A_BATCH = 20_000_000


class _Trials:
    """Every trial's figures, and the best one's scores."""

    def __init__(self, problem: Problem, metric: str) -> None:
        self.problem, self.metric = problem, metric
        self.rows: dict[int, Trial] = {}
        self.best: tuple[tuple[float, int], Point, np.ndarray] | None = None

    def record(self, number: int, point: Point, scores: np.ndarray) -> float:
        """Keep a trial, and return its merit. The earlier of two equal trials wins."""
        problem = self.problem
        task = problem.sample.task
        metrics = [n for n in metric_names(task, self.metric) if n in ranking_metrics(task.name)]
        figures = by_fold(metrics, problem.cases(scores), problem.folds)
        means = {name: mean_of_defined(values) for name, values in figures.items()}
        spreads = {name: spread_of_defined(values) for name, values in figures.items()}
        self.rows[number] = Trial(params=point, cut_short=False, mean=means, std=spreads)
        rank = (merit(self.metric, means[self.metric]), -number)
        if self.best is None or rank > self.best[0]:
            self.best = (rank, point, scores)
        return rank[0]


def tune(pool: Pool[Problem], problem: Problem, search: Search, title: str) -> Trained:
    """The winner, refitted, with every trial in its details."""
    sample, where = problem.sample, f"{title}.metric"
    usual = None if sample.task.classifies else suited_metric(sample.y, sample.exposure is not None)
    metric = ranking_metric(search.metric or usual, sample.task.name, where, sample.y)
    entry, _ = settle(pool, problem, search, title, search.metric)
    trials = _Trials(problem, metric)
    if search.search == "grid":
        _run_grid(pool, trials, entry, search, title)
    else:
        with _quiet_optuna():
            _run_optuna(pool, trials, entry, search, title)
    assert trials.best is not None
    _, winner, scores = trials.best
    trained = train(pool, problem, _at(entry, winner), title, scores)
    tried = [trials.rows[number] for number in sorted(trials.rows)]
    tuning = Tuning(method=search.search, metric=metric, winner=winner, trials=tried)
    return replace(trained, details=trained.details.model_copy(update={"search": tuning}))


def _at(entry: Entry, point: Point) -> Entry:
    return entry.model_copy(update={"params": entry.params | point})


def _grid_points(spaces: list[Space]) -> list[Point]:
    return [
        dict(zip(space, values, strict=True))
        for space in spaces
        for values in product(*space.values())
    ]


def _batches(count: int, problem: Problem) -> Iterator[range]:
    step = max(1, _SCORES_A_BATCH // (len(problem.sample) * problem.sample.task.outputs))
    return (range(count)[start : start + step] for start in range(0, count, step))


def _run_grid(
    pool: Pool[Problem], trials: _Trials, entry: Entry, search: Search, title: str
) -> None:
    points, problem = _grid_points(search.space), trials.problem
    entries = [_at(entry, point) for point in points]
    if can_grow(entries):

        def record(number: int, scores: np.ndarray) -> float:
            return trials.record(number, points[number], scores)

        grow(pool, problem, entries, record, search.exhaustive, title)
        for number, point in enumerate(points):
            trials.rows.setdefault(number, Trial(params=point, cut_short=True))
        return
    for numbers in _batches(len(points), problem):
        found = cross_validate(pool, problem, [entries[number] for number in numbers], title)
        for number, scores in zip(numbers, found, strict=True):
            trials.record(number, points[number], scores)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    import optuna

    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def _run_optuna(
    pool: Pool[Problem], trials: _Trials, entry: Entry, search: Search, title: str
) -> None:
    import optuna

    problem, seed = trials.problem, trials.problem.seed
    sampler = optuna.samplers.RandomSampler(seed)
    if search.search == "tpe":
        first = int(np.clip(search.trials // 3, 2, 10))
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=first)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for start in range(0, search.trials, _TPE_BATCH):
        asked = [study.ask() for _ in range(min(_TPE_BATCH, search.trials - start))]
        points = [_suggest(trial, search.space[0]) for trial in asked]
        found = cross_validate(pool, problem, [_at(entry, point) for point in points], title)
        for trial, point, scores in zip(asked, points, found, strict=True):
            study.tell(trial, trials.record(trial.number, point, scores))
        print(f"{title}: {start + len(asked)} of {search.trials} trials", flush=True)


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
