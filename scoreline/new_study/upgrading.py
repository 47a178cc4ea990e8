"""Bring a study's pipeline, params keys and requirements up to the installed scoreline."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from scoreline.core.errors import UserError, listing
from scoreline.core.files import replacing, write_text
from scoreline.core.params import read_yaml
from scoreline.new_study.keys import add_missing_keys, neutral_params
from scoreline.new_study.origin import REQUIREMENTS, requirements_text
from scoreline.new_study.params_file import ParamsFile
from scoreline.new_study.repository import is_committed
from scoreline.studies import paths
from scoreline.studies.template import outdated_files, template_root


def upgrade_study(study: Path) -> Iterator[str]:
    """Make each change, and say what it was."""
    params = study / paths.PARAMS
    old = read_yaml(params) if params.is_file() else None
    if not isinstance(old, dict) or not {"source", "target"} <= old.keys():
        raise UserError(
            f"{study.resolve()} holds no scoreline study. Run scoreline upgrade beside the "
            "study's params.yaml."
        )
    text, added = _with_new_keys(params.read_text(encoding="utf-8-sig"), old)
    for path in outdated_files(study):
        yield _renew(study, path)
    if added:
        write_text(params, text)
        yield f"Added to {paths.PARAMS}, with their defaults: {listing(added)}."
    requirements = study / REQUIREMENTS
    if requirements.is_file() and not study.samefile(template_root()):
        lines = requirements.read_text(encoding="utf-8")
        if (renewed := requirements_text(lines)) != lines:
            write_text(requirements, renewed)
            yield f"{REQUIREMENTS} now installs this scoreline."


def _with_new_keys(text: str, old: dict[str, Any]) -> tuple[str, list[str]]:
    for name, neutral in neutral_params().items():
        if isinstance(neutral, dict) and not isinstance(old.get(name) or {}, dict):
            raise UserError(f"params.yaml: {name} must hold keys, but it is {old[name]!r}.")
    try:
        file = ParamsFile(text)
        added = add_missing_keys(file)
        if _holds(YAML(typ="safe").load(file.text), old):
            return file.text, [".".join(key) for key in added]
    except (YAMLError, KeyError):
        pass
    raise UserError(
        "New keys cannot be added to params.yaml without changing its values, so nothing was "
        "changed. Write it one key a line, without anchors or <<, and run again."
    )


def _holds(new: Any, old: Any) -> bool:
    if isinstance(new, dict) and isinstance(old or {}, dict):
        return all(key in new and _holds(new[key], value) for key, value in (old or {}).items())
    return repr(new) == repr(old)


def _renew(study: Path, path: Path) -> str:
    told = f"Updated {path}." if (study / path).exists() else f"Added {path}."
    if (study / path).exists() and not is_committed(study, path):
        names = (f"{path}{f'.{number}' if number else ''}.before-upgrade" for number in count())
        kept = next(name for name in names if not (study / name).exists())
        with replacing(study / kept) as scratch:
            scratch.write_bytes((study / path).read_bytes())
        told += f" The old one was not committed, so it is kept as {kept}."
    write_text(study / path, (template_root() / path).read_text(encoding="utf-8"))
    return told
