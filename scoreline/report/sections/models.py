"""The Models section: how the candidates compare, how sure that is, and how each was tuned."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from scoreline.assessment.evidence import Contender
from scoreline.core.params import BLEND
from scoreline.decision.number_text import (
    DASH,
    Number,
    better,
    capital,
    count,
    counted,
    defined,
    figure,
    joined,
    metric_label,
    percent,
    span,
)
from scoreline.report import colours
from scoreline.report.charts import Bars, Heat, Plot, Series, Trace
from scoreline.report.check_blocks import ends, estimate
from scoreline.report.findings import champion_sentence, life_sentences, members
from scoreline.report.page import Appendix, Block, Cell, Columns, Figure, Gallery, Table
from scoreline.report.results import Results
from scoreline.report.sections import curves
from scoreline.report.sheet import Scale, Size, Style
from scoreline.report.wording import kind_of, meaning
from scoreline.statistics.metrics import METRICS, merit, metric_names
from scoreline.training.candidates import LearningCurve, Tuning

_TONES = {"better": "watch", "worse": "quiet"}
_SHARES = ("accuracy", "precision", "recall")
# The measures that answer each task's question. The appendix has the rest.
_MAIN = {
    "binary": ("roc_auc", "gini", "precision", "recall", "cost"),
    "multiclass": ("accuracy", "f1"),
    "regression": ("mae", "median_error", "within_10_percent", "mean_error"),
}
_PARTS = {"train": "Training", "cv": "Cross-validated", "test": "Test"}

_MOST_LEVELS, _BANDS, _LISTED = 8, 5, 25
_METHODS = {"grid": "A grid", "random": "A random search", "tpe": "A guided search (TPE)"}


def blocks(results: Results) -> list[Block]:
    metrics = metric_names(results.task, results.metric)
    main = [name for name in metrics if name in (results.metric, *_MAIN[results.task.name])]
    every = [champion_table(results, metrics, "The champion in full")]
    every += [_every_model(results, metrics, part) for part in _PARTS]
    side_by_side = Gallery([_intervals(results), _train_against_test(results)])
    return [
        f"{champion_sentence(results)} {_rivals(results.board)}",
        leaderboard(results).at("leaderboard"),
        *life_sentences(results),
        champion_table(results, main, "How good the champion is").at("champion"),
        Appendix("Every figure of every model", every),
        Appendix("The models side by side", [side_by_side]),
        *curves.blocks(results),
        *training_blocks(results),
    ]


def _rivals(board: list[Contender]) -> str:
    verdicts = {e.name: e.against_champion.cv.verdict for e in board if e.against_champion}
    ahead = [name for name, verdict in verdicts.items() if verdict == "better"]
    level = [name for name, verdict in verdicts.items() if verdict not in ("better", "worse")]
    text = f"Cross-validation finds {joined(ahead)} measurably better. " if ahead else ""
    text += f"Cross-validation cannot tell it from {joined(level)}." if level else ""
    return text or ("Every other model is measurably worse there." if verdicts else "")


def model_cell(results: Results, name: str, note: str = "") -> Cell:
    return Cell(name, note, colour=results.model_colours[name])


def _about(results: Results, entry: Contender) -> str:
    """What kind a model is, and what a reader of its figures should know."""
    name, details = entry.name, results.details.get(entry.name)
    kind = members(results) if name == BLEND else kind_of(entry.kind).removeprefix("a ")
    if loss := results.models[name].loss:
        kind += f", by {metric_label(f'{loss}_deviance')}"
    caveats = {
        "tuned, so its cross-validated figure is flattered": entry.cv_is_optimistic,
        "cannot keep columns.monotone": name in results.selected.summary.not_monotone,
        "cannot be the champion": details and details.barred,
        "may have learned from these rows": details and details.may_be_flattered,
    }
    return "; ".join([kind, *(caveat for caveat, holds in caveats.items() if holds)])


def leaderboard(results: Results) -> Table:
    metric = results.metric
    show, signed = partial(figure, metric), partial(figure, metric, sign="+", finer=True)

    def verdict(part: str, entry: Contender) -> Cell:
        if entry.against_champion is None:
            return Cell("champion", tone="pass")
        gap = getattr(entry.against_champion, part)
        return Cell(gap.verdict, span(gap.low, gap.high, signed), _TONES.get(gap.verdict, "level"))

    columns: Columns[Contender] = {
        "Model": lambda entry: model_cell(results, entry.name, _about(results, entry)),
        "Cross-validated": lambda entry: estimate(entry.cv, show),
        "Test": lambda entry: estimate(entry.test, show),
        "Against the champion, cross-validated": partial(verdict, "cv"),
        "Against the champion, on test": partial(verdict, "test"),
    }
    caption = (
        f"{capital(metric_label(metric))}, where {better(metric)}, with 95% intervals. A verdict "
        "pairs the two models row by row, so it can be firm where their intervals overlap."
    )
    board, extra = results.board, {"Kind": partial(_about, results)}
    table = Table.of("Leaderboard", board, columns, caption, (0,), lambda e: e.is_champion, extra)
    return replace(table, stacks=True)


def _intervals(results: Results) -> Figure:
    metric, every = results.metric, results.board
    # A baseline far behind would squeeze the contest into a corner.
    board = [e for e in every if e.kind != "baseline" or e.is_champion or len(every) < 3]
    names, (values, low, high) = [entry.name for entry in board], ends(e.cv for e in board)
    series = Series(values, [results.model_colours[name] for name in names], low, high, dots=True)
    x = Scale(f"cross-validated {metric_label(metric)} ({better(metric)})")
    notes = [figure(metric, value) for value in values]
    chart = Bars(names, [series], x, notes, guide=values[names.index(results.champion)], step=25)
    caption = "Lines are 95% intervals, and the dashed line is the champion."
    return Figure("leaderboard", "How far apart the models are", caption, chart)


def _train_against_test(results: Results) -> Figure:
    metric, names = results.metric, [entry.name for entry in results.board]
    train, test = [e.train for e in results.board], [e.test.value for e in results.board]
    hues = [results.model_colours[name] for name in names]
    chart = Bars(
        names,
        [Series(train, hues, opacity=0.35), Series(test, hues)],
        Scale(f"{metric_label(metric)} ({better(metric)})"),
        [f"{figure(metric, a)} → {figure(metric, b)}" for a, b in zip(train, test, strict=True)],
        {"pale: training rows": f"{colours.SOFT}59", "solid: test rows": colours.SOFT},
    )
    pairs = zip(names, train, test, strict=True)
    gaps = {name: merit(metric, a - b) for name, a, b in pairs if defined(a - b)}
    caption = "A model that does much better on its training rows has learned some noise."
    if len(gaps) > 1 and max(gaps.values()) > 0:
        caption += f" The gap is widest for {max(gaps, key=lambda name: gaps[name])}."
    return Figure("train_against_test", "Training against test", caption, chart)


def _heading(results: Results, metric: str) -> str:
    return f"Cost per {results.nouns.case}" if metric == "cost" else capital(metric_label(metric))


def _shown(metric: str, value: Number) -> str:
    """Shares are percentages, as in the summary and the tables of decisions."""
    return percent(value) if metric in _SHARES else figure(metric, value)


def champion_table(results: Results, metrics: list[str], title: str) -> Table:
    summary, headline = results.summary, results.validated.leaderboard.headline

    def about(metric: str) -> Cell:
        return Cell(_heading(results, metric), meaning(metric, results.task.name, results.nouns))

    def tested(metric: str) -> Cell:
        interval = (headline[metric].low, headline[metric].high) if metric in headline else ()
        return Cell.of(summary.test[metric], partial(_shown, metric), *interval)

    columns: Columns[str] = {
        "Measure": about,
        "Cross-validated": lambda metric: Cell.of(summary.cv[metric], partial(_shown, metric)),
        "Test": tested,
    }
    caption = f"With 95% intervals on the {count(results.data.rows.test)} test rows."
    return Table.of(title, metrics, columns, caption)


def _every_model(results: Results, metrics: list[str], part: str) -> Table:
    figures = {entry.name: getattr(results.figures_of(entry.name), part) for entry in results.board}
    rows: list[list[Cell | str]] = [
        [model_cell(results, name), *(_shown(metric, own[metric]) for metric in metrics)]
        for name, own in figures.items()
    ]
    columns = ["Model", *(_heading(results, metric) for metric in metrics)]
    return Table(f"{_PARTS[part]} figures", columns, rows)


def training_blocks(results: Results) -> list[Appendix]:
    """Each network's learning curve, and each search's trials."""
    learned, searches = [], []
    for name, details in results.details.items():
        if details.learning_curve:
            learned.append(_learning(results, name, details.learning_curve))
        if details.search:
            search = _Search(name, details.search, results.model_colours[name])
            searches.append(Appendix(f"Tuning {name}", search.blocks()))
    title = f"How the {'networks' if learned[1:] else 'network'} learned"
    return [Appendix(title, [Gallery(learned)]), *searches]


def _learning(results: Results, name: str, curve: LearningCurve) -> Figure:
    details, colour = results.details[name], results.model_colours[name]
    epochs = np.arange(1, len(curve.loss) + 1)
    layers = [Trace(epochs, curve.loss, "dashed", colour, "rows it learns from")]
    layers_of = joined(map(str, details.layers or []), 12)
    caption = f"Layers of {layers_of} units hold {count(details.weight_count)} weights."
    if curve.holdout_loss:
        layers.append(Trace(epochs, curve.holdout_loss, "bold", colour, "rows held out"))
        caption += " Once the held-out loss stops falling, more epochs only fit noise."
    mark = (curve.best_epoch, f"kept: epoch {curve.best_epoch}") if curve.best_epoch else None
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
        text += f" {counted(short, 'trial')} ended early with no figure." if short else ""
        return [text, Gallery(figures), self._table()]

    def _by_one(self, key: str, number: int) -> Figure:
        values = self.values(key)
        if _are_numbers(values):
            x = np.array(values, float)
            style: Style = "number" if (x % 1).any() else "whole"
            scale = Scale(key, "log" if x.max() > 50 * x.min() > 0 else style)
        else:
            names, x = _levels(values)
            scale = Scale(key, limits=(-0.5, len(names) - 0.5), levels=names)
        layers = [Trace(x, self.scores, "points", self.colour)]
        caption = "Each dot is a trial."
        if len(distinct := np.unique(x)) <= 2 * _MOST_LEVELS:
            bests = [self.best(x == one) for one in distinct]
            layers.append(Trace(distinct, bests, "marked", self.colour))
            caption += " The line joins the best at each value."
        plot = Plot(layers, scale, Scale(f"cross-validated {metric_label(self.metric)}"), "small")
        return Figure(f"tuning_{self.name}_{number}", f"By {key}", caption, plot)

    def _by_two(self, first: str, second: str) -> Figure:
        (rows, down), (columns, across) = _levels(self.values(first)), _levels(self.values(second))
        best = np.empty((len(rows), len(columns)))
        for row, column in np.ndindex(best.shape):
            best[row, column] = self.best((down == row) & (across == column))
        lead = self.direction * best - np.nanmin(self.direction * best)
        shades = lead / (np.nanmax(lead) or 1)
        texts = [[figure(self.metric, value, finer=True) for value in row] for row in best]
        size: Size = "small" if len(columns) <= 3 else "normal" if len(columns) <= 6 else "wide"
        caption = f"The best {metric_label(self.metric)} of each pair. Darker is better."
        chart = Heat(shades, rows, columns, texts, first, second, size=size)
        return Figure(f"tuning_{self.name}_pairs", f"By {first} and {second}", caption, chart)

    def _table(self) -> Table:
        rows, show = [], partial(figure, self.metric, finer=True)
        for place in np.argsort(-self.direction * self.scores, kind="stable")[:_LISTED]:
            trial = self.trials[place]
            tried = [_text(trial.params.get(key, DASH)) for key in self.keys]
            rows.append([*tried, show(trial.mean[self.metric]), show(trial.std[self.metric])])
        columns = [*self.keys, capital(metric_label(self.metric)), "Spread over folds"]
        table = Table(f"The best trials of {self.name}", columns, rows, words=(), marked=[0])
        return table.out_of(len(self.trials))
