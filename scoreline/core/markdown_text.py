"""Pieces of Markdown in which users' text stays text."""

import re
from collections.abc import Sequence


def code(value: object) -> str:
    """A code span on one line. Nothing in one becomes a tag, a link or a mention."""
    words = " ".join(str(value).split())
    text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in words)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text or ' '}`"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], numbers: Sequence[int] = ()) -> str:
    """Padded, so that it also reads in a terminal. The columns in `numbers` align right."""
    lines = [[cell.replace("|", r"\|") for cell in row] for row in (header, *rows)]
    # One long cell, such as SQL, must not stretch every line.
    widths = [
        max([3, *(len(c) for c in column if len(c) <= 40)]) for column in zip(*lines, strict=True)
    ]
    rule = ["-" * (width - 1) + (":" if k in numbers else "-") for k, width in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = (
            c.rjust(widths[k]) if k in numbers else c.ljust(widths[k]) for k, c in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [lines[0], rule, *lines[1:]]))
