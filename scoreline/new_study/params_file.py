"""Change values in the text of a params.yaml, and leave every other line as it is.

ruamel.yaml says where each key is. Its own writer would reflow the file, and would drop the
comments that follow a replaced mapping, which are those of the next key.
"""

import io
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.nodes import MappingNode
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

Key = tuple[str, ...]
_WIDTH = 100
# Text in YAML 1.2, but true or false to a reader of YAML 1.1.
_OLD_FLAGS = {"y", "n", "yes", "no", "on", "off"}


class _Place(NamedTuple):
    line: int
    indent: int
    in_braces: bool


class ParamsFile:
    """A key is a section, or a section and a name in it."""

    def __init__(self, text: str) -> None:
        self._lines = text.removesuffix("\n").split("\n")
        self._places = _places(text)

    @property
    def text(self) -> str:
        return "\n".join(self._lines) + "\n"

    def has(self, key: Key) -> bool:
        return key in self._places

    def comment(self, key: Key) -> list[str]:
        """The comment lines just above a key."""
        start = end = self._places[key].line
        while start and self._lines[start - 1].lstrip().startswith("#"):
            start -= 1
        return [line.strip() for line in self._lines[start:end]]

    def replace(self, key: Key, value: Any, comment: Sequence[str] = ()) -> None:
        """`comment` goes below any that the key has. Its section must have one key a line."""
        start, indent, _ = self._places[key]
        lines = [*comment, *_rendered(key, value, indent)]
        self._splice(key, range(start, self._end(key)), lines, indent)

    def add(self, key: Key, value: Any, comment: Sequence[str] = ()) -> None:
        """Put a new key last in its section, or a new section last in the file."""
        end, indent, gap = len(self._lines), 0, [""]
        if len(key) > 1:
            self._open(key[:1])
            siblings = (place for other, place in self._places.items() if other[:-1] == key[:1])
            end, indent, gap = self._end(key[:1]), next((p.indent for p in siblings), 2), []
        self._splice(key, range(end, end), [*gap, *comment, *_rendered(key, value, indent)], indent)

    def add_after(self, other: str, section: str, value: Any, comment: Sequence[str]) -> None:
        """Put a new section below the section `other`."""
        key, end = (section,), self._end((other,))
        self._splice(key, range(end, end), ["", *comment, *_rendered(key, value, 0)], 0)

    def _open(self, section: Key) -> None:
        """Write a section that is empty, or in braces, so that it can take more lines."""
        inner = [place for key, place in self._places.items() if key[:-1] == section]
        if inner and not inner[0].in_braces:
            return
        span = range(self._places[section].line, self._end(section))
        old = "\n".join(self._lines[span.start : span.stop])
        keys = YAML(typ="safe").load(old)[section[0]]
        lines = _rendered(section, keys, 0) if keys else [f"{section[0]}:"]
        self._splice(section, span, [*re.findall(r"(?:^|\s)(#.*)", old), *lines], 0)

    def _end(self, key: Key) -> int:
        """The line after a key's value. Comments that lead up to the next key are not its own."""
        start, indent, _ = self._places[key]
        starts = [place.line for other, place in self._places.items() if len(other) <= len(key)]
        end = min((line for line in starts if line > start), default=len(self._lines))
        while re.fullmatch(rf"\s*| {{0,{indent}}}#.*", self._lines[end - 1]):
            end -= 1
        return end

    def _splice(self, key: Key, span: range, lines: list[str], indent: int) -> None:
        """Only the new lines are parsed, since parsing the file takes most of an edit's time."""
        self._lines[span.start : span.stop] = [line and " " * indent + line for line in lines]
        shift = len(lines) - len(span)
        self._places = {
            other: place._replace(line=place.line + shift * (place.line >= span.stop))
            for other, place in self._places.items()
            if place.line not in span
        }
        for inner, place in _places("\n".join(lines)).items():
            if len(found := key[:-1] + inner) <= 2:
                self._places[found] = place._replace(
                    line=place.line + span.start, indent=place.indent + indent
                )


def _places(text: str) -> dict[Key, _Place]:
    def within(mapping: Any, above: Key) -> Iterator[tuple[Key, _Place]]:
        for name, value in mapping.value if isinstance(mapping, MappingNode) else ():
            key, mark = (*above, name.value), name.start_mark
            yield key, _Place(mark.line, mark.column, bool(mapping.flow_style))
            yield from () if above else within(value, key)

    return dict(within(YAML().compose(text), ()))


def inline(value: Any) -> str:
    """A value as YAML on one line."""
    # In a list, ruamel.yaml would write a mapping of one key without its braces.
    return _dump(_styled({"a": value}, room=None))[0].strip().removeprefix("{a: ")[:-1]


def _rendered(key: Key, value: Any, indent: int) -> list[str]:
    entry = CommentedMap({key[-1]: _styled(value, _WIDTH - indent - len(key[-1]) - 2)})
    if len(key) == 1 and isinstance(value, dict) and value:
        entry[key[-1]] = _styled(value, room=0)
    return _dump(entry)


def _styled(value: Any, room: int | None) -> Any:
    """Lists and mappings go on one line where they fit in `room` characters."""
    if isinstance(value, str):
        # ruamel.yaml would leave a leading ? bare in a list, where it cannot read it back.
        bare = value[:1].isalnum() and value.isprintable() and value.lower() not in _OLD_FLAGS
        return value if bare else DoubleQuotedScalarString(value)
    if not isinstance(value, dict | list):
        return value
    fits = room is None or not value or len(inline(value)) <= room
    styled: Any
    if isinstance(value, list):
        styled = CommentedSeq(_styled(item, None if fits else _WIDTH - 8) for item in value)
    else:
        styled = CommentedMap(
            (_styled(name, None), _styled(item, None if fits else _WIDTH - 6 - len(str(name))))
            for name, item in value.items()
        )
    if fits:
        styled.fa.set_flow_style()
    return styled


def _dump(content: Any) -> list[str]:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 2**30
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(content, text)
    return [line for line in text.getvalue().split("\n") if line]
