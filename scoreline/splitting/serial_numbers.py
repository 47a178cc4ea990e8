"""Numbers that were handed out, not measured. They tell when or who, and nothing that lasts."""

import numpy as np

_FEWEST = 20
# Measured values would have repeated this often by chance. Ten makes none a 1 in 20,000 event.
_REPEATS_BY_CHANCE = 10
_PHONE_DIGITS = 8


def why_serial(values: np.ndarray) -> str | None:
    """`values` are in the file's order, one a person. None for a quantity, sorted by or not."""
    values = values[np.isfinite(values)]
    hundredths = np.round(values * 100)
    if len(values) < _FEWEST or not np.allclose(values * 100, hundredths, rtol=1e-14, atol=1e-6):
        return None
    distinct = np.unique(hundredths)
    if len(distinct) < max(_FEWEST, len(values) / 5):
        return None
    if _avoids_repeats(distinct, len(values)) or _counts_rows(values, distinct):
        return "it is a running number"
    return "it is a phone or reference number" if _is_reference(distinct / 100) else None


def _avoids_repeats(distinct: np.ndarray, size: int) -> bool:
    """So close together that measurements would often coincide, yet they hardly ever do. This
    holds in any order of the rows, and across jumps such as a new year's prefix."""
    if np.abs(distinct).max() >= 2**62:
        return False
    gaps = np.diff(distinct)
    gaps /= np.gcd.reduce(gaps.astype(np.int64))
    # Around each value, the share of the possible values that are taken.
    taken = 8 / np.convolve(gaps, np.ones(8), "valid")
    by_chance = taken.sum() / 2
    # Where nearly every value is taken, chance would have repeated far more than that.
    by_chance *= 2 if np.median(taken) > 0.6 else 1
    return bool(by_chance >= _REPEATS_BY_CHANCE and size - len(distinct) <= by_chance / 20)


def _counts_rows(values: np.ndarray, distinct: np.ndarray) -> bool:
    """Rises or falls with the rows at a steady pace, as a sorted quantity seldom does."""
    steps = np.sign(np.diff(values))
    if min((steps > 0).mean(), (steps < 0).mean()) > 0.02:
        return False
    gaps, span = np.diff(distinct), np.ptp(distinct)
    usual = gaps[gaps <= 20 * np.median(gaps)]
    # Between sorted measurements, the gaps vary by at least their mean.
    regular = usual.std() / usual.mean() < 1 - max(0.15, 3 / np.sqrt(len(usual)))
    if regular and len(distinct) >= 0.98 * len(values):
        return True
    # With ragged steps or repeats, it must also be a short stretch of a count that began long ago.
    even = (
        np.abs(distinct - np.linspace(distinct[0], distinct[-1], len(distinct))).max() < span / 20
    )
    return bool(even and len(distinct) >= 100 and distinct[0] > span and not (distinct % 100).any())


def _is_reference(distinct: np.ndarray) -> bool:
    """Long whole numbers of one length, and not rounded. Amounts that large vary in length."""
    if (distinct % 1).any() or distinct[0] < 10 ** (_PHONE_DIGITS - 1):
        return False
    lengths = np.bincount(np.log10(distinct).astype(int))
    return bool(lengths.max() >= 0.98 * len(distinct) and (distinct % 10 > 0).mean() > 0.5)
