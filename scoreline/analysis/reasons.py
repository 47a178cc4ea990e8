"""The inputs that count most against each case, in the study's words."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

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


def reasons(
    against: np.ndarray,
    inputs: list[Input],
    values: Values,
    labels: Mapping[str, str],
    frame: pd.DataFrame | None = None,
) -> np.ndarray:
    """Rows by MOST_REASONS, strongest first, such as "months late: 3"; None past the last.

    `frame` holds the same rows, featurized. Without it, a category that training never saw is
    shown as the blank that it is scored as.
    """
    texts = np.full((values.size, MOST_REASONS), None, dtype=object)
    ranked = np.argsort(-against, axis=1, kind="stable")[:, :MOST_REASONS]
    ranked = np.where(np.take_along_axis(against, ranked, axis=1) > _SMALLEST, ranked, -1)
    for place in np.unique(ranked[ranked >= 0]):
        item = inputs[place]
        rows, slots = np.nonzero(ranked == place)
        shown = own_values(item, values, rows, frame)
        texts[rows, slots] = f"{labels.get(item.name, item.name)}: " + shown
    return texts


def own_values(
    item: Input, values: Values, rows: np.ndarray, frame: pd.DataFrame | None
) -> np.ndarray:
    """An input's values at these positions, as text."""
    if frame is not None and item.type == "category":
        return frame[item.name].iloc[rows].to_numpy(dtype=object, na_value=item.show(np.nan))
    distinct, which = np.unique(values[item.name][rows], return_inverse=True)
    return np.array([item.show(value) for value in distinct.tolist()], dtype=object)[which]
