"""Cross-validated quality against the number of inputs kept, by one small boosting model.

Each fold drops its own weakest inputs step by step, so no held-out row helps to choose them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import lightgbm as lgb
import numpy as np

from scoreline.core.inputs import Input
from scoreline.core.parallel import open_pool
from scoreline.core.threads import threads_per_job
from scoreline.explain.explained import CountPoint, FewestInputs, InputCount
from scoreline.explain.importance import Associations, Influenced, loss, quality, rows_to_compare
from scoreline.explain.subject import Subject, quantities_only, telling_rows
from scoreline.kinds.sample import Sample
from scoreline.splitting.rows import Folds, sample_rows
from scoreline.statistics.metrics import DEFAULT_METRIC, METRICS

_MOST_ROWS, _FEWEST_ROWS, _CELLS = 10_000, 2_000, 2_000_000
# Every row costs as much again for each class.
_ROWS_BY_OUTPUTS = 30_000
_MOST_FOLDS = 5
# A larger sample gets fewer rounds, of longer steps.
_FEWEST_ROUNDS, _MOST_ROUNDS, _ROWS_BY_TREES, _MOST_TREES = 30, 50, 240_000, 350
_OBJECTIVES = {"binary": "binary", "multiclass": "multiclass", "regression": "regression"}


@dataclass(frozen=True)
class _Trial:
    sample: Sample
    folds: Folds
    seed: int


def counts_to_try(total: int) -> list[int]:
    """From all down to one: every small count, and wider steps among the large."""
    steps = [1, 2, 3, 4, 5, 6, 7, 8, 10, 14, 20, 30, 60, 128, 256, 1024]
    return [total, *(count for count in reversed(steps) if count < total * 0.9)]


def quality_by_input_count(subject: Subject, inputs: list[Input], folds: Folds) -> InputCount:
    task = subject.task
    room = min(_CELLS // len(inputs), _ROWS_BY_OUTPUTS) // task.outputs
    most = int(np.clip(room, _FEWEST_ROWS, _MOST_ROWS))
    positions, rows = telling_rows(subject.train, most, subject.seed)
    trial = _Trial(Sample.of(rows, inputs), Folds(folds.parts[positions]), subject.seed)
    # The last folds, since those of a split by time have the most to learn from.
    usable = [fold for fold in range(len(folds)) if _can_judge(trial, fold)][-_MOST_FOLDS:]
    metric = DEFAULT_METRIC[task.name]
    found = InputCount(
        metric=metric,
        metric_label=METRICS[metric].label,
        rows=len(rows),
        of_rows=len(subject.train),
        folds=len(usable),
        of_inputs=len(inputs),
        points=[],
        smallest=None,
    )
    # The quick model reads no words, so it would call a text needless.
    if not usable or any(item.type == "text" for item in inputs):
        return found
    with open_pool(trial) as pool:
        kept, *by_fold = pool.run(_run, [None, *usable], "inputs kept")
    counts = counts_to_try(len(inputs))[::-1]
    figures = [_joined([fold[count] for fold in by_fold]) for count in counts]
    held_out = np.concatenate([trial.folds.held_out_rows(fold) for fold in usable])
    found.points = _points(trial.sample.take(held_out), counts, figures)
    count = next(point.inputs for point in found.points if not point.measurably_worse)
    labels = [subject.label(name) for name in kept[count]]
    found.smallest = FewestInputs(count=count, inputs=kept[count], labels=labels)
    return found


def _can_judge(trial: _Trial, fold: int) -> bool:
    parts = (trial.folds.fit_rows(fold), trial.folds.held_out_rows(fold))
    return all(len(np.unique(trial.sample.y[rows])) > 1 for rows in parts)


def _joined(by_fold: list[Influenced]) -> Influenced:
    """The mean over folds, whose rows are all different."""
    influence = np.concatenate([figure.influence for figure in by_fold]) / len(by_fold)
    return Influenced(float(np.mean([figure.value for figure in by_fold])), influence)


def _points(sample: Sample, counts: list[int], figures: list[Influenced]) -> list[CountPoint]:
    best = min(figures, key=lambda figure: loss(sample.task, figures[0], figure).value)
    points = []
    for count, figure in zip(counts, figures, strict=True):
        lost = loss(sample.task, best, figure)
        (low, high), (loss_low, loss_high) = (f.bounds(sample.groups) for f in (figure, lost))
        points.append(
            CountPoint(
                inputs=count,
                value=figure.value,
                low=low,
                high=high,
                loss=lost.value,
                loss_low=loss_low,
                loss_high=loss_high,
                measurably_worse=loss_low > 0,
            )
        )
    return points


def _run(trial: _Trial, fold: int | None) -> dict:
    """By count: a fold's held-out figure or, with no fold, the inputs that all rows keep."""
    sample = trial.sample
    if fold is None:
        steps = _eliminate(sample, trial.seed)
        return {len(kept): [sample.inputs[place].name for place in kept] for kept, _ in steps}
    held_out = sample.take(trial.folds.held_out_rows(fold))
    matrix, figures = _matrix(held_out), {}
    for kept, booster in _eliminate(sample.take(trial.folds.fit_rows(fold)), trial.seed):
        scores = booster.predict(matrix[:, kept], raw_score=True, num_threads=threads_per_job())
        figures[len(kept)] = quality(held_out, np.reshape(scores, (len(held_out), -1)))
    return figures


def _matrix(sample: Sample) -> np.ndarray:
    """Special codes lie below every quantity, where one split can set them apart."""
    columns = []
    for item in sample.inputs:
        values = sample.values[item.name]
        columns.append(
            np.where(np.isin(values, item.special), -1e30, quantities_only(item, sample))
        )
    return np.array(columns).T


def _eliminate(sample: Sample, seed: int) -> Iterator[tuple[np.ndarray, lgb.Booster]]:
    """For each count, the places of the inputs kept and a model of them."""
    some = sample.take(sample_rows(len(sample), min(2_000, rows_to_compare(sample.inputs)), seed))
    overlap, matrix = Associations.of(some).matrix ** 2, _matrix(sample)
    ranked = np.arange(len(sample.inputs))
    for count in counts_to_try(len(ranked)):
        kept = ranked[:count]
        booster = _fit(
            replace(sample, inputs=[sample.inputs[p] for p in kept]), matrix[:, kept], seed
        )
        yield kept, booster
        ranked = kept[_by_own_gain(_strengths(booster), overlap[np.ix_(kept, kept)])]


def _strengths(booster: lgb.Booster) -> np.ndarray:
    """The root of each input's summed squared gains.

    An input with many distinct values wins many small splits by chance. A plain sum would rank it
    above a true input that needs only a few.
    """
    text = booster.model_to_string()
    places, gains = (
        np.array(" ".join(re.findall(f"^{key}=(.*)", text, re.MULTILINE)).split(), dtype=float)
        for key in ("split_feature", "split_gain")
    )
    return np.sqrt(np.bincount(places.astype(int), gains**2, booster.num_feature()))


def _by_own_gain(gains: np.ndarray, overlap: np.ndarray) -> list[int]:
    """Best first, where an input loses the share of its gain that a better one repeats.

    Otherwise two near copies would both stay, at the cost of an input that says something new.
    """
    order: list[int] = []
    repeated, waiting = np.zeros(len(gains)), np.ones(len(gains), dtype=bool)
    while waiting.any():
        order.append(int(np.where(waiting, gains * (1 - repeated), -1).argmax()))
        repeated, waiting[order[-1]] = np.maximum(repeated, overlap[order[-1]]), False
    return order


def _fit(sample: Sample, matrix: np.ndarray, seed: int) -> lgb.Booster:
    task, sample = sample.task, sample.per_unit()
    smallest = int(np.clip(len(sample) // 100, 3, 50))
    rounds = np.clip(_ROWS_BY_TREES // (len(sample) * task.outputs), _FEWEST_ROUNDS, _MOST_ROUNDS)
    settings = {
        "objective": _OBJECTIVES[task.name],
        "num_class": task.outputs,
        "learning_rate": 10 / rounds,
        "num_leaves": 4,
        "min_data_in_leaf": smallest,
        "min_data_per_group": smallest,
        "lambda_l2": 5,
        # With many classes, the first steps would otherwise overshoot.
        "max_delta_step": 4 if task.classifies else 0,
        "max_bin": 63,
        "bin_construct_sample_cnt": 2_000,
        "feature_pre_filter": False,
        "seed": seed,
        "num_threads": threads_per_job(),
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    categories = [place for place, item in enumerate(sample.inputs) if item.type == "category"]
    data = lgb.Dataset(
        matrix, sample.y, weight=sample.sample_weight, categorical_feature=categories
    )
    rounds = int(np.clip(_MOST_TREES // task.outputs, 8, rounds))
    return lgb.train(settings, data, rounds, keep_training_booster=True)
