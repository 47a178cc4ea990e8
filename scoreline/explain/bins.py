"""One input's bins: what each holds, in words and in fields, and the outcomes of its rows."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from scoreline.core.inputs import Input
from scoreline.features.spans import DAY
from scoreline.kinds.fine_bins import Binning, bin_count
from scoreline.kinds.scorecard.binning import by_level, information_values, weight_of_evidence
from scoreline.model.columns import Bins, Lookup
from scoreline.splitting.rows import Rows
from scoreline.statistics.disclosure import too_few

_LEVELS_IN_WORDS = 8
# Larger whole numbers are mostly amounts, which may yet come with cents.
_LARGEST_COUNT = 1_000


def describe_bins(item: Input, column: Binning, seen: np.ndarray) -> list[dict[str, Any]]:
    """By bin: its words and what it holds. `seen` are the input's values in training.

    A value belongs to the bin that lists it in `values` (levels or special codes, as JSON). Any
    other number belongs to the bin with `range` that is `above` one bound and `up_to` the other;
    an empty bound is open. Blanks and unseen levels belong to the bin with `blank`.
    """
    column = by_level(item, column)
    listed = _listed(item, column)
    bounds = [None, *column.edges.tolist(), None] if isinstance(column, Bins) else []
    found, least = [], _least_count(item, column, seen)
    for number, values in enumerate(listed):
        ranged, blank = number < len(bounds) - 1, number == column.blank
        above, up_to = bounds[number : number + 2] if ranged else (None, None)
        words = [_count_words(above, up_to, least) or _range_words(item, above, up_to)] * ranged
        words += _value_words(item, values)
        words += ["blank or unseen" if isinstance(column, Lookup) else "blank"] * blank
        found.append(
            {
                "bin": ", or ".join(words),
                "range": ranged,
                "above": above,
                "up_to": up_to,
                "values": json.dumps(values, ensure_ascii=False),
                "blank": blank,
            }
        )
    return found


def _listed(item: Input, column: Binning) -> list[list[Any]]:
    listed: list[list[Any]] = [[] for _ in range(bin_count(column))]
    if isinstance(column, Lookup):
        for level, number in zip(item.levels, column.values.tolist(), strict=True):
            listed[int(number)].append(level)
    else:
        for code, number in column.special:
            listed[number].append(int(code) if code.is_integer() else code)
    return listed


def _value_words(item: Input, values: list[Any]) -> list[str]:
    if not item.levels:
        return [f"code {code}" for code in values]
    run = [level for level in values if level in item.levels[: item.ordered]]
    if len(run) > 2:
        values = [f"{run[0]} to {run[-1]}", *values[len(run) :]]
    more = len(values) - _LEVELS_IN_WORDS
    words = "; ".join(values[:_LEVELS_IN_WORDS]) + (f" and {more:,} more" if more > 0 else "")
    return [words] if values else []


def _least_count(item: Input, column: Binning, seen: np.ndarray) -> int | None:
    """The least value of an input that is a count, or None for any other input."""
    if item.type != "number" or not isinstance(column, Bins):
        return None
    known = seen[item.quantities(seen)]
    small = np.abs(column.edges).max(initial=0) < _LARGEST_COUNT
    return int(known.min()) if small and len(known) and (known == known.round()).all() else None


def _count_words(above: float | None, up_to: float | None, least: int | None) -> str | None:
    """None unless the bin holds whole numbers. Only at zero is a count known to begin."""
    if least is None:
        return None
    first = math.floor(above) + 1 if above is not None else 0 if least == 0 else None
    if up_to is None:
        return None if above is None else f"{first} or more"
    last = math.floor(up_to)
    if first is None:
        return f"{last} or less"
    return None if first > last else str(first) if first == last else f"{first} to {last}"


def _range_words(item: Input, above: float | None, up_to: float | None) -> str:
    words = []
    if above is not None:
        words.append(f"{'after' if item.type == 'date' else 'above'} {_exactly(item, above)}")
    if up_to is not None:
        words.append(f"up to {_exactly(item, up_to)}")
    return " and ".join(words) or f"any {item.type}"


def _exactly(item: Input, edge: float) -> str:
    """`Input.show` rounds, and an edge must not be rounded."""
    if item.type != "date":
        return f"{edge:,}".removesuffix(".0")
    return moment(edge).removesuffix(" 00:00:00")


def moment(days: float) -> str:
    """A date input's value, to the second."""
    return str(np.datetime64(round(days * DAY), "s")).replace("T", " ")


def bin_outcomes(rows: Rows, cells: np.ndarray, size: int, output: int = 0) -> pd.DataFrame:
    """A row for each of `size` bins, where `cells` holds each row's bin, (rows,).

    The columns are `count` and `share`; then `rate`, `woe` and `iv` for an event, or for the
    class `output`, and `mean` for a number. All but `count` honour weights. The outcomes of a bin
    that too few people share are blank, and so they are no part of the information value.
    """
    y = rows.y == output if rows.task.name == "multiclass" else rows.y
    # Scaled to a mean of 1 a row, as in the fit.
    weight = rows.weight * len(rows) / (rows.weight.sum() or 1)
    weights, sums = np.bincount(cells, weight, size), np.bincount(cells, weight * y, size)
    means = sums / np.where(weights > 0, weights, np.nan)
    outcomes = pd.DataFrame({"rate" if rows.task.classifies else "mean": means})
    if rows.task.classifies:
        outcomes["woe"] = weight_of_evidence(weights, sums, sums.sum() / weights.sum())
        outcomes["iv"] = information_values(weights, sums)
    outcomes.loc[too_few(cells, rows.groups, size)] = np.nan
    sizes = {"count": np.bincount(cells, minlength=size), "share": weights / (weights.sum() or 1)}
    return pd.DataFrame(sizes).join(outcomes)
