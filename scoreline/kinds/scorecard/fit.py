"""A points table: a few bins for each input, weighed by a regression on their evidence.

Inputs are chosen by backward elimination. Their bins are then refined together, and rounded.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.linalg import inv
from scipy.optimize import brentq, isotonic_regression

from scoreline.core.errors import UserError
from scoreline.core.inputs import Input
from scoreline.core.params import check_section
from scoreline.core.schema import Entry, TaskName
from scoreline.core.tasks import sigmoid
from scoreline.kinds.kind import Fit, Kind, Sample, without
from scoreline.kinds.scorecard.binning import (
    Binned,
    Response,
    Rules,
    bin_input,
    by_level,
    information_values,
)
from scoreline.kinds.scorecard.settings import CardSettings, overridden, rules_by_input, settled
from scoreline.model.forms.additive import Additive, BinTable
from scoreline.model.model import Part, Points
from scoreline.splitting.rows import sample_rows
from scoreline.statistics.logistic_solver import fit_logistic, weighted_products

_RANKED_ROWS = 5_000
# Refining: its passes over the inputs; its ridge penalty on a change, per squared log-odds or
# standard deviation; and the least share of its size that each step between two bins keeps.
_SWEEPS, _CHANGE_RIDGE, _KEPT = 4, 40.0, 0.25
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


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    """Bin each input, choose and weigh the inputs, round to points, and apply any set by hand."""
    settings, response = CardSettings(**entry.params), Response.of(sample)
    inputs = {item.name: item for item in sample.inputs}
    rules = rules_by_input(settings, sample.inputs, len(sample))
    binned = {name: bin_input(inputs[name], sample, response, rules[name]) for name in inputs}
    weights, left_out = _weigh_inputs(binned, rules, sample, response, settings)
    left_out += [_dropped(name, "by_hand") for name in inputs if rules[name].dropped]
    points = _scale(settings) if response.binary else None
    values = _fitted_values(binned, weights, response, points, settings.refine)
    for name in [name for name in values if not (np.ptp(values[name]) or rules[name].forced)]:
        left_out.append(_dropped(name, "no_points"))
        del values[name]
    tables, card = [], {}
    for place, (name, fitted) in enumerate(values.items()):
        final, notes = overridden(inputs[name], binned[name], fitted, rules[name], points)
        mean = binned[name].rows @ final / len(sample)
        tables.append(BinTable(columns=[place], values=final[:, None], mean=[mean]))
        card[name] = _facts(weights[name], binned[name], response) | {"notes": notes}
    total = sum((values[name][binned[name].bins] for name in values), np.zeros(len(sample)))
    form = Additive(intercept=[_intercept(total, response, points)], tables=tables)
    part = Part(columns=[by_level(inputs[n], binned[n].column) for n in values], form=form)
    dropped = [row | _strength(binned[row["input"]], response) for row in left_out]
    return Fit(part, details={"card": card, "dropped": dropped}, points=points)


def _dropped(name: str, cause: str, other: str | None = None) -> dict[str, Any]:
    reason = _REASONS[cause].format(other=other)
    return {"input": name, "cause": cause, "reason": reason, "other": other}


@dataclass(frozen=True)
class _Weight:
    """An input's place in the regression."""

    coefficient: float
    standard_error: float
    # How many times the other inputs widen the coefficient's variance. NaN for a constant input.
    variance_inflation: float
    # The coefficient, or 0 where that would turn a monotone input the wrong way.
    used: float


def _weigh_inputs(
    binned: dict[str, Binned],
    rules: dict[str, Rules],
    sample: Sample,
    response: Response,
    settings: CardSettings,
) -> tuple[dict[str, _Weight], list[dict[str, Any]]]:
    """Each kept input's place in the regression, strongest first, and why each other was dropped.

    Backward elimination goes on until an exact refit leaves no input to drop.
    """
    names, left_out = _candidates(binned, rules)
    if not names:
        return {}, left_out
    inputs = {item.name: item for item in sample.inputs}
    ranks = _ranks([inputs[name] for name in names], sample)
    model = _Regression([binned[name] for name in names], ranks, response)
    optional = np.array([False, *(not rules[name].forced for name in names)])
    while found := model.next_to_drop(optional, settings):
        while found:
            column, cause, repeated = found
            left_out.append(_dropped(names[column - 1], cause, [None, *names][repeated]))
            model.remove(column)
            found = model.next_to_drop(optional, settings)
        model.refit()
    weights = model.weights(np.array([False, *(inputs[name].monotone != 0 for name in names)]))
    kept = [(names[column - 1], weight) for column, weight in weights.items()]
    return dict(sorted(kept, key=lambda pair: -binned[pair[0]].evidence)), left_out


def _candidates(
    binned: dict[str, Binned], rules: dict[str, Rules]
) -> tuple[list[str], list[dict[str, Any]]]:
    """Forced inputs, then the others from the strongest down."""
    names, left_out = [name for name in binned if rules[name].forced], []
    for name in sorted(binned, key=lambda name: -binned[name].evidence):
        if rules[name].forced or rules[name].dropped:
            continue
        if np.ptp(binned[name].effects[binned[name].rows > 0]) == 0:
            left_out.append(_dropped(name, "one_bin"))
        elif binned[name].evidence <= 0:
            left_out.append(_dropped(name, "weak"))
        elif len(names) >= _MOST_CANDIDATES:
            left_out.append(_dropped(name, "capped"))
        else:
            names.append(name)
    return names, left_out


def _ranks(inputs: list[Input], sample: Sample) -> np.ndarray:
    """Ones, then each input's centred ranks, in a sample of rows. Whatever has no order is 0."""
    rows = sample_rows(len(sample), _RANKED_ROWS)
    ranks = np.ones((len(rows), len(inputs) + 1))
    for column, item in enumerate(inputs, 1):
        values = sample.values[item.name][rows]
        known = item.quantities(values) & (item.type != "category")
        ordered = np.sort(values[known])
        middles = ordered.searchsorted(values) + ordered.searchsorted(values, "right")
        ranks[:, column] = known * (middles - len(ordered)) / len(rows)
    return ranks


def _correlation(design: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """(columns, columns), for a design with an intercept. A constant column gives only zeros."""
    moments = weighted_products(design, weight / weight.sum())
    covariance = moments - np.outer(moments[0], moments[0])
    spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-12))
    return covariance / np.outer(spread, spread)


class _Regression:
    """`design` is (rows, columns), with the intercept first. The other arrays are by column.

    A column that is not `free` has been dropped, and has a coefficient of zero.
    """

    def __init__(self, inputs: list[Binned], ranks: np.ndarray, response: Response) -> None:
        self.response, self.free = response, np.ones(len(inputs) + 1, dtype=bool)
        self.design = np.ones((len(response.y), len(self.free)), order="F")
        for column, binned in enumerate(inputs, 1):
            self.design[:, column] = binned.by_row()
        self.correlation = _correlation(self.design, response.weight)
        # Spearman's, of the inputs' own values.
        self.rank_correlation = _correlation(ranks, np.ones(len(ranks)))
        self.coefficients = np.r_[response.prior, np.zeros(len(inputs))]
        self.refit()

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

    def remove(self, column: int) -> None:
        """Fix one coefficient at zero, and move the others about as a refit would."""
        pull = self.covariance[:, column] / self.covariance[column, column]
        self.coefficients -= pull * self.coefficients[column]
        self.covariance -= np.outer(pull, self.covariance[column])
        self.coefficients[column], self.free[column] = 0.0, False

    def variance_inflation(self) -> np.ndarray:
        """NaN for a constant column, and for one that has been dropped."""
        varied = np.flatnonzero(self.free & (self.correlation.diagonal() > 0.5))
        # The small addition gives two forced copies a huge figure, where they would have none.
        among = self.correlation[np.ix_(varied, varied)] + 1e-9 * np.eye(len(varied))
        inflation = np.full(len(self.free), np.nan)
        inflation[varied] = inv(among).diagonal()
        return inflation

    def repeated(self, most_inflation: float) -> np.ndarray:
        """By column: the free column that it most repeats, or 0 if it is within the limit.

        Binning can hide how alike two inputs are, such as an amount and its instalment. So a pair
        is also past the limit if their ranks alone would give that variance inflation.
        """
        others = np.outer(self.free, self.free) & ~np.eye(len(self.free), dtype=bool)
        by_rank, by_effect = self.rank_correlation**2 * others, self.correlation**2 * others
        inflated = self.variance_inflation() >= most_inflation
        paired = by_rank.max(axis=1).clip(max=1) > 1 - 1 / most_inflation
        return np.select([paired, inflated], [by_rank.argmax(axis=1), by_effect.argmax(axis=1)])

    def next_to_drop(self, optional: np.ndarray, card: CardSettings) -> tuple[int, str, int] | None:
        """One of the `optional` columns, the cause, and the column that it repeats or 0."""
        columns = np.flatnonzero(self.free & optional)
        if not columns.size:
            return None
        variances = self.covariance.diagonal()[columns]
        z = self.coefficients[columns] / np.sqrt(np.maximum(variances, 1e-300))
        weakest_first = columns[z.argsort(kind="stable")].tolist()
        repeated = self.repeated(card.max_variance_inflation or np.inf)
        for column in weakest_first:
            if repeated[column]:
                return column, "redundant", int(repeated[column])
        if z.min() < _LEAST_Z:
            return weakest_first[0], "wrong_sign" if z.min() < -_LEAST_Z else "adds_nothing", 0
        is_full = self.free[1:].sum() > (card.max_inputs or np.inf)
        return (weakest_first[0], "capped", 0) if is_full else None

    def weights(self, monotone: np.ndarray) -> dict[int, _Weight]:
        """By kept column. Only a forced input can still have a coefficient below zero."""
        kept = np.flatnonzero(self.free)[1:].tolist()
        fitted, errors = self.coefficients.copy(), np.sqrt(self.covariance.diagonal())
        inflation = self.variance_inflation()
        while (against := np.flatnonzero(self.free & monotone & (self.coefficients < 0))).size:
            self.remove(int(against[0]))
            self.refit()
        fitted[self.free] = self.coefficients[self.free]
        figures = np.column_stack([fitted, errors, inflation, self.coefficients]).tolist()
        return {column: _Weight(*figures[column]) for column in kept}


def _fitted_values(
    binned: dict[str, Binned],
    weights: dict[str, _Weight],
    response: Response,
    points: Points | None,
    refine: bool,
) -> dict[str, np.ndarray]:
    """By input and bin, what it adds to the score: in whole points, where the card has points."""
    effects = {name: weight.used * binned[name].effects for name, weight in weights.items()}
    if refine and (used := {name: one.used for name, one in weights.items() if one.used}):
        effects |= _refined(binned, used, response)
    if points:
        return {n: np.rint(exact * points.factor) / points.factor for n, exact in effects.items()}
    return {name: exact * response.spread for name, exact in effects.items()}


def _refined(
    binned: dict[str, Binned], coefficients: dict[str, float], response: Response
) -> dict[str, np.ndarray]:
    """By input, what each bin adds to the score, (bins,), after backfitting all bins together.

    It starts from coefficient times effect. One coefficient for an input is too coarse where inputs
    overlap in only a part of their range. Bins keep their order, and thin ones stay neutral.
    """
    start = {name: weight * binned[name].effects for name, weight in coefficients.items()}
    values, scores = dict(start), np.full(len(response.y), response.prior)
    for name, weight in coefficients.items():
        scores += weight * binned[name].by_row()
    ridge = _CHANGE_RIDGE * response.dispersion
    if not response.binary:
        ridge *= max(np.average((response.y - scores) ** 2, weights=response.weight), 1e-9)
    # Bins that were judged on other rows would learn their own rows' outcomes here.
    free = [n for n in start if binned[n].out_of_fold is None and not binned[n].thin.all()]
    for _ in range(_SWEEPS):
        predicted = sigmoid(scores) if response.binary else scores
        curvature = response.weight * (predicted * (1 - predicted) if response.binary else 1)
        errors = response.weight * (response.y - predicted)
        before = scores.copy()
        scores += np.clip(errors.sum() / (curvature.sum() + 1e-9), -1, 1)
        for name in free:
            bins, size = binned[name].bins.astype(np.intp), len(start[name])
            slopes = np.bincount(bins, errors - curvature * (scores - before), size)
            weights = np.bincount(bins, curvature, size) + ridge
            step = (slopes - ridge * (values[name] - start[name])) / weights
            found, judged = start[name].copy(), ~binned[name].thin
            found[judged] = _in_order((values[name] + step)[judged], weights[judged], found[judged])
            scores += (found - values[name])[bins]
            values[name] = found
    return values


def _in_order(aims: np.ndarray, weights: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The values nearest to `aims` that rank, and tie, as `start` does."""
    ranks = np.unique(start, return_inverse=True)[1]
    pooled = np.bincount(ranks, weights)
    rest = np.bincount(ranks, weights * (aims - _KEPT * start)) / pooled
    return _KEPT * start + isotonic_regression(rest, weights=pooled).x[ranks]


def _scale(settings: CardSettings) -> Points:
    factor = settings.points_to_double / np.log(2)
    return Points(offset=settings.base_score - factor * np.log(settings.base_odds), factor=factor)


def _intercept(total: np.ndarray, response: Response, points: Points | None) -> float:
    """That at which the tables, whose `total` is (rows,), predict the training rows' mean or event
    rate. Where the card has points, it is a whole number of them."""
    if not points:
        return response.centre - float(np.average(total, weights=response.weight))
    rate = sigmoid(np.array(response.prior))
    totals, places = np.unique(total.round(9), return_inverse=True)
    shares = np.bincount(places, response.weight) / response.weight.sum()
    exact = brentq(lambda intercept: shares @ sigmoid(totals + intercept) - rate, -100, 100)
    return (points.offset - np.rint(points.offset - points.factor * exact)) / points.factor


def _strength(binned: Binned, response: Response) -> dict[str, Any]:
    if not response.binary:
        return {"variance_explained": binned.sums @ binned.effects / binned.rows.sum()}
    return {"information_value": information_values(binned.rows, binned.sums).sum()}


def _facts(weight: _Weight, binned: Binned, response: Response) -> dict[str, Any]:
    woe = {"weight_of_evidence": (-binned.effects).tolist()} if response.binary else {}
    return without(vars(weight), "used") | _strength(binned, response) | woe


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    settings = check_section(CardSettings, params, where)
    if task == "binary":
        return
    if settings.points:
        raise UserError(f"params.yaml: {where}.points: only a binary scorecard has points.")
    if "worst" in settings.blanks.values():
        raise UserError(
            f"params.yaml: {where}.blanks: only a binary scorecard has a worst bin. Use neutral."
        )


def named_columns(params: dict[str, Any]) -> list[str]:
    given = check_section(CardSettings, params, "a scorecard's params")
    mappings = (given.edges, given.groups, given.points, given.blanks_by_input([]))
    return [*(name for mapping in mappings for name in mapping), *given.force, *given.drop]


KIND = Kind(
    fit,
    check,
    tasks=("binary", "regression"),
    monotone=True,
    takes_blanks=True,
    # A bin of too few people gets no points of its own.
    masked=False,
    named_columns=named_columns,
    settled=settled,
)
