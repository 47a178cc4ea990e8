"""A points table: a few bins for each input, weighed by a regression on their evidence."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from scoreline.core.errors import UserError
from scoreline.core.names import column_key
from scoreline.core.params import check_section
from scoreline.core.schema import Entry, TaskName
from scoreline.core.tasks import sigmoid
from scoreline.kinds.kind import Fit, Kind
from scoreline.kinds.sample import Sample
from scoreline.kinds.scorecard.binning import Binned, bin_input
from scoreline.kinds.scorecard.refining import refined
from scoreline.kinds.scorecard.settings import Settings, rules_by_input
from scoreline.kinds.scorecard.stepwise import dropped, weigh_inputs
from scoreline.kinds.scorecard.woe import Outcome, information_values
from scoreline.model.forms.additive import Additive, BinTable
from scoreline.model.model import Part, Points


def fit(sample: Sample, entry: Entry, seed: int) -> Fit:
    settings, outcome = Settings(**entry.params), Outcome.of(sample)
    rules = rules_by_input(settings, sample)
    binned = {i.name: bin_input(i, sample, outcome, rules[i.name]) for i in sample.inputs}
    forced = [name for name in binned if rules[name].forced]
    coefficients, left_out = weigh_inputs(binned, outcome, forced, settings.max_inputs)
    points = _scale(settings) if outcome.binary else None
    values = {}
    effects = {name: weight * binned[name].effects for name, weight in coefficients.items()}
    if settings.refine:
        effects = refined(binned, coefficients, outcome)
    for name, exact in effects.items():
        found = np.rint(exact * points.factor) / points.factor if points else exact * outcome.spread
        if np.ptp(found) or name in forced:
            values[name] = found
        else:
            left_out.append(dropped(name, "no_points"))
    tables = [
        BinTable(
            columns=[place], values=found[:, None], mean=[binned[name].rows @ found / len(sample)]
        )
        for place, (name, found) in enumerate(values.items())
    ]
    intercept = outcome.centre - sum(table.mean[0] for table in tables)
    if points:
        total = sum((values[name][binned[name].bins] for name in values), np.zeros(len(sample)))
        base = np.rint(points.offset - points.factor * _calibrated(total, outcome))
        intercept = (points.offset - base) / points.factor
    form = Additive(intercept=np.array([intercept]), tables=tables)
    details = {
        "card": {n: {"coefficient": coefficients[n]} | _facts(binned[n], outcome) for n in values},
        "dropped": [row | _strength(binned[row["input"]], outcome) for row in left_out],
    }
    part = Part(columns=[binned[name].column for name in values], form=form)
    return Fit(part, details=details, points=points)


def _scale(settings: Settings) -> Points:
    factor = settings.points_to_double / np.log(2)
    return Points(offset=settings.base_score - factor * np.log(settings.base_odds), factor=factor)


def _calibrated(total: np.ndarray, outcome: Outcome) -> float:
    """The intercept at which the rounded tables predict the training rows' event rate."""
    rate = sigmoid(np.array(outcome.prior))
    totals, places = np.unique(total.round(9), return_inverse=True)
    shares = np.bincount(places, outcome.weight) / outcome.weight.sum()
    return brentq(lambda intercept: shares @ sigmoid(totals + intercept) - rate, -100, 100)


def _strength(binned: Binned, outcome: Outcome) -> dict[str, Any]:
    if not outcome.binary:
        return {"variance_explained": binned.sums @ binned.effects / binned.rows.sum()}
    return {"information_value": information_values(binned.rows, binned.sums).sum()}


def _facts(binned: Binned, outcome: Outcome) -> dict[str, Any]:
    woe = {"weight_of_evidence": (-binned.effects).tolist()} if outcome.binary else {}
    return _strength(binned, outcome) | woe


def check(params: dict[str, Any], task: TaskName, where: str) -> None:
    settings = check_section(Settings, params, where)
    forced = len({column_key(name) for name in settings.force})
    if forced > (settings.max_inputs or forced):
        raise UserError(
            f"params.yaml: {where}.max_inputs is {settings.max_inputs}, "
            f"but `force` names {forced} inputs. Raise it, or force fewer."
        )


def named_columns(params: dict[str, Any]) -> list[str]:
    settings = check_section(Settings, params, "a scorecard's params")
    return [*settings.edges, *settings.groups, *settings.force]


KIND = Kind(
    fit,
    check,
    tasks=("binary", "regression"),
    monotone=True,
    takes_blanks=True,
    named_columns=named_columns,
)
