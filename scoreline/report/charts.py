"""The kinds of chart, each as plain data that draws itself on a `Sheet`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from scoreline.decision.number_text import percent
from scoreline.report.colours import AMBER, BLUE, GREY, INK, RED, SOFT
from scoreline.report.sheet import WIDTHS, Scale, Sheet, Size, fit, swatch, width_of, wrap

Kind = Literal[
    "line", "bold", "dashed", "marked", "points", "area", "steps", "bars", "box", "region"
]
_LINES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.3},
    "bold": {"linewidth": 2.2},
    "dashed": {"linewidth": 1.2, "linestyle": (0, (3, 2))},
    "marked": {"linewidth": 1.6, "marker": "o", "markersize": 4},
}

_TURNED = {"rotation": 90, "rotation_mode": "anchor"}


@dataclass(frozen=True)
class Trace:
    """`steps` take edges as x. A `box` takes five quantiles as x, and its middle and thickness as
    y. `bars` are `spread` wide. A `region` is where `spread`, a grid of y by x, is true. A line's
    `spread` is its low and high bounds."""

    x: ArrayLike
    y: ArrayLike
    kind: Kind = "line"
    colour: str = BLUE
    label: str = ""
    spread: Any = None

    @property
    def key(self) -> dict[str, Any]:
        line = _LINES.get(self.kind)
        return line | {"color": self.colour, "marker": ""} if line else swatch(self.colour)

    def paint(self, axes: Axes) -> None:
        x, y, colour = np.asarray(self.x, float), np.asarray(self.y, float), self.colour
        if self.kind in _LINES:
            axes.plot(x, y, color=colour, **_LINES[self.kind])
            if self.spread is not None:
                low, high = np.asarray(self.spread, float)
                axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        elif self.kind == "points":
            axes.plot(x, y, "o", color=colour, markersize=3.8, mew=0, alpha=0.55, zorder=1.9)
        elif self.kind == "area":
            axes.fill_between(x, y, color=colour, alpha=0.14, linewidth=0)
            axes.plot(x, y, color=colour, linewidth=1.4)
        elif self.kind == "steps":
            axes.stairs(y, x, color=colour, alpha=0.25, fill=True)
            axes.stairs(y, x, color=colour, linewidth=1.3)
        elif self.kind == "bars":
            axes.bar(x, y, self.spread, color=colour)
        elif self.kind == "box":
            axes.plot(x[[0, 4]], y[[0, 0]], color=colour, linewidth=1)
            low, high = y[0] - y[1] / 2, y[0] + y[1] / 2
            axes.fill_between(x[[1, 3]], low, high, color=colour, linewidth=0.8, zorder=2)
            axes.plot(x[2], y[0], "o", color="white", mec=colour, mew=0.8, markersize=4.5)
        else:
            inside = np.asarray(self.spread, float)
            axes.contourf(x, y, inside, [0.5, 1.5], colors=[colour], alpha=0.2)


def _keys(layers: Sequence[Trace]) -> dict[str, dict[str, Any]]:
    return {layer.label: layer.key for layer in layers if layer.label}


def _paint(axes: Axes, layers: Sequence[Trace]) -> None:
    for layer in layers:
        layer.paint(axes)
    axes.grid(axis="y")


@dataclass(frozen=True)
class Plot:
    """Traces on two axes."""

    layers: Sequence[Trace]
    x: Scale
    y: Scale
    size: Size = "normal"
    # A dashed line through the origin or a point, as (x, y, slope); and a labelled upright one.
    guide: tuple[float, float, float] | None = None
    mark: tuple[float, str] | None = None

    def draw(self) -> Figure:
        height = 175 if self.size == "small" else 255
        sheet = Sheet(self.size, height, _keys(self.layers))
        left = self.y.margin
        width, top = sheet.width - left - 16, 16 if self.mark else 8
        axes = sheet.axes(left, 38, width, height - 38 - top)
        _paint(axes, self.layers)
        if self.mark:
            axes.axvline(self.mark[0], color=SOFT, linewidth=1, linestyle=":")
            on_top = axes.get_xaxis_transform()
            axes.text(self.mark[0], 1.02, self.mark[1], transform=on_top, ha="center", size=10)
        self.x.apply(axes.xaxis, width)
        self.y.apply(axes.yaxis, height - 38 - top)
        if self.guide:
            # The guide must not stretch the view to reach its own anchor.
            axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
            x, y, slope = self.guide
            axes.axline((x, y), slope=slope, color=GREY, zorder=1.8, **_LINES["dashed"])
        return sheet.figure


@dataclass(frozen=True)
class Panel:
    titles: Sequence[str]
    layers: Sequence[Trace]


@dataclass(frozen=True)
class Panels:
    """Rows of small plots on the same scales, whose limits must be given."""

    rows: Sequence[Sequence[Panel]]
    x: Scale
    y: Scale
    height: float = 120
    size: Size = "wide"

    def draw(self) -> Figure:
        titles = 13 * len(self.rows[0][0].titles) + 6
        margin = max(self.y.margin, 56)
        down, across = self.height + titles + 24, (WIDTHS[self.size] - margin) / len(self.rows[0])
        layers = [layer for row in self.rows for panel in row for layer in panel.layers]
        sheet = Sheet(self.size, down * len(self.rows) + 18, _keys(layers))
        for up, row in enumerate(reversed(self.rows)):
            for place, panel in enumerate(row):
                left, bottom = margin + place * across, 38 + up * down
                axes = sheet.axes(left, bottom, across - 20, self.height)
                _paint(axes, panel.layers)
                self.x.apply(axes.xaxis, across - 30, labelled=False)
                self.y.apply(axes.yaxis, self.height, labelled=place == 0)
                axes.tick_params(labelleft=place == 0)
                lines = [fit(title, across - 20) for title in panel.titles]
                sheet.write(left, bottom + self.height + titles / 2, *lines)
        label = fit(self.x.label, sheet.width - 80)
        sheet.write(sheet.width / 2 + 17, 10, label, ha="center", color=SOFT)
        return sheet.figure


@dataclass(frozen=True)
class Series:
    """One value a row, as a bar from `start` or as a dot, with any interval."""

    values: ArrayLike
    # One for all, or one a row.
    colour: Any = BLUE
    low: Any = None
    high: Any = None
    start: ArrayLike = 0.0
    dots: bool = False

    def paint(self, axes: Axes, y: np.ndarray, thickness: float) -> None:
        values = np.asarray(self.values, float)
        if self.dots:
            axes.scatter(values, y, 30, self.colour, linewidths=0, zorder=3)
        else:
            lengths = np.nan_to_num(values - self.start)
            axes.barh(y, lengths, thickness, self.start, color=self.colour)
            # Bars that float, as a waterfall's do, keep a margin at both ends.
            axes.use_sticky_edges = np.ndim(self.start) == 0
        if self.low is not None:
            low, high = np.asarray(self.low, float), np.asarray(self.high, float)
            axes.hlines(y, low, high, colors=self.colour, linewidth=1.6)


@dataclass(frozen=True)
class Tracks:
    """One group in parallel coordinates: a thin line for each of its `cases`, and a bold mean."""

    cases: np.ndarray
    mean: np.ndarray
    colour: str

    def paint(self, axes: Axes, y: np.ndarray, thickness: float) -> None:
        tracks = [np.column_stack([case, y]) for case in self.cases]
        axes.add_collection(LineCollection(tracks, colors=self.colour, linewidths=0.6, alpha=0.22))
        axes.plot(self.mean, y, "o-", color=self.colour, lw=2.6, ms=7, mec="white", zorder=3)


@dataclass(frozen=True)
class Bars:
    """One labelled row a thing, from the top down, so that long names have room."""

    labels: Sequence[str]
    series: Sequence[Series | Tracks]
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
        sheet, axes = self._labelled(max(self.step, 15 + 5 * count))
        for place, series in enumerate(self.series):
            offset = 0.72 * ((place % count + 0.5) / count - 0.5)
            series.paint(axes, np.arange(len(self.labels)) + offset, 0.68 / count)
        if self.guide is not None:
            axes.axvline(self.guide, color=SOFT, linewidth=1, linestyle=(0, (3, 2)))
        self.x.apply(axes.xaxis, axes.bbox.width)
        return sheet.figure

    def _labelled(self, step: float) -> tuple[Sheet, Axes]:
        """Axes whose row k lies at y = k, between its label and its note."""
        room = min(max(map(width_of, self.labels), default=0), 0.42 * WIDTHS[self.size])
        labels = [wrap(label, room) for label in self.labels]
        step = max(step, 28 if any(len(lines) > 1 for lines in labels) else 0)
        height, right = step * len(labels), max(map(width_of, self.notes), default=4) + 14
        sheet = Sheet(self.size, height + 42, {key: swatch(hue) for key, hue in self.keys.items()})
        axes = sheet.axes(room + 10, 38, sheet.width - room - 10 - right, height)
        axes.set(yticks=[], ylim=(len(labels) - 0.5, -0.5))
        axes.grid(axis="x")
        for place, lines in enumerate(labels):
            y = 38 + height - step * (place + 0.5)
            sheet.write(room + 2, y, *lines, ha="right")
            if self.notes:
                sheet.write(sheet.width - 2, y, self.notes[place], ha="right", color=SOFT)
        return sheet, axes


def bin_chart(shares: pd.Series, parts: Mapping[str, ArrayLike], outcome: Scale) -> Bars:
    """One input's event rate, or mean outcome, by bin: in "training", and perhaps on "test".

    `shares` are of the training rows, by the bins' words. The dashes are all those rows together.
    """
    trained = np.asarray(parts["training"], float)
    known = ~np.isnan(trained)
    keys = dict(zip(parts, [BLUE, AMBER], strict=False))
    series = [Series(values, keys[part]) for part, values in parts.items()]
    overall = float(np.average(trained[known], weights=shares[known])) if known.any() else None
    notes = [f"{percent(share)} of rows" for share in shares]
    return Bars(list(shares.index), series, outcome, notes, keys, overall)


@dataclass(frozen=True)
class Heat:
    """`shades` run from 0 to 1, or from −1 where `keys` name both ends. NaN is left blank."""

    shades: np.ndarray
    rows: Sequence[str]
    columns: Sequence[str]
    texts: Sequence[Sequence[str]]
    row_title: str = ""
    column_title: str = ""
    keys: Sequence[str] = ()
    size: Size = "normal"

    def draw(self) -> Figure:
        whole, margin = WIDTHS[self.size], 18 * bool(self.row_title)
        room = min(max(map(width_of, self.rows)), 0.36 * whole)
        left = margin + room + 8
        across = (whole - left - 4) / len(self.columns)
        down = float(np.clip(190 / len(self.rows), 20, 70))
        upright = max(map(width_of, self.columns)) > max(across - 2, 1.7 * across * (across > 60))
        depth = min(max(map(width_of, self.columns)), 110) if upright else 24
        bottom, height = depth + 6 + 16 * bool(self.column_title), down * len(self.rows)
        keys = dict(zip(self.keys, [swatch(RED), swatch(BLUE)], strict=False))
        sheet = Sheet(self.size, bottom + height + 4, keys)
        self._shade(sheet, left, bottom, across, down)
        for place, label in enumerate(self.rows):
            lines = wrap(label, room) if down >= 26 else [fit(label, room)]
            sheet.write(left - 6, bottom + height - down * (place + 0.5), *lines, ha="right")
        for place, label in enumerate(self.columns):
            x = left + across * (place + 0.5)
            if upright:
                sheet.write(x + 4, bottom - 1, fit(label, depth), ha="right", **_TURNED)
            else:
                sheet.write(x, bottom - 15, *wrap(label, across - 2), ha="center")
        title = fit(self.column_title, whole - left)
        sheet.write((left + whole) / 2, 8, title, ha="center", color=SOFT)
        title = fit(self.row_title, height + 20)
        sheet.write(11, bottom + height / 2, title, ha="center", color=SOFT, **_TURNED)
        return sheet.figure

    def _shade(self, sheet: Sheet, left: float, bottom: float, across: float, down: float) -> None:
        rows, columns = self.shades.shape
        axes = sheet.axes(left, bottom, across * columns, down * rows)
        axes.set_axis_off()
        colours = LinearSegmentedColormap.from_list("shades", [RED, "#f7f8fa", BLUE])
        axes.pcolormesh(self.shades[::-1], cmap=colours, vmin=-1, vmax=1, ec="white", lw=0.6)
        size = 11 if across > 45 else 9.5
        for (row, column), shade in np.ndenumerate(self.shades):
            x, y = left + across * (column + 0.5), bottom + down * (rows - row - 0.5)
            lines, ink = self.texts[row][column].splitlines(), "white" if abs(shade) > 0.72 else INK
            sheet.write(x, y, *lines, ha="center", size=size, color=ink)


@dataclass(frozen=True)
class TreeDiagram:
    """A box, with its children's trees to its right. `strength` runs from 0 to 1."""

    condition: str
    result: str
    colour: str
    strength: float
    children: Sequence["TreeDiagram"]
    size: Size = "wide"

    @property
    def leaves(self) -> int:
        return sum(child.leaves for child in self.children) or 1

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    def draw(self) -> Figure:
        sheet = Sheet(self.size, 52 * self.leaves, {})
        axes = sheet.axes(0, 0, sheet.width, sheet.height)
        axes.set(xlim=(0, sheet.width), ylim=(0, sheet.height))
        axes.set_axis_off()
        self._paint(sheet, axes, 1, sheet.height, (sheet.width + 20) / max(self.depth, 3))
        return sheet.figure

    def _paint(self, sheet: Sheet, axes: Axes, x: float, top: float, step: float) -> None:
        """Each leaf has a row of its own, and a box lies in the middle of its leaves' rows."""
        y, fill = top - 26 * self.leaves, (self.colour, 0.05 + 0.45 * self.strength)
        axes.add_patch(Rectangle((x, y - 22), step - 22, 44, facecolor=fill, ec=GREY, lw=0.6))
        sheet.write(x + 6, y, *wrap(self.condition, step - 32), fit(self.result, step - 32))
        for child in self.children:
            end = top - 26 * child.leaves
            axes.plot(x + step - np.array([22, 11, 11, 0]), [y, y, end, end], color=GREY, lw=1)
            child._paint(sheet, axes, x + step, top, step)
            top -= 52 * child.leaves
