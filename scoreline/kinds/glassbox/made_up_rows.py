"""More rows on which coarse tables can learn to follow the fine ones.

A small sample has fewer rows than the tables have cells. They could then match the fine scores on
those very rows and be far from them on the next. The fine tables score any row, so more are made.
"""

import numpy as np

_ENOUGH_ROWS, _MOST_COPIES = 8_000, 12
# In a copy, each input has this chance to come from another row.
_SWAPPED = 0.4


def with_made_up_rows(
    bins: dict[str, np.ndarray], weight: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The rows' bins and then those of altered copies, with weights of the same total."""
    rows = len(weight)
    copies = min(_ENOUGH_ROWS // rows, _MOST_COPIES)
    if copies < 2:
        return bins, weight
    random, own = np.random.default_rng(0), np.tile(np.arange(rows), copies - 1)

    def altered(column: np.ndarray) -> np.ndarray:
        others = random.choice(rows, len(own), p=weight / weight.sum())
        return column[np.where(random.random(len(own)) < _SWAPPED, others, own)]

    more = {name: np.r_[column, altered(column)] for name, column in bins.items()}
    return more, np.tile(weight, copies) / copies
