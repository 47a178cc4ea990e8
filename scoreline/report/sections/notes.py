"""The Notes section: the author's Markdown, which stays text whatever it holds."""

from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from scoreline.report.page import Block, Heading, Prose
from scoreline.report.results import Results

# A heading's tokens: its opening, its words and its closing.
_HEADING = 3


def blocks(results: Results) -> list[Block]:
    return from_markdown(results.study.notes)


def from_markdown(text: str) -> list[Block]:
    """Its main headings become the section's own, so that they are listed in its contents."""
    markdown = MarkdownIt("js-default", {"html": False})
    tokens = markdown.parse(text)
    for token in tokens:
        token.children = token.children and [_without_image(child) for child in token.children]
        if token.tag in ("h1", "h2") and token.level:
            token.tag = "h4"
    starts = [k for k, one in enumerate(tokens) if one.tag in ("h1", "h2") and one.nesting > 0]
    found: list[Block] = []
    for start, end in pairwise(sorted({0, *starts, len(tokens)})):
        body = tokens[start:end]
        if start in starts:
            found.append(Heading("".join(word.content for word in body[1].children or [])))
            body = body[_HEADING:]
        found.append(Prose(markdown.renderer.render(body, markdown.options, {})))
    return found


def _without_image(token: Token) -> Token:
    """The page is one file that asks for no other, so a picture is only named."""
    if token.type != "image":
        return token
    return Token("text", "", 0, content=f"[Picture not shown: {token.content or 'no title'}]")
