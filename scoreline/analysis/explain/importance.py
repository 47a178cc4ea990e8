"""Permutation importance: how much worse a model does when an input is shuffled."""

from dataclasses import dataclass

import numpy as np

from scoreline.analysis.explain.correlation import Associations
from scoreline.analysis.explain.effort import affordable, ensemble_effort
from scoreline.analysis.explain.explained import GroupLoss, Importance, InputLoss, Loss
from scoreline.analysis.explain.quality import Quality, loss, mean_quality, quality
from scoreline.analysis.explain.subject import Subject, telling_rows
from scoreline.analysis.explain.what_if import WhatIf
from scoreline.core.inputs import Values
from scoreline.core.parallel import open_pool
from scoreline.core.schema import Explain
from scoreline.kinds.sample import Sample
from scoreline.model.ensemble import Ensemble
from scoreline.statistics.metrics import DEFAULT_METRIC, METRICS

MOST_INPUTS = 100
_SCREENING_ROWS = 64
# Nanoseconds a row for one shuffle of every input. A costlier model gets fewer rows.
_EFFORT_A_ROW = 8e5
_FEWEST_ROWS = 100
_NAMED_IN_A_GROUP = 2


@dataclass(frozen=True)
class _Shuffling:
    sample: Sample
    what_if: WhatIf
    before: Quality
    # For each repeat, the rows that lend their values. All inputs share them, to compare alike.
    lenders: list[Values]


def permutation_importance(
    subject: Subject, ensemble: Ensemble, associations: Associations, settings: Explain
) -> Importance:
    """On test rows, by input and by group of correlated inputs."""
    names = _most_used(subject, ensemble)
    every_group = associations.groups([item.name for item in ensemble.inputs])
    groups = [group for group in every_group if not set(group).isdisjoint(names)]
    jobs = list(dict.fromkeys([*map(tuple, groups), *((name,) for name in names)]))
    effort = ensemble_effort(ensemble) * len(jobs)
    most = affordable(_EFFORT_A_ROW * settings.rows, effort, _FEWEST_ROWS, settings.rows)
    shuffling = _prepare(subject, ensemble, most, settings.repeats)
    with open_pool(shuffling) as pool:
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
        baseline=shuffling.before.value,
        rows=len(shuffling.sample),
        of_rows=len(subject.test),
        repeats=settings.repeats,
        not_measured=len(ensemble.inputs) - len(names),
        inputs=inputs,
        groups=sorted(by_group, key=_largest_first),
        impurity={},
    )


def main_inputs(importance: Importance, most: int) -> dict[str, bool]:
    """The main drivers in order, and whether each matters measurably.

    Inputs that stand in for each other all look weak alone, so a group's first takes its figure.
    """
    leads: dict[str, Loss] = {group.inputs[0]: group for group in importance.groups}
    best = {
        own.input: max(own, leads.get(own.input, own), key=_standing) for own in importance.inputs
    }
    ranked = sorted(best, key=lambda name: _standing(best[name]), reverse=True)
    return {name: best[name].matters for name in ranked[:most] if _reliance(best[name]) > 0}


def _standing(lost: Loss) -> tuple[bool, float]:
    return lost.matters, _reliance(lost)


def _reliance(lost: Loss) -> float:
    """A model also leans on an input that misleads it, so that a shuffle measurably helps."""
    return -lost.mean if lost.high < 0 else lost.mean


def _prepare(subject: Subject, ensemble: Ensemble, most: int, repeats: int) -> _Shuffling:
    test, inputs = subject.test, ensemble.inputs
    sample = Sample.of(telling_rows(test, most, subject.seed)[1], inputs)
    random = np.random.default_rng(subject.seed)
    # Lent values must be those of the population, which weighted rows only stand for.
    chances = test.weight / test.weight.sum() if np.ptp(test.weight) else None
    lenders = [
        random.choice(len(test), len(sample), replace=chances is not None, p=chances)
        for _ in range(repeats)
    ]
    what_if = WhatIf(ensemble, sample.values)
    lent = [Values.of(test.frame.iloc[rows], inputs) for rows in lenders]
    return _Shuffling(sample, what_if, quality(sample, what_if.unchanged), lent)


def _shuffled_scores(shuffling: _Shuffling, names: tuple[str, ...]) -> list[np.ndarray]:
    changes = [{name: lent.whole(name) for name in names} for lent in shuffling.lenders]
    return shuffling.what_if.scores(changes)


def _shuffle(shuffling: _Shuffling, names: tuple[str, ...]) -> Loss:
    sample = shuffling.sample
    losses = [
        loss(sample.task, shuffling.before, quality(sample, scores))
        for scores in _shuffled_scores(shuffling, names)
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


def _movement(shuffling: _Shuffling, name: str) -> float:
    (scores,) = _shuffled_scores(shuffling, (name,))
    return float(np.mean((scores - shuffling.what_if.unchanged) ** 2))


def _largest_first(lost: Loss) -> float:
    return -np.nan_to_num(lost.mean)


def _of_group(subject: Subject, group: list[str], order: dict[str, int], lost: Loss) -> GroupLoss:
    names = sorted(group, key=lambda name: order.get(name, len(order)))
    labels = [subject.label(name) for name in names]
    # Labels may hold commas.
    label, more = "; ".join(labels[:_NAMED_IN_A_GROUP]), len(labels) - _NAMED_IN_A_GROUP
    label += f" and {more} more" * (more > 0)
    return GroupLoss(inputs=names, labels=labels, label=label, **dict(lost))
