"""`Model.scores` as SQL, for each stored form."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from scoreline.model.columns import Number
from scoreline.model.forms.additive import Additive
from scoreline.model.forms.dense import Activation, Dense
from scoreline.model.forms.radial import Radial
from scoreline.model.model import SMALLEST_PROBABILITY, Model, Part, Points
from scoreline.scoring.sql.design_columns import design_column
from scoreline.scoring.sql.tree_cases import routed, tree_sums
from scoreline.scoring.sql.writer import Writer

Design = Callable[[int], str]


def model_scores(sql: Writer, model: Model, values: Mapping[str, str]) -> list[str]:
    """A name for each output's score, given names for the inputs' values."""
    terms: list[list[str]] = [[] for _ in range(model.outputs)]
    for part in model.parts:
        for output, raw in zip(terms[part.slots], _raw(sql, part, values), strict=True):
            output.append(sql.times(part.weight, raw))
    scores = [_linked(sql, model, sql.total(output)) for output in terms]
    scores = [sql.clip(each, *model.limits) if model.limits else sql.name(each) for each in scores]
    if points := model.points:
        whole = points_of(sql, points, scores[0])
        return [sql.name(f"({sql.number(points.offset)} - {whole}) / {sql.exact(points.factor)}")]
    return scores


def points_of(sql: Writer, points: Points, score: str) -> str:
    """As `Points.of`."""
    return sql.name(f"FLOOR({sql.number(points.offset)} - {sql.times(points.factor, score)} + 0.5)")


def _linked(sql: Writer, model: Model, raw: str) -> str:
    if model.link in ("logit", "log"):
        chance = sql.clip(raw, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        return f"LN({chance}) - LN(1 - {chance})" if model.link == "logit" else f"LN({chance})"
    if model.link == "log_sigmoid":
        return f"{sql.clip(raw, high=0)} - LN(1 + {sql.exp(f'- ABS({raw})')})"
    return sql.times(model.smearing, sql.exp(raw, high=700)) if model.link == "exp" else raw


def _raw(sql: Writer, part: Part, values: Mapping[str, str]) -> list[str]:
    @cache
    def design(position: int) -> str:
        column = part.columns[position]
        return design_column(sql, column, values[column.input])

    @cache
    def operand(position: int, blank_left: bool) -> str:
        column = part.columns[position]
        may_be_blank = isinstance(column, Number) and column.fill is None
        return routed(sql, design(position), blank_left) if may_be_blank else design(position)

    if isinstance(part.form, Additive):
        return [_additive(sql, part.form, design, output) for output in range(part.form.outputs)]
    if isinstance(part.form, Dense):
        return _dense(sql, part.form, design)
    if isinstance(part.form, Radial):
        return _radial(sql, part.form, design)
    return tree_sums(sql, part.form, operand)


def _additive(sql: Writer, form: Additive, design: Design, output: int) -> str:
    products = [
        sql.times(term.weights[output], " * ".join(map(design, term.columns)))
        for term in form.products
        if term.weights[output]
    ]
    tables = [
        looked_up(sql, [*map(design, term.columns)], term.values[..., output])
        for term in form.tables
    ]
    return sql.total([sql.number(form.intercept[output]), *products, *tables])


def looked_up(sql: Writer, bins: Sequence[str], values: np.ndarray) -> str:
    if not bins:
        return sql.number(float(values))
    return sql.pick(bins[0], [looked_up(sql, bins[1:], inner) for inner in values])


def _dense(sql: Writer, form: Dense, design: Design) -> list[str]:
    signal = [design(position) for position in range(form.width)]
    for layer in form.layers:
        sums = [
            sql.total([*map(sql.times, weights, signal), sql.number(bias)])
            for weights, bias in zip(layer.weights.T.tolist(), layer.bias.tolist(), strict=True)
        ]
        signal = [sql.name(_ACTIVATIONS[layer.activation](sql, before)) for before in sums]
    return signal


def _radial(sql: Writer, form: Radial, design: Design) -> list[str]:
    point = [
        sql.name(f"({design(position)} - {sql.exact(middle)}) / {sql.exact(length)}")
        for position, (middle, length) in enumerate(zip(form.reference, form.lengths, strict=True))
    ]
    own = sql.total([f"{x} * {x}" for x in point])
    heights = []
    for centre, square in zip(form.centres, form.squares_at_reference.tolist(), strict=True):
        terms = [*map(sql.times, (-2 * centre).tolist(), point), own, sql.number(square)]
        distance = sql.name(f"SQRT(ABS({sql.total(terms)}))")
        heights.append(sql.name(f"(1 + {distance}) * {sql.exp(f'- {distance}')}"))
    return [
        sql.total([*map(sql.times, weights, heights), sql.number(intercept)])
        for weights, intercept in zip(form.weights.T.tolist(), form.intercept.tolist(), strict=True)
    ]


_ACTIVATIONS: dict[Activation, Callable[[Writer, str], str]] = {
    "linear": lambda sql, x: x,
    "relu": lambda sql, x: sql.clip(x, low=0),
    "tanh": lambda sql, x: f"TANH({x})",
    "sigmoid": lambda sql, x: sql.sigmoid(x),
    "elu": lambda sql, x: f"CASE WHEN {x} > 0 THEN {x} ELSE {sql.exp(x)} - 1 END",
    "silu": lambda sql, x: f"{x} * {sql.sigmoid(x)}",
}
