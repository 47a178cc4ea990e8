"""Statistical disclosure control: whatever is stored or shown rests on at least five people.

`groups`, of shape (rows,), numbers the person of each row from 0. Where it is None, each row is a
person. `values` have the same shape, and a NaN among them is passed over.
"""

import math

import numpy as np
import pandas as pd

# The usual least cell of published statistics. A model learns little from fewer, too.
FEWEST_PEOPLE = 5
# A value is far if it lies more than this many widths of the shared range beyond that range.
_FAR = 4


def fewest_people(groups: np.ndarray | None) -> int:
    """How many people must share a value. A handful of groups are branches or regions."""
    if groups is None:
        return FEWEST_PEOPLE
    return int(np.clip(np.count_nonzero(np.bincount(groups)) // 2, 2, FEWEST_PEOPLE))


def people_by_level(codes: np.ndarray, groups: np.ndarray | None, size: int = 0) -> np.ndarray:
    """The people who have each code, for at least `size` codes. A code of -1 is no level."""
    if groups is not None:
        span = int(groups.max(initial=0)) + 1
        codes = pd.unique(codes.astype(np.int64) * span + groups) // span
    return np.bincount(codes[codes >= 0], minlength=size)


def too_few(codes: np.ndarray, groups: np.ndarray | None, size: int = 0) -> np.ndarray:
    """For each code, whether some people have it, but too few to store or show."""
    people = people_by_level(codes, groups, size)
    return (people > 0) & (people < fewest_people(groups))


def shared_range(values: np.ndarray, groups: np.ndarray | None) -> tuple[float, float]:
    """The lowest and highest values that five people reach. NaN if fewer have a value.

    >>> shared_range(np.r_[1:100, 1e9], None)
    (5.0, 96.0)
    """
    fewest = fewest_people(groups)
    low, high = 0.0 - _shared_top(-values, groups, fewest), _shared_top(values, groups, fewest)
    return (roundest(high, low),) * 2 if low > high else (low, high)


def _shared_top(values: np.ndarray, groups: np.ndarray | None, fewest: int) -> float:
    if groups is not None:
        by_row, values = values, np.full(int(groups.max(initial=0)) + 1, np.nan)
        np.fmax.at(values, groups, by_row)
    values = values[~np.isnan(values)]
    if len(values) < fewest:
        return math.nan
    count = min(fewest + 1, len(values))
    highest = np.sort(np.partition(values, -count)[-count:])[::-1].tolist()
    fourth, fifth, sixth = highest[fewest - 2], highest[fewest - 1], highest[-1]
    # A value that is the fifth person's alone is rounded towards the sixth's.
    is_plain = fifth == fourth or (fifth % 1 == 0 and fifth - sixth <= 1)
    return float(fifth) if is_plain else roundest(sixth, fifth)


def top_coded(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The values, with the four most extreme people at each end pulled in to `shared_range`.
    Fewer than five people all get their mean."""
    low, high = shared_range(values, groups)
    if math.isnan(low) and not np.isnan(values).all():
        low = high = float(np.nanmean(values))
    return np.clip(values, low, high)


def without_far(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """As `top_coded`, but only for values that are far out. An ordinary long tail stays whole."""
    low, high = shared_range(values, groups)
    margin = _FAR * high - _FAR * low
    is_near = (low - margin <= values) & (values <= high + margin)
    return np.where(is_near, values, np.clip(values, low, high))


def outer_range(values: np.ndarray, groups: np.ndarray | None, reach: float) -> tuple[float, float]:
    """A range that holds all values but the far ones, with `reach` times their spread to spare.

    Each end lies 1, 2, 4 or more margins beyond `shared_range`, so it gives no extreme away.

    >>> outer_range(np.r_[1:100, 1e9], None, reach=0.25)
    (-40.5, 141.5)
    """
    (low, high), near = shared_range(values, groups), without_far(values, groups)
    if not (margin := reach * high - reach * low) > 0:
        return low, high
    least, most = np.nanmin(near), np.nanmax(near)
    needed = np.array([low - least, most - high]) + (reach * most - reach * least)
    below, above = margin * 2 ** np.ceil(np.log2(needed / margin))
    return float(low - below), float(high + above)


def blurred(points: np.ndarray, values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Quantiles of `values`, each moved to the roundest number among the five values nearest to
    it in rank, unless five people share it.

    >>> blurred(np.array([1312.77]), np.array([1088.1, 1240.6, 1312.77, 1377.4, 1590.2]), None)
    array([1300.])
    """
    if groups is not None:
        values = values[~pd.DataFrame({"value": values, "who": groups}).duplicated().to_numpy()]
    ordered = np.sort(values[~np.isnan(values)])
    first, past = ordered.searchsorted(points), ordered.searchsorted(points, "right")
    lows, highs = (ordered.take(places, mode="clip").tolist() for places in (first - 2, past + 1))
    rounded = np.array(list(map(roundest, lows, highs)))
    return np.where(past - first >= fewest_people(groups), points, rounded)


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is at least `low` and below `high`.

    >>> roundest(1_870, 2_140), roundest(3, 4), roundest(0.3141, 0.3172)
    (2000.0, 3.0, 0.316)
    """
    if low <= 0 < high or low == high == 0:
        return 0.0
    coarsest = -math.floor(math.log10(min(max(abs(low), abs(high)), 1e300)))
    for digits in range(coarsest, coarsest + 17):
        for number in (round(low / 2 + high / 2, digits), round(low, digits)):
            if low <= number < high:
                return float(number)
    return low
