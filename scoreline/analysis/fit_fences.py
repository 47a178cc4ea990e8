"""How far from training's range a value must lie to count as far out of it."""

import math
from collections.abc import Callable

import numpy as np

from scoreline.core.inputs import Input
from scoreline.model.reference import Fences

# The smallest size is divided by at least this, so a count of 1 leaves room for a half.
_LEAST_RATIO = 3
_SMALL_SHARE = 0.05
# Sizes that come within this share of their median make 0, and the other sign, unsurprising.
_NEAR_ZERO = 0.01
_LARGEST = 1e300


def fit_fences(item: Input, values: np.ndarray) -> Fences | None:
    """Training's range, widened by its own width on each side, but not much of the way to 0.

    >>> fit_fences(Input(name="age", type="number"), np.arange(18.0, 81))
    Fences(low=6.0, high=142.0, least=6.0)
    """
    numbers = values[item.quantities(values)].clip(-_LARGEST, _LARGEST)
    # A text of any length is scored soundly.
    if not len(numbers) or item.type == "text":
        return None
    lowest, highest = float(numbers.min()), float(numbers.max())
    width = highest - lowest or abs(highest) or 1.0
    low = _rounded(lowest - width, width, math.floor)
    high = _rounded(highest + width, width, math.ceil)
    sizes = np.abs(numbers[numbers != 0])
    if item.type == "date" or not len(sizes):
        return Fences(low=low, high=high)
    least = _least(sizes)
    if least > _NEAR_ZERO * np.median(sizes):
        low = max(low, least) if lowest > 0 else low
        high = min(high, -least) if highest < 0 else high
    return Fences(low=low, high=high, least=least)


def _least(sizes: np.ndarray) -> float:
    """As many times below the smallest size as that is below the small ones.

    Where sizes thin out towards 0, as incomes do, this is near the smallest. Where they run right
    down to 0, as shares do, it is too small ever to be met.
    """
    smallest, small = float(sizes.min()), float(np.quantile(sizes, _SMALL_SHARE))
    least = smallest / max(_LEAST_RATIO, small / smallest)
    return _rounded(least, least, math.floor) if least > 1 / _LARGEST else 0.0


def _rounded(value: float, scale: float, way: Callable[[float], int]) -> float:
    """To the second digit of `scale`, so that no one case's value can be worked back from it."""
    power = max(math.floor(math.log10(scale)) - 1, -300)
    return float(f"{way(value / 10.0**power)}e{power}")
