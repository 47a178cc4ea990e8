"""The Models section's charts: a classifier's curves or a regression's errors on the test rows,
and what models of one or two inputs learned."""

from functools import partial

import numpy as np
import pandas as pd

from scoreline.decision.number_text import (
    amount,
    better,
    count,
    figure,
    fixed,
    metric_label,
    span,
)
from scoreline.explain.explained import Axis, FittedCurves, Regions
from scoreline.report import colours
from scoreline.report.charts import Kind, Plot, Trace
from scoreline.report.check_blocks import ends
from scoreline.report.page import Appendix, Block, Figure, Gallery
from scoreline.report.results import Results
from scoreline.report.sheet import Scale
from scoreline.report.wording import only_drawn
from scoreline.statistics.metrics import METRICS
from scoreline.training.candidates import CHAMPION

_MOST_CURVES = 12
_WHOLE, _DIAGONAL = (-0.01, 1.01), (0, 0, 1)
_PROBABILITY = Scale("predicted probability", "percent")
# By model or class: the colour and the kind of its line.
Styles = dict[str, tuple[str, Kind]]


def blocks(results: Results) -> list[Block]:
    shapes = results.explained.shapes
    learned = [_fitted(results, one, number) for number, one in enumerate(shapes.curves, 1)]
    learned += [_regions(results, one) for one in shapes.regions]
    tested = _classifier_blocks(results) if results.task.classifies else _error_blocks(results)
    return [*tested, Appendix("What the smallest models learned", [Gallery(learned)])]


def _classifier_blocks(results: Results) -> list[Block]:
    nouns, tested, styles = results.nouns, results.summary.test, Styles()
    if results.is_binary:
        # In the leaderboard's order, so that where models are many the best are drawn.
        rivals = [e.name for e in results.board if not e.is_champion and e.kind != "baseline"]
        areas = {name: results.figures_of(name).test["roc_auc"] for name in rivals[:_MOST_CURVES]}
        styles |= {name: (results.model_colours[name], "line") for name in areas}
        styles[results.champion] = (colours.INK, "bold")
        areas = {CHAMPION: tested["roc_auc"]} | areas
        roc = f"The {nouns.events} caught, against other {nouns.cases} flagged, at any cut-off."
        roc += only_drawn(len(styles), len(rivals) + 1)
    else:
        classes = results.figures_of(results.champion).test.classes
        areas = {name: classes[name].roc_auc for name in results.main_classes}
        styles |= {name: (results.class_colours[name], "line") for name in areas}
        roc = "Each class against the rest, for the champion."
        roc += f" The {len(areas)} commonest are drawn." if len(areas) < len(classes) else ""
    roc += " Nearer the top left is better; dashes are chance."
    roc += f" The champion's AUC is {fixed(tested['roc_auc'])}."
    trade = (
        "The more that a cut-off catches, the less often it is right. Nearer the top right is "
        f"better. The champion's average precision is {fixed(tested['pr_auc'])}."
    )
    others = [
        Figure("precision_recall", "Precision against recall", trade, _precision(results, styles)),
        *([] if results.is_binary else [_class_calibration(results)]),
    ]
    each = [_histogram(results, *one, number) for number, one in enumerate(areas.items(), 1)]
    return [
        Gallery([Figure("roc", "ROC curves", roc, _roc(results, styles)), _calibration(results)]),
        Appendix("Precision, recall and probabilities", [Gallery(others), Gallery(each)]),
        Appendix("Tuned against untuned", [Gallery(_tuned(results) if results.is_binary else [])]),
    ]


def _lines(results: Results, series: str, x: str, y: str, styles: Styles) -> list[Trace]:
    tables = {name: results.series(series, name) for name in styles}
    return [
        Trace(tables[name][x], tables[name][y], line, colour, name)
        for name, (colour, line) in styles.items()
    ]


def _roc(results: Results, styles: Styles) -> Plot:
    layers = _lines(results, "roc", "false_positive_rate", "recall", styles)
    x, y = (Scale(label, "percent", _WHOLE) for label in ("false positive rate", "recall"))
    return Plot(layers, x, y, guide=_DIAGONAL)


def _precision(results: Results, styles: Styles) -> Plot:
    layers = _lines(results, "precision_recall", "recall", "precision", styles)
    by_chance = (0, results.validated.calibration.observed.value, 0)
    x, y = (Scale(label, "percent", _WHOLE) for label in ("recall", "precision"))
    return Plot(layers, x, y, guide=by_chance if results.is_binary else None)


def _tuned(results: Results) -> list[Figure]:
    figures = []
    for name, model in results.models.items():
        plain = [n for n in results.params.models if results.models[n].kind == model.kind]
        if model.winner is None or not plain:
            continue
        styles: Styles = {n: (results.model_colours[n], "dashed") for n in plain}
        styles[name] = (results.model_colours[name], "bold")
        for key, title, metric, plot in (
            ("roc", "ROC", "roc_auc", _roc(results, styles)),
            ("precision_recall", "Precision and recall", "pr_auc", _precision(results, styles)),
        ):
            after, before = (fixed(results.models[n].test[metric]) for n in (name, plain[0]))
            caption = f"The area is {after} for {name}, and {before} for {plain[0]}."
            figures.append(Figure(f"tuned_{key}_{name}", f"{title}: {name}", caption, plot))
    return figures


def _steps(table: pd.DataFrame, column: str, colour: str, label: str = "") -> Trace:
    return Trace([*table["from"], table["to"].iloc[-1]], table[column], "steps", colour, label)


def _histogram(results: Results, name: str, area: float, number: int) -> Figure:
    """The probabilities of one model or class, by outcome."""
    keys = {"other classes": colours.GREY, "this class": colours.BLUE}
    keys = results.class_colours if results.is_binary else keys
    table = results.series("probabilities", name)
    layers = [
        _steps(table, column, keys[label], label)
        for column, label in zip(("others", "events"), keys, strict=True)
    ]
    plot = Plot(layers, _PROBABILITY, Scale("share of the outcome", "percent"), "small")
    caption = f"Less overlap is better. Its AUC is {fixed(area)}."
    return Figure(f"probabilities_{number}", name, caption, plot)


def _calibration(results: Results) -> Figure:
    found, slope = results.validated.calibration, results.validated.calibration.slope
    observed, low, high = ends(band.observed for band in found.curve)
    predicted = [band.predicted for band in found.curve]
    layer = Trace(predicted, observed, "marked", colours.INK, results.champion, (low, high))
    names = {"event": "predicted probability", "confidence": "probability of the named class"}
    x = Scale(names.get(found.of, "mean prediction"), results.style)
    y = Scale(f"observed {results.observed_name}", results.style)
    plot = Plot([layer], x, y, guide=_DIAGONAL)
    caption = "In bands of prediction, with a 95% band. On the dashes, predictions come true."
    if interval := span(slope.low, slope.high, partial(fixed, places=2)):
        caption += f" The slope is {fixed(slope.value, 2)} ({interval}), where 1 is ideal."
    return Figure("calibration", "Calibration", caption, plot)


def _class_calibration(results: Results) -> Figure:
    styles: Styles = {n: (results.class_colours[n], "marked") for n in results.main_classes}
    layers = _lines(results, "calibration", "predicted", "observed", styles)
    plot = Plot(layers, _PROBABILITY, Scale("observed share", "percent"), guide=_DIAGONAL)
    caption = "Above the dashes, a class is commoner than the champion says; below, rarer."
    return Figure("calibration_by_class", "Calibration of each class", caption, plot)


def _error_blocks(results: Results) -> list[Block]:
    rows, tested, nouns = results.series("errors"), results.summary.test, results.nouns
    observed = Scale(f"observed {results.words.target}")
    error = Scale("error: observed less predicted")

    def dots(table: pd.DataFrame, x: str, y: str) -> list[Trace]:
        return [Trace(table[x], table[y], "points", colours.INK)]

    layers, predicted = dots(rows, "observed", "predicted"), Scale(results.words.prediction())
    fit = Figure(
        "predicted_against_observed",
        "Predicted against observed",
        f"Each dot is one of {nouns.counted(len(rows), 'test')}. A perfect model would put all on "
        f"the dashes. R² is {figure('r2', tested['r2'])}.",
        Plot(layers, observed, predicted, guide=_DIAGONAL),
    )
    spread = Figure(
        "error_against_observed",
        "Error against observed",
        "A fan means that errors grow with the outcome. Some upward tilt is normal, since "
        "predictions vary less than outcomes do.",
        Plot(dots(rows, "observed", "error"), observed, error, guide=(0, 0, 0)),
    )
    layers = [_steps(results.series("error_histogram"), "share", colours.INK)]
    plot = Plot(layers, error, Scale(f"share of {nouns.cases}", "percent"), mark=(0, "no error"))
    caption = f"Errors should heap around zero. Their mean is {amount(tested['mean_error'])}."
    histogram = Figure("error_histogram", "Errors", caption, plot)
    layers = dots(results.series("error_quantiles"), "normal", "error")
    x, y = Scale("quantile of a normal curve"), Scale("quantile of the errors")
    quantiles = Figure(
        "error_quantiles",
        "QQ plot of the errors",
        "Normal errors would follow the dashes. Ends that turn steeper than them mean that large "
        "errors are commoner than a normal curve allows.",
        Plot(layers, x, y, guide=_DIAGONAL),
    )
    shape = Gallery([spread, histogram, quantiles, *_by_degree(results)])
    return [Gallery([fit, _calibration(results)]), Appendix("The shape of the errors", [shape])]


def _by_degree(results: Results) -> list[Figure]:
    degrees = {name: one.degree for name, one in results.details.items() if one.degree is not None}
    if len(set(degrees.values())) < 2:
        return []
    metric = results.metric if METRICS[results.metric].direction < 0 else "rmse"
    names = sorted(degrees, key=lambda name: degrees[name])
    models = [results.models[name] for name in names]
    every = np.array([[m.train[metric], m.cv[metric], m.test[metric]] for m in models])
    train, cv, test = every.T
    x = [degrees[name] for name in names]
    layers = [
        Trace(x, train, "dashed", colours.SOFT, "training"),
        Trace(x, cv, "marked", colours.INK, "cross-validated"),
        Trace(x, test, "marked", colours.GREY, "test"),
    ]
    wide = np.nanmax(every) > 100 * np.nanmin(every) > 0
    y = Scale(f"{metric_label(metric)} ({better(metric)})", "log" if wide else "number")
    best = degrees[names[int(np.nanargmin(cv))]]
    caption = f"Cross-validated error is least at degree {best}. Training error flatters."
    plot = Plot(layers, Scale("degree", "whole"), y)
    return [Figure("error_by_degree", "Error by polynomial degree", caption, plot)]


def scale_of(axis: Axis, limits: tuple[float, float] | None = None) -> Scale:
    return Scale(axis.label, "date" if axis.type == "date" else "number", limits, axis.levels)


def _fitted(results: Results, found: FittedCurves, number: int) -> Figure:
    outcomes = np.array(found.points.y, float)
    layers = [Trace(found.points.x, outcomes, "points", colours.SOFT)]
    top = f": {results.nouns.events} at the top" if results.is_binary else ""
    caption = f"Dots are training rows{top}. A good curve follows their drift."
    if results.task.name == "multiclass":
        layers, caption = [], "Each class's probability."
    for one in found.models:
        colour, label = results.model_colours[one.model], one.model
        if one.class_name is not None:
            colour, label = results.class_colours[one.class_name], f"{label}: {one.class_name}"
        kind: Kind = "bold" if one.model == results.champion else "line"
        layers.append(Trace(found.x, one.y, kind, colour, label))
    y = Scale(results.words.prediction(), "percent", (-0.04, 1.04))
    if results.task.name == "regression":
        # A polynomial can shoot far past the points.
        margin = 0.15 * np.ptp(outcomes)
        y = Scale(results.words.target, limits=(outcomes.min() - margin, outcomes.max() + margin))
    chart = Plot(layers, scale_of(found.x_axis), y)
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
