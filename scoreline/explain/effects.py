"""Partial dependence curves, and whole pictures of the models that have one or two inputs."""

import numpy as np

from scoreline.core.inputs import Input, Values
from scoreline.core.parallel import in_threads
from scoreline.explain.explained import (
    Direction,
    Dots,
    EffectCurve,
    Effects,
    FittedCurves,
    FittedLine,
    OtherValue,
    Regions,
    Shape,
    Shapes,
)
from scoreline.explain.subject import Subject
from scoreline.explain.what_if import WhatIf, affordable, ensemble_effort
from scoreline.model.model import Ensemble, Model
from scoreline.splitting.public_levels import with_extremes_pulled_in

MOST_CURVES, MOST_LEVELS = 8, 60
_POINTS = 16
_MOST_ROWS, _FEWEST_ROWS, _BUDGET = 300, 30, 3e9
_GRID_ROWS = 20_000
# A curve keeps its direction if it never turns back by more than this share of its main move.
_TURN = 0.25
# A curve is flat if it moves less than this share of the predictions' standard deviation.
_FLAT = 0.01
_SHAPE_POINTS = 500
_CURVE_STEPS, _REGION_STEPS = 200, 60


def effect_curves(subject: Subject, ensemble: Ensemble, drivers: dict[str, bool]) -> Effects:
    """Partial dependence on training rows. `drivers` says whether each input matters."""
    effort = ensemble_effort(ensemble) * _POINTS * len(drivers)
    rows = subject.any_rows(affordable(_BUDGET, effort, _FEWEST_ROWS, _MOST_ROWS))
    what_if = WhatIf(ensemble, Values.of(rows.frame, ensemble.inputs))
    spread = subject.predictions(what_if.unchanged).std(axis=0).max()
    many, inputs = subject.any_rows(_GRID_ROWS), {item.name: item for item in ensemble.inputs}
    many = with_extremes_pulled_in(many, many, ensemble.inputs)

    def trace(name: str) -> EffectCurve | None:
        item = inputs[name].as_rank()
        if item.type == "text":
            return None
        x, shares, usual = _grid(item, item.values(many.frame[name]), many.weight)
        if not usual:
            return None
        scores = what_if.scores([{name: np.full(len(rows), value)} for value in x])
        y = np.array([np.average(subject.predictions(s), 0, rows.weight) for s in scores])
        return _curve(subject, item, x, y, shares, usual, spread, drivers[name])

    curves = [curve for curve in in_threads(trace, list(drivers)) if curve]
    return Effects(model=ensemble.name, rows=len(rows), of_rows=len(subject.train), curves=curves)


def direction(y: np.ndarray, ordered: bool, smallest: float) -> Direction:
    """Rising, falling, mixed or flat. Levels without an order never rise or fall.

    >>> direction(np.array([0.1, 0.3, 0.29, 0.5]), ordered=True, smallest=0.01)
    'rising'
    """
    rise, fall = (y - np.minimum.accumulate(y)).max(), (np.maximum.accumulate(y) - y).max()
    if max(rise, fall) <= smallest:
        return "flat"
    if not ordered or min(rise, fall) > _TURN * max(rise, fall):
        return "mixed"
    return "rising" if rise > fall else "falling"


def _grid(
    item: Input, values: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """The values to try, the share of rows at each, and how many are not blanks or codes."""
    known, weight = item.quantities(values), weight / weight.sum()
    distinct, places = np.unique(values[known], return_inverse=True)
    shares = np.bincount(places, weight[known])
    if item.type == "category":
        kept = np.sort(np.argsort(-shares, kind="stable")[:MOST_LEVELS])
        distinct, shares = distinct[kept], shares[kept]
    elif len(distinct) > 2:
        grid = _spread_over(distinct, shares)
        nearest = ((grid[1:] + grid[:-1]) / 2).searchsorted(distinct)
        distinct, shares = grid, np.bincount(nearest, shares, len(grid))
    odd, places = np.unique(values[~known], return_inverse=True)
    odd_shares = np.bincount(places, weight[~known])
    return np.append(distinct, odd), np.append(shares, odd_shares), len(distinct)


def _spread_over(distinct: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Values that occur, at even quantiles. The thin tails would only show the model's noise."""
    # Capped, so that one very common value such as 0 leaves points for the rest.
    capped = np.minimum(shares, shares[shares < shares.max()].sum() / 4 or shares.max())
    quantiles = np.linspace(0.02, 0.98, _POINTS) * capped.sum()
    return np.unique(distinct[capped.cumsum().searchsorted(quantiles)])


def _curve(
    subject: Subject,
    item: Input,
    x: np.ndarray,
    y: np.ndarray,
    shares: np.ndarray,
    usual: int,
    spread: float,
    matters: bool,
) -> EffectCurve:
    """`y` is (values, outputs). The first `usual` values make the curve; the rest are codes."""
    output = int(np.ptp(y[:usual], axis=0).argmax())
    line, shown = y[:usual, output], [item.show(value) for value in x.tolist()]
    by_class = zip(subject.task.classes, y[:usual].T.tolist(), strict=False)
    return EffectCurve(
        **dict(subject.axis(item)),
        class_name=subject.class_name(output),
        direction=direction(line, item.type != "category", _FLAT * spread),
        x=x[:usual].tolist(),
        shown=shown[:usual],
        y=line.tolist(),
        share=shares[:usual].tolist(),
        highest=shown[line.argmax()],
        lowest=shown[line.argmin()],
        others=[
            OtherValue(shown=shown[k], y=y[k, output], share=shares[k])
            for k in range(usual, len(x))
        ],
        by_class=dict(by_class) if subject.task.name == "multiclass" else {},
        matters=matters,
    )


def fitted_shapes(subject: Subject, models: dict[str, Model]) -> Shapes:
    """The fitted curve of each model of one input, and the decision regions of each of two."""
    rows, task = subject.any_rows(_SHAPE_POINTS), subject.task
    inputs = {item.name: item for model in models.values() for item in model.inputs}
    rows = with_extremes_pulled_in(rows, rows, inputs.values())
    values = Values.of(rows.frame, inputs.values())
    curves: dict[str, FittedCurves] = {}
    regions = []
    for name, model in models.items():
        known = np.all([item.quantities(values[item.name]) for item in model.inputs], axis=0)
        points = [values[item.name][known] for item in model.inputs]
        if not known.any():
            continue
        item, alone = model.inputs[0], len(points) == 1
        x = _steps(item, points[0], _CURVE_STEPS if alone else _REGION_STEPS)
        shape = Shape(
            rows=len(rows),
            of_rows=len(subject.train),
            classes=task.classes,
            x_axis=subject.axis(item),
            x=x.tolist(),
            points=Dots(x=points[0].tolist(), y=(rows.y[known] if alone else points[1]).tolist()),
        )
        if alone:
            curve = curves.setdefault(item.name, FittedCurves(**dict(shape), models=[]))
            curve.models += _lines(subject, name, model, x)
        elif task.classifies:
            shape.points.classes = rows.y[known].astype(int).tolist()
            regions.append(_regions(subject, name, model, shape))
    return Shapes(curves=list(curves.values()), regions=regions)


def _steps(item: Input, values: np.ndarray, count: int) -> np.ndarray:
    if item.type == "category":
        return np.unique(values)[:count]
    steps = np.linspace(values.min(), values.max(), count)
    return steps[item.quantities(steps)]


def _lines(subject: Subject, name: str, model: Model, x: np.ndarray) -> list[FittedLine]:
    predictions = subject.predictions(model.scores(Values({model.inputs[0].name: x}, len(x))))
    return [
        FittedLine(model=name, class_name=subject.class_name(output), y=y)
        for output, y in enumerate(predictions.T)
    ]


def _regions(subject: Subject, name: str, model: Model, shape: Shape) -> Regions:
    across, up = model.inputs
    x, y = np.array(shape.x), _steps(up, np.array(shape.points.y), _REGION_STEPS)
    grid = Values({across.name: np.tile(x, len(y)), up.name: y.repeat(len(x))}, len(x) * len(y))
    chances = subject.predictions(model.scores(grid)).reshape(len(y), len(x), -1)
    chosen = chances.argmax(axis=2) if model.outputs > 1 else (chances[:, :, 0] > 0.5).astype(int)
    return Regions(
        **dict(shape),
        model=name,
        y_axis=subject.axis(up),
        y=y.tolist(),
        chosen=chosen.tolist(),
        probability=chances.max(axis=2).round(4).tolist(),
    )
