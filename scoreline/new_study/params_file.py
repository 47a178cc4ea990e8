"""Change values in the text of a params.yaml, and leave every other line as it is.

ruamel.yaml says where each key is. Its own writer would reflow the file, and would drop the
comments that follow a replaced mapping, which are those of the next key.
"""

import copy
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import MappingNode
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from scoreline.core.addresses import is_database, scheme, shown
from scoreline.core.errors import UserError, unknown
from scoreline.core.files import write_text
from scoreline.core.names import snake_case
from scoreline.core.schema import Params, Section
from scoreline.studies import paths
from scoreline.studies.study import Study, stages_of, template_root

Key = tuple[str, ...]
# The value that the user gives for a key, as with `--set KEY=YAML`.
Setting = tuple[Key, Any]
# The keys of each related table, by its name.
Entries = dict[str, dict[str, Any]]
_WIDTH = 100
# Text in YAML 1.2, but true or false to a reader of YAML 1.1.
_OLD_FLAGS = {"y", "n", "yes", "no", "on", "off"}
_SECTIONS = {field.alias or name: field.annotation for name, field in Params.model_fields.items()}
# A key, as a message names it.
DOTTED_KEY = re.compile(rf"\b({'|'.join(_SECTIONS)})\.(?!yaml\b|json\b)([a-z_]+)")
# After so many dots, the rest of a dotted key is one column's name, dots and all.
_DEPTHS = {"features": 1, "history": 1, "columns": 2, "clean": 2, "related": 3}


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

    @property
    def values(self) -> Any:
        """What it holds. Do not change it, since it is kept."""
        return _values(self.text)

    def has(self, key: Key) -> bool:
        return key in self._places

    def comment(self, key: Key) -> list[str]:
        """The comment lines just above a key."""
        start = end = self._places[key].line
        while start and self._lines[start - 1].lstrip().startswith("#"):
            start -= 1
        return [line.strip() for line in self._lines[start:end]]

    def replace(self, key: Key, value: Any) -> None:
        """The key's section must have one key a line."""
        start, indent, _ = self._places[key]
        self._splice(key, range(start, self._end(key)), _rendered(key, value, indent), indent)

    def explain(self, key: Key, comment: Sequence[str]) -> None:
        """Put comment lines just above a key, below any that it has."""
        start, indent, _ = self._places[key]
        self._splice(key, range(start, start), list(comment), indent)

    def add(self, key: Key, value: Any, comment: Sequence[str] = ()) -> None:
        """Put a new key last in its section, or a new section last in the file."""
        end, indent, gap = len(self._lines), 0, [""]
        if len(key) > 1:
            self._open(key[:1])
            siblings = (place for other, place in self._places.items() if other[:-1] == key[:1])
            end, indent, gap = self._end(key[:1]), next((p.indent for p in siblings), 2), []
        self._splice(key, range(end, end), [*gap, *comment, *_rendered(key, value, indent)], indent)

    def _open(self, section: Key) -> None:
        """Write a section that is empty, or in braces, so that it can take more lines."""
        inner = [place for key, place in self._places.items() if key[:-1] == section]
        if inner and not inner[0].in_braces:
            return
        span = range(self._places[section].line, self._end(section))
        old = "\n".join(self._lines[span.start : span.stop])
        keys = _values(old)[section[0]]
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
        for inner, (line, column, in_braces) in _places("\n".join(lines)).items():
            if len(found := key[:-1] + inner) <= 2:
                self._places[found] = _Place(line + span.start, column + indent, in_braces)


@lru_cache(256)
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
    """A section has one key a line."""
    is_section = len(key) == 1 and isinstance(value, dict)
    room = 0 if is_section else _WIDTH - indent - len(key[-1]) - 2
    return _dump(CommentedMap({key[-1]: _styled(value, room)}))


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


def template() -> ParamsFile:
    """The keys that every study shows: those of scoreline's own params.yaml, with its comments."""
    return ParamsFile((template_root() / paths.PARAMS).read_text(encoding="utf-8"))


@cache
def neutral_params() -> dict[str, Any]:
    """The template's keys, each with the value that leaving it out would mean. Do not change it."""
    neutral: dict[str, Any] = {}
    for name, written in template().values.items():
        if (section := fixed_keys(name)) is None:
            neutral[name] = {} if isinstance(written, dict) else written
            continue
        fields = section.model_fields
        neutral[name] = {
            key: _as_typed(fields[key].default, written[key])
            for key in written
            if not fields[key].is_required()
        }
    return neutral


def add_missing_keys(file: ParamsFile, only: Collection[str] | None = None) -> list[Key]:
    """Add the template's keys that `file` lacks, or `only` these. It changes no result."""
    added: list[Key] = []
    for name, neutral in neutral_params().items():
        inner = neutral.items() if isinstance(neutral, dict) else ()
        keys = {(name,): {} if isinstance(neutral, dict) else neutral}
        for key, value in (keys | {(name, key): value for key, value in inner}).items():
            if not file.has(key) and (only is None or ".".join(key) in only):
                file.add(key, value, template().comment(key))
                added += [] if key[:-1] in added else [key]
    return added


def with_new_keys(study: Study, only: Collection[str] | None = None) -> tuple[str, list[str]]:
    """The text of a study's params.yaml after `add_missing_keys`, and the keys that it added."""
    for name, neutral in neutral_params().items():
        if isinstance(neutral, dict) and not isinstance(old := study.written.get(name) or {}, dict):
            raise UserError(f"params.yaml: {name} must hold keys, but it is {old!r}.")
    with suppress(YAMLError, KeyError):
        file = ParamsFile((study / paths.PARAMS).read_text(encoding="utf-8-sig"))
        added = add_missing_keys(file, only)
        if _holds(file.values, study.written):
            return file.text, [".".join(key) for key in added]
    raise UserError(
        "New keys cannot be added to params.yaml without changing its values, so nothing was "
        "changed. Write it one key a line, without anchors or <<, and run again."
    )


def _holds(new: Any, old: Any) -> bool:
    if isinstance(new, dict) and isinstance(old or {}, dict):
        return all(key in new and _holds(new[key], value) for key, value in (old or {}).items())
    return repr(new) == repr(old)


def add_declared_keys(study: Study) -> list[str]:
    """DVC refuses to run a stage unless each key that it declares is written, optional or not."""
    _ = study.params  # A misspelt key is the user's to mend, and not one to add beside it.
    missing = {
        key
        for stage in stages_of(study.written)
        for key in stage.params - stage.values(study.written).keys()
    }
    if not missing:
        return []
    text, added = with_new_keys(study, missing | {key.partition(".")[0] for key in missing})
    write_text(study / paths.PARAMS, text)
    return added


def write_values(file: ParamsFile, new: dict[str, Any]) -> None:
    """Make `file`, which has every section of the template, hold the params `new`."""
    old, neutral = file.values, neutral_params()
    for name, section in new.items():
        if fixed_keys(name) is None:
            if repr(section) != repr(old[name]):
                file.replace((name,), section)
            continue
        for key, value in (dict.fromkeys(old[name]) | neutral[name] | section).items():
            if not file.has((name, key)):
                file.add((name, key), value)
            # `dvc exp run -S` makes each null a blank, which would clutter the diff under review.
            elif value is None or repr(value) != repr(old[name][key]):
                file.replace((name, key), value)


@lru_cache(4)
def _values(text: str) -> Any:
    return YAML(typ="safe").load(text)


def fixed_keys(name: str) -> type[Section] | None:
    """The schema of a section, unless the user names its keys, as under `models`."""
    if name not in _SECTIONS:
        raise unknown("params.yaml", name, _SECTIONS, "key")
    section = _SECTIONS[name]
    return section if isinstance(section, type) and issubclass(section, Section) else None


def _as_typed(default: Any, written: Any) -> Any:
    """A default as a person would write it: 1 for 1.0, and null for no label."""
    if default == [] and not isinstance(written, list):
        return None
    if isinstance(default, float) and default.is_integer():
        return int(default)
    return to_jsonable_python(default)


def parse_key(dotted: str) -> Key:
    section = "" if dotted.startswith("columns.reasons.") else dotted.partition(".")[0]
    return tuple(dotted.split(".", _DEPTHS.get(section, -1)))


def parse_setting(text: str) -> Setting:
    dotted, equals, value = text.removeprefix("+").partition("=")
    if not equals or not all(key := parse_key(dotted.strip())):
        raise UserError(f'--set needs a key and a value, as in split.folds=3, not "{text}".')
    return key, _value(value, dotted.strip())


def with_settings(params: dict[str, Any], settings: Iterable[Setting]) -> dict[str, Any]:
    params = copy.deepcopy(params)
    for key, value in settings:
        mapping = params
        for depth, name in enumerate(key[:-1], start=1):
            if mapping.get(name) is None:
                mapping[name] = {}
            mapping = mapping[name]
            if not isinstance(mapping, dict):
                raise UserError(f"--set {'.'.join(key)}: {'.'.join(key[:depth])} has no keys.")
        mapping[key[-1]] = copy.deepcopy(value)
    return params


def _value(text: str, key: str) -> Any:
    """The shell has taken the quotes off "|" and "%d/%m/%Y", which YAML would need."""
    if len(text) == 1 and not text.isalnum():
        return text
    yaml = YAML(typ="safe")
    # DVC needs dates as text.
    yaml.Constructor = type("WithoutDates", (SafeConstructor,), {})
    yaml.Constructor.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
    try:
        return yaml.load(text)
    except (YAMLError, ValueError) as error:
        if text.lstrip().startswith(("[", "{")):
            raise UserError(f"--set {key}: {text} is not valid YAML:\n{error}") from None
        return text


def related_entries(options: Sequence[str], settings: list[Setting], data: str | None) -> Entries:
    """What the user has said of each table, by `--related NAME=FILE` and by `--set`, which wins."""
    entries = with_settings({}, settings).get("related") or {}
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise UserError("--set related takes keys of a table, as in related.payments.time=paid_on.")
    named: Entries = {}
    for option in options:
        written, _, place = option.partition("=")
        # A database's own name for a table, such as InvoiceLine, need not be one of ours.
        name = written if place or not written.isidentifier() else snake_case(written)
        if not name.isidentifier() or name in named:
            raise UserError(
                f'--related takes NAME=FILE, once a name, but has "{shown(option)}". '
                "A name is a word such as payments."
            )
        given = entries.get(name, {})
        named[name] = _place(written, place, given, data is None or is_database(data))
        for rival, key in (("env", "path"), ("query", "table")):
            if rival in given:
                named[name].pop(key, None)
    return {name: named.get(name, {}) | entries.get(name, {}) for name in [*named, *entries]}


def _place(name: str, place: str, given: dict[str, Any], in_database: bool) -> dict[str, str]:
    if not place and (given.get("path") or given.get("env")):
        return {"table": name} if is_database(str(given.get("path"))) else {}
    if is_database(place):
        return {"path": place, "table": name}
    if scheme(place) or (place and Path(place).expanduser().exists()):
        return {"path": place}
    if not in_database:
        fault = f"{place} is not there" if place else "the cases are in no database to hold it"
        raise UserError(f"--related {name}: {fault}. Give a file, as in {name}={name}.csv.")
    return {"table": place or name}
