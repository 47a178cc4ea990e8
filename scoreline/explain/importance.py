"""Permutation importance: how much worse a model does when an input is shuffled.

Correlated inputs stand in for each other, so they are found first, and also shuffled together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from scoreline.core.inputs import Input, Values
from scoreline.core.parallel import open_pool
from scoreline.core.schema import Explain
from scoreline.core.tasks import over_exposure
from scoreline.explain.explained import GroupLoss, Importance, InputLoss, Loss
from scoreline.explain.subject import Subject, affordable, ensemble_effort, stratified_sample
from scoreline.kinds.kind import Sample
from scoreline.model.model import Ensemble
from scoreline.statistics.formulas import cramers_v
from scoreline.statistics.intervals import auc_influence, normal_estimate
from scoreline.statistics.metrics import DEFAULT_METRIC, Cases, measure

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
        quantities = {place: _quantities(inputs[place], sample) for place in numbers}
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

    def correlated(self, subject: Subject) -> Iterator[dict[str, Any]]:
        """The rows of correlated_pairs.csv: the pairs above LIMIT, strongest first."""
        firsts, seconds = np.nonzero(np.triu(np.abs(self.matrix) > LIMIT, 1))
        values = self.matrix[firsts, seconds]
        for k in np.argsort(-np.abs(values).round(9), kind="stable")[:_MOST_PAIRS]:
            first, second = self.inputs[firsts[k]], self.inputs[seconds[k]]
            yield {
                "first": first.name,
                "second": second.name,
                "first_label": subject.label(first.name),
                "second_label": subject.label(second.name),
                "value": values[k],
                "measure": _MEASURES[[first.type, second.type].count("category")],
            }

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


def _quantities(item: Input, sample: Sample) -> np.ndarray:
    """An input's values, with its special codes blank. A text is no quantity."""
    values = sample.values[item.name]
    return np.where(item.quantities(values) & (item.type != "text"), values, np.nan)


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 1e-9, bottom, np.inf)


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


class _Shuffles:
    """A sample of the test rows, and for each repeat the rows whose values are shuffled in."""

    def __init__(self, subject: Subject, ensemble: Ensemble, most: int, repeats: int) -> None:
        test, random = subject.test, np.random.default_rng(subject.seed)
        self.sample = Sample.of(stratified_sample(test, most, subject.seed), ensemble.inputs)
        # Donated values must be those of the population, which weighted rows only stand for.
        chances = test.weight / test.weight.sum() if np.ptp(test.weight) else None
        drawn = [
            random.choice(len(test), len(self.sample), replace=chances is not None, p=chances)
            for _ in range(repeats)
        ]
        # A row's copies come together. They take nearly the same paths through trees, which the
        # processor then foresees.
        self.copies = self.sample.values.take(np.arange(len(self.sample)).repeat(repeats))
        self.donors = Values.of(test.frame.iloc[np.ravel(drawn, order="F")], ensemble.inputs)
        self.ensemble, self.unchanged = ensemble, ensemble.scores(self.sample.values)
        self.before = self._merit(self.unchanged)

    def loss(self, names: tuple[str, ...]) -> Loss:
        """Paired: each row's influence on the metric, before and after, gives the interval."""
        after = [self._merit(scores) for scores in self._scores(names)]
        losses = self.before[0] - np.array([value for value, _ in after])
        influence = self.before[1] - np.mean([own for _, own in after], axis=0)
        mean = normal_estimate(losses.mean(), influence, self.sample.groups)
        low, high, spread = mean.low, mean.high, losses.std(ddof=1)
        return Loss(mean=mean.value, spread=spread, low=low, high=high, matters=low > 0)

    def movement(self, name: str) -> float:
        return float(np.mean((self._scores([name]) - self.unchanged) ** 2))

    def _scores(self, names: Sequence[str]) -> np.ndarray:
        """(repeats, rows, outputs), where each copy of a row takes these inputs from its donor."""
        own, donors = self.copies, self.donors
        numbers = {name: donors[name] for name in names}
        texts = {name: donors.texts[name] for name in names if name in donors.texts}
        scores = self.ensemble.scores(Values(own.columns | numbers, own.size, own.texts | texts))
        return scores.reshape(len(self.sample), -1, scores.shape[1]).swapaxes(0, 1)

    def _merit(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """AUC, or the negative of log loss or RMSE, with each row's influence on it, (rows,).

        None of them reads a threshold or a cost. `scores` are for one unit of any exposure.
        """
        sample, task = self.sample, self.sample.task
        scores = over_exposure(scores, sample.exposure)
        cases = Cases(sample.y, task.predict(scores), sample.weight)
        value = measure(DEFAULT_METRIC[task.name], cases)
        if task.name == "binary":
            return value, auc_influence(cases)
        losses = task.losses(sample.y, scores)
        influence = sample.weight * (cases.mean(losses) - losses) / sample.weight.sum()
        # A square root moves by half the change in its argument, over itself.
        return -value, influence if task.classifies else influence / (2 * value or 1)


def permutation_importance(
    subject: Subject, ensemble: Ensemble, associations: Associations, settings: Explain
) -> Importance:
    """What the metric loses on the test rows, for each input and each group of correlated ones."""
    used, names = [item.name for item in ensemble.inputs], _most_used(subject, ensemble)
    groups = [tuple(one) for one in associations.groups(used) if not set(one).isdisjoint(names)]
    tables = {
        table: own
        for table, made in subject.tables.items()
        if (own := tuple(name for name in used if name in made))
    }
    jobs = list(dict.fromkeys([*groups, *((name,) for name in names), *tables.values()]))
    effort = ensemble_effort(ensemble) * len(jobs)
    most = affordable(_EFFORT_A_ROW * settings.rows, effort, _FEWEST_ROWS, settings.rows)
    shuffles = _Shuffles(subject, ensemble, most, settings.repeats)
    with open_pool(shuffles) as pool:
        found = dict(zip(jobs, pool.run(_Shuffles.loss, jobs, "importance"), strict=True))
    inputs = [InputLoss(input=n, label=subject.label(n), **dict(found[n,])) for n in names]
    inputs.sort(key=_largest_first)
    order = {one.input: place for place, one in enumerate(inputs)}
    by_group = [_of_group(subject, group, order, found[group]) for group in groups]
    return Importance(
        model=ensemble.name,
        metric=DEFAULT_METRIC[subject.task.name],
        rows=len(shuffles.sample),
        of_rows=len(subject.test),
        not_measured=len(used) - len(names),
        inputs=inputs,
        groups=sorted(by_group, key=_largest_first),
        tables={table: found[own] for table, own in tables.items()},
    )


def _most_used(subject: Subject, ensemble: Ensemble) -> list[str]:
    """All the inputs or, of very many, those whose shuffle moves a few rows' scores most."""
    names = [item.name for item in ensemble.inputs]
    if len(names) <= MOST_INPUTS:
        return names
    with open_pool(_Shuffles(subject, ensemble, _SCREENING_ROWS, 1)) as pool:
        moves = np.array(pool.run(_Shuffles.movement, names, "screening"))
    return [names[place] for place in np.sort(np.argsort(-moves, kind="stable")[:MOST_INPUTS])]


def _largest_first(lost: Loss) -> float:
    return -np.nan_to_num(lost.mean)


def _of_group(subject: Subject, own: Sequence[str], order: dict[str, int], lost: Loss) -> GroupLoss:
    names = sorted(own, key=lambda name: order.get(name, len(order)))
    labels = [subject.label(name) for name in names]
    label = f"{labels[0]} (+{len(names) - 1})" if names[1:] else labels[0]
    return GroupLoss(input=names[0], label=label, inputs=names, labels=labels, **dict(lost))
