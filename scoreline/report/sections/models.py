"""The Models section: how the candidates compare, and how sure that is."""

from dataclasses import replace
from functools import partial

from scoreline.assessment.evidence import Contender
from scoreline.core.params import BLEND
from scoreline.decision.number_text import (
    Number,
    better,
    capital,
    count,
    defined,
    figure,
    joined,
    metric_label,
    percent,
    span,
)
from scoreline.report import colours
from scoreline.report.check_blocks import ends, estimate
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import (
    Anchor,
    Appendix,
    Block,
    Cell,
    Columns,
    Figure,
    Gallery,
    Table,
    Text,
)
from scoreline.report.results import Results
from scoreline.report.sections import curves, effect_curves, tuning
from scoreline.report.sections.choice import champion_sentence, contenders, life_sentences, members
from scoreline.report.wording import kind_of, meaning
from scoreline.statistics.metrics import merit, metric_names

_TONES = {"better": "watch", "worse": "quiet"}
_SHARES = ("accuracy", "precision", "recall")
# The measures that answer each task's question. The appendix has the rest.
_MAIN = {
    "binary": ("roc_auc", "gini", "precision", "recall", "cost"),
    "multiclass": ("accuracy", "f1"),
    "regression": ("mae", "median_error", "within_10_percent", "mean_error"),
}
_PARTS = {"train": "Training", "cv": "Cross-validated", "test": "Test"}


def blocks(results: Results) -> list[Block]:
    board = results.validated.leaderboard.models
    board = [entry for entry in board if entry.name in contenders(results)]
    shapes = effect_curves.shape_figures(results)
    metrics = metric_names(results.task, results.metric)
    main = [name for name in metrics if name in (results.metric, *_MAIN[results.task.name])]
    every = [_champion(results, metrics, "The champion in full")]
    return [
        Text(f"{champion_sentence(results)} {_rivals(board)}"),
        Anchor("leaderboard"),
        _leaderboard(results, board),
        *map(Text, life_sentences(results)),
        Anchor("champion"),
        _champion(results, main, "How good the champion is"),
        Appendix(
            "Every figure of every model",
            [*every, *(_all(results, board, part) for part in _PARTS)],
        ),
        Appendix(
            "The models side by side",
            [Gallery([_intervals(results, board), _train_against_test(results, board)])],
        ),
        *(curves.blocks if results.task.classifies else curves.error_blocks)(results),
        Appendix("What the smallest models learned", [Gallery(shapes)] if shapes else []),
        *tuning.blocks(results),
    ]


def _rivals(board: list[Contender]) -> str:
    verdicts = {e.name: e.against_champion.cv.verdict for e in board if e.against_champion}
    ahead = [name for name, verdict in verdicts.items() if verdict == "better"]
    level = [name for name, verdict in verdicts.items() if verdict not in ("better", "worse")]
    sentences = [f"Cross-validation finds {joined(ahead)} measurably better."] * bool(ahead)
    sentences += [f"Cross-validation cannot tell it from {joined(level)}."] * bool(level)
    return " ".join(sentences) or "Every other model is measurably worse there." * bool(verdicts)


def model_cell(results: Results, name: str, note: str = "") -> Cell:
    return Cell(name, note, colour=results.model_colours[name])


def _leaderboard(results: Results, board: list[Contender]) -> Table:
    metric = results.metric
    show = partial(figure, metric)

    def about(entry: Contender) -> Cell:
        name = entry.name
        note = members(results) if name == BLEND else kind_of(entry.kind).removeprefix("a ")
        if loss := results.models[name].loss:
            note += f", by {metric_label(f'{loss}_deviance')}"
        note += "; tuned, so its cross-validated figure is flattered" * entry.cv_is_optimistic
        if name in results.selected.summary.not_monotone:
            note += "; cannot keep columns.monotone"
        if details := results.details.get(name):
            note += "; cannot be the champion" * bool(details.barred)
            if details.may_be_flattered:
                note += "; may have learned from these rows"
        return model_cell(results, name, note)

    def verdict(part: str, entry: Contender) -> Cell:
        if entry.against_champion is None:
            return Cell("champion", tone="pass")
        found = entry.against_champion.cv if part == "cv" else entry.against_champion.test
        signed = partial(figure, metric, sign="+", finer=True)
        note = span(found.low, found.high, signed)
        return Cell(found.verdict, note, _TONES.get(found.verdict, "level"))

    columns: Columns[Contender] = {
        "Model": about,
        "Cross-validated": lambda entry: estimate(entry.cv, show),
        "Test": lambda entry: estimate(entry.test, show),
        "Against the champion, cross-validated": partial(verdict, "cv"),
        "Against the champion, on test": partial(verdict, "test"),
    }
    caption = (
        f"{capital(metric_label(metric))}, where {better(metric)}, with 95% intervals. A verdict "
        "pairs the two models row by row, so it can be firm where their intervals overlap."
    )
    marked = [place for place, entry in enumerate(board) if entry.is_champion]
    return replace(Table.of("Leaderboard", board, columns, caption, marked=marked), stacks=True)


def _intervals(results: Results, board: list[Contender]) -> Figure:
    # A baseline far behind would squeeze the contest into a corner.
    board = [e for e in board if e.kind != "baseline" or e.is_champion or len(board) < 3]
    names = [entry.name for entry in board]
    value, low, high = ends(entry.cv for entry in board)
    hues = [results.model_colours[name] for name in names]
    chart = Bars(
        names,
        [Series(value, hues, low, high, dots=True)],
        Scale(f"cross-validated {metric_label(results.metric)} ({better(results.metric)})"),
        [figure(results.metric, one) for one in value],
        guide=value[names.index(results.champion)],
        step=25,
    )
    caption = "Lines are 95% intervals, and the dashed line is the champion."
    return Figure("leaderboard", "How far apart the models are", caption, chart)


def _train_against_test(results: Results, board: list[Contender]) -> Figure:
    metric, names = results.metric, [entry.name for entry in board]
    train = [entry.train for entry in board]
    test = [entry.test.value for entry in board]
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


def _champion(results: Results, metrics: list[str], title: str) -> Table:
    headline = results.validated.leaderboard.headline

    def interval(metric: str) -> str:
        found = headline.get(metric)
        return span(found.low, found.high, partial(_shown, metric)) if found else ""

    columns: Columns[str] = {
        "Figure": lambda metric: Cell(
            _heading(results, metric), meaning(metric, results.task.name, results.nouns)
        ),
        "Cross-validated": lambda metric: _shown(metric, results.summary.cv[metric]),
        "Test": lambda metric: Cell(_shown(metric, results.summary.test[metric]), interval(metric)),
    }
    caption = f"With 95% intervals on the {count(results.data.rows.test)} test rows."
    return Table.of(title, metrics, columns, caption)


def _all(results: Results, board: list[Contender], part: str) -> Table:
    metrics = metric_names(results.task, results.metric)
    rows: list[list[Cell | str]] = [
        [
            model_cell(results, entry.name),
            *(
                _shown(metric, getattr(results.figures_of(entry.name), part)[metric])
                for metric in metrics
            ),
        ]
        for entry in board
    ]
    columns = ["Model", *(_heading(results, metric) for metric in metrics)]
    return Table(f"{_PARTS[part]} figures", columns, rows)
