"""A page as plain data, and its rendering as one self-contained HTML file.

A block's class name picks its macro in templates/blocks.html. Only jinja2 is needed here.
"""

from base64 import b64encode
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined

from scoreline.assessment.checks import Status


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
class Prose:
    """HTML from `notes.py`, which lets none of the author's own through."""

    html: str


@dataclass(frozen=True)
class Anchor:
    """A place that links can lead to, just above the block that follows it."""

    name: str


@dataclass(frozen=True)
class Link:
    """It is left out of a page that lacks its place."""

    text: str
    to: str


@dataclass(frozen=True)
class Links:
    lead: str
    links: Sequence[Link]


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
    links: Sequence[Link] = ()
    anchor: str = ""


_URGENCY = {"fail": 2, "watch": 1}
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
    # Whether a narrow screen gets each row as a card, so that nothing is a swipe away.
    stacks: bool = False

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

    @property
    def is_broad(self) -> bool:
        """Whether a phone may have to scroll it, so that it should say so."""
        return not self.stacks and len(self.columns) > 3

    def concerns_first(self) -> "Table":
        """Rows that fail, then rows to watch, then the rest in their order."""

        def urgency(place: int) -> int:
            tones = (cell.tone for cell in self.rows[place] if isinstance(cell, Cell))
            return max((_URGENCY.get(tone, 0) for tone in tones), default=0)

        order = sorted(range(len(self.rows)), key=urgency, reverse=True)
        if order == sorted(order):
            return self
        return replace(
            self,
            rows=[self.rows[place] for place in order],
            marked=[order.index(place) for place in self.marked],
            caption=f"{self.caption} Concerns come first.",
        )

    def out_of(self, total: int) -> "Table":
        """Says so if the rows are only some of `total`."""
        cut = f" Only {len(self.rows):,} of {total:,} are listed." * (len(self.rows) < total)
        return replace(self, caption=self.caption + cut)


@dataclass(frozen=True)
class Item:
    """An entry of `Items` or `Tiles`."""

    lead: str
    text: str = ""
    note: str = ""
    tone: str = ""
    links: Sequence[Link] = ()


@dataclass(frozen=True)
class Verdict:
    """The sentence that a page opens with, coloured by a check's status."""

    lead: str
    text: str
    tone: str


@dataclass(frozen=True)
class Problem:
    """What is wrong, its likely cause and the next step, over the figures behind it."""

    finding: str
    why: str
    step: str
    tone: Status
    evidence: str = ""
    links: Sequence[Link] = ()


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    shown: str
    # What the value is held against, drawn as a line across the bar.
    expected: float
    is_marked: bool = False


@dataclass(frozen=True)
class BarChart:
    """Upright bars that the page draws itself, so that a light install has charts too."""

    title: str
    caption: str
    bars: Sequence[Bar]


@dataclass(frozen=True)
class Items:
    items: Sequence[Item]


@dataclass(frozen=True)
class Tiles:
    """Headline figures: each item's lead is set large."""

    items: Sequence[Item]


@dataclass(frozen=True)
class Segment:
    label: str
    text: str
    share: float
    colour: str


@dataclass(frozen=True)
class Strip:
    """A whole divided into parts, as one bar with a key."""

    parts: Sequence[Segment]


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
class Appendix:
    """Detail that `with_appendix` moves out of the main report, leaving a link."""

    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Inset:
    title: str
    blocks: Sequence["Block"]


_Words = Heading | Text | Code | Prose | Anchor | Links | Verdict | Problem
Block = _Words | Table | Items | Tiles | Strip | BarChart | Figure | Gallery | Appendix | Inset


@dataclass(frozen=True)
class PageSection:
    key: str
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    kind: str
    title: str
    subtitle: str
    # The first is the summary, which has no heading.
    sections: Sequence[PageSection]


def with_appendix(sections: Sequence[PageSection]) -> list[PageSection]:
    """The sections without their detail, and then an appendix that holds it all in order."""
    main, appendix = [], list[Block]()
    for section in sections:
        blocks = [block for block in section.blocks if not isinstance(block, Appendix)]
        parts = [block for block in section.blocks if isinstance(block, Appendix) and block.blocks]
        links = [Link(part.title, f"more-{section.key}-{k}") for k, part in enumerate(parts, 1)]
        if parts:
            blocks.append(Links("In the appendix:", links))
            appendix.append(Heading(section.title))
        for link, part in zip(links, parts, strict=True):
            appendix += [Anchor(link.to), part]
        main.append(replace(section, blocks=blocks))
    return [*main, PageSection("appendix", "Appendix", appendix)]


def _all_in(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Gallery | Appendix | Inset):
            yield from _all_in(block.blocks)


def figures_in(blocks: Iterable[Block]) -> Iterator[Figure]:
    return (block for block in _all_in(blocks) if isinstance(block, Figure))


def _places(sections: Iterable[PageSection]) -> Iterator[str]:
    """All that a link may lead to."""
    for section in sections:
        yield section.key
        for block in _all_in(section.blocks):
            if isinstance(block, Anchor):
                yield block.name
            elif isinstance(block, Figure):
                yield f"figure-{block.name}"
            elif isinstance(block, Table):
                firsts = (row[0] for row in block.rows)
                yield from (cell.anchor for cell in firsts if isinstance(cell, Cell))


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
    page = replace(page, sections=[section for section in page.sections if section.blocks])
    environment.globals["places"] = set(_places(page.sections))
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.tests["long"] = _is_long
    environment.tests["heading"] = lambda block: isinstance(block, Heading)
    environment.globals["images"] = {
        name: "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
        for name, svg in (drawings or {}).items()
    }
    return environment.get_template("page.html").render(page=page)
