"""What all charts share: the style, margins, legends, axes, and text that fits its room.

Lengths are in points. Margins are worked out here, since matplotlib's own layout draws twice.
Text stays text in the SVG, so the reader's fonts draw scripts that matplotlib's font lacks.
"""

import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import Formatter, MaxNLocator, NullLocator

from scoreline.report.colours import GREY, INK, RULE, SOFT

Size = Literal["small", "normal", "wide"]
Style = Literal["number", "percent", "whole", "date", "log", "hidden"]
WIDTHS = {"small": 290, "normal": 400, "wide": 840}
FONT, LINE = 11, 13
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "scoreline",
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "font.family": "DejaVu Sans",
    "font.size": FONT,
    "text.color": INK,
    "axes.labelcolor": SOFT,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.titley": 1.0,
    "grid.color": RULE,
    "xtick.color": GREY,
    "xtick.labelcolor": SOFT,
    "ytick.labelcolor": SOFT,
    "xtick.labelsize": FONT - 1,
    "ytick.labelsize": FONT - 1,
    "ytick.major.size": 0,
}
_READERS_FONTS = "font-family: Helvetica, Arial, sans-serif"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Chart(Protocol):
    def draw(self) -> Figure: ...


@contextmanager
def _styled() -> Iterator[None]:
    """Our style, whatever the user's own matplotlibrc says."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does no")
        yield


def to_figure(chart: Chart) -> Figure:
    """A figure that a notebook shows by itself, without pyplot."""
    with _styled():
        figure = chart.draw()
    figure._repr_svg_ = lambda: _as_svg(figure)  # type: ignore[attr-defined]
    return figure


def to_svg(chart: Chart) -> str:
    """The same bytes for the same chart."""
    return _as_svg(to_figure(chart))


def _as_svg(figure: Figure) -> str:
    text, metadata = io.StringIO(), dict.fromkeys(["Date", "Creator", "Format", "Type"])
    with _styled():
        FigureCanvasSVG(figure).print_svg(text, metadata=metadata)
    svg = text.getvalue().replace("font-family: 'DejaVu Sans'", _READERS_FONTS)
    return _NOT_XML.sub("", re.sub(r"\n +", "\n", svg))


def _letter_width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF" or letter in "WM@%…":
        return 1.0
    if letter in " iljtfr.,:;'|()-":
        return 0.31
    return 0.74 if letter.isupper() or letter in "mw" else 0.57 if letter.isascii() else 0.62


def width_of(text: str) -> float:
    """An estimate on the wide side, since the reader's font is not known."""
    return FONT * sum(map(_letter_width, text))


def _letters_within(text: str, room: float) -> int:
    return int((FONT * np.cumsum([_letter_width(letter) for letter in text]) <= room).sum())


def fit(text: str, room: float) -> str:
    """One line. A long name loses its middle, since its end often tells it from its siblings."""
    text = " ".join(text.split())
    if width_of(text) <= room:
        return text
    head, tail = (
        _letters_within(part, (room - FONT) * share)
        for part, share in ((text, 0.6), (text[::-1], 0.4))
    )
    return f"{text[:head]}…{text[len(text) - tail :]}"


def wrap(text: str, room: float) -> list[str]:
    """One line or two."""
    text = " ".join(text.split())
    if width_of(text) <= room:
        return [text]
    most = _letters_within(text, room)
    cut = max(text.rfind(" ", 0, most + 1), text.rfind("_", 0, most) + 1)
    cut = cut if cut > most // 2 else most
    return [text[:cut], fit(text[cut:], room)]


@dataclass(frozen=True)
class Scale:
    """An axis. Dates are days since 1970; with `levels`, values are positions among them."""

    label: str
    style: Style = "number"
    limits: tuple[float, float] | None = None
    levels: Sequence[str] = ()

    @property
    def margin(self) -> float:
        """The room that it needs at the left of a chart, as its y axis."""
        if self.levels:
            return min(max(map(width_of, self.levels)), 90) + 26
        return 24 if self.style == "hidden" else 56

    def apply(self, axis: Axis, room: float, labelled: bool = True) -> None:
        """`room` is the axis's length."""
        across = axis.axis_name == "x"  # type: ignore[attr-defined]
        name = "x" if across else "y"
        if self.style == "log":
            axis.axes.set(**{f"{name}scale": "log"})
            axis.set_minor_locator(NullLocator())
        if self.limits and self.limits[0] < self.limits[1]:
            axis.axes.set(**{f"{name}lim": self.limits})
        self._tick(axis, room, across)
        if labelled:
            axis.set_label_text(fit(self.label, room + 30))
            # A fixed place spares matplotlib from measuring every tick's label.
            offset = -22 if across else 16 - self.margin
            box = axis.axes.bbox
            place = (0.5, offset / box.height) if across else (offset / box.width, 0.5)
            axis.set_label_coords(*place)

    def _tick(self, axis: Axis, room: float, across: bool) -> None:
        most = int(np.clip(room // (42 if across else 28), 4, 8))
        if self.style == "hidden":
            axis.set_ticks([])
        elif self.levels:
            widest = min(max(map(width_of, self.levels)) + 4, 75) if across else LINE
            places = range(0, len(self.levels), int(len(self.levels) * widest // room) + 1)
            each = room / len(places) if across else 90
            axis.set_ticks(list(places), [fit(self.levels[place], each) for place in places])
        elif self.style == "date":
            locator = AutoDateLocator(minticks=2, maxticks=most + 2)
            axis.set_major_locator(locator)
            axis.set_major_formatter(ConciseDateFormatter(locator, show_offset=False))
        else:
            if self.style != "log":
                whole = self.style == "whole"
                axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole))
            axis.set_major_formatter(_Ticks(self.style))


class _Ticks(Formatter):
    """Short labels that share one unit and one number of places, such as 0.5M, 1.0M and 1.5M."""

    def __init__(self, style: str) -> None:
        self.style = style

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"

    def format_ticks(self, values: list[float]) -> list[str]:
        if self.style == "log" or len(values) < 2:
            return [self(value) for value in values]
        top, step = np.abs(values).max(), abs(values[1] - values[0])
        units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")]
        size, suffix = next((unit for unit in units if top >= max(unit[0], 1e4)), (1, ""))
        size, suffix = (0.01, "%") if self.style == "percent" else (size, suffix)
        places = max(0, -int(np.floor(np.log10(step / size) + 1e-6)))
        texts = [f"{value / size:z.{places}f}{suffix}" for value in values]
        if places > 5:
            texts = [f"{value:.3g}" for value in values]
        zero = "0%" if self.style == "percent" else "0"
        return [
            zero if abs(value) < step / 1e6 else text.replace("-", "−")
            for value, text in zip(values, texts, strict=True)
        ]


class Sheet:
    """A figure with a legend above its `height`. A key is a label with its line's properties."""

    def __init__(self, size: Size, height: float, keys: Mapping[str, dict[str, Any]]) -> None:
        self.width = WIDTHS[size]
        places, x, row = [], 2.0, 0
        labels = [fit(label, min(self.width - 30, 260)) for label in keys]
        for label in labels:
            if x + 20 + width_of(label) > self.width:
                x, row = 2.0, row + 1
            places.append((x, row))
            x += 30 + width_of(label)
        self.height = height + (15 * (row + 1) + 2 if keys else 0)
        self.figure = Figure((self.width / 72, self.height / 72), dpi=72)
        for label, line, (x, row) in zip(labels, keys.values(), places, strict=True):
            y = self.height - 9 - 15 * row
            ends = [x / self.width, (x + 14) / self.width]
            self.figure.add_artist(Line2D(ends, [y / self.height] * 2, **line))
            self.write(x + 19, y, label)

    def axes(self, left: float, bottom: float, width: float, height: float) -> Axes:
        across, up = self.width, self.height
        return self.figure.add_axes((left / across, bottom / up, width / across, height / up))

    def write(self, x: float, y: float, *lines: str, **style: Any) -> None:
        """Centred on the height `y`. Only single lines keep their alignment in another font."""
        for place, line in enumerate(lines):
            baseline = y + (LINE - 1) * ((len(lines) - 1) / 2 - place) - 0.35 * FONT
            self.figure.text(x / self.width, baseline / self.height, line, **style)


def swatch(colour: str) -> dict[str, Any]:
    return {"color": colour, "linewidth": 8, "solid_capstyle": "butt"}
