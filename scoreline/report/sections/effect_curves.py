"""How predictions move with the inputs: effect curves, fitted curves and decision regions."""

from typing import Any

import numpy as np

from scoreline.decision.number_text import among, capital, count, joined
from scoreline.explain.effects import MOST_LEVELS
from scoreline.explain.explained import Axis, EffectCurve, FittedCurves, Regions
from scoreline.report import colours
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.plots import Plot, Trace
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Figure
from scoreline.report.results import Results

_LEVELS = 10
_MORE = {"date": "later", "ordered": "later in its order"}


def scale_of(axis: Axis, limits: tuple[float, float] | None = None) -> Scale:
    style: Any = "date" if axis.type == "date" else "number"
    return Scale(axis.label, style, limits, axis.levels)


def prediction_scale(
    results: Results, label: str | None = None, limits: tuple[float, float] | None = None
) -> Scale:
    style: Any = "percent" if results.task.classifies else "number"
    return Scale(results.words.prediction(label), style, limits)


def _drawn(curve: EffectCurve) -> list[int]:
    """The places of a category's levels, from the highest. Of many, those at either end."""
    order = sorted(range(len(curve.y)), key=lambda place: -curve.y[place])
    return order if len(order) <= _LEVELS else order[: _LEVELS // 2] + order[-_LEVELS // 2 :]


def _ends(curve: EffectCurve) -> list[int]:
    """A steady curve's two ends; or its lowest place and its highest."""
    if curve.direction in ("rising", "falling"):
        return [0, -1]
    return [int(np.argmin(curve.y)), int(np.argmax(curve.y))]


def _value(curve: EffectCurve, place: int) -> str:
    if curve.type == "number":
        return among(curve.x[place], curve.x)
    return f"“{curve.shown[place]}”" if curve.type == "category" else curve.shown[place]


def effect_direction(results: Results, curve: EffectCurve) -> str:
    """Follows the input's name and a colon."""
    if curve.direction == "flat":
        return "it barely moves the prediction."
    what = f"the {results.nouns.event}" if curve.class_name is None else f"“{curve.class_name}”"
    if curve.direction == "mixed":
        top = f"{what} is likeliest" if results.task.classifies else "the prediction is highest"
        where = "for" if curve.type == "category" else "at"
        least, most = (f"{where} {_value(curve, place)}" for place in _ends(curve))
        if len(curve.y) >= MOST_LEVELS:
            top = f"of its {len(curve.y)} commonest levels, {top}"
        return f"{top} {most}, and {'least so' if results.task.classifies else 'lowest'} {least}."
    more, rising = _MORE.get(curve.type, "higher"), curve.direction == "rising"
    if results.task.classifies:
        return f"the {more} it is, the {'more' if rising else 'less'} likely {what}."
    return f"the {more} it is, the {'higher' if rising else 'lower'} the prediction."


def effect_size(results: Results, curve: EffectCurve) -> str:
    first, last = (_value(curve, place) for place in _ends(curve))
    before, after = (results.prediction(curve.y[place]) for place in _ends(curve))
    what = "probability" if results.task.classifies else "prediction"
    if curve.direction == "mixed":
        return f"That is a {what} of {after} against {before}."
    return f"Going from {first} to {last} takes the {what} from {before} to {after}."


def effect_figures(results: Results) -> list[Figure]:
    effects = results.explained.effects
    curves = [curve for curve in effects.curves if curve.y]
    heights = [y for c in curves for ys in (c.by_class or {"": c.y}).values() for y in ys]
    if not heights:
        return []
    margin = 0.06 * (max(heights) - min(heights))
    limits = (min(heights) - margin, max(heights) + margin)
    figures = []
    for number, curve in enumerate(curves, 1):
        others = [f"{one.shown}, {results.prediction(one.y)}" for one in curve.others]
        caption = f"{capital(effect_direction(results, curve))} {effect_size(results, curve)}"
        if not curve.matters and curve.direction != "flat":
            caption += " The test rows do not confirm that it helps."
        caption += f" Other values: {joined(others)}." if others else ""
        chart = _effect(results, curve, results.model_colours[effects.model], limits)
        figures.append(Figure(f"effect_{number}", curve.label, caption, chart))
    return figures


def _effect(results: Results, curve: EffectCurve, colour: str, limits: tuple[float, float]) -> Any:
    if curve.type == "category":
        places = _drawn(curve)
        values = [curve.y[place] for place in places]
        return Bars(
            [curve.shown[place] for place in places],
            [Series(values, colour, dots=True)],
            prediction_scale(results, curve.class_name, limits),
            size="small",
        )
    layers = [Trace(curve.x, curve.y, "marked", colour)]
    if by_class := curve.by_class:
        moved = sorted(by_class, key=lambda name: -np.ptp(by_class[name]))[:4]
        layers = [Trace(curve.x, by_class[n], "bold", results.class_colours[n], n) for n in moved]
    label = "mean probability" if results.task.classifies else "mean prediction"
    y = Scale(label, prediction_scale(results).style, limits)
    return Plot(layers, scale_of(curve), y, "small")


def shape_figures(results: Results) -> list[Figure]:
    shapes = results.explained.shapes
    return [
        *(_fitted(results, one, number) for number, one in enumerate(shapes.curves, 1)),
        *(_regions(results, one) for one in shapes.regions),
    ]


def _fitted(results: Results, found: FittedCurves, number: int) -> Figure:
    x, y = found.points.x, np.array(found.points.y, float)
    dots = "Dots are training rows"
    dots += f": {results.nouns.events} at the top" * (results.task.name == "binary")
    several = results.task.name == "multiclass"
    layers = [] if several else [Trace(x, y, "points", colours.SOFT)]
    for one in found.models:
        name, bold = one.model, one.model == results.champion
        colour = (
            results.model_colours[name]
            if one.class_name is None
            else results.class_colours[one.class_name]
        )
        label = f"{name}: {one.class_name}" if several else name
        layers.append(Trace(found.x, one.y, "bold" if bold else "line", colour, label))
    scale = prediction_scale(results, limits=(-0.04, 1.04))
    if results.task.name == "regression":
        # A polynomial can shoot far past the points.
        margin = 0.15 * np.ptp(y)
        scale = Scale(results.words.target, limits=(y.min() - margin, y.max() + margin))
    caption = (
        "Each class's probability." if several else f"{dots}. A good curve follows their drift."
    )
    chart = Plot(layers, scale_of(found.x_axis), scale)
    return Figure(f"fitted_{number}", f"Models of {found.x_axis.label} alone", caption, chart)


def _padded(grid: list[float], axis: Axis) -> np.ndarray:
    """With a step more at each end, so that no point lies on the frame."""
    step = 0.5 if axis.levels else 0.02 * np.ptp(grid) or 0.5
    return np.array([grid[0] - step, *grid, grid[-1] + step])


def _regions(results: Results, found: Regions) -> Figure:
    points = np.array([found.points.x, found.points.y])
    grid_x, grid_y = _padded(found.x, found.x_axis), _padded(found.y, found.y_axis)
    chosen, layers = np.pad(found.chosen, 1, mode="edge"), []
    for place, (label, colour) in enumerate(results.class_colours.items()):
        own = points[:, np.equal(found.points.classes, place)]
        if (chosen == place).any():
            layers.append(Trace(grid_x, grid_y, "region", colour, spread=chosen == place))
        layers.append(Trace(own[0], own[1], "points", colour, label))
    x = scale_of(found.x_axis, (grid_x[0], grid_x[-1]))
    y = scale_of(found.y_axis, (grid_y[0], grid_y[-1]))
    caption = (
        f"The shade is the class that the model finds likeliest. Of the "
        f"{count(len(found.points.x))} training rows drawn, those on another class's shade are "
        "its mistakes."
    )
    name = found.model
    return Figure(f"regions_{name}", f"Decision regions of {name}", caption, Plot(layers, x, y))
