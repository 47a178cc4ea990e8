"""The Models section: how the candidates compare, how sure that is, and how each was tuned."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from scoreline.assessment.rivals import Contender
from scoreline.core.params import BLEND
from scoreline.decision.number_text import (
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
from scoreline.report.check_blocks import estimate
from scoreline.report.findings import champion_sentence, life_sentences, members
from scoreline.report.page import Appendix, Block, Cell, Columns, Figure, Gallery, Table
from scoreline.report.results import Results
from scoreline.report.sections import curves
from scoreline.report.sheet import Scale, Size, Style
from scoreline.report.wording import kind_of, meaning
from scoreline.statistics.metrics import METRICS, merit, metric_names
from scoreline.training.candidates import LearningCurve, Trial, Tuning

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
    return [
        champion_sentence(results),
        leaderboard(results).at("leaderboard"),
        *life_sentences(results),
        champion_table(results, main, "How good the champion is").at("champion"),
        Appendix("Every figure of every model", every),
        Appendix("Training against test", [Gallery([_train_against_test(results)])]),
        *curves.blocks(results),
        *training_blocks(results),
    ]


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


def _train_against_test(results: Results) -> Figure:
    metric, names = results.metric, [entry.name for entry in results.board]
    train, test = [e.train for e in results.board], [e.test.value for e in results.board]
    hues = [results.model_colours[name] for name in names]
    chart = Bars(
        names,
        [Series(train, [f"{hue}59" for hue in hues]), Series(test, hues)],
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
            searches.append(_tuning(name, details.search, results.model_colours[name]))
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


def _levels(values: list[Any]) -> pd.Categorical:
    """Each trial's value of a hyperparameter. Numbers are in order, and in bands if many."""
    if not _are_numbers(values):
        return pd.Categorical(list(map(_text, values)), list(dict.fromkeys(map(_text, values))))
    names = list(dict.fromkeys(map(_text, sorted(values))))
    bands = np.array_split(names, _BANDS if len(names) > _MOST_LEVELS else len(names))
    band_of = {n: " to ".join(dict.fromkeys([own[0], own[-1]])) for own in bands for n in own}
    labels = list(dict.fromkeys(band_of.values()))
    return pd.Categorical([band_of[_text(value)] for value in values], labels)


def _tuning(name: str, search: Tuning, colour: str) -> Appendix:
    """The trials by each hyperparameter, from the one that matters most, and by the first two."""
    metric, label = search.metric, metric_label(search.metric)
    trials = [trial for trial in search.trials if defined(trial.mean.get(metric))]
    scores = pd.Series([trial.mean[metric] for trial in trials])
    keys = dict.fromkeys(key for trial in trials for key in trial.params)
    tried = {key: [trial.params.get(key, "default") for trial in trials] for key in keys}
    levels = {key: _levels(values) for key, values in tried.items()}
    best = "max" if METRICS[metric].direction > 0 else "min"
    bests = {key: scores.groupby(own, observed=True).agg(best) for key, own in levels.items()}
    varied = sorted((key for key in keys if len(bests[key]) > 1), key=lambda k: -np.ptp(bests[k]))
    figures = []
    for number, key in enumerate(varied[:5], 1):
        x, scale = _trial_axis(key, tried[key])
        layers, caption = [Trace(x, scores, "points", colour)], "Each dot is a trial."
        if len(line := scores.groupby(x).agg(best)) <= 2 * _MOST_LEVELS:
            layers.append(Trace(line.index, line, "marked", colour))
            caption += " The line joins the best at each value."
        plot = Plot(layers, scale, Scale(f"cross-validated {label}"), "small")
        figures.append(Figure(f"tuning_{name}_{number}", f"By {key}", caption, plot))
    if len(varied) > 1:
        pairs = scores.groupby([pd.Series(levels[k], name=k) for k in varied[:2]], observed=False)
        figures.append(_by_two(name, metric, pairs.agg(best).unstack()))
    winner = joined(f"{key} = {_text(value)}" for key, value in search.winner.items())
    text = f"{_METHODS[search.method]} of {counted(len(search.trials), 'trial')} chose {winner}."
    if short := len(search.trials) - len(trials):
        text += f" {counted(short, 'trial')} ended early with no figure."
    table = _best_trials(name, metric, trials, list(keys))
    return Appendix(f"Tuning {name}", [text, Gallery(figures), table])


def _best_trials(name: str, metric: str, trials: list[Trial], keys: list[str]) -> Table:
    show = partial(figure, metric, finer=True)
    trials = sorted(trials, key=lambda trial: -merit(metric, trial.mean[metric]))
    rows = [
        [_text(trial.params.get(key, "default")) for key in keys]
        + [show(trial.mean[metric]), show(trial.std[metric])]
        for trial in trials[:_LISTED]
    ]
    columns = [*keys, capital(metric_label(metric)), "Spread over folds"]
    table = Table(f"The best trials of {name}", columns, rows, words=(), marked=[0])
    return table.out_of(len(trials))


def _trial_axis(key: str, values: list[Any]) -> tuple[np.ndarray, Scale]:
    if not _are_numbers(values):
        names = list((levels := _levels(values)).categories)
        return levels.codes, Scale(key, limits=(-0.5, len(names) - 0.5), levels=names)
    x = np.array(values, float)
    style: Style = "number" if (x % 1).any() else "whole"
    return x, Scale(key, "log" if x.max() > 50 * x.min() > 0 else style)


def _by_two(name: str, metric: str, best: pd.DataFrame) -> Figure:
    first, second, merits = best.index.name, best.columns.name, METRICS[metric].direction * best
    lead = merits.to_numpy() - np.nanmin(merits)
    texts = [[figure(metric, value, finer=True) for value in row] for row in best.to_numpy()]
    size: Size = "small" if best.shape[1] <= 3 else "normal" if best.shape[1] <= 6 else "wide"
    caption = f"The best {metric_label(metric)} of each pair. Darker is better."
    shades = lead / (np.nanmax(lead) or 1)
    chart = Heat(shades, list(best.index), list(best), texts, first, second, size=size)
    return Figure(f"tuning_{name}_pairs", f"By {first} and {second}", caption, chart)
