"""The outcome on the training rows, and how it goes with one column at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from scoreline.assessment.profile import Groups, Spread
from scoreline.decision.number_text import (
    amount,
    capital,
    count,
    fixed,
    joined,
    percent,
    quantity,
    rate,
)
from scoreline.report import colours
from scoreline.report.drawing.grids import Heat
from scoreline.report.drawing.labelled_rows import Bars, Series, Tracks
from scoreline.report.drawing.plots import Panel, Panels, Plot, Trace
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Figure, Gallery, Heading, Text
from scoreline.report.results import Results
from scoreline.splitting.rows import sample_rows

_MAIN, _GROUPED, _CLASSES = 6, 6, 20


def balance(results: Results) -> Figure:
    words, outcomes = results.words, results.data.training_outcomes
    if results.task.name == "regression":
        rows = results.profile.rows
        bins = int(np.clip(np.sqrt(len(rows)), 5, 40))
        weight, edges = np.histogram(rows.y, bins, weights=rows.weight)
        layers = [Trace(edges, weight / weight.sum(), "steps")]
        low, high, median, mean = (quantity(outcomes[k]) for k in ("min", "max", "median", "mean"))
        caption = (
            f"But for the four most extreme people at each end, it runs from {low} to {high}. "
            f"Its median is {median} and its mean is {mean}."
        )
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


def density_layers(results: Results, spreads: list[Spread | None]) -> list[Trace]:
    """`spreads` has one entry an outcome."""
    layers = []
    for place, (label, colour) in enumerate(results.outcome_colours.items()):
        if (spread := spreads[place]) is None:
            continue
        if spread.smooth:
            layers.append(Trace(spread.x, spread.y, "area", colour, label))
        else:
            # Bars for two values far apart would be wider than the view's margin.
            step = min(np.diff(spread.x).min(), np.ptp(spread.x) / len(spread.x))
            width = 0.85 * step / len(spreads)
            x = spread.x + width * (place - (len(spreads) - 1) / 2)
            layers.append(Trace(x, spread.y, "bars", colour, label, width))
    return layers


def box_layers(results: Results, spreads: list[Spread | None], step: float) -> list[Trace]:
    """From just under zero downwards, `step` apart."""
    return [
        Trace(spread.box, [-step * (place + 0.9), 0.55 * step], "box", colour, label)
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


# Inputs seen together on the training rows: correlations, parallel coordinates and facets.

_CORRELATED, _TRACKED, _TRACKS, _DOTS, _DOTS_A_PANEL = 20, 6, 200, 800, 250


def relation_blocks(results: Results) -> list[Block]:
    profile = results.profile
    numeric = [
        name for name in results.main_inputs if profile.columns[name].type in ("number", "date")
    ]
    if not numeric:
        return []
    # Numbers with many values make the better scatter plot.
    leading = sorted(numeric[:8], key=lambda name: -min(profile.distinct(name), 100))
    figures = [_scatter(results, leading)]
    if len(numeric) > 1:
        figures = [*figures, _tracks(results, numeric[:_TRACKED]), _heat(results, numeric)]
    return [Heading("Inputs together"), Gallery(figures), *_facets(results, leading)]


def _heat(results: Results, numeric: list[str]) -> Figure:
    names = [name for name in results.profile.columns if name in numeric[:_CORRELATED]]
    labels, values = [results.words.label(n) for n in names], results.profile.correlations(names)
    values = np.where(np.eye(len(names)), np.nan, values)
    first, second = np.unravel_index(np.nan_to_num(np.abs(values)).argmax(), values.shape)
    least = 0.5 if len(names) > 12 else 0
    texts = [[fixed(value, 2) * bool(abs(value) >= least) for value in row] for row in values]
    caption = (
        f"The closest pair is “{labels[first]}” and “{labels[second]}”, at "
        f"{fixed(float(values[first, second]), 2)}. Close inputs can stand in for each other."
    )
    chart = Heat(
        values,
        [f"{label} · {number}" for number, label in enumerate(labels, 1)],
        [str(number) for number in range(1, len(names) + 1)],
        texts,
        column_title="the same inputs, by number",
        keys=["move in opposite ways", "move together"],
        size="wide" if len(names) > 6 else "normal",
    )
    which = f"the {len(names)} main" if len(names) < len(numeric) else "the"
    return Figure("correlations", f"Rank correlation of {which} numeric inputs", caption, chart)


def _tracks(results: Results, names: list[str]) -> Figure:
    profile, keys = results.profile, results.outcome_colours
    ranks = profile.ranks(names)
    groups = profile.outcomes.places[ranks.index]
    means = ranks.groupby(groups).mean().reindex(range(len(keys)))
    drawn = sample_rows(len(ranks), _TRACKS)
    labels = [results.words.label(name) for name in names]
    widest = labels[int((means.max() - means.min()).fillna(0).to_numpy().argmax())]
    caption = (
        f"Each thin line is one of {count(len(drawn))} training rows, and a bold line is an "
        f"outcome's mean. The outcomes lie furthest apart on “{widest}”."
    )
    scale = Scale("percentile among training rows", "percent", (0, 1))
    chart = Tracks(labels, ranks.to_numpy()[drawn], groups[drawn], means.to_numpy(), keys, scale)
    return Figure("parallel_coordinates", "Parallel coordinates", caption, chart)


def _dots(results: Results, names: list[str], mask: np.ndarray, most: int) -> list[Trace]:
    """Two inputs; or the only one, against the outcome."""
    profile, rows = results.profile, np.flatnonzero(mask)
    rows = rows[sample_rows(len(rows), most)]
    x = profile.quantities(names[0])[rows]
    y = (profile.quantities(names[1]) if len(names) > 1 else profile.rows.y)[rows]
    owns = [own[rows] for own in profile.outcomes.masks()]
    return [
        Trace(x[own], y[own], "points", colour, label)
        for own, (label, colour) in zip(owns, results.outcome_colours.items(), strict=True)
    ]


def _upright(results: Results, names: list[str]) -> Scale:
    if len(names) > 1:
        return column_scale(results, names[1])
    y = results.profile.rows.y
    limits = (y.min() - 0.1 * np.ptp(y), y.max() + 0.1 * np.ptp(y))
    return Scale(results.words.target, limits=limits, levels=results.task.classes)


def _scatter(results: Results, names: list[str]) -> Figure:
    everyone = np.ones(len(results.profile.rows), bool)
    x, y = column_scale(results, names[0]), _upright(results, names)
    caption = f"Each dot is one of {count(min(_DOTS, len(everyone)))} training rows."
    caption += " Where colours part, the two inputs tell outcomes apart." * (len(names) > 1)
    chart = Plot(_dots(results, names, everyone, _DOTS), x, y)
    return Figure("scatter", f"{y.label} against {x.label}", caption, chart)


def _facet_columns(results: Results) -> list[str]:
    """Those named in params; or else a segment, a category, or a main input in bands."""
    columns = results.profile.columns
    if named := [name for name in results.facets if name in columns]:
        return named
    segments = [name for name in results.roles.listed("segments") if name in columns]
    either = [*segments, *results.main_inputs]
    categories = [name for name in either if columns[name].type == "category"]
    return [*categories, *segments, *results.main_inputs[2:]][:1]


def _facets(results: Results, leading: list[str]) -> list[Block]:
    profile, label = results.profile, results.words.label
    facets = _facet_columns(results)
    names = [name for name in leading if name not in facets]
    if not facets or not names:
        return []
    across = profile.groups(facets[0], 4)
    down = profile.groups(facets[1], 3) if facets[1:] else Groups([""], 0 * across.places)
    cells = [
        [
            ([*[f"{label(facets[-1])}: {row}"] * len(facets[1:]), column], inside & within)
            for column, within in zip(across.labels, across.masks(), strict=True)
        ]
        for row, inside in zip(down.labels, down.masks(), strict=True)
    ]

    def panels(layers: Callable[[np.ndarray], list[Trace]]) -> list[list[Panel]]:
        return [
            [Panel([*a[:-1], f"{a[-1]} ({count(b.sum())})"], layers(b)) for a, b in row]
            for row in cells
        ]

    def spreads(mask: np.ndarray) -> list:
        return profile.spreads(names[0], [mask & own for own in profile.outcomes.masks()])

    x, by = column_scale(results, names[0]), joined(map(label, facets))
    outcomes = len(profile.outcomes.labels)
    densities = panels(lambda mask: density_layers(results, spreads(mask)))
    dots = panels(lambda mask: _dots(results, names, mask, _DOTS_A_PANEL // len(cells)))
    boxes = panels(lambda mask: box_layers(results, spreads(mask), 1))
    hidden = Scale("density", "hidden")
    charts = {
        "scatter": Panels(dots, x, _upright(results, names), 140),
        "density": Panels(densities, x, hidden, 90),
        "box": Panels(
            boxes, x, replace(hidden, label="", limits=(-outcomes - 0.6, 0)), 18 * outcomes
        ),
    }
    captions = {
        "scatter": "A sample of each group, with its count of rows. All panels share their scales.",
        "density": "Each panel is scaled to its own peak. Compare where the colours lie.",
        "box": "Where the boxes keep their order in every panel, the input works alike in all.",
    }
    figures = [
        Figure(f"facet_{kind}", f"{capital(kind)} plot, by {by}", captions[kind], chart)
        for kind, chart in charts.items()
    ]
    return [Heading(f"Split by {by}"), Gallery(figures)]
