"""How models were trained: a network's learning curve, and each search's trials."""

from itertools import product
from typing import Any

import numpy as np

from scoreline.decision.number_text import (
    DASH,
    capital,
    count,
    counted,
    defined,
    figure,
    joined,
    metric_label,
)
from scoreline.report.drawing.grids import Heat
from scoreline.report.drawing.plots import Plot, Trace
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Appendix, Block, Figure, Gallery, Table, Text
from scoreline.report.results import Results
from scoreline.statistics.metrics import METRICS
from scoreline.training.candidates import LearningCurve, Tuning

_MOST_LEVELS, _BANDS, _LISTED = 8, 5, 25
_METHODS = {"grid": "A grid", "random": "A random search", "tpe": "A guided search (TPE)"}


def blocks(results: Results) -> list[Block]:
    found: list[Block] = []
    curves = [
        _learning(results, name, details.learning_curve)
        for name, details in results.details.items()
        if details.learning_curve
    ]
    if curves:
        found.append(
            Appendix(
                f"How the {'networks' if curves[1:] else 'network'} learned", [Gallery(curves)]
            )
        )
    for name, details in results.details.items():
        if details.search:
            search = _Search(name, details.search, results.model_colours[name])
            found.append(Appendix(f"Tuning {name}", search.blocks()))
    return found


def _learning(results: Results, name: str, curve: LearningCurve) -> Figure:
    details, colour = results.details[name], results.model_colours[name]
    epochs = np.arange(1, len(curve.loss) + 1)
    layers = [Trace(epochs, curve.loss, "dashed", colour, "rows it learns from")]
    layers_of = joined(map(str, details.layers or []), 12)
    caption = f"Layers of {layers_of} units hold {count(details.weight_count)} weights."
    mark = None
    if curve.holdout_loss:
        layers.append(Trace(epochs, curve.holdout_loss, "bold", colour, "rows held out"))
        caption += " Once the held-out loss stops falling, more epochs only fit noise."
    if best := curve.best_epoch:
        mark = (best, f"kept: epoch {best}")
    plot = Plot(layers, Scale("epoch", "whole"), Scale("loss"), mark=mark)
    return Figure(f"learning_{name}", f"Learning curve of {name}", caption, plot)


def _text(value: Any) -> str:
    return "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _levels(values: list[Any]) -> tuple[list[str], np.ndarray]:
    """A hyperparameter's values in order, in bands if they are many, and each trial's place."""
    numeric = _are_numbers(values)
    texts = [_text(value) for value in values]
    names = list(dict.fromkeys(map(_text, sorted(values)) if numeric else texts))
    places = np.array([names.index(text) for text in texts])
    if not numeric or len(names) <= _MOST_LEVELS:
        return names, places
    bands = np.array_split(names, _BANDS)
    band_of = np.repeat(np.arange(_BANDS), [len(band) for band in bands])
    return [" to ".join(dict.fromkeys([band[0], band[-1]])) for band in bands], band_of[places]


class _Search:
    def __init__(self, name: str, search: Tuning, colour: str) -> None:
        self.name, self.search, self.colour, self.metric = name, search, colour, search.metric
        self.trials = [t for t in search.trials if defined(t.mean.get(self.metric))]
        self.scores = np.array([trial.mean[self.metric] for trial in self.trials])
        self.keys = list(dict.fromkeys(key for trial in self.trials for key in trial.params))
        self.direction = METRICS[self.metric].direction

    def values(self, key: str) -> list[Any]:
        return [trial.params.get(key, "default") for trial in self.trials]

    def best(self, mask: np.ndarray) -> float:
        scores = self.scores[mask]
        return self.direction * (self.direction * scores).max() if len(scores) else np.nan

    def bests(self, key: str) -> np.ndarray:
        names, places = _levels(self.values(key))
        return np.array([self.best(places == place) for place in range(len(names))])

    def blocks(self) -> list[Block]:
        varied = [key for key in self.keys if len(self.bests(key)) > 1]
        varied.sort(key=lambda key: -np.ptp(self.bests(key)))
        figures = [self._by_one(key, number) for number, key in enumerate(varied[:5], 1)]
        figures += [self._by_two(*varied[:2])] if len(varied) > 1 else []
        winner = joined(f"{key} = {_text(value)}" for key, value in self.search.winner.items())
        tried, short = len(self.search.trials), len(self.search.trials) - len(self.trials)
        text = f"{_METHODS[self.search.method]} of {counted(tried, 'trial')} chose {winner}."
        text += f" {counted(short, 'trial')} ended early with no figure." * bool(short)
        table = self._table()
        return [
            Text(text),
            Gallery(figures),
            table,
        ]

    def _by_one(self, key: str, number: int) -> Figure:
        values = self.values(key)
        if _are_numbers(values):
            x = np.array(values, float)
            scale = Scale(
                key, "log" if x.max() > 50 * x.min() > 0 else "number" if (x % 1).any() else "whole"
            )
        else:
            names, x = _levels(values)
            scale = Scale(key, limits=(-0.5, len(names) - 0.5), levels=names)
        layers = [Trace(x, self.scores, "points", self.colour)]
        caption = "Each dot is a trial."
        if len(distinct := np.unique(x)) <= 2 * _MOST_LEVELS:
            layers.append(
                Trace(distinct, [self.best(x == one) for one in distinct], "marked", self.colour)
            )
            caption += " The line joins the best at each value."
        plot = Plot(layers, scale, Scale(f"cross-validated {metric_label(self.metric)}"), "small")
        return Figure(f"tuning_{self.name}_{number}", f"By {key}", caption, plot)

    def _by_two(self, first: str, second: str) -> Figure:
        (rows, down), (columns, across) = _levels(self.values(first)), _levels(self.values(second))
        cells = product(range(len(rows)), range(len(columns)))
        best = np.reshape(
            [self.best((down == a) & (across == b)) for a, b in cells], (len(rows), -1)
        )
        merit = self.direction * best
        shades = (merit - np.nanmin(merit)) / (np.nanmax(merit) - np.nanmin(merit) or 1)
        texts = [[figure(self.metric, value, finer=True) for value in row] for row in best]
        size: Any = "small" if len(columns) <= 3 else "normal" if len(columns) <= 6 else "wide"
        caption = f"The best {metric_label(self.metric)} of each pair. Darker is better."
        chart = Heat(shades, rows, columns, texts, first, second, size=size)
        return Figure(f"tuning_{self.name}_pairs", f"By {first} and {second}", caption, chart)

    def _table(self) -> Table:
        order = np.argsort(-self.direction * self.scores, kind="stable")[:_LISTED]
        rows = [
            [
                *(_text(trial.params.get(key, DASH)) for key in self.keys),
                *(
                    figure(self.metric, of[self.metric], finer=True)
                    for of in (trial.mean, trial.std)
                ),
            ]
            for trial in (self.trials[place] for place in order)
        ]
        columns = [*self.keys, capital(metric_label(self.metric)), "Spread over folds"]
        table = Table(f"The best trials of {self.name}", columns, rows, words=(), marked=[0])
        return table.out_of(len(self.trials))
