"""What candidates bring from outside the study: a model file, or another package's estimator."""

from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from scoreline.core.errors import UserError
from scoreline.core.files import file_digest, read_json
from scoreline.core.schema import Entry, Search
from scoreline.studies import paths
from scoreline.studies.study import Study


def brought_in(study: Study) -> dict[str, Any]:
    """By candidate, what its fingerprint must hold beside its entry. Probe the sources first."""
    states: dict[str, Any] = {}
    for name, entry in study.params.candidates.items():
        if entry.kind == "external":
            states[name] = {package: _package_state(package) for package in _packages(entry)}
        elif entry.kind == "existing" and isinstance(entry.params.get("file"), str):
            # It reads the tables itself. As deps in dvc.yaml, they would retrain every model.
            tables = [read_json(study / one) for one in (paths.SOURCE_STATE, paths.RELATED_STATE)]
            states[name] = [file_digest(existing_file(study, name)), *tables]
    return states


def existing_file(study: Study, name: str) -> Path:
    written = study.params.candidates[name].params["file"]
    path, place = study / Path(written).expanduser(), f"params.yaml: models.{name}.params.file"
    ours = [paths.MODEL_FILE, paths.FINAL_FILE, paths.REFIT_FILE]
    if path.resolve() in [(study / own).resolve() for own in ours]:
        raise UserError(
            f"{place}: this run would replace {written}. Copy it to another place, such as "
            "production.zip, and name the copy."
        )
    if not path.is_file():
        raise UserError(f"{place}: there is no file {written}. Give its path from params.yaml.")
    return path


def _packages(entry: Entry) -> list[str]:
    spaces = entry.space if isinstance(entry, Search) else []
    searched = [found for space in spaces if isinstance(found := space.get("estimator"), list)]
    names = [entry.params.get("estimator"), *(name for found in searched for name in found)]
    return sorted(filter(str.isidentifier, {str(n).partition(".")[0] for n in names if n}))


def _package_state(package: str) -> dict[str, str]:
    """The versions of what installed it or, for the user's own module, a hash of each file."""
    if installed := packages_distributions().get(package):
        return {name: version(name) for name in sorted(installed)}
    if (spec := find_spec(package)) is None:
        return {}
    folders = [Path(folder) for folder in spec.submodule_search_locations or []]
    if folders:
        found = ((folder, path) for folder in folders for path in sorted(folder.rglob("*.py")))
        return {path.relative_to(folder).as_posix(): file_digest(path) for folder, path in found}
    return {package: file_digest(Path(spec.origin))} if spec.has_location and spec.origin else {}
