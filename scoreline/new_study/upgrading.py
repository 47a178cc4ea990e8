"""Bring a study's pipeline, params keys and requirements up to the installed scoreline."""

import io
import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd
from ruamel.yaml import YAML, YAMLError

from scoreline.columns.record import is_date
from scoreline.core.errors import UserError, listing
from scoreline.core.files import read_json, write_json, write_text
from scoreline.core.names import column_key, snake_case
from scoreline.core.params import read_yaml
from scoreline.model.file import ModelFile
from scoreline.new_study.params_file import ParamsFile, with_new_keys
from scoreline.new_study.repository import is_committed, renew_settings, track_with_dvc
from scoreline.splitting.choose_inputs import suspects
from scoreline.splitting.roles import Roles
from scoreline.studies import paths
from scoreline.studies.study import Study, outdated_files, subject, template_root

# How the reasons start for which earlier releases left a column out on a guess.
_GUESSED = (
    *("it identifies people", "it holds ", "it is free text", "nearly every row has"),
    *("it is a date", "it only counts", "it is a running number", "it is a phone"),
)


def renewed_pipeline(old: str, shipped: str) -> str:
    """scoreline's part of a study's dvc.yaml, renewed, with what the user has added to it."""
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
            ours = set(map(subject, merged[key]))
            merged[key] += [entry for entry in part or () if subject(entry) not in ours]
    if merged == yaml.load(shipped):
        return shipped
    text = io.StringIO()
    yaml.dump(merged, text)
    return text.getvalue()


def _add_stages(stages: dict[str, Any], theirs: dict[str, Any]) -> None:
    for name, stage in theirs.items():
        ours = stages.setdefault(name, stage)
        # A stage that runs once for each candidate has its keys under `do`.
        ours, stage = ours.get("do", ours), stage.get("do", stage)
        if stage.get("cmd") != ours.get("cmd"):
            raise UserError(
                f"dvc.yaml: scoreline needs the name {name} for a stage of its own, so nothing "
                "was changed. Rename yours, and run again."
            )
        if stage.get("frozen"):
            ours["frozen"] = True


def upgrade_study(study: Path) -> Iterator[str]:
    """Make each change, and say what it was."""
    params = study / paths.PARAMS
    old = read_yaml(params) if params.is_file() else None
    if not isinstance(old, dict) or not {"source", "target"} <= old.keys():
        raise UserError(
            f"{study.resolve()} holds no scoreline study. Run scoreline upgrade beside the "
            "study's params.yaml."
        )
    text, added = with_new_keys(Study(study))
    texts = {path: (template_root() / path).read_text("utf-8") for path in outdated_files(study)}
    if paths.PIPELINE in texts and (own := study / paths.PIPELINE).is_file():
        texts[paths.PIPELINE] = renewed_pipeline(own.read_text("utf-8-sig"), texts[paths.PIPELINE])
    for path, content in texts.items():
        yield _renew(study, path, content)
    yield from renew_settings(study)
    yield from _track_source(study, old["source"])
    _record_fetched(study)
    if added:
        write_text(params, text)
        yield f"Added to {paths.PARAMS}, with their defaults: {listing(added)}."
    yield from _write_down_guesses(Study(study))


def _write_down_guesses(study: Study) -> Iterator[str]:
    """What a run of an earlier release guessed, and a run now asks about, goes under
    `columns.exclude` or `columns.allow` with its reason."""
    account = read_json(study / paths.DATA_METRICS) if (study / paths.DATA_METRICS).exists() else {}
    if "records" in account or "not_inputs" not in account:
        return
    try:
        params = study.params
    except UserError:  # It is named at the end, and a second upgrade does this step.
        return
    # A feature that was deleted since needs no line.
    there = {*account["columns"], *map(snake_case, params.features)}
    found: dict[str, dict[str, str]] = {"exclude": {}, "allow": {}}
    for name, why in account["not_inputs"].items():
        is_guess = why.startswith(_GUESSED) and "kind words" not in why
        if is_guess and (name in there or params.related):
            found["exclude"][name] = why.partition(" (")[0]
    if (study / paths.TRAIN).exists():
        frame = pd.read_parquet(study / paths.TRAIN)
        for name, why in suspects(frame, account["inputs"], Roles(params, list(frame))).items():
            found["exclude" if is_date(frame[name]) else "allow"][name] = why
    settled = set(map(column_key, [*params.columns.exclude, *params.columns.allow]))
    file = ParamsFile((study / paths.PARAMS).read_text(encoding="utf-8-sig"))
    for key, reasons in found.items():
        if new := [name for name in reasons if column_key(name) not in settled]:
            file.replace(("columns", key), [*getattr(params.columns, key), *new])
            file.explain(("columns", key), [f"# upgrade: {name}: {reasons[name]}" for name in new])
            write_text(study / paths.PARAMS, file.text)
            yield f"Added to columns.{key}, so that the study keeps its inputs: {listing(new)}."


def _record_fetched(study: Path) -> None:
    """Earlier releases kept what `fetch` fetched only in the model file. With a record of its
    own, the stage needs no source in reach and runs no query again."""
    if not (study / paths.FETCHED).exists() and (study / paths.MODEL_FILE).is_file():
        made = ModelFile.open(study / paths.MODEL_FILE).provenance
        related = {f"related.{name}": state for name, state in made.related.items()}
        write_json(study / paths.FETCHED, {"source": made.source} | related)


def _track_source(study: Path, source: Any) -> Iterator[str]:
    path = Path(str(source.get("path"))) if isinstance(source, dict) else Path()
    file, fetched = study / path, study / paths.SOURCE / path.name
    if path.parent != paths.RAW or Path(f"{file}.dvc").exists():
        return
    # A clone has only the copy that DVC has kept.
    if not file.exists() and fetched.is_file():
        shutil.copyfile(fetched, file)
    if file.is_file():
        track_with_dvc(file)
        yield f"DVC now tracks {path.as_posix()}. Commit {path.as_posix()}.dvc too."


def _renew(study: Path, path: Path, text: str) -> str:
    told = f"Updated {path}." if (study / path).exists() else f"Added {path}."
    if (study / path).exists() and not is_committed(study, path):
        names = (f"{path}{f'.{number}' if number else ''}.before-upgrade" for number in count())
        kept = next(name for name in names if not (study / name).exists())
        shutil.copyfile(study / path, study / kept)
        told += f" The old one was not committed, so it is kept as {kept}."
    write_text(study / path, text)
    return told
