"""Models small enough to draw whole: curves of one input, and decision regions of two."""

import numpy as np

from scoreline.analysis.explain.subject import Record, Subject
from scoreline.core.inputs import Input, Values
from scoreline.model.model import Model

_POINTS = 500
_CURVE_STEPS, _REGION_STEPS = 200, 60


def fitted_shapes(subject: Subject, models: dict[str, Model]) -> Record:
    """`models` have one or two inputs each."""
    rows, task = subject.any_rows(_POINTS), subject.task
    inputs = {item.name: item for model in models.values() for item in model.inputs}
    values = Values.of(rows.frame, inputs.values())
    common = {"classes": task.classes, "rows": len(rows), "of_rows": len(subject.train)}
    curves: dict[str, Record] = {}
    regions = []
    for name, model in models.items():
        known = np.all([item.quantities(values[item.name]) for item in model.inputs], axis=0)
        points = [values[item.name][known] for item in model.inputs]
        if not known.any():
            continue
        if len(points) == 1:
            item = model.inputs[0]
            x = _steps(item, points[0], _CURVE_STEPS)
            first = {"x_axis": subject.axis(item), "x": x, "models": []}
            first |= {"points": {"x": points[0], "y": rows.y[known]}} | common
            curves.setdefault(item.name, first)["models"] += _lines(subject, name, model, x)
        elif task.classifies:
            shown = {"x": points[0], "y": points[1], "class": rows.y[known].astype(int)}
            region = _region(subject, model, points)
            regions.append({"model": name} | region | {"points": shown} | common)
    return {"curves": list(curves.values()), "regions": regions}


def _steps(item: Input, values: np.ndarray, count: int) -> np.ndarray:
    if item.type == "category":
        return np.unique(values)[:count]
    steps = np.linspace(values.min(), values.max(), count)
    return steps[item.quantities(steps)]


def _lines(subject: Subject, name: str, model: Model, x: np.ndarray) -> list[Record]:
    predictions = subject.predictions(model.scores(Values({model.inputs[0].name: x}, len(x))))
    return [
        {"model": name, "class": subject.class_name(output), "y": y}
        for output, y in enumerate(predictions.T)
    ]


def _region(subject: Subject, model: Model, points: list[np.ndarray]) -> Record:
    across, up = model.inputs
    x, y = _steps(across, points[0], _REGION_STEPS), _steps(up, points[1], _REGION_STEPS)
    grid = Values({across.name: np.tile(x, len(y)), up.name: y.repeat(len(x))}, len(x) * len(y))
    chances = subject.predictions(model.scores(grid)).reshape(len(y), len(x), -1)
    chosen = chances.argmax(axis=2) if model.outputs > 1 else (chances[:, :, 0] > 0.5).astype(int)
    return {
        "x_axis": subject.axis(across),
        "y_axis": subject.axis(up),
        "x": x,
        "y": y,
        "chosen": chosen,
        "probability": chances.max(axis=2).round(4),
    }
