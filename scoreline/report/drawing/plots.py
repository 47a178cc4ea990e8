"""Charts with two axes: curves, points, densities, boxes and regions, alone or in a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from scoreline.report.colours import BLUE, GREY, SOFT
from scoreline.report.drawing.sheet import WIDTHS, Scale, Sheet, Size, fit, swatch

Kind = Literal[
    "line", "bold", "dashed", "marked", "points", "area", "steps", "bars", "box", "region"
]
_LINES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.3},
    "bold": {"linewidth": 2.2},
    "dashed": {"linewidth": 1.2, "linestyle": (0, (3, 2))},
    "marked": {"linewidth": 1.6, "marker": "o", "markersize": 4},
}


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
                sheet.write_lines(left, bottom + self.height + titles / 2, lines)
        label = fit(self.x.label, sheet.width - 80)
        sheet.write(sheet.width / 2 + 17, 10, label, ha="center", color=SOFT)
        return sheet.figure
