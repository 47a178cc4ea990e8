"""A points table: a few bins for each input, weighed by a regression on their evidence."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from scoreline.core.errors import UserError
from scoreline.core.params import check_section
from scoreline.core.schema import Entry, TaskName
from scoreline.core.tasks import sigmoid
from scoreline.kinds.kind import Fit, Kind, Sample
from scoreline.kinds.scorecard.binning import (
    Binned,
    Response,
    bin_input,
    by_level,
    information_values,
    refined,
)
from scoreline.kinds.scorecard.settings import CardSettings, overridden, rules_by_input, settled
from scoreline.kinds.scorecard.stepwise import Weight, dropped, weigh_inputs
from scoreline.model.forms.additive import Additive, BinTable
from scoreline.model.model import Part, Points
from scoreline.splitting.rows import sample_rows

_RANKED_ROWS = 5_000


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    """Bin each input, choose and weigh the inputs, round to points, and apply any set by hand."""
    settings, response = CardSettings(**entry.params), Response.of(sample)
    rules = rules_by_input(settings, sample.inputs, len(sample))
    binned = {i.name: bin_input(i, sample, response, rules[i.name]) for i in sample.inputs}
    weights, left_out = weigh_inputs(
        {name: binned[name] for name in binned if not rules[name].dropped},
        _ranks(sample),
        response,
        forced=[name for name in binned if rules[name].forced],
        monotone=[item.name for item in sample.inputs if item.monotone],
        most=settings.max_inputs,
        most_inflation=settings.max_variance_inflation or np.inf,
    )
    left_out += [dropped(name, "by_hand") for name in binned if rules[name].dropped]
    points = _scale(settings) if response.binary else None
    values = _fitted_values(binned, weights, response, points, settings.refine)
    for name in [name for name in values if not (np.ptp(values[name]) or rules[name].forced)]:
        left_out.append(dropped(name, "no_points"))
        del values[name]
    intercept, card = _intercept(binned, values, response, points), {}
    inputs, tables = {item.name: item for item in sample.inputs}, []
    for place, (name, fitted) in enumerate(values.items()):
        final, notes = overridden(inputs[name], binned[name], fitted, rules[name], points)
        mean = binned[name].rows @ final / len(sample)
        tables.append(BinTable(columns=[place], values=final[:, None], mean=[mean]))
        card[name] = _facts(weights[name], binned[name], response) | {"notes": notes}
    form = Additive(intercept=np.array([intercept]), tables=tables)
    details = {
        "card": card,
        "dropped": [row | _strength(binned[row["input"]], response) for row in left_out],
    }
    part = Part(columns=[by_level(inputs[n], binned[n].column) for n in values], form=form)
    return Fit(part, details=details, points=points)


def _ranks(sample: Sample) -> dict[str, np.ndarray]:
    """By input, the centred ranks of a sample of its values. Whatever has no order is 0."""
    rows, ranks = sample_rows(len(sample), _RANKED_ROWS), {}
    for item in sample.inputs:
        values = sample.values[item.name][rows]
        known = item.quantities(values) & (item.type != "category")
        ordered = np.sort(values[known])
        middles = ordered.searchsorted(values) + ordered.searchsorted(values, "right")
        ranks[item.name] = known * (middles - len(ordered)) / len(rows)
    return ranks


def _fitted_values(
    binned: dict[str, Binned],
    weights: dict[str, Weight],
    response: Response,
    points: Points | None,
    refine: bool,
) -> dict[str, np.ndarray]:
    """By input and bin, what it adds to the score: in whole points, where the card has points."""
    coefficients = {name: weight.used for name, weight in weights.items()}
    effects = {name: used * binned[name].effects for name, used in coefficients.items()}
    if refine:
        effects |= refined(binned, {n: used for n, used in coefficients.items() if used}, response)
    if points:
        return {n: np.rint(exact * points.factor) / points.factor for n, exact in effects.items()}
    return {name: exact * response.spread for name, exact in effects.items()}


def _intercept(
    binned: dict[str, Binned],
    values: dict[str, np.ndarray],
    response: Response,
    points: Points | None,
) -> float:
    total = sum((values[name][binned[name].bins] for name in values), np.zeros(len(response.y)))
    if not points:
        return response.centre - float(np.average(total, weights=response.weight))
    base = np.rint(points.offset - points.factor * _calibrated(total, response))
    return (points.offset - base) / points.factor


def _scale(settings: CardSettings) -> Points:
    factor = settings.points_to_double / np.log(2)
    return Points(offset=settings.base_score - factor * np.log(settings.base_odds), factor=factor)


def _calibrated(total: np.ndarray, response: Response) -> float:
    """The intercept at which the rounded tables predict the training rows' event rate."""
    rate = sigmoid(np.array(response.prior))
    totals, places = np.unique(total.round(9), return_inverse=True)
    shares = np.bincount(places, response.weight) / response.weight.sum()
    return brentq(lambda intercept: shares @ sigmoid(totals + intercept) - rate, -100, 100)


def _strength(binned: Binned, response: Response) -> dict[str, Any]:
    if not response.binary:
        return {"variance_explained": binned.sums @ binned.effects / binned.rows.sum()}
    return {"information_value": information_values(binned.rows, binned.sums).sum()}


def _facts(weight: Weight, binned: Binned, response: Response) -> dict[str, Any]:
    woe = {"weight_of_evidence": (-binned.effects).tolist()} if response.binary else {}
    regression = {
        "coefficient": weight.coefficient,
        "standard_error": weight.standard_error,
        "variance_inflation": weight.variance_inflation,
    }
    return regression | _strength(binned, response) | woe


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
