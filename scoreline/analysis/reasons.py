"""The inputs that count most against each case, in the study's words."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreline.core.tasks import Task
from scoreline.core.threads import in_threads
from scoreline.tables.arrays import Columns, array_of
from scoreline.tables.inputs import Input, Values

MOST_REASONS = 4
# Less than this is rounding, not a reason.
_SMALLEST = 1e-9
_TEXT = pa.large_string()
_FEW_VALUES = 200


def against_each_case(
    shares: np.ndarray, scores: np.ndarray, task: Task, adverse: bool
) -> np.ndarray:
    """Contributions by row and input, turned so that positive counts against the case.

    Where a high score is adverse that is what raises it, and otherwise what lowers it. A class is
    neither good nor bad, so there it is what speaks for the predicted class.
    """
    if task.name == "multiclass":
        relative = shares - shares.mean(axis=2, keepdims=True)
        return relative[np.arange(len(scores)), :, scores.argmax(axis=1)]
    return shares[:, :, 0] if adverse else -shares[:, :, 0]


def strongest(against: np.ndarray) -> np.ndarray:
    """Rows by MOST_REASONS: the places of the inputs that count most, then -1."""
    left, rows = np.array(against, order="C"), np.arange(len(against))
    ranked = np.full((len(against), MOST_REASONS), -1, dtype=np.int32)
    for slot in range(min(MOST_REASONS, against.shape[1])):
        top = left.argmax(axis=1)
        ranked[:, slot] = np.where(left[rows, top] > _SMALLEST, top, -1)
        left[rows, top] = -np.inf
    return ranked


def reasons(
    ranked: np.ndarray,
    inputs: list[Input],
    values: Values,
    labels: Mapping[str, str],
    frame: Columns,
) -> list[pa.Array]:
    """A column of text for each of `strongest`, such as "months late: 3"; null past the last.

    `frame` holds the same rows, featurized, so it has the categories that training never saw.
    """

    def phrased(place: int) -> tuple[np.ndarray, pa.Array, np.ndarray]:
        item, cells = inputs[place], np.flatnonzero(ranked == place)
        shown, which = _distinct_values(item, values, cells // MOST_REASONS, frame)
        label = labels.get(item.name, item.name)
        return cells, pc.binary_replace_slice(shown, 0, 0, f"{label}: "), which

    phrases, chosen = [pa.array([], _TEXT)], np.full(ranked.size, -1)
    for cells, own, which in in_threads(phrased, pd.unique(ranked[ranked >= 0]).tolist()):
        chosen[cells] = sum(map(len, phrases)) + which
        phrases.append(own)
    texts = pa.concat_arrays(phrases)
    return [texts.take(pa.array(slot, mask=slot < 0)) for slot in chosen.reshape(ranked.shape).T]


def own_values(item: Input, values: Values, rows: np.ndarray, frame: Columns) -> list[str]:
    """An input's values at these positions, as text."""
    shown, which = _distinct_values(item, values, rows, frame)
    return shown.take(which).to_pylist()


def _distinct_values(
    item: Input, values: Values, rows: np.ndarray, frame: Columns
) -> tuple[pa.Array, np.ndarray]:
    """Writing a value is slow, so each is written once: the texts, and each row's among them."""
    if item.type == "category":
        which, labels = pd.factorize(array_of(frame[item.name])[rows], use_na_sentinel=False)
        return pa.array([item.show(np.nan) if pd.isna(x) else x for x in labels], _TEXT), which
    which, distinct = pd.factorize(values[item.name][rows], use_na_sentinel=False)
    if item.type == "number" and len(distinct) > _FEW_VALUES:
        return _many_numbers(item, distinct), which
    return pa.array(map(item.show, distinct.tolist()), _TEXT), which


def _many_numbers(item: Input, numbers: np.ndarray) -> pa.Array:
    """The texts of `Input.show`. Arrow writes the ordinary ones, several times as fast."""
    size = np.abs(numbers)
    ordinary = (size >= 1e-4) & (size < 1e9 - 1)
    size = np.where(ordinary, size, 1)
    scale = 10.0 ** np.maximum(3 - np.floor(np.log10(size)), 0)
    digits = np.rint(size * scale)
    # So near a half, the product's own rounding could have decided the last digit.
    ordinary &= np.abs(size * scale - digits) < 0.4999
    rounded = digits / scale
    texts = pa.array(np.copysign(rounded, numbers)).cast(_TEXT)
    for least, comma in ((1e4, -3), (1e6, -7)):
        if (large := rounded >= least).any():
            texts = pc.if_else(large, pc.binary_replace_slice(texts, comma, comma, ","), texts)
    others = pa.array(map(item.show, numbers[~ordinary].tolist()), _TEXT)
    return pc.replace_with_mask(texts, pa.array(~ordinary), others)
