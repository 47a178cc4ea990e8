"""The inputs that count most against each case, in the study's words."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreline.core.tasks import Task
from scoreline.tables.inputs import Input, Values

MOST_REASONS = 4
# Less than this is rounding, not a reason.
_SMALLEST = 1e-9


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
    frame: pd.DataFrame | None = None,
) -> list[pa.Array]:
    """A column of text for each of `strongest`, such as "months late: 3"; null past the last.

    `frame` holds the same rows, featurized. Without it, a category that training never saw is
    shown as the blank that it is scored as.
    """
    phrases: list[str] = []
    chosen = np.full(ranked.size, -1)
    for place in np.flatnonzero(np.bincount(ranked[ranked >= 0])):
        item, cells = inputs[place], np.flatnonzero(ranked == place)
        shown, which = _distinct_values(item, values, cells // MOST_REASONS, frame)
        chosen[cells] = len(phrases) + which
        label = labels.get(item.name, item.name)
        phrases += [f"{label}: {text}" for text in shown]
    texts = pa.array(phrases, pa.large_string())
    return [texts.take(pa.array(slot, mask=slot < 0)) for slot in chosen.reshape(ranked.shape).T]


def own_values(
    item: Input, values: Values, rows: np.ndarray, frame: pd.DataFrame | None
) -> np.ndarray:
    """An input's values at these positions, as text."""
    shown, which = _distinct_values(item, values, rows, frame)
    return np.array(shown, dtype=object)[which]


def _distinct_values(
    item: Input, values: Values, rows: np.ndarray, frame: pd.DataFrame | None
) -> tuple[list[str], np.ndarray]:
    """Writing a number is slow, so each is written once: the texts, and each row's among them."""
    if frame is not None and item.type == "category":
        which, labels = pd.factorize(frame[item.name].iloc[rows], use_na_sentinel=False)
        return [item.show(np.nan) if pd.isna(label) else label for label in labels], which
    which, distinct = pd.factorize(values[item.name][rows], use_na_sentinel=False)
    return [item.show(value) for value in distinct.tolist()], which
