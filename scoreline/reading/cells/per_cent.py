"""A share is 8.9% in one file and 0.089 in the next: a workbook shows one and stores the other."""

from decimal import Decimal

import numpy as np

from scoreline.core.errors import UserError
from scoreline.reading.doubts import Place
from scoreline.reading.rules import ColumnRule

# New cases fall a little outside any sample's range, so only beyond this factor is a cell odd.
_MARGIN = 2


def shifted(value: float, places: int) -> float:
    """By its digits, since 0.07 * 100 is not 7."""
    return float(Decimal(str(value)).scaleb(places))


def share_sizes(values: np.ndarray) -> tuple[float, float] | None:
    """The least and greatest size apart from 0."""
    sizes = np.abs(values)
    greatest = float(np.fmax.reduce(sizes, initial=0))
    return (float(sizes.min(initial=greatest, where=sizes > 0)), greatest) if greatest else None


def fraction_limit(rule: ColumnRule) -> float:
    """A bare number of a size between 0 and this fits training only if it is a fraction."""
    if rule.unit != "%" or rule.sizes is None:
        return 0.0
    least, greatest = rule.sizes
    return min(least / _MARGIN, greatest * _MARGIN / 100)


def refuse_fractions(bare: np.ndarray, rule: ColumnRule, place: Place) -> None:
    """`bare` holds the values of the cells that have no % sign, and 0 for the others."""
    odd = (np.abs(bare) < fraction_limit(rule)) & (bare != 0)
    if rule.sizes and odd.any():
        at = int(odd.argmax())
        raise UserError(
            f"{place.at(at)}: {bare[at]:g} has no % sign, and looks like a fraction: in training "
            f"this column was in per cent, from {rule.sizes[0]:g}% to {rule.sizes[1]:g}%.\n"
            f"Write each cell with its sign, as {shifted(float(bare[at]), 2):g}% or {bare[at]:g}%, "
            "or multiply a column of fractions by 100."
        )
