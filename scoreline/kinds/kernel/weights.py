"""The centres' weights: a ridge fit to all the rows, with the penalty that the evidence favours.

The penalty follows MacKay's fixed point (Bayesian Interpolation, 1992), so no rows are held out.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize

from scoreline.kinds.sample import Sample
from scoreline.model.forms.radial import bumps, matern, squared_distances

# Centres that nearly coincide would get huge weights of opposite signs, and databases would then
# round the sum differently.
_JITTER = 1e-6
_PENALTIES = (1e-5, 1e4)
_NUMBER_ROUNDS, _CLASS_ROUNDS, _STEPS_A_ROUND = 30, 6, 12
_FIRST_PENALTY = 0.1
# Among many classes, few rows are in doubt about each, and the curvature's diagonal counts too many
# weights as learned. This share of its count did best in cross-validation.
_MULTICLASS_SHARE = 0.35


def fit_weights(
    points: np.ndarray, centres: np.ndarray, sample: Sample
) -> tuple[np.ndarray, np.ndarray]:
    """The intercept by output, and weights by centre and output."""
    features, mean, to_weights = _features(points, centres, sample.weight)
    solve = _for_classes if sample.task.classifies else _for_numbers
    intercept, coefficients = solve(features, sample)
    weights = to_weights @ coefficients
    return intercept - mean @ weights, weights


def _features(
    points: np.ndarray, centres: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Uncorrelated mixes of the bumps, on which a ridge is the Gaussian process's prior.

    They are (bumps - mean) @ mixing. The mean and the mixing are returned after them.
    """
    heights = np.empty((len(points), len(centres)))
    for rows, found in bumps(points, centres):
        heights[rows] = found
    mean = weight @ heights / weight.sum()
    heights -= mean
    root = np.sqrt(weight)[:, None]
    prior = matern(squared_distances(centres, centres)) + _JITTER * np.eye(len(centres))
    weighted = heights if (weight == 1).all() else heights * root
    _, mixing = eigh(weighted.T @ weighted, prior)
    return heights @ mixing, mean, mixing


def _for_numbers(features: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    intercept = sample.prior_scores()
    centred = sample.y - intercept
    sizes = np.einsum("i,ij,ij->j", sample.weight, features, features)
    sums, total = (sample.weight * centred) @ features, sample.weight @ centred**2
    penalty = _FIRST_PENALTY
    for _ in range(_NUMBER_ROUNDS):
        coefficients, used = sums / (sizes + penalty), np.sum(sizes / (sizes + penalty))
        unexplained = total - coefficients @ (2 * sums - sizes * coefficients)
        penalty = _penalty(used * unexplained / max(len(sample) - used - 1, 1), coefficients)
    return intercept, (sums / (sizes + penalty))[:, None]


def _penalty(expected: float, coefficients: np.ndarray) -> float:
    return float(np.clip(expected / (np.sum(coefficients**2) or 1.0), *_PENALTIES))


def _for_classes(features: np.ndarray, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The first row of `fitted` is the intercept, which bears no penalty."""
    features = np.c_[np.ones(len(features)), features].astype(np.float32)
    squares, penalised = features**2, np.arange(features.shape[1])[:, None] > 0
    fitted = np.zeros((features.shape[1], sample.task.outputs))
    fitted[0], penalty = sample.prior_scores(), _FIRST_PENALTY
    share = _MULTICLASS_SHARE if sample.task.name == "multiclass" else 1
    for round_ in range(_CLASS_ROUNDS):
        chance = sample.task.predict(_times(features, fitted)).reshape(len(sample), -1)
        curvature = _times(squares.T, sample.weight[:, None] * chance * (1 - chance))
        if round_:
            penalty = _penalty(share * np.sum((curvature / (curvature + penalty))[1:]), fitted[1:])
        units = 1 / np.sqrt(curvature + penalty)
        fitted = _descend(features, sample, fitted, penalty * penalised, units)
    return fitted[0], fitted[1:]


def _times(features: np.ndarray, other: np.ndarray) -> np.ndarray:
    """In single precision, which halves the time."""
    return (features @ other.astype(np.float32)).astype(float)


def _descend(
    features: np.ndarray, sample: Sample, start: np.ndarray, ridge: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """A few steps down the penalised log loss, in `units` that make it about round."""
    task, targets = sample.task, sample.task.targets(sample.y)

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = free.reshape(start.shape) * units
        scores = _times(features, fitted)
        errors = (task.predict(scores).reshape(targets.shape) - targets) * sample.weight[:, None]
        total = sample.weight @ task.losses(sample.y, scores) + np.sum(ridge * fitted**2) / 2
        return total, ((_times(features.T, errors) + ridge * fitted) * units).ravel()

    options = {"maxiter": _STEPS_A_ROUND, "ftol": 1e-6}
    found = minimize(loss, (start / units).ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(start.shape) * units
