"""The Fairness section: the test rows, group by group."""

from collections.abc import Callable
from functools import partial

from scoreline.analysis.number_text import (
    capital,
    column_like,
    count,
    defined,
    figure,
    fixed,
    joined,
    percent,
)
from scoreline.analysis.validation.evidence import Audited, Group
from scoreline.report import colours
from scoreline.report.check_blocks import ends, estimate
from scoreline.report.check_words import with_concerns
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Anchor, Block, Cell, Columns, Figure, Gallery, Table, Text
from scoreline.report.results import Results
from scoreline.report.sections import fairer_models
from scoreline.report.sections.validation import observed_name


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
        *fairer_models.blocks(results),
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
    return [Anchor(place), with_concerns(table, labels, results.checks, place)]
