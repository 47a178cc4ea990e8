"""Change values in the text of a params.yaml, and leave every other line as it is.

ruamel.yaml says where each key is. Its own writer would reflow the file, and would drop the
comments that follow a replaced mapping, which are those of the next key.
"""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

Key = tuple[str, ...]
_WIDTH = 100
# Text in YAML 1.2, but true or false to a reader of YAML 1.1.
_OLD_FLAGS = {"y", "n", "yes", "no", "on", "off"}


class ParamsFile:
    """A key is a section, or a section and a name in it."""

    def __init__(self, text: str) -> None:
        self._take(text.removesuffix("\n").split("\n"))

    @property
    def text(self) -> str:
        return "\n".join(self._lines) + "\n"

    def has(self, key: Key) -> bool:
        return key[-1] in (self._parent(key) or {})

    def comment(self, key: Key) -> list[str]:
        """The comment lines just above a key."""
        start = end = self._place(key)[0]
        while start and self._lines[start - 1].lstrip().startswith("#"):
            start -= 1
        return [line.strip() for line in self._lines[start:end]]

    def replace(self, key: Key, value: Any, note: str | None = None) -> None:
        """`note` is one more comment line above the key."""
        start, indent = self._place(key)
        lines = [f"# {note}"] * bool(note) + _rendered(key, value, indent)
        self._splice(start, self._end(key), lines, indent)

    def add(self, key: Key, value: Any, comment: list[str]) -> None:
        """Put a new key last in its section, or a new section last in the file."""
        if len(key) == 1:
            end = len(self._lines)
            self._splice(end, end, ["", *comment, *_rendered(key, value, 0)], 0)
            return
        section = self._open(key[:1])
        indent = self._place((key[0], next(iter(section))))[1] if section else 2
        end = self._end(key[:1])
        self._splice(end, end, [*comment, *_rendered(key, value, indent)], indent)

    def _open(self, key: Key) -> Any:
        """Write a section that is in braces one key a line, so that it can take more."""
        section = self._tree[key[0]]
        if not section or section.fa.flow_style():
            start, end = self._place(key)[0], self._end(key)
            comments = re.findall(r"(?:^|\s)(#.*)", "\n".join(self._lines[start:end]))
            plain = YAML(typ="safe").load(self.text)[key[0]]
            lines = _rendered(key, plain, 0) if plain else [f"{key[0]}:"]
            self._splice(start, end, [*comments, *lines], 0)
        return self._tree[key[0]]

    def _parent(self, key: Key) -> Any:
        return self._tree.get(key[0]) if len(key) > 1 else self._tree

    def _place(self, key: Key) -> tuple[int, int]:
        return self._parent(key).lc.key(key[-1])

    def _end(self, key: Key) -> int:
        """The line after a key's value. Comments that lead up to the next key are not its own."""
        start, indent = self._place(key)
        mappings = (self._tree, self._parent(key))
        starts = [place[0] for mapping in mappings for place in mapping.lc.data.values()]
        end = min((line for line in starts if line > start), default=len(self._lines))
        while re.fullmatch(rf"\s*| {{0,{indent}}}#.*", self._lines[end - 1]):
            end -= 1
        return end

    def _splice(self, start: int, end: int, lines: list[str], indent: int) -> None:
        indented = [" " * indent + line if line else "" for line in lines]
        self._take([*self._lines[:start], *indented, *self._lines[end:]])

    def _take(self, lines: list[str]) -> None:
        self._lines = lines
        self._tree = YAML().load(self.text)


def inline(value: Any) -> str:
    """A value as YAML on one line."""
    return _dump(_styled([value], room=None))[0].strip()[1:-1]


def _rendered(key: Key, value: Any, indent: int) -> list[str]:
    entry = CommentedMap({key[-1]: _styled(value, _WIDTH - indent - len(key[-1]) - 2)})
    if len(key) == 1 and isinstance(value, dict) and value:
        entry[key[-1]] = _styled(value, room=0)
    return _dump(entry)


def _styled(value: Any, room: int | None) -> Any:
    """Lists and mappings go on one line where they fit in `room` characters."""
    if isinstance(value, str):
        return DoubleQuotedScalarString(value) if value.lower() in _OLD_FLAGS else value
    if not isinstance(value, dict | list):
        return value
    fits = room is None or not value or len(inline(value)) <= room
    styled: Any
    if isinstance(value, list):
        styled = CommentedSeq(_styled(item, None if fits else _WIDTH - 8) for item in value)
    else:
        styled = CommentedMap(
            (name, _styled(item, None if fits else _WIDTH - 6 - len(str(name))))
            for name, item in value.items()
        )
    if fits:
        styled.fa.set_flow_style()
    return styled


def _dump(content: Any) -> list[str]:
    yaml, text = YAML(), io.StringIO()
    yaml.width = 2**30
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.ignore_aliases = lambda _: True
    yaml.representer.add_representer(type(None), _null)
    yaml.dump(content, text)
    return [line for line in text.getvalue().split("\n") if line]


def _null(representer: Any, _: None) -> Any:
    return representer.represent_scalar("tag:yaml.org,2002:null", "null")
