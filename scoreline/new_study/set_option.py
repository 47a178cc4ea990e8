"""`--set KEY=YAML`: values that the user gives for dotted keys of params.yaml."""

import copy
import datetime
import re
from collections.abc import Iterable
from typing import Any

from ruamel.yaml import YAML, YAMLError

from scoreline.core.errors import UserError
from scoreline.new_study.params_file import Key

Setting = tuple[Key, Any]
# What follows these is one column's name, dots and all.
_BY_COLUMN = re.compile(
    r"(columns\.(?:types|special|monotone|labels)|clean\.(?:rename|unreadable)|features|history"
    r"|related\.\w+\.key)\.(.+)"
)


def parse_setting(text: str) -> Setting:
    dotted, equals, value = text.removeprefix("+").partition("=")
    dotted = dotted.strip()
    found = _BY_COLUMN.fullmatch(dotted)
    key = (*found[1].split("."), found[2]) if found else tuple(dotted.split("."))
    if not equals or not all(key):
        raise UserError(f'--set needs a key and a value, as in split.folds=3, not "{text}".')
    return key, _value(value, dotted)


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
    try:
        return _dates_as_text(YAML(typ="safe").load(text))
    except (YAMLError, ValueError) as error:
        if text.lstrip().startswith(("[", "{")):
            raise UserError(f"--set {key}: {text} is not valid YAML:\n{error}") from None
        return text


def _dates_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _dates_as_text(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_dates_as_text(item) for item in value]
    return str(value) if isinstance(value, datetime.date) else value
