"""The Tweedie family, in which an outcome's variance grows as a power of its mean."""

import numpy as np

# Tweedie's own power may lie anywhere between the other two. Fits change little with it, and one
# fixed value keeps every model's deviance comparable.
POWERS = {"squared_error": 0.0, "poisson": 1.0, "tweedie": 1.5, "gamma": 2.0}
# A prediction of zero for what then happens has infinite deviance. It counts as this share of the
# mean outcome, so that it costs dearly and still leaves a figure.
_LEAST_SHARE = 1e-3


def allowed(y: np.ndarray, power: float) -> np.ndarray:
    """Where the family has such an outcome."""
    return y > 0 if power == POWERS["gamma"] else y >= 0


def deviances(y: np.ndarray, mean: np.ndarray, power: float) -> np.ndarray:
    """Each row's unit deviance, for a power from 1 to 2. NaN where the outcome is not allowed."""
    happened = y > 0
    least = (
        min(_LEAST_SHARE * y[happened].sum() / len(y), y[happened].min()) if happened.any() else 0
    )
    mean = np.maximum(mean, happened * least)
    share = np.divide(y, mean, out=np.ones(len(y)), where=happened)
    if power == POWERS["poisson"]:
        half = y * np.log(share) - y + mean
    elif power == POWERS["gamma"]:
        half = share - np.log(share) - 1
    else:
        share = share * happened
        gap = share ** (2 - power) / ((1 - power) * (2 - power)) - share / (1 - power)
        half = mean ** (2 - power) * (gap + 1 / (2 - power))
    return np.where(allowed(y, power), 2 * np.maximum(half, 0), np.nan)
