"""`Model.scores` as SQL, for each stored form."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from scoreline.model.columns import Arithmetic, Bins, Column, Flag, Lookup, Number, PairLookup
from scoreline.model.forms.additive import Additive
from scoreline.model.forms.dense import ACTIVATIONS, Dense
from scoreline.model.forms.radial import Radial
from scoreline.model.forms.trees import Tree, Trees
from scoreline.model.model import SMALLEST_PROBABILITY, Ensemble, Model, Part, Points
from scoreline.scoring.sql.symbols import traced
from scoreline.scoring.sql.writer import Writer, case

# SQL for the design column at a position.
Design = Callable[[int], str]


def design_column(sql: Writer, column: Column, values: Mapping[str, str]) -> str:
    """As `applied`. `values` hold each input as `Input.values` gives it, NULL if blank."""
    value = values[column.input]
    match column:
        case Number():
            return traced(sql, column.apply, value)
        case Flag():
            return traced(sql, lambda x: np.where(column.apply(x), 1, 0), value)
        case Arithmetic() | PairLookup():
            return _pair(sql, column, values)
        case Lookup():
            found = sql.pick(value, [*map(sql.exact, column.values.tolist() or [column.blank])])
            return sql.name(case([(f"{value} IS NULL", sql.exact(column.blank))], found))
        case Bins():
            return _bins(sql, column, value)
        case _:
            raise AssertionError("a text is refused before any SQL is written")


def _pair(sql: Writer, column: Arithmetic | PairLookup, values: Mapping[str, str]) -> str:
    first, second = (design_column(sql, one, values) for one in (column.first, column.second))
    if isinstance(column, Arithmetic):
        divisor = f"NULLIF({second}, 0)" if column.operation == "/" else second
        return sql.name(f"{first} {column.operation} {divisor}")
    cell, cells = sql.name(f"{sql.times(column.size, first)} + {second}"), column.cells.tolist()
    found = [
        f"CASE WHEN {sql.test(cell, '=', own)} THEN {sql.exact(value)} ELSE {sql.number(0)} END"
        for own, value in zip(cells, column.values.tolist(), strict=True)
    ]
    return sql.name(sql.stepwise(cell, cells, [*found, sql.number(0)]))


def _bins(sql: Writer, column: Bins, value: str) -> str:
    numbers = [sql.number(number) for number in range(len(column.edges) + 1)]
    blank = (f"{value} IS NULL", sql.number(column.blank))
    special = [(f"{value} = {sql.exact(code)}", sql.number(at)) for code, at in column.special]
    return sql.name(case([blank, *special], sql.stepwise(value, column.edges.tolist(), numbers)))


# Trees as CASE expressions.

_PAST_EVERY_THRESHOLD = 1e308


def _trees(sql: Writer, form: Trees, columns: Sequence[Column], design: Design) -> list[str]:
    """Each output's sum."""

    @cache
    def operand(position: int, blank_left: bool) -> str:
        """A design column, with blanks sent left or right."""
        column = columns[position]
        if isinstance(column, Arithmetic) or (isinstance(column, Number) and column.fill is None):
            filler = -_PAST_EVERY_THRESHOLD if blank_left else _PAST_EVERY_THRESHOLD
            return sql.name(f"COALESCE({design(position)}, {sql.number(filler)})")
        return design(position)

    return [
        sql.total([_case(sql, tree, operand) for tree in form.trees[output :: form.outputs]])
        for output in range(form.outputs)
    ]


def _case(sql: Writer, tree: Tree, operand: Callable[[int, bool], str]) -> str:
    """The more tangled side of each split goes on as further WHENs of the same CASE.

    So CASEs nest at most log2(leaves) deep, however deep the tree is.
    """
    nodes = {~leaf: (sql.number(value), 0) for leaf, value in enumerate(tree.leaf_value.tolist())}
    for split in reversed(range(tree.column.size)):
        left, right = nodes.pop(int(tree.left[split])), nodes.pop(int(tree.right[split]))
        if left == right:  # common in a forest's tree for one class of many
            nodes[split] = left
            continue
        (inner, depth), (rest, rest_depth), sign = (
            (left, right, "<=") if left[1] <= right[1] else (right, left, ">")
        )
        value = operand(int(tree.column[split]), bool(tree.blank_left[split]))
        rest = rest.removeprefix("CASE ") if rest_depth else f"ELSE {rest} END"
        test = sql.test(value, sign, tree.threshold[split])
        nodes[split] = f"CASE WHEN {test} THEN {inner} {rest}", max(depth + 1, rest_depth)
    return nodes.popitem()[1][0]


# Whole models, with each of their stored forms.


def champion_scores(sql: Writer, champion: Ensemble, values: Mapping[str, str]) -> list[str]:
    """As `Ensemble.scores`."""
    mix = champion.mix
    members = [
        [sql.times(weight, score) for score in _scores(sql, champion.members[name], values)]
        for name, weight in mix.weights.items()
    ]
    return [
        sql.total([sql.number(shift), sql.times(mix.slope, sql.total(terms))])
        for shift, terms in zip(mix.shift, zip(*members, strict=True), strict=True)
    ]


def _scores(sql: Writer, model: Model, values: Mapping[str, str]) -> list[str]:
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
        return design_column(sql, part.columns[position], values)

    if isinstance(part.form, Additive):
        return [_additive(sql, part.form, design, output) for output in range(part.form.outputs)]
    if isinstance(part.form, Dense):
        return _dense(sql, part.form, design)
    if isinstance(part.form, Radial):
        return _radial(sql, part.form, design)
    return _trees(sql, part.form, part.columns, design)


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
    signal, waves = [design(position) for position in range(form.width)], form.waves
    signal += [
        sql.name(f"COS({sql.times(frequency, signal[column])} + {sql.number(phase)})")
        for column, frequency, phase in zip(*(array.tolist() for _, array in waves), strict=True)
    ]
    for layer in form.layers:
        sums = [
            sql.total([*map(sql.times, weights, signal), sql.number(bias)])
            for weights, bias in zip(layer.weights.T.tolist(), layer.bias.tolist(), strict=True)
        ]
        signal = [traced(sql, ACTIVATIONS[layer.activation], before) for before in sums]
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
