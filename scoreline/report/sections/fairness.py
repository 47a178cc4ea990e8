"""The Fairness section: the test rows, group by group."""

from collections.abc import Callable
from functools import partial

from scoreline.assessment.evidence import Audited, Group
from scoreline.assessment.fairer_search import Alternative, Alternatives, Impact
from scoreline.decision.number_text import (
    DASH,
    capital,
    column_like,
    count,
    defined,
    figure,
    fixed,
    joined,
    metric_label,
    percent,
)
from scoreline.report import colours
from scoreline.report.check_blocks import ends, estimate
from scoreline.report.check_words import with_concerns
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.plots import Plot, Trace
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import (
    Anchor,
    Appendix,
    Block,
    Cell,
    Columns,
    Figure,
    Gallery,
    Heading,
    Table,
    Text,
)
from scoreline.report.results import Results
from scoreline.report.sections.choice import refit_ratio
from scoreline.report.sections.validation import observed_name
from scoreline.studies import paths

# The search for a fairer model: accuracy against the adverse-impact ratio.


def search_blocks(results: Results) -> list[Block]:
    if results.params.select.require.adverse_impact is None:
        return []
    search = Alternatives.read(results.study / paths.ALTERNATIVES)
    return [
        Heading("A fairer alternative"),
        Text(_story(results, search)),
        Gallery([_search_figure(results, search)]),
        _search_table(results, search),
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


def _search_figure(results: Results, search: Alternatives) -> Figure:
    layers: list[Trace] = []
    for one in search.tried:
        if one.impact is None or one.barred:
            continue
        colour, label = colours.GREY, "others"
        if one.is_chosen or one is search.tried[0]:
            colour = colours.BLUE if one.is_chosen else colours.RED
            label = _title(results, one)
        x, y = one.impact.ratio, one.quality
        cross = [
            Trace([x.low, x.high], [y.value] * 2, "line", colour),
            Trace([x.value] * 2, [y.low, y.high], "line", colour),
            Trace([x.value], [y.value], "marked", colour, label),
        ]
        # What is drawn last lies on top.
        layers = [*cross, *layers] if colour == colours.GREY else [*layers, *cross]
    scales = Scale("lowest impact ratio"), Scale(metric_label(search.metric))
    plot = Plot(layers, *scales, mark=(search.required, f"required: {fixed(search.required, 2)}"))
    caption = "Each cross is one model in cross-validation, with its 95% intervals."
    return Figure("fairer", "Accuracy against the impact ratio", caption, plot)


def _search_table(results: Results, search: Alternatives) -> Table:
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


# The Fairness section: the test rows, group by group.


def blocks(results: Results) -> list[Block]:
    fairness = results.validated.fairness
    if not fairness.columns:
        return [
            Text("No group was audited. Name columns in columns.protected or columns.segments.")
        ]
    text = "The test rows by group, with 95% intervals."
    protected = [column.label for column in fairness.columns if column.role == "protected"]
    if protected:
        text += f" The model never sees {joined(protected)}, but other inputs can act as proxies."
    if results.task.name == "binary":
        text += (
            f" The favourable decision is to be {results.words.favoured}. A group's impact ratio "
            "is its share of that decision over the best-treated group's, and should reach "
            f"{fixed(fairness.adverse_impact_limit, 2)}."
        )
    text += f" Groups of under {count(fairness.smallest_group)} rows are not judged or quoted."
    figures = [_figure(results, one, number) for number, one in enumerate(fairness.columns, 1)]
    return [
        Text(text),
        Gallery([one for one in figures if one]),
        *(block for column in fairness.columns for block in _table(results, column)),
        *search_blocks(results),
    ]


def _figure(results: Results, column: Audited, number: int) -> Figure | None:
    fairness, binary = results.validated.fairness, results.task.name == "binary"
    shown = {g.label: g.approval or g.quality for g in column.groups if not g.too_small}
    shown = {label: found for label, found in shown.items() if defined(found.value)}
    if len(shown) < 2:
        return None
    labels, (value, low, high) = list(shown), ends(shown.values())
    show: Callable = percent if binary else partial(figure, fairness.metric)
    what = f"share {results.words.favoured}" if binary else fairness.metric_label
    least, most = (labels[value.index(pick(value))] for pick in (min, max))
    caption = f"From {show(min(value))} for “{least}” to {show(max(value))} for “{most}”."
    limit = fairness.adverse_impact_limit
    chart = Bars(
        labels,
        [Series(value, colours.INK, low, high, dots=True)],
        Scale(what, "percent" if binary else "number"),
        [show(one) for one in value],
        guide=limit * max(value) if binary else None,
    )
    caption += f" The dashes mark {fixed(limit, 2)} of the highest." * binary
    return Figure(f"fairness_{number}", f"{capital(what)}, by {column.label}", caption, chart)


def _table(results: Results, column: Audited) -> list[Block]:
    fairness = results.validated.fairness
    show = column_like((group.predicted for group in column.groups), results.task.classifies)
    columns: Columns[Group] = {
        "Group": lambda group: Cell(group.label, "too small to judge" * group.too_small),
        capital(results.nouns.cases): lambda group: count(group.rows),
    }
    if results.task.name == "binary":
        columns |= {
            capital(results.words.favoured): lambda group: estimate(group.approval, percent),
            "Impact ratio": lambda group: estimate(group.adverse_impact, lambda v: fixed(v, 2)),
            "False alarm rate": lambda group: estimate(group.false_positive_rate, percent),
            "Miss rate": lambda group: estimate(group.false_negative_rate, percent),
        }
    columns |= {
        "Predicted": lambda group: show(group.predicted),
        capital(observed_name(results)): lambda group: estimate(group.observed, show),
        capital(fairness.metric_label): lambda group: estimate(
            group.quality, partial(figure, fairness.metric)
        ),
    }
    proxies = joined(f"{one.label} ({fixed(one.strength, 2)})" for one in column.proxies)
    caption = "A protected column." if column.role == "protected" else "A segment."
    caption += f" The inputs that tell most about it, from 0 to 1: {proxies}." * bool(proxies)
    groups = sorted(column.groups, key=lambda group: group.too_small)
    table, place = Table.of(f"By {column.label}", groups, columns, caption), f"by-{column.name}"
    labels = [group.label for group in groups]
    marked = with_concerns(table, labels, results.checks, place)
    if marked is table:
        return [Appendix(f"The groups of {column.label}", [Anchor(place), table])]
    return [Anchor(place), marked.concerns_first()]
