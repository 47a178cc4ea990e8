"""How much two sets of categories tell of each other."""

import numpy as np
from numpy.typing import ArrayLike


def cramers_v(
    contingency: ArrayLike, first: ArrayLike, second: ArrayLike, rows: float
) -> np.ndarray:
    """From 0 to 1, less what chance gives, which grows with the number of levels.

    `contingency` is Pearson's chi-squared over the rows, of a table with `first` by `second`
    levels. Arrays give one figure a table.
    """
    free = np.subtract(first, 1), np.subtract(second, 1)
    chance = free[0] * free[1] / max(rows - 1, 1)
    found, most = np.maximum(contingency - chance, 0), np.minimum(*free) - chance
    return np.sqrt(np.where(most > 1e-9, found / np.maximum(most, 1e-9), 0)).clip(max=1)
