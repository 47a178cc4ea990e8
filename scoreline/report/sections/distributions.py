"""The outcome on the training rows, and how it goes with one column at a time."""

from typing import Any

import numpy as np

from scoreline.analysis.number_text import amount, count, percent, quantity, rate
from scoreline.analysis.profile import Spread
from scoreline.report import colours
from scoreline.report.drawing.labelled_rows import Bars, Series
from scoreline.report.drawing.plots import Layer, Plot
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Figure, Gallery, Heading, Text
from scoreline.report.results import Results

_MAIN, _GROUPED, _CLASSES = 6, 6, 20


def balance(results: Results) -> Figure:
    words, outcomes = results.words, results.data.training_outcomes
    if results.task.name == "regression":
        rows = results.profile.rows
        bins = int(np.clip(np.sqrt(len(rows)), 5, 40))
        weight, edges = np.histogram(rows.y, bins, weights=rows.weight)
        layers = [Layer(edges, weight / weight.sum(), "steps")]
        low, high, median, mean = (quantity(outcomes[k]) for k in ("min", "max", "median", "mean"))
        caption = f"It runs from {low} to {high}, with a median of {median} and a mean of {mean}."
        plot = Plot(layers, Scale(words.target), Scale("share of rows", "percent"))
        return Figure("outcome", words.target, caption, plot)
    sizes = dict(zip(words.classes, outcomes.values(), strict=True))
    names = sorted(sizes, key=lambda name: -sizes[name])
    shown, total = names[:_CLASSES], sum(sizes.values())
    rarest = names[-1]
    caption = f"The rarest of {len(names)} classes is “{rarest}”, with {count(sizes[rarest])} rows."
    caption += f" The {len(shown)} commonest are drawn." * (len(shown) < len(names))
    if results.task.name == "binary":
        share = percent(sizes[words.classes[1]] / total)
        caption = f"{share} of the training rows are {results.nouns.events}."
    if results.is_weighted:
        caption += " These are plain counts; all other shares are weighted."
    chart = Bars(
        shown,
        [Series([sizes[name] for name in shown], [results.class_colours[name] for name in shown])],
        Scale("training rows", "whole"),
        [percent(sizes[name] / total) for name in shown],
    )
    return Figure("outcome", "Class balance", caption, chart)


def blocks(results: Results) -> list[Block]:
    profile, main = results.profile, results.main_inputs
    categories = [name for name in main[:_GROUPED] if profile.columns[name].type == "category"]
    outcome = f"{results.nouns.event} rate" if results.task.name == "binary" else "outcome"
    grouped = dict.fromkeys([*results.audited, *categories, *main[:2]])
    names = [name for name in grouped if name in profile.columns]
    # Figures come two to a row.
    names = names[: max(len(results.audited), min(_GROUPED, len(names) // 2 * 2), 1)]
    by = f"“{results.words.target}”, from low to high: {'; '.join(profile.outcomes.labels)}"
    return [
        Heading("The main inputs, by outcome"),
        Text(
            f"Colours part the rows by {'outcome' if results.task.classifies else by}. The less "
            "they overlap, the more the input tells. A box spans the middle half of the rows, its "
            "dot is the median, and its line spans 90%. Extreme values are out of view."
        ),
        Gallery([_by_outcome(results, name, k) for k, name in enumerate(main[:_MAIN], 1)]),
        Heading(f"The {outcome} by group"),
        Gallery([_by_group(results, name, k) for k, name in enumerate(names, 1)]),
    ]


def measured(results: Results, name: str) -> str:
    """A column's label in a profile, which describes a text by its length."""
    is_text = results.profile.columns[name].type == "text"
    return results.words.label(name) + ", in words" * is_text


def column_scale(results: Results, name: str) -> Scale:
    """The same view of a numeric column in every chart."""
    profile = results.profile
    low, high = profile.view(name)
    margin = (high - low) * (0.02 if profile.is_smooth(name) else 0.5 / profile.distinct(name))
    values = profile.quantities(name)
    style: Any = "number" if np.nanmax(values % 1) else "whole"
    style = "date" if profile.columns[name].type == "date" else style
    return Scale(measured(results, name), style, (low - margin, high + margin))


def density_layers(results: Results, spreads: list[Spread | None]) -> list[Layer]:
    """`spreads` has one entry an outcome."""
    layers = []
    for place, (label, colour) in enumerate(results.outcome_colours.items()):
        if (spread := spreads[place]) is None:
            continue
        if spread.smooth:
            layers.append(Layer(spread.x, spread.y, "area", colour, label))
        else:
            # Bars for two values far apart would be wider than the view's margin.
            step = min(np.diff(spread.x).min(), np.ptp(spread.x) / len(spread.x))
            width = 0.85 * step / len(spreads)
            x = spread.x + width * (place - (len(spreads) - 1) / 2)
            layers.append(Layer(x, spread.y, "bars", colour, label, width))
    return layers


def box_layers(results: Results, spreads: list[Spread | None], step: float) -> list[Layer]:
    """From just under zero downwards, `step` apart."""
    return [
        Layer(spread.box, [-step * (place + 0.9), 0.55 * step], "box", colour, label)
        for place, (label, colour) in enumerate(results.outcome_colours.items())
        if (spread := spreads[place]) is not None
    ]


def _by_outcome(results: Results, name: str, number: int) -> Figure:
    profile, keys = results.profile, results.outcome_colours
    labels, item = list(keys), profile.columns[name]
    chart: Any
    if item.type == "category":
        groups = profile.groups(name, 6 if len(keys) <= 3 else 3)
        crossed = profile.crossed(groups)
        shares = crossed / crossed.sum(axis=0)
        series = [Series(shares[:, k], colour) for k, colour in enumerate(keys.values())]
        scale = Scale("share of the outcome's rows", "percent")
        chart = Bars(groups.labels, series, scale, keys=keys, size="small")
        named = [label in item.levels for label in groups.labels]
        widest = int((np.ptp(shares, axis=1) * named).argmax())
        start, values = f"“{groups.labels[widest]}” makes up", dict(enumerate(shares[widest]))
        shown = {place: percent(value, 0) for place, value in values.items()}
    else:
        spreads = profile.spreads(name, profile.outcomes.masks())
        top = max(spread.y.max() for spread in spreads if spread)
        boxes = box_layers(results, spreads, top * min(0.14, 0.7 / len(spreads)))
        layers = [*density_layers(results, spreads), *boxes]
        y = Scale("density" if profile.is_smooth(name) else "share of rows", "hidden")
        chart = Plot(layers, column_scale(results, name), y, "small")
        start = "The median is"
        values = {place: spread.box[2] for place, spread in enumerate(spreads) if spread}
        shown = {place: item.show(value) for place, value in values.items()}
    high, low = (pick(values, key=lambda place: values[place]) for pick in (max, min))
    caption = f"{start} {shown[high]} for “{labels[high]}” and {shown[low]} for “{labels[low]}”."
    if shown[high] == shown[low]:
        caption = f"{start} {shown[high]} whatever the outcome."
    return Figure(f"distribution_{number}", measured(results, name), caption, chart)


def _by_group(results: Results, name: str, number: int) -> Figure:
    profile, words = results.profile, results.words
    groups = profile.groups(name, 8 if profile.columns[name].type == "category" else 5)
    crossed = profile.crossed(groups)
    sizes = crossed.sum(axis=1) / crossed.sum()
    title = f"By {measured(results, name)}"
    if results.task.name == "multiclass":
        shares, keys = crossed / crossed.sum(axis=1, keepdims=True), results.outcome_colours
        ends = shares.cumsum(axis=1)
        series = [
            Series(ends[:, k], colour, start=ends[:, k] - shares[:, k])
            for k, colour in enumerate(keys.values())
        ]
        group, label = np.unravel_index(
            (shares * (sizes >= sizes.mean() / 4)[:, None]).argmax(), shares.shape
        )
        caption = (
            f"“{list(keys)[label]}” makes up {percent(shares[group, label], 0)} of the group "
            f"“{groups.labels[group]}”."
        )
        scale = Scale("share of the group's rows", "percent", (0, 1))
        chart = Bars(groups.labels, series, scale, keys=keys, stacked=True)
        return Figure(f"groups_{number}", title, caption, chart)
    means = profile.means(groups)
    overall = float(means @ sizes)
    # A handful of rows should not make the headline.
    top = int(np.where(sizes >= min(0.02, sizes.max()), means, -np.inf).argmax())
    holds = f"The group “{groups.labels[top]}” holds {percent(sizes[top], 0)} of the rows"
    if results.task.name == "binary":
        events = crossed[:, 1] / crossed[:, 1].sum()
        nouns, colour = results.nouns, list(results.class_colours.values())[1]
        scale = Scale(f"{nouns.event} rate", "percent")
        notes = [
            f"{rate(a)} ({percent(b, 0)} of {nouns.events})"
            for a, b in zip(means, events, strict=True)
        ]
        caption = f"{holds} and {percent(events[top], 0)} of the {nouns.events}."
    else:
        colour, scale = colours.BLUE, Scale(f"mean {words.target}")
        notes = [
            f"{amount(a)} ({percent(b, 0)} of rows)" for a, b in zip(means, sizes, strict=True)
        ]
        caption = f"{holds}, with a mean of {amount(means[top])}."
    caption += f" Dashes mark all rows, at {results.prediction(overall)}."
    chart = Bars(groups.labels, [Series(means, colour)], scale, notes, guide=overall)
    return Figure(f"groups_{number}", title, caption, chart)
