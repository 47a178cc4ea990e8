"""A page as plain data, and its rendering as one self-contained HTML file.

A plain string is a paragraph. Any other block's class name picks its macro in
templates/blocks.html. Its `anchor` is a name that links can lead to. Only jinja2 is needed here.
"""

from base64 import b64encode
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from jinja2 import Environment, PackageLoader, StrictUndefined

from scoreline.assessment.checks import Status
from scoreline.decision.number_text import Number, amount, span


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Prose:
    """HTML from `notes.py`, which lets none of the author's own through."""

    html: str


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
    # The figure behind the text, and its 95% interval, for the workbook to hold as numbers.
    value: Number = None
    interval: tuple[Number, ...] = ()

    @classmethod
    def of(cls, value: Number, show: Callable[[Number], str] = amount, *interval: Number) -> "Cell":
        """A figure as `show` words it, over its interval if a low and a high end follow."""
        note = span(interval[0], interval[1], show) if interval else ""
        return cls(show(value), note, value=value, interval=interval)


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
    # How many of the last columns only the workbook has room for.
    extra: int = 0
    anchor: str = ""

    @classmethod
    def of(
        cls,
        title: str,
        records: Iterable[Row],
        columns: Columns[Row],
        caption: str = "",
        words: Collection[int] = (0,),
        marked: Callable[[Row], object] | None = None,
        extra: Mapping[str, Callable[[Row], Cell | str]] | None = None,
    ) -> "Table":
        """One row a record. The `extra` columns are for the workbook alone."""
        records, every = list(records), {**columns, **(extra or {})}
        rows = [[fill(record) for fill in every.values()] for record in records]
        stressed = [place for place, record in enumerate(records) if marked and marked(record)]
        return cls(title, list(every), rows, caption, words, stressed, extra=len(extra or ()))

    @property
    def is_broad(self) -> bool:
        """Whether a phone may have to scroll it, so that it should say so."""
        # A cell outside the columns of words never wraps.
        rigid = (cell for row in self.rows for k, cell in enumerate(row) if k not in self.words)
        return not self.stacks and (len(self.columns) - self.extra > 3 or any(map(_is_long, rigid)))

    @property
    def urgencies(self) -> list[int]:
        """For each row: 2 if it fails, 1 if it is to watch, and otherwise 0."""
        tones = ({cell.tone for cell in row if isinstance(cell, Cell)} for row in self.rows)
        return [2 if "fail" in own else int("watch" in own) for own in tones]

    def concerns_first(self) -> "Table":
        """Rows that fail, then rows to watch, then the rest in their order."""
        order = sorted(range(len(self.rows)), key=self.urgencies.__getitem__, reverse=True)
        if order == sorted(order):
            return self
        rows = [self.rows[place] for place in order]
        return replace(self, rows=rows, caption=f"{self.caption} Concerns come first.")

    def at(self, anchor: str) -> "Table":
        return replace(self, anchor=anchor)

    def out_of(self, total: int) -> "Table":
        """Says so if the rows are only some of `total`."""
        cut = f"{self.caption} Only {len(self.rows):,} of {total:,} are listed."
        return replace(self, caption=cut) if len(self.rows) < total else self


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
    # What to draw: one of the classes in charts.py, whose `size` is small, normal or wide.
    chart: Any


@dataclass(frozen=True)
class Gallery:
    """Figures side by side, as many as the screen has room for."""

    blocks: Sequence["Block"]
    anchor: str = ""


@dataclass(frozen=True)
class Appendix:
    """Detail that `with_appendix` moves out of the main report, leaving a link."""

    title: str
    blocks: Sequence["Block"]
    anchor: str = ""


@dataclass(frozen=True)
class Inset:
    title: str
    blocks: Sequence["Block"]


_Words = str | Heading | Code | Prose | Links | Verdict | Problem
Block = _Words | Table | Items | Tiles | Strip | BarChart | Figure | Gallery | Appendix | Inset


@dataclass(frozen=True)
class PageSection:
    key: str
    title: str
    blocks: Sequence[Block]


def _shows(block: Block) -> bool:
    """A table without rows is left out, and so is whatever holds nothing else."""
    if isinstance(block, Gallery | Appendix):
        return any(map(_shows, block.blocks))
    return not isinstance(block, Table) or bool(block.rows)


def with_appendix(sections: Sequence[PageSection]) -> list[PageSection]:
    """The sections without their detail, and then an appendix that holds it all in order."""
    main, appendix = [], list[Block]()
    for section in sections:
        blocks = [block for block in section.blocks if not isinstance(block, Appendix)]
        parts = [one for one in section.blocks if isinstance(one, Appendix) and _shows(one)]
        parts = [replace(part, anchor=f"more-{section.key}-{k}") for k, part in enumerate(parts, 1)]
        if parts:
            blocks.append(Links("In the appendix:", [Link(one.title, one.anchor) for one in parts]))
            appendix += [Heading(section.title), *parts]
        main.append(replace(section, blocks=blocks))
    return [*main, PageSection("appendix", "Appendix", appendix)]


def all_in(blocks: Iterable[Block]) -> Iterator[Block]:
    """Each block that shows, at any depth."""
    for block in filter(_shows, blocks):
        yield block
        yield from all_in(getattr(block, "blocks", ()))


def _places(section: PageSection) -> Iterator[str]:
    """All that a link may lead to."""
    yield section.key
    for block in all_in(section.blocks):
        yield f"figure-{block.name}" if isinstance(block, Figure) else getattr(block, "anchor", "")
        if isinstance(block, Table):
            yield from (getattr(row[0], "anchor", "") for row in block.rows)


def _is_long(cell: Cell | str) -> bool:
    """Whether a cell's words need a wide column, where most can make do with their longest word."""
    return len(cell if isinstance(cell, str) else max(cell.text, cell.note, key=len)) > 24


def render(
    title: str, subtitle: str, sections: Sequence[PageSection], drawings: Mapping[str, str]
) -> str:
    """The first section is the summary, which has no heading.

    `drawings` holds each figure's SVG by name. As images they can run nothing.
    """
    environment = Environment(
        loader=PackageLoader("scoreline.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    sections = [section for section in sections if any(map(_shows, section.blocks))]
    images = {name: b64encode(svg.encode()).decode() for name, svg in drawings.items()}
    places = {place for section in sections for place in _places(section)}
    environment.globals.update(images=images, places=places)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.tests.update(long=_is_long, shown=_shows)
    environment.tests["heading"] = lambda block: isinstance(block, Heading)
    template = environment.get_template("page.html")
    return template.render(title=title, subtitle=subtitle, sections=sections)
