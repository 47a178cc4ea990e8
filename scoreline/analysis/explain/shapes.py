"""Models small enough to draw whole: curves of one input, and decision regions of two."""

import numpy as np

from scoreline.analysis.explain.explained import (
    Dots,
    FittedCurves,
    FittedLine,
    Regions,
    Shape,
    Shapes,
)
from scoreline.analysis.explain.subject import Subject
from scoreline.core.inputs import Input, Values
from scoreline.model.model import Model

_POINTS = 500
_CURVE_STEPS, _REGION_STEPS = 200, 60


def fitted_shapes(subject: Subject, models: dict[str, Model]) -> Shapes:
    """`models` have one or two inputs each."""
    rows, task = subject.any_rows(_POINTS), subject.task
    inputs = {item.name: item for model in models.values() for item in model.inputs}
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
