"""A regression's errors on the test rows. An error is observed less predicted."""

import numpy as np

from scoreline.analysis.number_text import amount, better, figure, metric_label
from scoreline.analysis.series_files import ErrorHistogram, ErrorQuantiles, Errors
from scoreline.report import colours
from scoreline.report.drawing.plots import Layer, Plot
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Figure, Gallery, Heading
from scoreline.report.results import Results
from scoreline.report.sections.curves import calibration
from scoreline.statistics.metrics import METRICS

_ERROR = Scale("error: observed less predicted")


def blocks(results: Results) -> list[Block]:
    figures = [*_scatters(results), _histogram(results), _quantiles(results), calibration(results)]
    return [Heading("The champion on the test rows"), Gallery([*figures, *_by_degree(results)])]


def _scatters(results: Results) -> list[Figure]:
    rows, target = results.series(Errors), results.words.target
    observed = Scale(f"observed {target}")
    fit, errors = (
        [Layer(rows.observed, y, "points", colours.INK)] for y in (rows.predicted, rows.error)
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


def _histogram(results: Results) -> Figure:
    table = results.series(ErrorHistogram)
    layers = [Layer(table.edges, table.share, "steps", colours.INK)]
    plot = Plot(
        layers, _ERROR, Scale(f"share of {results.nouns.cases}", "percent"), mark=(0, "no error")
    )
    mean = amount(results.summary.test["mean_error"])
    caption = f"Errors should heap around zero. Their mean is {mean}."
    return Figure("error_histogram", "Errors", caption, plot)


def _quantiles(results: Results) -> Figure:
    table = results.series(ErrorQuantiles)
    layers = [Layer(table.normal, table.error, "points", colours.INK)]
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
        Layer(x, train, "dashed", colours.SOFT, "training"),
        Layer(x, cv, "marked", colours.INK, "cross-validated"),
        Layer(x, test, "marked", colours.GREY, "test"),
    ]
    wide = np.nanmax(every) > 100 * np.nanmin(every) > 0
    y = Scale(f"{metric_label(metric)} ({better(metric)})", "log" if wide else "number")
    best = degrees[names[int(np.nanargmin(cv))]]
    caption = f"Cross-validated error is least at degree {best}. Training error flatters."
    plot = Plot(layers, Scale("degree", "whole"), y)
    return [Figure("error_by_degree", "Error by polynomial degree", caption, plot)]
