"""Read params.yaml as DVC does, and say what is wrong with it in the user's terms."""

import copy
import datetime
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from scoreline.core.addresses import holds_secret
from scoreline.core.errors import UserError, unknown
from scoreline.core.names import snake_case
from scoreline.core.schema import Params

BLEND = "blend"
_MODEL_NAME = re.compile(r"[a-z][a-z0-9_-]*")
Checked = TypeVar("Checked", bound=BaseModel)


def load_params(path: Path) -> Params:
    """The study's params, validated."""
    return parse_params(read_yaml(path))


def read_yaml(path: Path) -> Any:
    """YAML 1.2, so that `no` and `1e6` mean here what they mean to DVC."""
    try:
        return copy.deepcopy(_parsed(path.read_bytes(), path.name))
    except YAMLError as error:
        raise UserError(f"{path} is not valid YAML:\n{error}") from None


@lru_cache(16)
def _parsed(content: bytes, name: str) -> Any:
    """Parsing takes far longer than reading, and `fit` reads the same files again and again."""
    stream = io.BytesIO(content)
    stream.name = name
    return YAML(typ="safe").load(stream)


def parse_params(raw: Any) -> Params:
    _refuse_dates(raw, "")
    params = check_section(Params, raw)
    _check_names(params)
    _check_binary_keys(params)
    check_sources(params)
    return params


def check_section(schema: type[Checked], raw: Any, where: str = "") -> Checked:
    """Validate the part of params.yaml at the dotted key `where`."""
    try:
        return schema.model_validate(raw)
    except ValidationError as error:
        # A misspelt key also shows as a missing one; the misspelling is the cause.
        faults = sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise _explain(schema, raw, faults, where) from None


def _explain(
    schema: type[BaseModel], raw: Any, faults: list[ErrorDetails], where: str
) -> UserError:
    first = faults[0]
    keys = _keys(raw, first)
    key = ".".join(filter(None, [where, *keys])) or "the file"
    place = f"params.yaml: {key}"
    if first["type"] == "extra_forbidden":
        return unknown(place, keys[-1], _keys_allowed(schema, keys[:-1]), "key")
    if first["type"] == "missing":
        return UserError(f"{place} is missing. docs/reference.md lists the keys.")
    if first["type"] == "literal_error":
        allowed = re.findall(r"'([^']*)'", first["ctx"]["expected"])
        return unknown(place, first["input"], allowed, "value")
    needs = dict.fromkeys(_need(fault) for fault in faults if _keys(raw, fault) == keys)
    found = "" if isinstance(first["input"], dict) else f", but it is {first['input']!r}"
    return UserError(f"{place}: {' or '.join(needs)}{found}.")


def _need(fault: ErrorDetails) -> str:
    need = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return re.sub(r"(, unable to|, got a| or instance of).*", "", need).replace("a valid", "a")


def _keys(raw: Any, fault: ErrorDetails) -> list[str]:
    """The fault's place in the user's file, without pydantic's names for a union's branches."""
    keys = []
    for step in fault["loc"]:
        if isinstance(raw, list) and isinstance(step, int):
            raw = raw[step]
        elif isinstance(raw, dict) and step in raw:
            raw = raw[step]
            keys.append(str(step))
    return [*keys, str(fault["loc"][-1])] if fault["type"] == "missing" else keys


def _keys_allowed(schema: type[BaseModel], keys: list[str]) -> list[str]:
    fields = {field.alias or name: field for name, field in schema.model_fields.items()}
    for position, key in enumerate(keys):
        if key in fields and (inner := next(_sections(fields[key].annotation), None)):
            return _keys_allowed(inner, keys[position + 1 :])
    return list(fields)


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections(inner)


def _refuse_dates(raw: Any, where: str) -> None:
    if isinstance(raw, datetime.date):
        raise UserError(f'params.yaml: {where[1:]}: DVC needs dates in quotes: "{raw}".')
    if isinstance(raw, dict | list):
        for key, value in raw.items() if isinstance(raw, dict) else enumerate(raw):
            _refuse_dates(value, f"{where}.{key}")


def check_sources(params: Params) -> None:
    """params.yaml is committed, and its addresses reach the report and the model file."""
    if not (params.source.path or params.source.env):
        raise UserError("params.yaml: source.path is missing. Give a file, a folder or a URL.")
    for name, table in params.related.items():
        if name != snake_case(name) or not name.isidentifier():
            raise UserError(
                f'params.yaml: related: "{name}" cannot name a table. Start with a small letter, '
                "and go on with small letters, digits or _."
            )
        if not (table.path or table.env or table.query or table.table):
            raise UserError(f"params.yaml: related.{name} needs a path, a table or a query.")
    for key, source in params.sources.items():
        if holds_secret(source.path):
            raise UserError(
                f"params.yaml: {key}.path holds a password or a token, which git would keep for "
                f"ever. Put the whole URL in an environment variable, such as DATA_URL, and set "
                f"{key}.env to DATA_URL in its place."
            )


def _check_binary_keys(params: Params) -> None:
    """Only a binary study has decisions that are adverse or favourable."""
    given = {
        "decision.rules": params.decision.rules,
        "decision.bands": params.decision.bands,
        "columns.reasons": params.columns.reasons,
        "target.rejected": params.target.rejected,
        "select.require": params.select.require.adverse_impact,
    }
    for key, value in given.items():
        if value and params.target.task != "binary":
            raise UserError(f"params.yaml: {key} needs a binary task, not {params.target.task}.")
    if given["select.require"] and not params.columns.protected:
        raise UserError("params.yaml: select.require needs the groups in columns.protected.")


def _check_names(params: Params) -> None:
    if not params.candidates:
        raise UserError("params.yaml: models is empty. Add one, such as tree: {kind: tree}.")
    for name in params.candidates:
        # DVC puts the name into a shell command, unquoted.
        if not _MODEL_NAME.fullmatch(name) or name in (BLEND, "champion"):
            raise UserError(
                f'params.yaml: "{name}" cannot name a model. Start with a small letter, go on '
                f'with small letters, digits, _ or -, and avoid "{BLEND}" and "champion".'
            )
        if name in params.models and name in params.tune:
            raise UserError(f'params.yaml: "{name}" is under both models and tune. Rename one.')
    names = [*params.candidates, BLEND]
    named = {"select.champion": params.select.champion, "explain.model": params.explain.model}
    for key, chosen in named.items():
        if chosen is not None and chosen not in names:
            raise unknown(f"params.yaml: {key}", chosen, names, "model")
        if chosen in params.candidates and params.candidates[chosen].kind == "external":
            raise UserError(
                f"params.yaml: {key}: {chosen} is external, so it is measured but never stored. "
                "Name another model."
            )
