"""The keys that every study shows: those of scoreline's own params.yaml, with its comments."""

import copy
from functools import cache
from typing import Any

from pydantic_core import to_jsonable_python

from scoreline.core.params import read_yaml
from scoreline.core.schema import Params, Related, Section
from scoreline.new_study.params_file import Key, ParamsFile
from scoreline.studies import paths
from scoreline.studies.template import template_root

_SECTIONS = {field.alias or name: field.annotation for name, field in Params.model_fields.items()}
_RELATED = "# Other tables. A key is {the case's column: this table's}. See docs/related.md."


def template() -> ParamsFile:
    return copy.deepcopy(_template()[0])


@cache
def _template() -> tuple[ParamsFile, dict[str, Any]]:
    path = template_root() / paths.PARAMS
    return ParamsFile(path.read_text(encoding="utf-8")), read_yaml(path)


def filled_template(params: dict[str, Any]) -> ParamsFile:
    file = template()
    write_values(file, _template()[1], params)
    return file


def neutral_params() -> dict[str, Any]:
    """The template's keys, each with the value that leaving it out would mean."""
    neutral: dict[str, Any] = {}
    for name, shown in _template()[1].items():
        if (section := _fixed_keys(name)) is None:
            neutral[name] = {} if isinstance(shown, dict) else shown
            continue
        fields = section.model_fields
        neutral[name] = {
            key: _as_typed(fields[key].default, shown[key])
            for key in shown
            if not fields[key].is_required()
        }
    return neutral


def add_missing_keys(file: ParamsFile) -> list[Key]:
    """Add what the template has and `file` lacks, which changes no result."""
    shown = template()
    added: list[Key] = []
    for name, neutral in neutral_params().items():
        if not file.has((name,)):
            file.add((name,), {} if isinstance(neutral, dict) else neutral, shown.comment((name,)))
            added.append((name,))
        for key, value in neutral.items() if isinstance(neutral, dict) else ():
            if not file.has((name, key)):
                file.add((name, key), value, shown.comment((name, key)))
                added += [(name, key)] * ((name,) not in added)
    return added


def write_values(file: ParamsFile, old: dict[str, Any], new: dict[str, Any]) -> None:
    """Make `file`, which holds the params `old`, hold `new`."""
    neutral = neutral_params()
    for name, section in new.items():
        if _fixed_keys(name) is None:
            if name == "related" and name not in old:
                tables = {table: _in_order(entry) for table, entry in section.items()}
                file.add_after("source", name, tables, [_RELATED])
            elif repr(section) != repr(old[name]):
                file.replace((name,), section)
            continue
        for key, value in (dict.fromkeys(old[name]) | neutral[name] | section).items():
            if not file.has((name, key)):
                file.add((name, key), value)
            # `dvc exp run -S` makes each null a blank, which would clutter the diff under review.
            elif value is None or repr(value) != repr(old[name][key]):
                file.replace((name, key), value)


def _in_order(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: entry[key] for key in Related.model_fields if key in entry} | entry


def _fixed_keys(name: str) -> type[Section] | None:
    """The schema of a section, unless the user names its keys, as under `models`."""
    section = _SECTIONS[name]
    return section if isinstance(section, type) and issubclass(section, Section) else None


def _as_typed(default: Any, shown: Any) -> Any:
    """A default as a person would write it: 1 for 1.0, and null for no label."""
    if default == [] and not isinstance(shown, list):
        return None
    if isinstance(default, float) and default.is_integer():
        return int(default)
    return to_jsonable_python(default)
