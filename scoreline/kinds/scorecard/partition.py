"""The best way to merge a row of fine bins, found exactly by dynamic programming."""

import numpy as np

from scoreline.kinds.scorecard.woe import Outcome

_SIGNS = np.array([1, -1])


def best_partition(
    outcome: Outcome,
    rows: np.ndarray,
    sums: np.ndarray,
    *,
    smallest: float,
    price: float,
    turn: float = np.inf,
    direction: int = 0,
) -> np.ndarray:
    """The merged bin of each fine bin, for the most gain less costs.

    Each bin costs `price` and weighs at least `smallest`. Each change between rising and falling
    costs `turn`. A `direction` of 1 or -1 lets the effects only rise, or only fall.
    """
    size = len(rows)
    # Entry [i, j] is about the run of fine bins from i up to, but not including, j.
    run_rows, run_sums = (_runs(amounts) for amounts in (rows, sums))
    effects = outcome.effects(run_rows, run_sums)
    allowed = run_rows >= max(smallest, 1e-9)
    allowed[0, size] = True
    worth = np.where(allowed, outcome.gains(run_rows, run_sums) - price, -np.inf)
    # The best total that ends with each run, having risen into it or having fallen into it.
    best = np.full((2, size + 1, size + 1), -np.inf)
    best[_SIGNS * direction >= 0, 0] = worth[0]
    turn = np.inf if direction else turn

    def arrivals(start: int, ends: slice) -> np.ndarray:
        """Totals before runs from `start`: by side, the previous run's start, and the end."""
        before = best[:, :start, start]
        steps = effects[start, ends] - effects[:start, start, None]
        reached = np.maximum(before, before[::-1] - turn)
        return np.where(_SIGNS[:, None, None] * steps > 0, reached[:, :, None], -np.inf)

    for start in range(1, size):
        ends = slice(start + 1, None)
        best[:, start, ends] = arrivals(start, ends).max(axis=1) + worth[start, ends]

    opens = np.zeros(size, dtype=np.intp)
    end, (side, start) = size, divmod(int(best[:, :size, size].argmax()), size)
    while start:
        opens[start] = 1
        end, start = start, int(arrivals(start, slice(end, end + 1))[side].argmax())
        if best[1 - side, start, end] - turn > best[side, start, end]:
            side = 1 - side
    return opens.cumsum()


def _runs(amounts: np.ndarray) -> np.ndarray:
    totals = np.r_[0, amounts.cumsum()]
    return np.triu(totals - totals[:, None])
