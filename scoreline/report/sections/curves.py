"""Charts of the test rows: a classifier's curves, and a regression's errors."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from scoreline.decision.number_text import (
    amount,
    better,
    chance,
    defined,
    figure,
    fixed,
    metric_label,
    percent,
    span,
)
from scoreline.report import colours
from scoreline.report.check_blocks import ends
from scoreline.report.drawing.plots import Kind, Plot, Trace
from scoreline.report.drawing.sheet import Scale, Size
from scoreline.report.page import Appendix, Block, Figure, Gallery
from scoreline.report.results import Results
from scoreline.report.sections.choice import contenders
from scoreline.report.wording import only_drawn
from scoreline.statistics.metrics import METRICS
from scoreline.training.candidates import CHAMPION

# A classifier's curves on the test rows: ROC, precision and recall, histograms and calibration.

_WHOLE = (-0.01, 1.01)
_MOST_CURVES = 12
Styles = dict[str, tuple[str, Kind]]


def blocks(results: Results) -> list[Block]:
    binary = results.task.name == "binary"
    if binary:
        names = _rivals(results)[:_MOST_CURVES]
        styles: Styles = {name: (results.model_colours[name], "line") for name in names}
        styles[results.champion] = (colours.INK, "bold")
    else:
        names = results.main_classes
        styles = {name: (results.class_colours[name], "line") for name in names}
    others = [_precision_recall(results, styles)]
    others.append(_histogram(results) if binary else _class_calibration(results, styles))
    each = [
        Figure(
            f"probabilities_{k}",
            name,
            _area(results, name),
            _histograms(results, name, "small"),
        )
        for k, name in enumerate(names, 1)
    ]
    return [
        Gallery([_roc(results, styles), calibration(results)]),
        Appendix("Precision, recall and probabilities", [Gallery(others), Gallery(each)]),
        Appendix("Tuned against untuned", _tuned(results) if binary else []),
    ]


def _rivals(results: Results) -> list[str]:
    """In the leaderboard's order, so that where models are many the best are drawn."""
    board, shown = results.validated.leaderboard.models, contenders(results)
    return [e.name for e in board if e.name in shown and not e.is_champion and e.kind != "baseline"]


def _area(results: Results, name: str) -> str:
    """`name` is a model's or, where there are several classes, a class's."""
    if results.task.name == "binary":
        area = results.figures_of(name).test["roc_auc"]
    else:
        area = results.figures_of(results.champion).test.classes[name].roc_auc
    return f"Less overlap is better. Its AUC is {figure('roc_auc', area)}."


def _lines(
    results: Results,
    kind: str,
    xy: Callable[[pd.DataFrame], tuple[pd.Series, pd.Series]],
    styles: Styles,
) -> list[Trace]:
    return [
        Trace(*xy(results.series(kind, name)), line, colour, name)
        for name, (colour, line) in styles.items()
    ]


def _roc_plot(results: Results, styles: Styles) -> Plot:
    layers = _lines(results, "roc", lambda roc: (roc.false_positive_rate, roc.recall), styles)
    x, y = (Scale(label, "percent", _WHOLE) for label in ("false positive rate", "recall"))
    return Plot(layers, x, y, guide=(0, 0, 1))


def _precision_plot(results: Results, styles: Styles) -> Plot:
    layers = _lines(results, "precision_recall", lambda one: (one.recall, one.precision), styles)
    chance_level = results.validated.calibration.observed.value
    guide = (0, chance_level, 0) if results.task.name == "binary" else None
    x, y = (Scale(label, "percent", _WHOLE) for label in ("recall", "precision"))
    return Plot(layers, x, y, guide=guide)


def _roc(results: Results, styles: Styles) -> Figure:
    auc = figure("roc_auc", results.summary.test["roc_auc"])
    nouns = results.nouns
    caption = f"The {nouns.events} caught, against other {nouns.cases} flagged, at any cut-off."
    if results.task.name == "binary":
        caption += only_drawn(len(styles), len(_rivals(results)) + 1)
    else:
        few = len(styles) < len(results.task.classes)
        which = f"Each of the {len(styles)} commonest classes" if few else "Each class"
        caption = f"{which} against the rest, for the champion."
    caption += f" Nearer the top left is better; dashes are chance. The champion's AUC is {auc}."
    return Figure("roc", "ROC curves", caption, _roc_plot(results, styles))


def _precision_recall(results: Results, styles: Styles) -> Figure:
    mean = figure("pr_auc", results.summary.test["pr_auc"])
    caption = (
        "The more that a cut-off catches, the less often it is right. Nearer the top right is "
        f"better. The champion's average precision is {mean}."
    )
    plot = _precision_plot(results, styles)
    return Figure("precision_recall", "Precision against recall", caption, plot)


def _tuned(results: Results) -> list[Block]:
    figures = []
    for name, model in results.models.items():
        plain = [n for n in results.params.models if results.models[n].kind == model.kind]
        if model.winner is None or not plain:
            continue
        styles: Styles = {n: (results.model_colours[n], "dashed") for n in plain}
        styles[name] = (results.model_colours[name], "bold")
        for key, title, metric, plot in (
            ("roc", "ROC", "roc_auc", _roc_plot),
            ("precision_recall", "Precision and recall", "pr_auc", _precision_plot),
        ):
            after, before = (
                figure(metric, results.models[n].test[metric]) for n in (name, plain[0])
            )
            caption = f"The area is {after} for {name}, and {before} for {plain[0]}."
            figures.append(
                Figure(f"tuned_{key}_{name}", f"{title}: {name}", caption, plot(results, styles))
            )
    return [Gallery(figures)] if figures else []


def _histograms(
    results: Results, name: str, size: Size, mark: tuple[float, str] | None = None
) -> Plot:
    keys = {"other classes": colours.GREY, "this class": colours.BLUE}
    keys = results.class_colours if results.task.name == "binary" else keys
    table = results.series("probabilities", name)
    layers = [
        Trace([*table["from"], table["to"].iloc[-1]], shares, "steps", colour, label)
        for shares, (label, colour) in zip((table.others, table.events), keys.items(), strict=True)
    ]
    x, y = Scale("predicted probability", "percent"), Scale("share of the outcome", "percent")
    return Plot(layers, x, y, size, mark=mark)


def _histogram(results: Results) -> Figure:
    threshold = results.policy.threshold
    cut = None if results.policy.rule == "per_case" else (threshold, f"cut-off {chance(threshold)}")
    caption = "The less the two overlap, the better the champion parts them."
    if defined(recall := results.summary.test["recall"]):
        caught = (
            "are caught, rules included"
            if results.policy.knock_outs.rules
            else "lie above their cut-off"
        )
        caption += f" {percent(recall)} of the {results.nouns.events} {caught}."
    plot = _histograms(results, CHAMPION, "normal", cut)
    return Figure("probabilities", "Predicted probability, by outcome", caption, plot)


def calibration(results: Results) -> Figure:
    found = results.validated.calibration
    x = [band.predicted for band in found.curve]
    y, low, high = ends(band.observed for band in found.curve)
    scales = {
        "event": (
            Scale("predicted probability", "percent"),
            Scale(f"observed {results.nouns.event} rate", "percent"),
        ),
        "confidence": (
            Scale("probability of the named class", "percent"),
            Scale("share right", "percent"),
        ),
        "number": (Scale("mean prediction"), Scale(f"mean {results.words.target}")),
    }[found.of]
    slope = found.slope
    caption = "In bands of prediction, with a 95% band. On the dashes, predictions come true."
    if interval := span(slope.low, slope.high, lambda value: fixed(value, 2)):
        caption += f" The slope is {fixed(slope.value, 2)} ({interval}), where 1 is ideal."
    layer = Trace(x, y, "marked", colours.INK, results.champion, (low, high))
    return Figure("calibration", "Calibration", caption, Plot([layer], *scales, guide=(0, 0, 1)))


def _class_calibration(results: Results, styles: Styles) -> Figure:
    marked: Styles = {name: (colour, "marked") for name, (colour, _) in styles.items()}
    layers = _lines(results, "calibration", lambda one: (one.predicted, one.observed), marked)
    x, y = Scale("predicted probability", "percent"), Scale("observed share", "percent")
    caption = "Above the dashes, a class is commoner than the champion says; below, rarer."
    plot = Plot(layers, x, y, guide=(0, 0, 1))
    return Figure("calibration_by_class", "Calibration of each class", caption, plot)


# A regression's errors on the test rows. An error is observed less predicted.

_ERROR = Scale("error: observed less predicted")


def error_blocks(results: Results) -> list[Block]:
    fit, spread = _scatters(results)
    errors = [spread, _error_histogram(results), _quantiles(results), *_by_degree(results)]
    return [
        Gallery([fit, calibration(results)]),
        Appendix("The shape of the errors", [Gallery(errors)]),
    ]


def _scatters(results: Results) -> list[Figure]:
    rows, target = results.series("errors"), results.words.target
    observed = Scale(f"observed {target}")
    fit, errors = (
        [Trace(rows.observed, y, "points", colours.INK)] for y in (rows.predicted, rows.error)
    )
    return [
        Figure(
            "predicted_against_observed",
            "Predicted against observed",
            f"Each dot is one of {results.nouns.counted(len(rows.error), 'test')}. A perfect "
            "model would put "
            f"all on the dashes. R² is {figure('r2', results.summary.test['r2'])}.",
            Plot(fit, observed, Scale(results.words.prediction()), guide=(0, 0, 1)),
        ),
        Figure(
            "error_against_observed",
            "Error against observed",
            "A fan means that errors grow with the outcome. Some upward tilt is normal, since "
            "predictions vary less than outcomes do.",
            Plot(errors, observed, _ERROR, guide=(0, 0, 0)),
        ),
    ]


def _error_histogram(results: Results) -> Figure:
    table = results.series("error_histogram")
    layers = [Trace([*table["from"], table["to"].iloc[-1]], table.share, "steps", colours.INK)]
    plot = Plot(
        layers, _ERROR, Scale(f"share of {results.nouns.cases}", "percent"), mark=(0, "no error")
    )
    mean = amount(results.summary.test["mean_error"])
    caption = f"Errors should heap around zero. Their mean is {mean}."
    return Figure("error_histogram", "Errors", caption, plot)


def _quantiles(results: Results) -> Figure:
    table = results.series("error_quantiles")
    layers = [Trace(table.normal, table.error, "points", colours.INK)]
    x, y = Scale("quantile of a normal curve"), Scale("quantile of the errors")
    caption = (
        "Normal errors would follow the dashes. Ends that turn steeper than them mean that large "
        "errors are commoner than a normal curve allows."
    )
    return Figure(
        "error_quantiles", "QQ plot of the errors", caption, Plot(layers, x, y, guide=(0, 0, 1))
    )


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
