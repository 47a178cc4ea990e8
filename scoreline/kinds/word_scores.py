"""Learn a text's word score: ridge regression of the outcome on TF-IDF of words and word pairs."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.inputs import Input
from scoreline.core.texts import Texts
from scoreline.kinds.kind import Sample
from scoreline.model.columns import WordScore
from scoreline.statistics.disclosure import fewest_people

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Rows have a length near 1, so the same penalties suit any table.
_PENALTIES = np.array([0.3, 1, 3, 10, 30])
# Further steps hardly change a score, even under the smallest penalty.
_STEPS = 20
# The commonest terms are learned. The classes share a smaller number of places in the model file.
_MOST_TERMS, _MOST_STORED = 50_000, 100_000
_DECIMALS = 4


def word_scores(item: Input, sample: Sample) -> list[tuple[WordScore, np.ndarray]]:
    """For each output: the stored score, and each row's score from the other inner folds.

    A model that is fitted on the latter learns how far to trust the words of a new text.
    """
    texts = sample.values.texts[item.name]
    kept = _vocabulary(item, texts, sample.groups)
    frequencies = texts.frequencies[:, kept]
    rarity = 1 + np.log((1 + len(sample)) / (1 + np.bincount(frequencies.indices, None, len(kept))))
    rarity /= np.sqrt(np.mean(frequencies.power(2) @ rarity**2)) or 1.0
    design = frequencies.multiply(rarity).tocsr()
    folds, found = sample.mean_folds(), []
    # Under a deviance the score is a logarithm, and a few large outcomes must not pick the words.
    y = np.log1p(sample.y / (sample.y.mean() or 1)) if sample.power else sample.y
    for output, target in enumerate(sample.task.targets(y).T):
        weights, crossed = _fit(design, target, sample.weight, folds)
        spread = np.sqrt(np.average(crossed**2, weights=sample.weight)) or 1.0
        weights = _largest(weights * rarity / spread, _MOST_STORED // sample.task.outputs)
        stored = np.flatnonzero(weights)
        column = WordScore(
            input=item.name,
            output=output,
            vocabulary="\n".join(texts.terms.take(kept[stored]).to_pylist()),
            weights=weights[stored],
            centre=float(np.average(frequencies @ weights, weights=sample.weight)),
        )
        found.append((column, crossed / spread))
    return found


def _vocabulary(item: Input, texts: Texts, groups: np.ndarray | None) -> np.ndarray:
    """The terms that enough people use, in alphabetical order, which tells nothing of any row."""
    people = texts.people(groups)
    shared = np.flatnonzero(people >= fewest_people(groups))
    shared = shared[pc.sort_indices(texts.terms.take(shared)).to_numpy()]
    if item.unread:
        words = pc.split_pattern(texts.terms.take(shared), " ")
        unread = pc.is_in(words.flatten(), pa.array(item.unread, texts.terms.type))
        shared = np.delete(shared, pc.list_parent_indices(words).filter(unread).to_numpy())
    return shared[np.sort(np.argsort(-people[shared], kind="stable")[:_MOST_TERMS])]


def _largest(weights: np.ndarray, most: int) -> np.ndarray:
    rounded = weights.round(_DECIMALS)
    rounded[np.argsort(-np.abs(weights), kind="stable")[most:]] = 0
    return rounded


def _fit(
    design: "csr_array", target: np.ndarray, weight: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weights from all rows and scores from the other folds, under the best penalty."""
    crossed = np.zeros((len(target), len(_PENALTIES)))
    for fold in np.unique(folds):
        held = folds == fold
        weights, centres = ridge_path(design[~held], target[~held], weight[~held])
        crossed[held] = design[held] @ weights - centres
    centred = target - np.average(target, weights=weight)
    # The model that takes the score stretches it as it needs, so only the correlation counts.
    sizes = np.sqrt(weight @ crossed**2)
    best = int(np.argmax((weight * centred) @ crossed / np.where(sizes > 0, sizes, 1)))
    return ridge_path(design, target, weight)[0][:, best], crossed[:, best]


def ridge_path(
    design: "csr_array", target: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weights by column and penalty, and the mean score under each penalty.

    A penalty only shifts the normal equations, so one Lanczos basis solves them for all.
    A solver of scipy's would start again for each.
    """
    if not weight.any():
        return np.zeros((design.shape[1], len(_PENALTIES))), np.zeros(len(_PENALTIES))
    transposed = design.T

    def pulled(scores: np.ndarray) -> np.ndarray:
        return transposed @ (weight * (scores - np.average(scores, weights=weight)))

    wanted = pulled(target)
    basis, images = np.zeros((2, _STEPS, len(wanted)))
    direction = wanted
    for step in range(_STEPS):
        before = np.linalg.norm(direction)
        for _ in range(2):  # once leaves enough rounding to spoil the basis
            direction = direction - (basis[:step] @ direction) @ basis[:step]
        if (size := np.linalg.norm(direction)) <= 1e-9 * before:
            break
        basis[step] = direction / size
        direction = images[step] = pulled(design @ basis[step])
    shifted = basis @ images.T + _PENALTIES[:, None, None] * np.eye(_STEPS)
    weights = basis.T @ np.linalg.solve(shifted, basis @ wanted).T
    return weights, (transposed @ weight / weight.sum()) @ weights
