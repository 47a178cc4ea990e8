"""Linear and logistic regression without a penalty, for its intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from scoreline.statistics.logistic_solver import fit_logistic

# A direction of the columns with less than this share of the largest one's variance is no more
# than rounding: the columns are sums of one another.
_COLLINEAR = 1e-11
# A standard error in log-odds past this means that the estimate is running off to infinity.
_UNBOUNDED = 30.0


@dataclass(frozen=True)
class Estimates:
    """Each array is the intercept and then the columns, by outputs. Unknowable figures are NaN."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray
    # By column: whether it is a sum of others, so that the rows cannot tell their effects apart.
    collinear: np.ndarray


def is_robust(weight: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether the rows need the sandwich's errors, because they are not alike and independent."""
    return groups is not None or bool(np.ptp(weight))


def regress(
    columns: np.ndarray,
    targets: np.ndarray,
    weight: np.ndarray,
    groups: np.ndarray | None,
    logistic: bool,
) -> Estimates:
    """`targets` is the number, or one 0/1 column for each class but the base class."""
    design = np.column_stack([np.ones(len(columns)), columns])
    back, collinear = _orthonormal(design, weight)
    basis, (rows, outputs), rank = design @ back, targets.shape, back.shape[1]
    if logistic:
        fit = fit_logistic(basis, targets, weight)
        fitted, residuals, information = fit.coefficients, targets - fit.chances, fit.information
        covariance, freedom = np.linalg.inv(information), np.inf
    else:
        fitted = basis.T @ (weight[:, None] * targets)
        residuals, information, freedom = targets - basis @ fitted, np.eye(rank), rows - rank
        covariance = information * (weight @ residuals[:, 0] ** 2) / max(freedom, 1)
    error = _errors(covariance, back, outputs)
    unknowable = collinear[:, None] | (logistic & (error > _UNBOUNDED))
    if is_robust(weight, groups):
        scores = _unit_scores(basis, residuals * weight[:, None], groups)
        units = len(scores)
        correction = units / max(units - 1, 1) * (rows - 1) / max(rows - rank * outputs, 1)
        # Each unit's pull on each coefficient is squared last. Squaring first, as the sandwich is
        # usually written, leaves only rounding once an input separates some of the classes.
        pulls = scores @ (np.linalg.inv(information) @ np.kron(np.eye(outputs), back.T))
        error = np.sqrt(correction * (pulls**2).sum(axis=0)).reshape(outputs, -1).T
        freedom = min(freedom, np.inf if groups is None else units - 1)
    value = np.where(unknowable | (freedom < 1), np.nan, back @ fitted)
    reach = stdtrit(max(freedom, 1), 0.975) * error
    p_value = 2 * stdtr(max(freedom, 1), -np.abs(value) / np.maximum(error, 1e-150))
    return Estimates(value, value - reach, value + reach, p_value, collinear)


def _orthonormal(design: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The map onto independent directions of unit length, and the columns that it cannot fix."""
    gram = design.T @ (design * weight[:, None])
    lengths = np.sqrt(np.diag(gram))
    lengths = np.where(lengths > 0, lengths, 1)
    variances, directions = np.linalg.eigh(gram / np.outer(lengths, lengths))
    kept = variances > _COLLINEAR * variances[-1]
    collinear = (directions[:, ~kept] ** 2).sum(axis=1) > 1e-8
    return directions[:, kept] / np.sqrt(variances[kept]) / lengths[:, None], collinear


def _unit_scores(basis: np.ndarray, residuals: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """The likelihood's slope in each independent unit: a row, or a group."""
    scores = (residuals[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    if groups is not None:
        order = np.argsort(groups, kind="stable")
        scores = np.add.reduceat(scores[order], np.unique(groups[order], return_index=True)[1])
    return scores


def _errors(covariance: np.ndarray, back: np.ndarray, outputs: int) -> np.ndarray:
    rank = back.shape[1]
    blocks = covariance.reshape(outputs, rank, outputs, rank)
    variances = [((back @ blocks[k, :, k]) * back).sum(axis=1) for k in range(outputs)]
    return np.sqrt(np.abs(variances)).T
