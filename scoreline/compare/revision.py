"""One revision of a study: its params, its figures, and whether its results belong to them."""

import hashlib
import json
import logging
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from dvc.exceptions import DvcException, NotDvcRepoError
from dvc.repo import Repo
from dvc.repo.experiments.utils import exp_refs
from dvc.scm import NoSCM, RevError, SCMError, resolve_rev
from dvc_data.index import DataIndexDirError
from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from scoreline.assessment.checks import Status
from scoreline.compare.comparison import NoVerdict, decided_out_of_fold
from scoreline.core.addresses import with_shown_paths
from scoreline.core.errors import UserError, unknown
from scoreline.core.escaping import code
from scoreline.core.params import parse_params
from scoreline.core.schema import Params
from scoreline.core.tasks import Task
from scoreline.model.forecast import Timing
from scoreline.model.policy import Policy
from scoreline.reading.sources.fetch import has_changed
from scoreline.reading.sources.origin import Origin
from scoreline.studies import paths
from scoreline.training.candidates import EXISTING_FILE, Existing

_Read = TypeVar("_Read", bound=BaseModel)


WORKSPACE = "workspace"

# These read only what a comparison needs, since another version may have written the rest.


class Figures(BaseModel):
    """Of metrics/summary.json."""

    champion: str
    cv: dict[str, float | None]


class Checked(BaseModel):
    """One check of metrics/validation.json."""

    status: Status
    figure: float | None
    standard_error: float | None = None
    sentence: str


class _Checks(BaseModel):
    checks: dict[str, Checked]


class _Origin(BaseModel):
    params: dict[str, Any]
    source: dict[str, str]
    related: dict[str, dict[str, str]] = {}


class _Candidate(BaseModel):
    existing: Existing | None = None


class _Description(BaseModel):
    """Of a model file, whose every tree would be slow to check."""

    task: Task
    policy: Policy
    ids: list[str]
    time: str | None
    provenance: _Origin


@dataclass(frozen=True)
class Revision:
    name: str
    # A file's bytes, by its path from the study's root; None if they are not to be had.
    read: Callable[[Path], bytes | None]
    commit: str | None = None
    # Only the workspace has one.
    folder: Path | None = None

    @cached_property
    def written_params(self) -> dict[str, Any]:
        """params.yaml as it stands, without the secrets that a URL may hold."""
        return with_shown_paths(self._document(paths.PARAMS))

    @cached_property
    def summary(self) -> Figures:
        return self._metrics(Figures, paths.SUMMARY_METRICS)

    @cached_property
    def params(self) -> Params:
        return self._parsed(self.written_params)

    @property
    def task(self) -> Task:
        return self._model.task

    @property
    def timing(self) -> Timing | None:
        return self._model.policy.timing

    @property
    def keys(self) -> list[str]:
        """The columns that say which case a row is."""
        ids, time = self._model.ids, self._model.time
        return [*ids, time] if ids and time else ids

    @property
    def existing(self) -> Existing | None:
        """The model file that the champion came from, if any."""
        details = self.read(paths.CANDIDATES / self.summary.champion / "details.json")
        return _Candidate.model_validate_json(details or "{}").existing

    def table(self, path: Path) -> pd.DataFrame:
        return pd.read_parquet(BytesIO(self._output(path)))

    def cases(self) -> pd.DataFrame:
        table = self.table(paths.DECIDED_CASES)
        return decided_out_of_fold(table, self._model.policy, self.params.decision.aim)

    @cached_property
    def checks(self) -> dict[str, Checked] | None:
        """None unless `validate` ran on this very model."""
        read = self.locked("validate", "deps")
        made = {path: md5 for stage in self._stages for path, md5 in self.locked(stage).items()}
        # These lie inside a stage's folder, which has one hash for all its files.
        inside = {paths.PROBE / "validate.json", paths.POLICY} & read.keys()
        made |= {path: _md5(self.read(path) or b"") for path in inside}
        if not read or any(made.get(path, md5) != md5 for path, md5 in read.items()):
            return None
        if not self._document(paths.VALIDATION_METRICS):
            return None
        return self._metrics(_Checks, paths.VALIDATION_METRICS).checks

    def locked(self, stage: str, kind: str = "outs") -> dict[Path, str]:
        """The hashes that dvc.lock holds for a stage's `outs` or `deps`."""
        entries = self._stages.get(stage, {}).get(kind, [])
        return {Path(entry["path"]): entry.get("md5") for entry in entries}

    def require_current(self) -> None:
        """Results that other params or another source made say nothing about this revision."""
        if not self.written_params:
            raise NoVerdict(f"{code(self.name)} has no `params.yaml`.")
        if not self.locked("decide") and self.name == "HEAD":
            raise NoVerdict(
                "`HEAD` holds no results. Run `dvc repro`, and commit `params.yaml`, `dvc.lock` "
                "and `metrics/` before you try a change."
            )
        if not self.locked("decide"):
            raise self._stale("has not been run")
        recorded = self._model.provenance.params
        then, now = (p.model_dump(mode="json") for p in (self._parsed(recorded), self.params))
        # As text, so that the order of features counts, and 1 is not 1.0.
        if changed := [key for key in recorded if json.dumps(then[key]) != json.dumps(now[key])]:
            raise self._stale(f"has not been run since {', '.join(map(code, changed))} changed")
        if files := list(self._changed_files()):
            raise self._stale(f"has not been run since {' and '.join(files)} changed")
        read = self.locked("fetch", "deps") | self.locked("decide", "deps") | self.locked("decide")
        own = (paths.PROBE / "decide.json", paths.SOURCE_STATE, paths.MODEL_FILE)
        is_mixed = any(_md5(self._output(path)) != read.get(path) for path in own)
        # As after a database is queried again, which changes nothing that `probe` sees.
        made = self.locked("fetch") | self.locked("split") | self.locked("select")
        if is_mixed or any(read.get(path, md5) != md5 for path, md5 in made.items()):
            raise self._stale("holds parts of different runs")
        self._metrics(Figures, paths.SUMMARY_METRICS)

    def _metrics(self, kind: type[_Read], path: Path) -> _Read:
        try:
            return kind.model_validate(self._document(path))
        except ValidationError:
            remedy = "Run `dvc repro`" if self.folder else "Commit `metrics/` with `dvc.lock`"
            raise NoVerdict(f"{code(self.name)} has no `{path.as_posix()}`. {remedy}.") from None

    @cached_property
    def _stages(self) -> dict[str, Any]:
        return self._document(Path("dvc.lock")).get("stages", {})

    @cached_property
    def _model(self) -> _Description:
        try:
            with zipfile.ZipFile(BytesIO(self._output(paths.MODEL_FILE))) as archive:
                return _Description.model_validate_json(archive.read("model.json"))
        except (zipfile.BadZipFile, KeyError, ValueError):
            raise self._stale("has a damaged model file") from None

    def _changed_files(self) -> Iterator[str]:
        """In words, the user's files in the workspace that are not as the last run found them."""
        if self.folder is None:
            return
        # A table is known by its whole address, of which `self.params` lacks the user and options.
        params, recorded = self._parsed(self._document(paths.PARAMS)), self._model.provenance
        if has_changed(Origin(params.source, self.folder), recorded.source):
            yield "its source file"
        for name, last in recorded.related.items():
            origin = Origin(params.related_sources[name], self.folder, f"related.{name}")
            if has_changed(origin, last):
                yield f"its related table {code(name)}"
        for name, entry in params.candidates.items():
            kept = entry.kind == "existing" and self.read(paths.CANDIDATES / name / EXISTING_FILE)
            if kept:
                file = self.folder / Path(entry.params["file"]).expanduser()
                if file.is_file() and file.read_bytes() != kept:
                    yield code(entry.params["file"])

    def _document(self, path: Path) -> dict[str, Any]:
        """A YAML or JSON file that git keeps; empty if the revision has none."""
        try:
            content = YAML(typ="safe").load(self.read(path) or b"")
        except YAMLError:
            raise NoVerdict(
                f"`{path.as_posix()}` cannot be read in {code(self.name)}. "
                "Look for a typing mistake or an unresolved merge conflict."
            ) from None
        return content if isinstance(content, dict) else {}

    def _parsed(self, raw: dict[str, Any]) -> Params:
        try:
            return parse_params(raw)
        except UserError as error:
            raise NoVerdict(f"{code(self.name)} has invalid params: {code(error)}") from None

    def _output(self, path: Path) -> bytes:
        if (content := self.read(path)) is None:
            remedy = "`dvc push` (for an experiment, `dvc exp push`) where it was made"
            remedy = "`dvc pull` or `dvc repro`" if self.folder else remedy
            raise NoVerdict(
                f"`{path.as_posix()}` of {code(self.name)} is in neither DVC's cache nor its "
                f"remote. Run {remedy}."
            )
        return content

    def _stale(self, cause: str) -> NoVerdict:
        remedy = "Run `dvc repro`" if self.folder else "Check it out, run `dvc repro` and commit"
        return NoVerdict(f"{code(self.name)} {cause}. {remedy}.")


def _md5(content: bytes) -> str:
    return hashlib.md5(content, usedforsecurity=False).hexdigest()


@contextmanager
def revisions(folder: Path, *names: str) -> Iterator[list[Revision]]:
    """The named revisions of the study that holds `folder`."""
    logging.getLogger("dvc").setLevel(logging.ERROR)
    try:
        repo = Repo(Repo.find_root(str(folder)))
    except (NotDvcRepoError, SCMError):
        raise UserError(
            "This folder is not in a study that git and DVC track. Go to the study's folder, "
            "or make one with: scoreline init"
        ) from None
    with repo:
        if isinstance(repo.scm, NoSCM) or repo.scm.no_commits:
            raise UserError("The study has no git commit to compare with. Commit it first.")
        yield [_revision(repo, name) for name in names]


def _revision(repo: Repo, name: str) -> Revision:
    if not name:
        # DVC would take it for HEAD, and a script's unset variable would pass the gate.
        raise UserError("compare: a revision is empty. Name a commit, branch, tag or experiment.")
    if name == WORKSPACE:
        return Revision(name, partial(_read, repo, name), folder=Path(repo.root_dir))
    try:
        commit = resolve_rev(repo.scm, name)
    # Git's libraries raise the last two on a name that no reference could have.
    except (RevError, ValueError, KeyError):
        experiments = sorted(ref.name for ref in exp_refs(repo.scm))
        known = ["HEAD", WORKSPACE, *repo.scm.list_branches(), *repo.scm.list_tags(), *experiments]
        raise unknown("compare", name, known, "commit, branch, tag or experiment") from None
    return Revision(name, partial(_read, repo, commit), commit=commit)


def _read(repo: Repo, commit: str, path: Path) -> bytes | None:
    # Today's storage also serves commits that were made before it was set up, or moved.
    storage = {section: deepcopy(repo.config[section]) for section in ("core", "remote")}
    try:
        with repo.switch(commit):
            repo.config.merge(storage)
            with repo.dvcfs.open(f"/{path.as_posix()}", "rb") as file:
                return file.read()
    except (FileNotFoundError, DataIndexDirError, NotDvcRepoError):
        return None
    except (DvcException, OSError) as error:
        raise UserError(f"DVC could not read {path} at {commit[:9]}: {error}") from None
