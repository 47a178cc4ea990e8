"""Regress the outcome on each input's binned effects, and choose inputs by backward elimination."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.linalg import inv

from scoreline.kinds.scorecard.binning import Binned, Response
from scoreline.statistics.logistic_solver import fit_logistic, weighted_products

_MOST_CANDIDATES = 150
# An input stays if its coefficient is this many standard errors above zero.
_LEAST_Z = 1.5
_RIDGE = 1.0
_REASONS = {
    "one_bin": "Its values could not be split into bins whose outcomes differ.",
    "weak": "Its bins differ no more than chance would make them.",
    "redundant": "It says nearly the same as {other}.",
    "wrong_sign": "Beside the other inputs, its effect would run against its own bins.",
    "adds_nothing": "It adds nothing measurable to the other inputs.",
    "capped": "The card has room for only so many inputs, and others add more.",
    "by_hand": "It is listed under `drop`.",
    "no_points": "Its effect is too small to be worth a whole point.",
}


def dropped(name: str, cause: str, other: str | None = None) -> dict[str, Any]:
    reason = _REASONS[cause].format(other=other)
    return {"input": name, "cause": cause, "reason": reason, "other": other}


@dataclass(frozen=True)
class Weight:
    """An input's place in the regression."""

    coefficient: float
    standard_error: float
    # How many times the other inputs widen the coefficient's variance. NaN for a constant input.
    variance_inflation: float
    # The coefficient, or 0 where that would turn a monotone input the wrong way.
    used: float


@dataclass
class _Regression:
    """`design` is (rows, columns), with the intercept first. The other arrays are by column.

    A column that is not `free` has been dropped, and has a coefficient of zero.
    """

    design: np.ndarray
    response: Response
    coefficients: np.ndarray
    free: np.ndarray
    covariance: np.ndarray = field(init=False)

    def refit(self) -> None:
        """A light ridge gives even a perfect split an answer."""
        free, response = np.flatnonzero(self.free), self.response
        ridge = np.where(free > 0, _RIDGE * response.dispersion, 1e-9)
        design = self.design if self.free.all() else self.design[:, free]
        noise, y, weight = response.dispersion, response.y, response.weight
        if response.binary:
            start = self.coefficients[free, None]
            fit = fit_logistic(design, y[:, None], weight, ridge=ridge, start=start)
            self.coefficients[free], inverse = fit.coefficients[:, 0], inv(fit.information)
        else:
            inverse = inv(weighted_products(design, weight) + np.diag(ridge))
            self.coefficients[free] = inverse @ ((weight * y) @ design)
            errors = y - self.design @ self.coefficients
            noise *= max(weight @ errors**2 / max(len(errors) - len(free), 1), 1e-9)
        self.covariance = np.zeros((len(self.free), len(self.free)))
        self.covariance[np.ix_(free, free)] = noise * inverse

    def z_scores(self, columns: np.ndarray) -> np.ndarray:
        variances = self.covariance.diagonal()[columns]
        return self.coefficients[columns] / np.sqrt(np.maximum(variances, 1e-300))

    def remove(self, column: int) -> None:
        """Fix one coefficient at zero, and move the others about as a refit would."""
        pull = self.covariance[:, column] / self.covariance[column, column]
        self.coefficients -= pull * self.coefficients[column]
        self.covariance -= np.outer(pull, self.covariance[column])
        self.coefficients[column], self.free[column] = 0.0, False


def weigh_inputs(
    binned: dict[str, Binned],
    ranks: dict[str, np.ndarray],
    response: Response,
    forced: list[str],
    monotone: list[str],
    most: int | None,
    most_inflation: float,
) -> tuple[dict[str, Weight], list[dict[str, Any]]]:
    """Each kept input's place in the regression, strongest first, and why each other was dropped.

    `ranks` holds each input's centred ranks in a sample of the rows. The card keeps at `most` so
    many inputs, each with a variance inflation under `most_inflation`, and all that are `forced`.
    """
    names, left_out = _candidates(binned, forced)
    if not names:
        return {}, left_out
    design = np.ones((len(response.y), len(names) + 1), order="F")
    for column, name in enumerate(names, 1):
        design[:, column] = binned[name].by_row()
    start = np.zeros(len(names) + 1)
    start[0] = response.prior
    model = _Regression(design, response, start, np.ones(len(start), dtype=bool))
    names = ["", *names]
    optional = np.array([False, *(name not in forced for name in names[1:])])
    correlation = _correlation(design, response.weight)
    room = len(names) if most is None else max(most - len(forced), 0)
    overlap = _Overlap(
        correlation, _rank_correlation([ranks[n] for n in names[1:]]), most_inflation
    )
    for column, cause, nearest in _eliminate(model, optional, room, overlap):
        left_out.append(dropped(names[column], cause, names[nearest] or None))
    weights = _weights(model, correlation, np.isin(names, monotone))
    strongest = sorted(weights, key=lambda column: -binned[names[column]].evidence)
    return {names[column]: weights[column] for column in strongest}, left_out


def _weights(
    model: _Regression, correlation: np.ndarray, monotone: np.ndarray
) -> dict[int, Weight]:
    """By kept column. Only a forced input can still have a coefficient below zero."""
    kept = np.flatnonzero(model.free)[1:]
    fitted, errors = model.coefficients.copy(), np.sqrt(model.covariance.diagonal())
    inflation = _variance_inflation(correlation, model.free)
    while (against := np.flatnonzero(model.free & monotone & (model.coefficients < 0))).size:
        model.remove(int(against[0]))
        model.refit()
    fitted[model.free] = model.coefficients[model.free]
    figures = np.column_stack([fitted, errors, inflation, model.coefficients]).tolist()
    return {int(column): Weight(*figures[column]) for column in kept}


def _candidates(
    binned: dict[str, Binned], forced: list[str]
) -> tuple[list[str], list[dict[str, Any]]]:
    """Forced inputs, then the others from the strongest down."""
    names, left_out = list(forced), []
    for name in sorted(binned, key=lambda name: -binned[name].evidence):
        if name in forced:
            continue
        if np.ptp(binned[name].effects[binned[name].rows > 0]) == 0:
            left_out.append(dropped(name, "one_bin"))
        elif binned[name].evidence <= 0:
            left_out.append(dropped(name, "weak"))
        elif len(names) >= _MOST_CANDIDATES:
            left_out.append(dropped(name, "capped"))
        else:
            names.append(name)
    return names, left_out


def _correlation(design: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(columns, columns), for a design with an intercept. A constant column gives only zeros."""
    moments = weighted_products(design, weight / weight.sum())
    covariance = moments - np.outer(moments[0], moments[0])
    spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-12))
    return covariance / np.outer(spread, spread)


def _rank_correlation(ranks: list[np.ndarray]) -> np.ndarray:
    """Spearman's correlation of the inputs' own values, laid out as the design's is."""
    ones = np.ones(len(ranks[0]))
    return _correlation(np.column_stack([ones, *ranks]), ones)


def _variance_inflation(correlation: np.ndarray, among: np.ndarray) -> np.ndarray:
    """By column, (columns,): NaN for a constant one, and for one that is not `among` them."""
    varied = np.flatnonzero(among & (correlation.diagonal() > 0.5))
    inflation = np.full(len(among), np.nan)
    # The small addition gives two forced copies a very large figure, where they would have none.
    inflation[varied] = inv(
        correlation[np.ix_(varied, varied)] + 1e-9 * np.eye(len(varied))
    ).diagonal()
    return inflation


@dataclass(frozen=True)
class _Overlap:
    """How far inputs repeat each other: correlations, (columns, columns), and the limit on them."""

    of_effects: np.ndarray
    of_ranks: np.ndarray
    most_inflation: float

    def repeated(self, free: np.ndarray) -> np.ndarray:
        """By column: the free column that it most repeats, or 0 if it is within the limit.

        Binning can hide how alike two inputs are, such as an amount and its instalment. So a pair
        is also past the limit if their ranks alone would give that variance inflation.
        """
        others = np.outer(free, free) & ~np.eye(len(free), dtype=bool)
        by_rank, by_effect = self.of_ranks**2 * others, self.of_effects**2 * others
        inflated = _variance_inflation(self.of_effects, free) >= self.most_inflation
        paired = by_rank.max(axis=1).clip(max=1) > 1 - 1 / self.most_inflation
        return np.select([paired, inflated], [by_rank.argmax(axis=1), by_effect.argmax(axis=1)])


def _eliminate(
    model: _Regression, optional: np.ndarray, room: int, overlap: _Overlap
) -> list[tuple[int, str, int]]:
    """Backward elimination, until an exact refit leaves no input to drop.

    Returns each dropped column, the cause, and the column that it repeats or 0.
    """
    removed: list[tuple[int, str, int]] = []
    while True:
        model.refit()
        before = len(removed)
        while found := _next_to_drop(model, optional, room, overlap):
            removed.append(found)
            model.remove(found[0])
        if len(removed) == before:
            return removed


def _next_to_drop(
    model: _Regression, optional: np.ndarray, room: int, overlap: _Overlap
) -> tuple[int, str, int] | None:
    columns = np.flatnonzero(model.free & optional)
    if not columns.size:
        return None
    z = model.z_scores(columns)
    weakest_first = columns[z.argsort(kind="stable")].tolist()
    repeated = overlap.repeated(model.free)
    for column in weakest_first:
        if repeated[column]:
            return column, "redundant", int(repeated[column])
    if z.min() < _LEAST_Z:
        return weakest_first[0], "wrong_sign" if z.min() < -_LEAST_Z else "adds_nothing", 0
    return (weakest_first[0], "capped", 0) if len(columns) > room else None
