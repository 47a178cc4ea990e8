"""A share is 8.9% in one file and 0.089 in the next: a workbook shows one and stores the other."""

from decimal import Decimal

import numpy as np

from scoreline.core.errors import UserError
from scoreline.reading.doubts import Place
from scoreline.reading.rules import ColumnRule

_LARGEST_FRACTION = 2
MARGIN = 2


def shifted(value: float, places: int) -> float:
    """By its digits, since 0.07 * 100 is not 7."""
    return float(Decimal(str(value)).scaleb(places))


def share_sizes(values: np.ndarray, unit: str) -> tuple[float, float] | None:
    """The least and greatest size apart from 0, if the column is per cent or may be fractions."""
    if unit != "%" and (unit or (np.abs(values[:100]) > _LARGEST_FRACTION).any()):
        return None
    greatest = max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
    if not greatest:
        return None
    if not unit and (greatest > _LARGEST_FRACTION or not _has_fraction(values)):
        return None
    sizes = np.abs(values)
    return float(sizes.min(initial=greatest, where=sizes > 0)), float(greatest)


def _has_fraction(values: np.ndarray) -> bool:
    return bool(((values > -1) & (values < 1) & (values != 0)).any())


def as_in_training(
    values: np.ndarray, signed: np.ndarray, rule: ColumnRule, place: Place
) -> np.ndarray:
    """`values` on the scale that training had. `signed` marks the cells with a % sign."""
    changed = (~signed if rule.unit else signed) & (np.abs(values) > 0)
    if rule.sizes is None or not changed.any():
        return values
    least, greatest = rule.sizes
    smaller = np.abs(values[changed]) / (1 if rule.unit else 100)
    # A cell shows a scale by fitting training's range on it, and lying far outside on the other.
    larger_fits = (smaller < least / MARGIN) & (100 * smaller <= greatest)
    smaller_fits = (smaller >= least) & (100 * smaller > greatest * MARGIN)
    # No majority decides, or a cell could read one way alone and the other way in a batch.
    if larger_fits.any() == smaller_fits.any():
        raise _unclear(values, int(np.flatnonzero(changed)[larger_fits.argmax()]), rule, place)
    if larger_fits.any() != bool(rule.unit):
        return values
    distinct, codes = np.unique(values[changed], return_inverse=True)
    places, values = 2 if rule.unit else -2, values.copy()
    values[changed] = np.array([shifted(value, places) for value in distinct.tolist()])[codes]
    return values


def _unclear(values: np.ndarray, at: int, rule: ColumnRule, place: Place) -> UserError:
    value = f"{values[at]:g}"
    if rule.unit:
        fault = f"in training this was per cent, and {value} may be {value}% or a fraction"
        remedy = "Write the cells with a % sign."
    else:
        fault = f"in training this had no % sign, and {value}% may be {value} or a hundredth of it"
        remedy = "Write the cells as in the training data."
    return UserError(f"{place.at(at)}: {fault}.\n{remedy}")
