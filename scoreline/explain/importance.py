"""Permutation importance: how much worse a model does when an input is shuffled.

Correlated inputs stand in for each other, so they are found first, and also shuffled together.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from scoreline.core.inputs import Input, Values
from scoreline.core.parallel import open_pool
from scoreline.core.schema import Explain
from scoreline.core.tasks import Task, over_exposure
from scoreline.explain.explained import GroupLoss, Importance, InputLoss, Loss, Pair
from scoreline.explain.subject import Subject, quantities_only, stratified_sample
from scoreline.explain.what_if import WhatIf, affordable, ensemble_effort
from scoreline.kinds.kind import Sample
from scoreline.model.model import Ensemble
from scoreline.statistics.formulas import cramers_v
from scoreline.statistics.intervals import auc_influence, normal_estimate
from scoreline.statistics.metrics import DEFAULT_METRIC, METRICS, Cases, measure

# Two inputs are correlated above this.
LIMIT = 0.7
# A category's rarer levels count as one, which bounds the work and what chance can explain.
_LEVELS, _LEVELS_IN_ALL = 20, 4_000
_MOST_PAIRS = 10_000
# Two columns that share fewer filled rows than this are not compared.
_FEWEST_PAIRED_ROWS = 20
_MEASURES = ("rank correlation", "correlation ratio", "Cramér's V")
_MOST_ROWS, _FEWEST_SAMPLED, _PRODUCTS = 10_000, 500, 4e9
MOST_INPUTS = 100
_SCREENING_ROWS = 64
# Nanoseconds a row for one shuffle of every input. A costlier model gets fewer rows.
_EFFORT_A_ROW = 8e5
_FEWEST_ROWS = 100
_NAMED_IN_A_GROUP = 2


def rows_to_compare(inputs: list[Input]) -> int:
    """How many rows to measure associations on: fewer for a wide table."""
    width = sum(min(len(item.levels), _LEVELS) + 1 for item in inputs)
    return int(np.clip(_PRODUCTS / max(width, 1) ** 2, _FEWEST_SAMPLED, _MOST_ROWS))


@dataclass(frozen=True)
class Associations:
    """How strongly each two inputs go together, by whichever of `_MEASURES` suits their types."""

    inputs: list[Input]
    # (inputs, inputs), from -1 to 1. Only two quantities can have a negative one.
    matrix: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> "Associations":
        inputs = sample.inputs
        is_category = np.array([item.type == "category" for item in inputs], dtype=bool)
        numbers, categories = np.flatnonzero(~is_category), np.flatnonzero(is_category)
        quantities = {place: quantities_only(inputs[place], sample) for place in numbers}
        ranks = pd.DataFrame(quantities, index=range(len(sample))).rank(pct=True).to_numpy(float)
        known = (~np.isnan(ranks)).astype(float)
        ranks = np.nan_to_num(ranks - 0.5)
        matrix = np.zeros((len(inputs), len(inputs)))
        matrix[np.ix_(numbers, numbers)] = _correlations(ranks, known)
        if len(categories):
            most = int(np.clip(_LEVELS_IN_ALL // len(categories), 1, _LEVELS))
            flags = [_level_flags(sample.values[inputs[place].name], most) for place in categories]
            starts = np.cumsum([0, *(block.shape[1] for block in flags[:-1])])
            stacked = np.hstack(flags, dtype=float)
            ratios = _correlation_ratios(stacked, starts, ranks, known)
            matrix[np.ix_(categories, numbers)] = ratios
            matrix[np.ix_(numbers, categories)] = ratios.T
            matrix[np.ix_(categories, categories)] = _category_pairs(stacked, starts)
        return cls(inputs, matrix.clip(-1, 1))

    @property
    def pair_count(self) -> int:
        return int(np.triu(np.abs(self.matrix) > LIMIT, 1).sum())

    def pairs(self, subject: Subject) -> list[Pair]:
        """Those above LIMIT, strongest first."""
        firsts, seconds = np.nonzero(np.triu(np.abs(self.matrix) > LIMIT, 1))
        found = []
        strengths = np.abs(self.matrix[firsts, seconds]).round(9)
        for k in np.argsort(-strengths, kind="stable")[:_MOST_PAIRS]:
            first, second = self.inputs[firsts[k]], self.inputs[seconds[k]]
            found.append(
                Pair(
                    first=first.name,
                    second=second.name,
                    first_label=subject.label(first.name),
                    second_label=subject.label(second.name),
                    value=self.matrix[firsts[k], seconds[k]],
                    measure=_MEASURES[[first.type, second.type].count("category")],
                )
            )
        return found

    def groups(self, names: list[str]) -> list[list[str]]:
        """`names` in groups that are tied above LIMIT on average.

        Joining every such pair would chain unlike inputs into one group through those between.
        """
        if len(names) < 2:
            return [[name] for name in names]
        places = {item.name: place for place, item in enumerate(self.inputs)}
        chosen = [places[name] for name in names]
        distances = squareform(1 - np.abs(self.matrix[np.ix_(chosen, chosen)]), checks=False)
        clusters = fcluster(linkage(distances, "average"), 1 - LIMIT, "distance")
        groups: dict[int, list[str]] = {}
        for name, cluster in zip(names, clusters, strict=True):
            groups.setdefault(cluster, []).append(name)
        return list(groups.values())


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(
        top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 1e-9
    )


def _correlations(ranks: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Pairwise-complete correlations. Both arrays are (rows, inputs), with 0 for a blank."""
    count, sums = known.T @ known, ranks.T @ known
    squares = ((ranks**2).T @ known - _over(sums**2, count)).clip(0)
    products = ranks.T @ ranks - _over(sums * sums.T, count)
    squares[squares < 1e-9] = 0
    return _over(products, np.sqrt(squares * squares.T)) * (count >= _FEWEST_PAIRED_ROWS)


def _level_flags(values: np.ndarray, most: int) -> np.ndarray:
    """One-hot flags, (rows, levels). A blank is a level, and all past the `most` share one."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    places = np.argsort(np.argsort(-counts, kind="stable")).clip(max=most)[codes]
    return places[:, None] == np.arange(places.max() + 1)


def _correlation_ratios(
    flags: np.ndarray, starts: np.ndarray, ranks: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """The root of the share of each quantity's variance that a category explains, less chance."""
    counts, rows = flags.T @ known, known.sum(axis=0)
    by_levels = np.add.reduceat(_over((flags.T @ ranks) ** 2, counts), starts)
    levels = np.add.reduceat((counts > 0).astype(float), starts)
    squares = (ranks**2).sum(axis=0)
    total = squares - _over(ranks.sum(axis=0) ** 2, rows)
    unexplained = _over(_over(squares - by_levels, rows - levels), _over(total, rows - 1))
    judged = (total > 1e-9) & (rows - levels >= _FEWEST_PAIRED_ROWS)
    return np.sqrt((1 - unexplained).clip(0)) * judged


def _category_pairs(flags: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Cramér's V of every two categories, whose levels' flags begin at `starts`."""
    rows, counts = len(flags), flags.sum(axis=0)
    cells = (flags.T @ flags) ** 2 / np.outer(counts, counts)
    strength = np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1) - 1
    levels = np.diff([*starts, flags.shape[1]])
    return cramers_v(strength, levels[:, None], levels, rows)


@dataclass(frozen=True)
class MetricEstimate:
    """A metric, with each row's influence on it, (rows,). Paired intervals come from that."""

    value: float
    influence: np.ndarray

    def bounds(self, groups: np.ndarray | None) -> tuple[float, float]:
        found = normal_estimate(self.value, self.influence, groups)
        return found.low, found.high


def quality(sample: Sample, scores: np.ndarray) -> MetricEstimate:
    """AUC, log loss or RMSE. None of them reads a threshold or a cost.

    `scores` are as a model gives them: for one unit of any exposure.
    """
    task, scores = sample.task, over_exposure(scores, sample.exposure)
    cases = Cases(sample.y, task.predict(scores), sample.weight)
    value = measure(DEFAULT_METRIC[task.name], cases)
    if task.name == "binary":
        return MetricEstimate(value, auc_influence(cases))
    losses = task.losses(sample.y, scores)
    influence = sample.weight * (losses - cases.mean(losses)) / sample.weight.sum()
    # A square root moves by half the change in its argument, over itself.
    return MetricEstimate(value, influence if task.classifies else influence / (2 * value or 1))


def loss(task: Task, before: MetricEstimate, after: MetricEstimate) -> MetricEstimate:
    """How much worse `after` is, on the same rows."""
    sign = METRICS[DEFAULT_METRIC[task.name]].direction
    return MetricEstimate(
        sign * (before.value - after.value), sign * (before.influence - after.influence)
    )


def mean_quality(figures: Sequence[MetricEstimate]) -> MetricEstimate:
    """The mean of figures over the same rows."""
    influence = np.mean([figure.influence for figure in figures], axis=0)
    return MetricEstimate(float(np.mean([figure.value for figure in figures])), influence)


@dataclass(frozen=True)
class _Permutations:
    sample: Sample
    what_if: WhatIf
    before: MetricEstimate
    # For each repeat, the rows whose values are shuffled in. They are the same for every input.
    donors: list[Values]


def permutation_importance(
    subject: Subject, ensemble: Ensemble, associations: Associations, settings: Explain
) -> Importance:
    """What the metric loses on the test rows, for each input and each group of correlated ones."""
    names = _most_used(subject, ensemble)
    every_group = associations.groups([item.name for item in ensemble.inputs])
    groups = [group for group in every_group if not set(group).isdisjoint(names)]
    used = [item.name for item in ensemble.inputs]
    tables = {
        table: own
        for table, made in subject.tables.items()
        if (own := tuple(name for name in used if name in made))
    }
    jobs = list(
        dict.fromkeys([*map(tuple, groups), *((name,) for name in names), *tables.values()])
    )
    effort = ensemble_effort(ensemble) * len(jobs)
    most = affordable(_EFFORT_A_ROW * settings.rows, effort, _FEWEST_ROWS, settings.rows)
    permutations = _prepare(subject, ensemble, most, settings.repeats)
    with open_pool(permutations) as pool:
        found = dict(zip(jobs, pool.run(_shuffle, jobs, "importance"), strict=True))
    inputs = [InputLoss(input=n, label=subject.label(n), **dict(found[n,])) for n in names]
    inputs.sort(key=_largest_first)
    order = {one.input: place for place, one in enumerate(inputs)}
    by_group = [_of_group(subject, group, order, found[tuple(group)]) for group in groups]
    metric = DEFAULT_METRIC[subject.task.name]
    return Importance(
        model=ensemble.name,
        is_champion=False,
        metric=metric,
        metric_label=METRICS[metric].label,
        baseline=permutations.before.value,
        rows=len(permutations.sample),
        of_rows=len(subject.test),
        repeats=settings.repeats,
        not_measured=len(ensemble.inputs) - len(names),
        inputs=inputs,
        groups=sorted(by_group, key=_largest_first),
        impurity={},
        tables={table: found[own] for table, own in tables.items()},
    )


def _prepare(subject: Subject, ensemble: Ensemble, most: int, repeats: int) -> _Permutations:
    test, inputs = subject.test, ensemble.inputs
    sample = Sample.of(stratified_sample(test, most, subject.seed)[1], inputs)
    random = np.random.default_rng(subject.seed)
    # Donated values must be those of the population, which weighted rows only stand for.
    chances = test.weight / test.weight.sum() if np.ptp(test.weight) else None
    donors = [
        random.choice(len(test), len(sample), replace=chances is not None, p=chances)
        for _ in range(repeats)
    ]
    what_if = WhatIf(ensemble, sample.values)
    donated = [Values.of(test.frame.iloc[rows], inputs) for rows in donors]
    return _Permutations(sample, what_if, quality(sample, what_if.unchanged), donated)


def _shuffled_scores(permutations: _Permutations, names: tuple[str, ...]) -> list[np.ndarray]:
    changes = [{name: donated.whole(name) for name in names} for donated in permutations.donors]
    return permutations.what_if.scores(changes)


def _shuffle(permutations: _Permutations, names: tuple[str, ...]) -> Loss:
    sample = permutations.sample
    losses = [
        loss(sample.task, permutations.before, quality(sample, scores))
        for scores in _shuffled_scores(permutations, names)
    ]
    mean = mean_quality(losses)
    low, high = mean.bounds(sample.groups)
    spread = float(np.std([figure.value for figure in losses], ddof=1))
    return Loss(mean=mean.value, spread=spread, low=low, high=high, matters=low > 0)


def _most_used(subject: Subject, ensemble: Ensemble) -> list[str]:
    """All the inputs or, of very many, those whose shuffle moves a few rows' scores most."""
    names = [item.name for item in ensemble.inputs]
    if len(names) <= MOST_INPUTS:
        return names
    with open_pool(_prepare(subject, ensemble, _SCREENING_ROWS, 1)) as pool:
        moves = np.array(pool.run(_movement, names, "screening"))
    return [names[place] for place in np.sort(np.argsort(-moves, kind="stable")[:MOST_INPUTS])]


def _movement(permutations: _Permutations, name: str) -> float:
    (scores,) = _shuffled_scores(permutations, (name,))
    return float(np.mean((scores - permutations.what_if.unchanged) ** 2))


def _largest_first(lost: Loss) -> float:
    return -np.nan_to_num(lost.mean)


def _of_group(subject: Subject, group: list[str], order: dict[str, int], lost: Loss) -> GroupLoss:
    names = sorted(group, key=lambda name: order.get(name, len(order)))
    labels = [subject.label(name) for name in names]
    # Labels may hold commas.
    label, more = "; ".join(labels[:_NAMED_IN_A_GROUP]), len(labels) - _NAMED_IN_A_GROUP
    label += f" and {more} more" * (more > 0)
    return GroupLoss(inputs=names, labels=labels, label=label, **dict(lost))
