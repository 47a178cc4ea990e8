"""Heat maps, and the diagram of a tree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from scoreline.report.colours import BLUE, GREY, INK, RED, SOFT
from scoreline.report.drawing.sheet import WIDTHS, Sheet, Size, fit, swatch, width_of, wrap


@dataclass(frozen=True)
class Heat:
    """`shades` run from 0 to 1, or from −1 where `keys` name both ends. NaN is left blank."""

    shades: np.ndarray
    rows: Sequence[str]
    columns: Sequence[str]
    texts: Sequence[Sequence[str]] = ()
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
            sheet.write_lines(left - 6, bottom + height - down * (place + 0.5), lines, ha="right")
        for place, label in enumerate(self.columns):
            x = left + across * (place + 0.5)
            if upright:
                turned = {"rotation": 90, "rotation_mode": "anchor", "ha": "right"}
                sheet.write(x + 4, bottom - 1, fit(label, depth), **turned)
            else:
                sheet.write_lines(x, bottom - 15, wrap(label, across - 2), ha="center")
        title = fit(self.column_title, whole - left)
        sheet.write((left + whole) / 2, 8, title, ha="center", color=SOFT)
        turned = {"rotation": 90, "rotation_mode": "anchor", "ha": "center", "color": SOFT}
        sheet.write(11, bottom + height / 2, fit(self.row_title, height + 20), **turned)
        return sheet.figure

    def _shade(self, sheet: Sheet, left: float, bottom: float, across: float, down: float) -> None:
        rows, columns = self.shades.shape
        axes = sheet.axes(left, bottom, across * columns, down * rows)
        axes.set_axis_off()
        colours = LinearSegmentedColormap.from_list("shades", [RED, "#f7f8fa", BLUE])
        axes.pcolormesh(self.shades[::-1], cmap=colours, vmin=-1, vmax=1, ec="white", lw=0.6)
        for row, texts in enumerate(self.texts):
            for column, text in enumerate(texts):
                sheet.write_lines(
                    left + across * (column + 0.5),
                    bottom + down * (rows - row - 0.5),
                    text.splitlines(),
                    ha="center",
                    size=11 if across > 45 else 9.5,
                    color="white" if abs(self.shades[row, column]) > 0.72 else INK,
                )


@dataclass(frozen=True)
class Node:
    """`parent` is a position among the nodes, which list parents first."""

    parent: int | None
    condition: str
    result: str
    colour: str
    strength: float


@dataclass(frozen=True)
class TreeDiagram:
    """From the root at the left to the leaves at the right."""

    nodes: Sequence[Node]
    size: Size = "wide"

    def _places(self) -> tuple[list[int], list[float], int]:
        """Each node's depth and row, and the number of rows. A parent is between its children."""
        depths, rows = [0] * len(self.nodes), [0.0] * len(self.nodes)
        leaves: list[int] = []

        def settle(place: int, depth: int) -> float:
            children = [k for k, node in enumerate(self.nodes) if node.parent == place]
            below = [settle(child, depth + 1) for child in children]
            depths[place], rows[place] = depth, float(np.mean(below or [len(leaves)]))
            leaves.extend([] if children else [place])
            return rows[place]

        settle(0, 0)
        return depths, rows, len(leaves)

    def draw(self) -> Figure:
        depths, rows, leaves = self._places()
        sheet = Sheet(self.size, 52 * leaves, {})
        axes = sheet.axes(0, 0, sheet.width, sheet.height)
        axes.set(xlim=(0, sheet.width), ylim=(0, sheet.height))
        axes.set_axis_off()
        step = (sheet.width + 20) / max(max(depths) + 1, 3)
        xs, ys = 1 + step * np.array(depths), sheet.height - 52 * (np.array(rows) + 0.5)
        for node, x, y in zip(self.nodes, xs, ys, strict=True):
            if node.parent is not None:
                start = ys[node.parent]
                axes.plot([x - 22, x - 11, x - 11, x], [start, start, y, y], color=GREY, lw=1)
            fill = (node.colour, 0.05 + 0.45 * node.strength)
            axes.add_patch(Rectangle((x, y - 22), step - 22, 44, facecolor=fill, ec=GREY, lw=0.6))
            lines = [*wrap(node.condition, step - 32), fit(node.result, step - 32)]
            sheet.write_lines(x + 6, y, lines)
        return sheet.figure
