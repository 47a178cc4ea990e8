"""Logistic regression by Newton's method, for two classes or many."""

from dataclasses import dataclass

import numpy as np

from scoreline.core.parallel import slices

_MOST_STEPS = 50
_MOST_HALVINGS = 40
# A step's squared length in standard errors. After one this short, only rounding is left.
_LAST_STEP = 1e-8
# A last step that still moves a coefficient this far means that it is running off to infinity.
_STILL_MOVING = 1e-2
# Keeps the information invertible where a column separates the classes.
_LEAST_INFORMATION = 1e-13
_BATCH_ROWS = 20_000


@dataclass(frozen=True)
class LogisticFit:
    # Columns by outputs. An output is the log-odds of one class against the base class.
    coefficients: np.ndarray
    # Rows by outputs.
    chances: np.ndarray
    # The curvature of `loss`, output by output. Its inverse is the coefficients' covariance.
    information: np.ndarray
    # The weighted sum of the rows' log losses, and the ridge's penalty.
    loss: float
    # False where the columns separate the classes, so that no best fit exists.
    settled: bool


def fit_logistic(
    design: np.ndarray,
    targets: np.ndarray,
    weight: np.ndarray,
    *,
    offset: np.ndarray | float = 0.0,
    ridge: np.ndarray | float = 0.0,
    start: np.ndarray | None = None,
) -> LogisticFit:
    """The coefficients of greatest likelihood. `design` brings its own column of ones.

    `targets` has one 0/1 column for each class but the base class, and `offset` is added to each
    row's log-odds. `ridge` is the precision, by column, of a belief that its coefficients are 0.
    """
    shape = (design.shape[1], targets.shape[1])
    penalty = np.broadcast_to(ridge, shape[:1])[:, None] * np.ones(shape)
    diagonal = np.diag(penalty.ravel(order="F") + _LEAST_INFORMATION)

    def judge(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        # Classes lie along the first axis, where numpy reduces over them quickly.
        logits = coefficients.T @ design.T + offset
        largest = logits.max(axis=0, initial=0)
        raised = np.exp(logits - largest)
        total = raised.sum(axis=0) + np.exp(-largest)
        losses = np.log(total) + (largest - (targets.T * logits).sum(axis=0))
        return float(weight @ losses + np.sum(penalty * coefficients**2) / 2), (raised / total).T

    fitted = np.zeros(shape) if start is None else start
    loss, chances = judge(fitted)
    information = _information(design, chances, weight) + diagonal
    for _ in range(_MOST_STEPS):
        slope = design.T @ (weight[:, None] * (targets - chances)) - penalty * fitted
        step = np.linalg.solve(information, slope.ravel(order="F")).reshape(shape, order="F")
        for shrink in 0.5 ** np.arange(_MOST_HALVINGS):
            tried = fitted + shrink * step
            tried_loss, chances = judge(tried)
            if tried_loss <= loss * (1 + 1e-12):
                break
        fitted, loss = tried, tried_loss
        information = _information(design, chances, weight) + diagonal
        if np.sum(slope * step) < _LAST_STEP:
            break
    return LogisticFit(fitted, chances, information, loss, np.abs(step).max() < _STILL_MOVING)


def weighted_products(design: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weighted sums of products of the columns, without a second copy of the design."""
    total = np.zeros((design.shape[1], design.shape[1]))
    for rows in slices(len(design), _BATCH_ROWS):
        batch = design[rows] * np.sqrt(weight[rows, None])
        total += batch.T @ batch
    return total


def _information(design: np.ndarray, chances: np.ndarray, weight: np.ndarray) -> np.ndarray:
    width, outputs = design.shape[1], chances.shape[1]
    blocks = np.zeros((outputs, width, outputs, width))
    for first in range(outputs):
        share = weight * chances[:, first]
        blocks[first, :, first] = weighted_products(design, share * (1 - chances[:, first]))
        for second in range(first):
            between = -weighted_products(design, share * chances[:, second])
            blocks[first, :, second] = blocks[second, :, first] = between
    return blocks.reshape(outputs * width, outputs * width)
