"""The Why section: which inputs matter, and how."""

from collections.abc import Sequence
from functools import partial

from scoreline.decision.number_text import (
    count,
    counted,
    fixed,
    joined,
    percent,
    places_for,
    sampled,
    span,
)
from scoreline.explain.explained import (
    GroupLoss,
    Importance,
    ImpurityShare,
    InputLoss,
    Loss,
    SampleSize,
)
from scoreline.report import colours
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Appendix, Block, Columns, Figure, Gallery, Heading, Table, Text
from scoreline.report.results import Results
from scoreline.report.sections import effect_curves, readable, single_cases, text_words
from scoreline.report.wording import only_drawn

_DRAWN, _PAIRS = 12, 40


def blocks(results: Results) -> list[Block]:
    importance, curves = results.explained.importance, effect_curves.effect_figures(results)
    figures = _importances(results, importance)
    found: list[Block] = [Text(_lead(results, importance)), Gallery(figures), *_details(results)]
    if curves:
        text = (
            f"The mean {results.words.prediction()} when one input is set to each value, and the "
            f"others stay as they are, over {_rows(results.explained.effects, 'training')}. The "
            "charts share a scale, so a curve that rises or falls further matters more."
        )
        found += [Heading("How each main input moves the prediction"), Text(text), Gallery(curves)]
    return [
        *found,
        *text_words.blocks(results),
        *single_cases.blocks(results),
        *readable.blocks(results),
    ]


def _rows(series: SampleSize, kind: str) -> str:
    return sampled(series.rows, series.of_rows, kind)


def _lead(results: Results, importance: Importance) -> str:
    name, inputs = importance.model, importance.inputs
    which = f"the champion, {name}" if importance.is_champion else f"{name}, not the champion"
    matter = sum(entry.matters for entry in importance.ranking)
    text = (
        f"This section explains {which}. An input matters if shuffling it makes "
        f"{importance.metric_label} measurably worse on {_rows(importance, 'test')}. "
        f"That is so for {matter or 'none'} of {counted(len(inputs), 'input')}."
    )
    if skipped := importance.not_measured:
        text += f" Another {count(skipped)} were not measured."
    return text


def _short(entry: InputLoss | GroupLoss) -> str:
    """An input's label; a group's first, with the number of others."""
    first, *others = entry.labels if isinstance(entry, GroupLoss) else [entry.label]
    return first + f" (+{len(others)})" * bool(others)


def _importance(results: Results, named: Sequence[tuple[str, Loss]]) -> Bars:
    importance, entries = results.explained.importance, [lost for _, lost in named[:_DRAWN]]
    colour = results.model_colours[importance.model]
    mean, low, high = zip(*((entry.mean, entry.low, entry.high) for entry in entries), strict=True)
    hues = [colour if entry.matters else colours.GREY for entry in entries]
    return Bars(
        [label for label, _ in named[:_DRAWN]],
        [Series(mean, hues, low, high, dots=True)],
        Scale(f"how much {importance.metric_label} worsens"),
        guide=0,
    )


def _importances(results: Results, importance: Importance) -> list[Figure]:
    if not (ranking := importance.ranking):
        return []
    caption = "Lines are 95% intervals. A grey input's loss could be chance."
    if any(isinstance(one, GroupLoss) for one in ranking[:_DRAWN]):
        caption += " (+2) marks an input shuffled with two others that would cover for it."
    caption += only_drawn(_DRAWN, len(ranking))
    chart = _importance(results, [(_short(one), one) for one in ranking])
    figures = [Figure("importance", "Importance of each input", caption, chart)]
    if tables := sorted(importance.tables.items(), key=lambda pair: pair[1].standing, reverse=True):
        matter = joined(name for name, lost in tables if lost.matters)
        caption = "All that is made from a table is shuffled as one. "
        caption += f"The model relies on {matter}." if matter else "No table measurably helps."
        chart = _importance(results, tables)
        figures.append(
            Figure("importance_by_table", "Importance of each related table", caption, chart)
        )
    return figures


def _impurity(results: Results, name: str, shares: list[ImpurityShare]) -> Figure:
    used = [entry for entry in shares if entry.share] or shares[:1]
    shares = used[:_DRAWN]
    values = [entry.share for entry in shares]
    chart = Bars(
        [entry.label for entry in shares],
        [Series(values, results.model_colours[name])],
        Scale("share of all splits' gain", "percent"),
        [percent(value) for value in values],
    )
    caption = "On training rows. This measure flatters inputs with many values."
    caption += only_drawn(_DRAWN, len(used))
    return Figure(f"impurity_{name}", f"Impurity importance in {name}", caption, chart)


def _details(results: Results) -> list[Block]:
    importance, pairs = results.explained.importance, results.explained.correlations
    found: list[Block] = []
    if importance.inputs:
        show = partial(fixed, places=places_for((one.mean for one in importance.inputs), 2, most=9))
        columns: Columns[InputLoss | GroupLoss] = {
            "Input, with any shuffled with it": lambda entry: entry.label,
            "Loss": lambda entry: show(entry.mean),
            "95% interval": lambda entry: span(entry.low, entry.high, show),
            "Matters": lambda entry: "yes" if entry.matters else "no",
        }
        table = Table.of("Importance of every input", importance.ranking, columns)
        found.append(Appendix(table.title, [table]))
    if trees := [_impurity(results, *one) for one in importance.impurity.items() if one[1]]:
        found.append(Appendix("Impurity importance in the tree models", [Gallery(trees)]))
    if pairs.pairs:
        rows = [
            [pair.first_label, pair.second_label, fixed(pair.value, 2), pair.measure]
            for pair in pairs.pairs[:_PAIRS]
        ]
        headings = ["Input", "Other input", "Strength", "Measure"]
        table = Table("The closest pairs", headings, rows, words=(0, 1, 3)).out_of(pairs.count)
        title = f"{counted(pairs.count, 'pair')} of inputs related above {pairs.limit}"
        found.append(Appendix(title, [table]))
    return found
