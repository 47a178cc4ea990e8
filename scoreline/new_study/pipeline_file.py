"""Renew scoreline's part of a study's dvc.yaml, and keep what the user has added to it."""

import io
from typing import Any

from ruamel.yaml import YAML, YAMLError

from scoreline.core.errors import UserError


def renewed_pipeline(old: str, shipped: str) -> str:
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.preserve_quotes, yaml.width = True, 100
    try:
        theirs, merged = yaml.load(old), yaml.load(shipped)
    except YAMLError as error:
        raise UserError(f"dvc.yaml is not valid YAML, so nothing was changed:\n{error}") from None
    for key, part in theirs.items() if isinstance(theirs, dict) else ():
        if key not in merged:
            merged[key] = part
        elif key == "stages":
            _add_stages(merged[key], part or {})
        else:
            ours = set(map(_subject, merged[key]))
            merged[key] += [entry for entry in part or () if _subject(entry) not in ours]
    if merged == yaml.load(shipped):
        return shipped
    text = io.StringIO()
    yaml.dump(merged, text)
    return text.getvalue()


def _add_stages(stages: dict[str, Any], theirs: dict[str, Any]) -> None:
    for name, stage in theirs.items():
        if name not in stages:
            stages[name] = stage
        elif _command(stage) != _command(stages[name]):
            raise UserError(
                f"dvc.yaml: scoreline needs the name {name} for a stage of its own, so nothing "
                "was changed. Rename yours, and run again."
            )


def _command(stage: dict[str, Any]) -> Any:
    return stage.get("do", stage).get("cmd")


def _subject(entry: Any) -> str:
    """A metric or a plot is a path, or a mapping from its path to its settings."""
    return entry if isinstance(entry, str) else next(iter(entry))
