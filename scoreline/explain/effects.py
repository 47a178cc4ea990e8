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
    Regions,
    Shape,
    Shapes,
)
from scoreline.explain.subject import Subject, affordable, ensemble_effort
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
    values = Values.of(rows.frame, ensemble.inputs)
    smallest = _FLAT * subject.predictions(ensemble.scores(values)).std(axis=0).max()
    many = subject.any_rows(_GRID_ROWS)
    many = with_extremes_pulled_in(many, many, ensemble.inputs)

    def trace(item: Input) -> EffectCurve | None:
        x, codes = _grid(item, item.values(many.frame[item.name]), many.weight)
        if not len(x):
            return None
        tried = np.append(x, codes)
        copies = values.take(np.arange(len(rows)).repeat(len(tried)))
        scores = ensemble.scores(copies.replacing({item.name: np.tile(tried, len(rows))}))
        by_row = subject.predictions(scores).reshape(len(rows), len(tried), -1)
        # Values by outputs.
        y, of_codes = np.split(np.average(by_row, 0, rows.weight), [len(x)])
        output, shown = int(np.ptp(y, axis=0).argmax()), [item.show(one) for one in x.tolist()]
        others = zip(map(item.show, codes.tolist()), of_codes[:, output], strict=True)
        by_class = zip(subject.task.classes, y.T.tolist(), strict=False)
        return EffectCurve(
            **dict(subject.axis(item)),
            class_name=subject.class_name(output),
            direction=direction(y[:, output], item.type != "category", smallest),
            x=x.tolist(),
            shown=shown,
            y=y[:, output].tolist(),
            highest=shown[y[:, output].argmax()],
            lowest=shown[y[:, output].argmin()],
            others=dict(others),
            by_class=dict(by_class) if subject.task.name == "multiclass" else {},
            matters=drivers[item.name],
        )

    inputs = {item.name: item.as_rank() for item in ensemble.inputs if item.type != "text"}
    curves = list(filter(None, in_threads(trace, [inputs[n] for n in drivers if n in inputs])))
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


def _grid(item: Input, values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values to try: those of the curve, and then the special codes and the blank."""
    known = item.quantities(values)
    distinct, places = np.unique(values[known], return_inverse=True)
    shares = np.bincount(places, weight[known] / weight.sum())
    if item.type == "category":
        distinct = distinct[np.sort(np.argsort(-shares, kind="stable")[:MOST_LEVELS])]
    elif len(distinct) > 2:
        distinct = _spread_over(distinct, shares)
    return distinct, np.unique(values[~known])


def _spread_over(distinct: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Values that occur, at even quantiles. The thin tails would only show the model's noise."""
    # Capped, so that one very common value such as 0 leaves points for the rest.
    capped = np.minimum(shares, shares[shares < shares.max()].sum() / 4 or shares.max())
    quantiles = np.linspace(0.02, 0.98, _POINTS) * capped.sum()
    return np.unique(distinct[capped.cumsum().searchsorted(quantiles)])


def fitted_shapes(subject: Subject, models: dict[str, Model]) -> Shapes:
    """The fitted curve of each model of one input, and the decision regions of each of two."""
    rows = subject.any_rows(_SHAPE_POINTS)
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
            x_axis=subject.axis(item),
            x=x.tolist(),
            points=Dots(x=points[0].tolist(), y=(rows.y[known] if alone else points[1]).tolist()),
        )
        if alone:
            curve = curves.setdefault(item.name, FittedCurves(**dict(shape), models=[]))
            curve.models += _lines(subject, name, model, x)
        elif subject.task.classifies:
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
    return Regions(**dict(shape), model=name, y_axis=subject.axis(up), y=y.tolist(), chosen=chosen)
