"""A page as plain data, and its rendering as one self-contained HTML file.

A block's class name picks its macro in templates/blocks.html. Only jinja2 is needed here.
"""

from base64 import b64encode
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Cell:
    text: str
    # Smaller words under the text, such as an interval.
    note: str = ""
    # A check's status, level or quiet: shown as a badge.
    tone: str = ""
    # The length of a bar under the text, from 0 to 1.
    bar: float | None = None
    colour: str = ""


Row = TypeVar("Row")
# Each column's heading, and how to fill it.
Columns = dict[str, Callable[[Row], Cell | str]]


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    caption: str = ""
    # The positions of the columns that hold words. The others hold figures, and align right.
    words: Collection[int] = (0,)
    # The positions of the rows to stress.
    marked: Collection[int] = ()

    @classmethod
    def of(
        cls,
        title: str,
        records: Iterable[Row],
        columns: Mapping[str, Callable[[Row], Cell | str]],
        caption: str = "",
        words: Collection[int] = (0,),
        marked: Collection[int] = (),
    ) -> "Table":
        """One row a record."""
        rows = [[fill(record) for fill in columns.values()] for record in records]
        return cls(title, list(columns), rows, caption, words, marked)


@dataclass(frozen=True)
class Item:
    """An entry of `Items` or `Tiles`."""

    lead: str
    text: str = ""
    note: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Items:
    items: Sequence[Item]


@dataclass(frozen=True)
class Tiles:
    """Headline figures: each item's lead is set large."""

    items: Sequence[Item]


@dataclass(frozen=True)
class Part:
    label: str
    text: str
    share: float
    colour: str


@dataclass(frozen=True)
class Strip:
    """A whole divided into parts, as one bar with a key."""

    parts: Sequence[Part]


@dataclass(frozen=True)
class Figure:
    # Its file under plots/report, without the suffix.
    name: str
    title: str
    caption: str
    # What to draw: one of the classes in `drawing`, whose `size` is small, normal or wide.
    chart: Any


@dataclass(frozen=True)
class Gallery:
    """Figures side by side, as many as the screen has room for."""

    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Folded:
    """Detail that opens on a click, and is always printed."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Card:
    title: str
    blocks: Sequence["Block"]


Block = Heading | Text | Code | Table | Items | Tiles | Strip | Figure | Gallery | Folded | Card


@dataclass(frozen=True)
class Section:
    key: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    kind: str
    title: str
    subtitle: str
    # The first is the summary, which has no heading.
    sections: Sequence[Section]


def figures_in(blocks: Iterable[Block]) -> Iterator[Figure]:
    for block in blocks:
        if isinstance(block, Figure):
            yield block
        elif isinstance(block, Gallery | Folded | Card):
            yield from figures_in(block.blocks)


def _is_long(cell: Cell | str) -> bool:
    """Whether a cell's words need a wide column, where most can make do with their longest word."""
    return len(cell if isinstance(cell, str) else max(cell.text, cell.note, key=len)) > 24


def render(page: Page, drawings: Mapping[str, str] | None = None) -> str:
    """`drawings` holds each figure's SVG by name. As images they can run nothing."""
    environment = Environment(
        loader=PackageLoader("scoreline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.tests["long"] = _is_long
    environment.globals["images"] = {
        name: "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
        for name, svg in (drawings or {}).items()
    }
    return environment.get_template("page.html").render(page=page)
