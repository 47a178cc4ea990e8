"""Inputs seen together on the training rows: correlations, parallel coordinates and facets."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from scoreline.analysis.number_text import capital, count, fixed, joined
from scoreline.analysis.profile import Groups
from scoreline.report.drawing.grids import Heat
from scoreline.report.drawing.labelled_rows import Tracks
from scoreline.report.drawing.plots import Layer, Panel, Panels, Plot
from scoreline.report.drawing.sheet import Scale
from scoreline.report.page import Block, Figure, Gallery, Heading
from scoreline.report.results import Results
from scoreline.report.sections.distributions import box_layers, column_scale, density_layers
from scoreline.splitting.rows import sample_rows

_CORRELATED, _TRACKED, _TRACKS, _DOTS, _DOTS_A_PANEL = 20, 6, 200, 800, 250


def blocks(results: Results) -> list[Block]:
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


def _dots(results: Results, names: list[str], mask: np.ndarray, most: int) -> list[Layer]:
    """Two inputs; or the only one, against the outcome."""
    profile, rows = results.profile, np.flatnonzero(mask)
    rows = rows[sample_rows(len(rows), most)]
    x = profile.quantities(names[0])[rows]
    y = (profile.quantities(names[1]) if len(names) > 1 else profile.rows.y)[rows]
    owns = [own[rows] for own in profile.outcomes.masks()]
    return [
        Layer(x[own], y[own], "points", colour, label)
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

    def panels(layers: Callable[[np.ndarray], list[Layer]]) -> list[list[Panel]]:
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
