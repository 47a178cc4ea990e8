"""The search for a fairer model: accuracy against the adverse-impact ratio."""

from functools import partial

from scoreline.analysis.fairer.alternatives import Alternative, Alternatives, Impact
from scoreline.analysis.number_text import DASH, capital, figure, fixed, joined, metric_label
from scoreline.report import colours
from scoreline.report.check_blocks import estimate
from scoreline.report.drawing.plots import Layer, Plot
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Cell, Columns, Figure, Gallery, Heading, Table, Text
from scoreline.report.results import Results
from scoreline.report.sections.life import refit_ratio
from scoreline.studies import paths


def blocks(results: Results) -> list[Block]:
    if results.params.select.require.adverse_impact is None:
        return []
    search = Alternatives.read(results.study / paths.ALTERNATIVES)
    return [
        Heading("A fairer alternative"),
        Text(_story(results, search)),
        Gallery([_figure(results, search)]),
        _table(results, search),
    ]


def _title(results: Results, one: Alternative) -> str:
    without = joined(map(results.words.label, one.without))
    return f"{one.model} without {without}" if one.without else one.model


def _story(results: Results, search: Alternatives) -> str:
    first, chosen, metric = search.tried[0], search.chosen, search.metric

    def standing(one: Alternative) -> str:
        quality = f"{metric_label(metric)} {figure(metric, one.quality.value)}"
        return (
            f"{quality} and a ratio of {fixed(one.impact.ratio.value)}" if one.impact else quality
        )

    text = f"Params require an impact ratio of {fixed(search.required, 2)} in cross-validation. "
    if chosen is first:
        text += f"The champion meets it as it is, with {standing(first)}."
    else:
        text += (
            f"The champion would have been {first.model}, with {standing(first)}. Of those that "
            f"meet it, {_title(results, chosen)} was chosen, with {standing(chosen)}."
        )
    if search.not_judged:
        labels = joined(map(results.words.label, search.not_judged))
        text += f" The groups of {labels} are too small to be judged."
    return (
        f"{text} The test rows, above, had no part in this choice. {refit_ratio(results)}".strip()
    )


def _figure(results: Results, search: Alternatives) -> Figure:
    layers: list[Layer] = []
    for one in search.tried:
        if one.impact is None or one.barred:
            continue
        colour, label = colours.GREY, "others"
        if one.is_chosen or one is search.tried[0]:
            colour = colours.BLUE if one.is_chosen else colours.RED
            label = _title(results, one)
        x, y = one.impact.ratio, one.quality
        cross = [
            Layer([x.low, x.high], [y.value] * 2, "line", colour),
            Layer([x.value] * 2, [y.low, y.high], "line", colour),
            Layer([x.value], [y.value], "marked", colour, label),
        ]
        # What is drawn last lies on top.
        layers = [*cross, *layers] if colour == colours.GREY else [*layers, *cross]
    scales = Scale("lowest impact ratio"), Scale(metric_label(search.metric))
    plot = Plot(layers, *scales, mark=(search.required, f"required: {fixed(search.required, 2)}"))
    caption = "Each cross is one model in cross-validation, with its 95% intervals."
    return Figure("fairer", "Accuracy against the impact ratio", caption, plot)


def _table(results: Results, search: Alternatives) -> Table:
    show = partial(figure, search.metric)

    def worst(impact: Impact | None) -> Cell:
        if impact is None:
            return Cell(DASH)
        group = f"{results.words.label(impact.column)}: {impact.group}"
        return Cell(group, f"against {impact.against}")

    def verdict(one: Alternative) -> Cell:
        return Cell("yes" if one.meets else "no", one.barred or "")

    columns: Columns[Alternative] = {
        "Model": lambda one: _title(results, one),
        capital(metric_label(search.metric)): lambda one: estimate(one.quality, show),
        "Change from the first": lambda one: estimate(one.change, show),
        "Verdict": lambda one: one.change.verdict if one.change else DASH,
        "Lowest ratio": lambda one: estimate(one.impact.ratio if one.impact else None, fixed),
        "For": lambda one: worst(one.impact),
        "Meets it": verdict,
    }
    caption = "In cross-validation, under the study's own policy. The chosen model is shaded."
    marked = [place for place, one in enumerate(search.tried) if one.is_chosen]
    return Table.of("Every model tried", search.tried, columns, caption, (0, 3, 5, 6), marked)
