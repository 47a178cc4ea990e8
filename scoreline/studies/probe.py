"""Before each run: fingerprint what DVC cannot see, and look after the stages' outputs.

A stage's fingerprint, in data/probe, covers the library's code, the files and packages that params
name, and two kinds of edit that DVC takes for none: a reordered mapping, and a 1 that became 1.0.
"""

import glob
import shutil
from collections.abc import Iterable, Iterator
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from scoreline.core.addresses import local_path
from scoreline.core.errors import UserError
from scoreline.core.files import file_digest, remove_abandoned, write_json
from scoreline.core.names import snake_case
from scoreline.core.schema import Entry, Search
from scoreline.core.versions import LIBRARY, code_versions
from scoreline.studies import paths
from scoreline.studies.study import Stage, Study, stages_of


def write_fingerprints(study: Study) -> None:
    """One for each stage that depends on one."""
    kept = {study / paths.SOURCE_STATE, study / paths.RELATED_STATE}
    brought_in = {name: _brought_in(study, name) for name in study.params.candidates}
    for stage in stages_of(study.written):
        if stage.fingerprint in stage.deps:
            write_json(study / stage.fingerprint, _unseen(study, stage, brought_in))
            kept.add(study / stage.fingerprint)
    for path in (study / paths.PROBE).rglob("*"):
        if path.is_file() and path not in kept:
            path.unlink()


def _unseen(study: Study, stage: Stage, brought_in: dict[str, Any]) -> dict[str, Any]:
    values, candidates = stage.values(study.written), study.params.candidates
    # Kinds are loaded by name, so no import leads to them.
    names = [stage.key] if stage.key else list(candidates) if "models" in values else []
    used = [candidates[name].kind for name in names]
    # A logistic model infers the outcomes of declined cases.
    used += ["logistic"] if used and study.params.target.rejected else []
    kinds = [LIBRARY / "kinds" / snake_case(kind) for kind in used]
    found: dict[str, Any] = {
        "code": code_versions(stage.script, *kinds, *(kind.with_suffix(".py") for kind in kinds)),
        "brought_in": {name: brought_in[name] for name in names if brought_in[name]},
        "spelling": [line for key, value in values.items() for line in spelling(key, value)],
    }
    if "report" in values:
        found["notes"] = study.notes
    return found


def spelling(key: str, value: Any) -> Iterator[str]:
    """What `==` overlooks in a value, and no more, so that DVC alone tells of other edits.

    >>> list(spelling("tree", {"max_features": 1.0, "max_depth": 3}))
    ['tree: max_features, max_depth', 'tree.max_features: float']
    """
    if isinstance(value, dict) and len(value) > 1:
        yield f"{key}: {', '.join(map(str, value))}"
    if isinstance(value, dict | list):
        inner: Iterable[Any] = value.items() if isinstance(value, dict) else enumerate(value)
        for name, item in inner:
            yield from spelling(f"{key}.{name}", item)
    elif isinstance(value, bool) or (isinstance(value, float) and value.is_integer()):
        yield f"{key}: {type(value).__name__}"


def _brought_in(study: Study, name: str) -> Any:
    """The state of a candidate's model file, or of the packages of its estimator."""
    entry = study.params.candidates[name]
    if entry.kind == "external":
        return {package: _package_state(package) for package in _packages(entry)}
    if entry.kind == "existing" and isinstance(entry.params.get("file"), str):
        return file_digest(existing_file(study, name))
    return None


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


# The places that dvc.yaml declares as outputs.


def declared_outputs(study: Study) -> list[Path]:
    """Those of scoreline's own stages, and the folder of all candidates."""
    outs = [path for stage in stages_of(study.written) for path in stage.outs]
    return [study / path for path in [*outs, paths.CANDIDATES]]


def refuse_sources_among_outputs(study: Study) -> None:
    """DVC deletes a stage's outputs before it runs, with whatever else lies in them."""
    for key, source in study.params.sources.items():
        if (path := local_path(source.path)) is None:
            continue
        given = study / Path(path).expanduser()
        # Both the file and a link to it, since either may be the one inside.
        places = [given.resolve(), *given.resolve().parents, *given.absolute().parents]
        for output in filter(Path.exists, declared_outputs(study)):
            if any(place.exists() and place.samefile(output) for place in places):
                raise UserError(
                    f"params.yaml: {key}.path: {path} would be deleted, since the pipeline "
                    f"replaces {output}. Move the file to another folder, such as data/raw."
                )


def remove_leftovers(study: Study) -> None:
    # A stage that DVC restores from its cache never gets to clear up after its killed run.
    for output in declared_outputs(study):
        remove_abandoned(output.parent, glob.escape(output.name))
    # A removed model's folder would stay on disk, and in the hash that `select` depends on.
    for folder in (study / paths.CANDIDATES).glob("*/"):
        if folder.name not in study.params.candidates:
            shutil.rmtree(folder)


def renew_final_link(study: Study) -> None:
    """models/final.zip exists only while `select.refit` is true, and DVC has no optional outputs.

    So it tracks the folder models/refit, and this is a link into it: whatever DVC runs, restores
    or checks out, the link leads to that revision's refit or to nothing.
    """
    link = study / paths.FINAL_FILE
    link.unlink(missing_ok=True)
    if not study.params.select.refit:
        return
    link.parent.mkdir(exist_ok=True)
    try:
        link.symlink_to(paths.REFIT_FILE.relative_to(paths.FINAL_FILE.parent))
    except OSError:
        print(f"This system allows no links, so the refit will be at {paths.REFIT_FILE} alone.")
