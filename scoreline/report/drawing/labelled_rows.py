"""Charts with one labelled row a thing, so that long names have room: bars, dots and tracks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from scoreline.decision.number_text import percent
from scoreline.report.colours import AMBER, BLUE, INK, SOFT
from scoreline.report.drawing.sheet import WIDTHS, Scale, Sheet, Size, swatch, width_of, wrap

_PART_COLOURS = {"training": BLUE, "test": AMBER}


def _labelled(
    labels: Sequence[str],
    notes: Sequence[str],
    size: Size,
    step: float,
    keys: Mapping[str, str],
) -> tuple[Sheet, Axes]:
    """Axes whose row k lies at y = k, from the top, between its label and its note."""
    room = min(max(map(width_of, labels), default=0), 0.42 * WIDTHS[size])
    lines = [wrap(label, room) for label in labels]
    step = max(step, 28 if any(len(label) > 1 for label in lines) else 0)
    height = step * len(labels)
    sheet = Sheet(size, height + 42, {label: swatch(colour) for label, colour in keys.items()})
    right = max(map(width_of, notes), default=4) + 14
    axes = sheet.axes(room + 10, 38, sheet.width - room - 10 - right, height)
    axes.set(yticks=[], ylim=(len(labels) - 0.5, -0.5))
    axes.grid(axis="x")
    for place, label in enumerate(lines):
        y = 38 + height - step * (place + 0.5)
        sheet.write_lines(room + 2, y, label, ha="right")
        if notes:
            sheet.write(sheet.width - 2, y, notes[place], ha="right", color=SOFT)
    return sheet, axes


@dataclass(frozen=True)
class Series:
    """One value a row, as a bar from `start` or as a dot, with any interval."""

    values: ArrayLike
    colour: str | Sequence[str] = BLUE
    low: Any = None
    high: Any = None
    start: ArrayLike = 0.0
    dots: bool = False
    opacity: float = 1.0

    def paint(self, axes: Axes, y: np.ndarray, thickness: float) -> None:
        values = np.asarray(self.values, float)
        if self.dots:
            axes.scatter(values, y, 30, self.colour, linewidths=0, alpha=self.opacity, zorder=3)
        else:
            start = np.broadcast_to(np.asarray(self.start, float), values.shape)
            ends = np.where(np.isnan(values), start, values)
            xs = np.column_stack([start, ends, ends, start])
            ys = y[:, None] + np.array([-0.5, -0.5, 0.5, 0.5]) * thickness
            corners = list(np.stack([xs, ys], axis=2))
            bars = PolyCollection(corners, facecolors=self.colour, alpha=self.opacity, linewidths=0)
            if np.ndim(self.start) == 0:
                bars.sticky_edges.x.append(start[0])
            axes.add_collection(bars)
        if self.low is not None:
            low, high = np.asarray(self.low, float), np.asarray(self.high, float)
            colour: Any = self.colour if self.dots else INK
            axes.hlines(y, low, high, colors=colour, linewidth=1.6 if self.dots else 1)


@dataclass(frozen=True)
class Bars:
    labels: Sequence[str]
    series: Sequence[Series]
    x: Scale
    # Written at the right of each row, such as its value.
    notes: Sequence[str] = ()
    # Colours by label, for the legend.
    keys: Mapping[str, str] = field(default_factory=dict)
    guide: float | None = None
    # Whether the series share one line of each row, where they would lie side by side.
    stacked: bool = False
    # The least height of a row.
    step: float = 20
    size: Size = "normal"

    def draw(self) -> Figure:
        count = 1 if self.stacked else len(self.series)
        step = max(self.step, 15 + 5 * count)
        sheet, axes = _labelled(self.labels, self.notes, self.size, step, self.keys)
        for place, series in enumerate(self.series):
            offset = 0.72 * ((place % count + 0.5) / count - 0.5)
            series.paint(axes, np.arange(len(self.labels)) + offset, 0.68 / count)
        if self.guide is not None:
            axes.axvline(self.guide, color=SOFT, linewidth=1, linestyle=(0, (3, 2)))
        axes.autoscale_view(scaley=False)
        self.x.apply(axes.xaxis, axes.bbox.width)
        return sheet.figure


@dataclass(frozen=True)
class Tracks:
    """Parallel coordinates, running down the page: a thin line a case, and a bold mean a group."""

    labels: Sequence[str]
    # Cases by labels, from 0 to 1; each case's group; and each group's mean track.
    cases: np.ndarray
    groups: np.ndarray
    means: np.ndarray
    keys: Mapping[str, str]
    x: Scale
    size: Size = "normal"

    def draw(self) -> Figure:
        sheet, axes = _labelled(self.labels, (), self.size, 42, self.keys)
        y, colours = np.arange(len(self.labels)), list(self.keys.values())
        tracks = [np.column_stack([case, y]) for case in self.cases]
        own = [colours[group] for group in self.groups]
        axes.add_collection(LineCollection(tracks, colors=own, linewidths=0.6, alpha=0.22))
        for mean, colour in zip(self.means, colours, strict=True):
            axes.plot(mean, y, "o-", color=colour, linewidth=2.6, markersize=7, mec="white")
        self.x.apply(axes.xaxis, axes.bbox.width)
        return sheet.figure


def bin_chart(parts: Mapping[str, pd.DataFrame], outcome: str) -> Bars:
    """One input's event rate, or mean outcome, by bin: in "training", and perhaps on "test".

    Each part is indexed by the bins' words, and has `share`, and `rate` or `mean`. The dashes are
    the figure of all training rows, and the notes are each bin's share of them.
    """
    trained = parts["training"]
    field = "rate" if "rate" in trained else "mean"
    known = trained.dropna(subset=field)
    return Bars(
        list(trained.index),
        [Series(bins[field], _PART_COLOURS[part]) for part, bins in parts.items()],
        Scale(outcome, "percent" if field == "rate" else "number"),
        notes=[f"{percent(share)} of rows" for share in trained["share"]],
        keys={part: _PART_COLOURS[part] for part in parts},
        guide=float(np.average(known[field], weights=known["share"])) if len(known) else None,
    )
