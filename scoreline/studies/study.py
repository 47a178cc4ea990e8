"""A study's folder, and the pipeline that it takes from the installed scoreline."""

import hashlib
import io
import os
import runpy
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from scoreline.core.errors import UserError, listing
from scoreline.core.files import file_digest, read_json, write_json
from scoreline.core.params import parse_params, read_yaml
from scoreline.core.release import LIBRARY, VERSION
from scoreline.core.schema import Params
from scoreline.core.startup import run
from scoreline.studies import paths


@dataclass(frozen=True)
class Stage:
    """A stage as dvc.yaml declares it. Paths start at the study's root."""

    # As DVC calls it, such as `split` or `train@tree`.
    name: str
    # The candidate, for a stage that runs once for each.
    key: str | None
    # The installed copy of its script.
    script: Path
    deps: list[Path]
    outs: list[Path]
    # Dotted keys of params.yaml.
    params: list[str]

    @property
    def fingerprint(self) -> Path:
        return paths.PROBE / (f"candidates/{self.key}.json" if self.key else f"{self.name}.json")

    @property
    def main(self) -> Callable[..., None]:
        """Its script's function, which takes the study and then any candidate's name."""
        return runpy.run_path(str(self.script))["main"]

    def values(self, written: Mapping[str, Any]) -> dict[str, Any]:
        """Its params in the content of a params.yaml, by dotted key. Absent ones are left out."""
        found = {}
        for key in self.params:
            section, _, name = key.rpartition(".")
            if name in (holder := written.get(section) or {} if section else written):
                found[key] = holder[name]
        return found


def stages_of(written: Mapping[str, Any]) -> list[Stage]:
    """scoreline's stages for the content of a params.yaml, in the order in which they run.

    >>> [stage.name for stage in stages_of({"models": {"tree": {"kind": "tree"}}})][5:8]
    ['check', 'train@tree', 'select']
    """
    stages = []
    for name, entry in shipped_pipeline()["stages"].items():
        keys = written.get(entry["foreach"].strip("${}"), ()) if "foreach" in entry else [None]
        stages += [_stage(name, entry.get("do", entry), key) for key in keys]
    return stages


def stage_named(written: Mapping[str, Any], name: str) -> Stage:
    return next(stage for stage in stages_of(written) if stage.name == name)


def _stage(name: str, entry: dict[str, Any], key: str | None) -> Stage:
    def listed(field: str) -> list[str]:
        return [subject(one).replace("${key}", key or "") for one in entry[field]]

    deps, outs = ([Path(path) for path in listed(field)] for field in ("deps", "outs"))
    # A file's name in place of a key stands for the whole file.
    params = [one for one in listed("params") if one != paths.PARAMS.name]
    script = template_root() / deps[0]
    return Stage(f"{name}@{key}" if key else name, key, script, deps, outs, params)


def subject(entry: str | dict[str, Any]) -> str:
    """An output, a metric or a plot is a path, or a mapping from its path to its settings."""
    return entry if isinstance(entry, str) else next(iter(entry))


def template_root() -> Path:
    """A wheel carries them in `scoreline/template`. In a checkout they are the repository's own."""
    return LIBRARY / "template" if (LIBRARY / "template").is_dir() else LIBRARY.parent


def pipeline_files() -> list[Path]:
    """What must match the library, as paths from a study's root."""
    root = template_root()
    found = [
        root / paths.PIPELINE,
        root / paths.RAW / ".gitignore",
        *sorted(root.glob("stages/*.py")),
        *sorted(root.glob("stages/*/*.json")),
    ]
    return [path.relative_to(root) for path in found]


@cache
def shipped_pipeline() -> dict[str, Any]:
    return dict(read_yaml(template_root() / paths.PIPELINE))


def outdated_files(study: Path) -> list[Path]:
    return [path for path in pipeline_files() if not _is_current(study, path)]


def _is_current(study: Path, path: Path) -> bool:
    if not (study / path).is_file():
        return False
    files = (study / path, template_root() / path)
    own, shipped = (file.read_text(encoding="utf-8", errors="replace") for file in files)
    return own == shipped or (path == paths.PIPELINE and _holds_shipped_pipeline(study / path))


def _holds_shipped_pipeline(path: Path) -> bool:
    """A study may add stages, metrics and plots of its own, and freeze ours."""
    found = read_yaml(path)
    if not isinstance(found, dict) or not isinstance(found.get("stages"), dict):
        return False
    shipped = shipped_pipeline()
    return all(
        _declared(found["stages"].get(name)) == _declared(stage)
        for name, stage in shipped["stages"].items()
    ) and all(
        entry in (found.get(key) or []) for key in ("metrics", "plots") for entry in shipped[key]
    )


def _declared(part: Any) -> Any:
    """Without what `dvc freeze` does to a stage: it adds `frozen`, and sorts each list."""
    if isinstance(part, dict):
        return {key: _declared(value) for key, value in part.items() if key != "frozen"}
    return sorted(part, key=str) if isinstance(part, list) else part


def is_frozen(study: Path, stage: str) -> bool:
    return bool(read_yaml(study / paths.PIPELINE)["stages"][stage].get("frozen"))


def require_current_pipeline(study: Path) -> None:
    if outdated := outdated_files(study):
        raise UserError(
            f"This study's pipeline differs from that of scoreline {VERSION}, in "
            f"{listing(outdated)}.\nRun: scoreline upgrade"
        )


# Whatever reads or writes a study's files is handed a `Study`.

# Some three hundred pages. A larger file is a table or a picture, named by mistake.
_MOST_BYTES_OF_NOTES = 1_000_000


@dataclass(frozen=True)
class Study:
    """`study / paths.TRAIN` is where this study keeps that file."""

    root: Path

    def __truediv__(self, path: Path | str) -> Path:
        return self.root / path

    @cached_property
    def written(self) -> Any:
        """The content of params.yaml, as DVC reads it."""
        return read_yaml(self / paths.PARAMS)

    @cached_property
    def params(self) -> Params:
        return parse_params(self.written)

    def cause_of(self, stage: Stage) -> dict[str, str]:
        """A hash of its params, and one of each file that it depends on, by the file's path.

        Within one process the code is the same, so its fingerprint is left out.
        """
        deps = [self / dep for dep in stage.deps if dep != stage.fingerprint]
        found = (path for dep in deps for path in (dep, *dep.rglob("*")))
        files = sorted(path.relative_to(self.root).as_posix() for path in found if path.is_file())
        params = repr(stage.values(self.written)).encode()
        digests = {name: file_digest(self / name) for name in files}
        return {"params": hashlib.sha256(params).hexdigest()} | digests

    @property
    def notes(self) -> str:
        """The author's own text for the report. Empty where `report.notes` names no file."""
        if (name := self.params.report.notes) is None:
            return ""
        path, place = self / Path(name).expanduser(), "params.yaml: report.notes"
        if not path.is_file():
            raise UserError(f"{place}: there is no file {name}. Give its path from params.yaml.")
        if path.stat().st_size > _MOST_BYTES_OF_NOTES:
            raise UserError(f"{place}: {name} is over 1 MB. Name a Markdown file of text alone.")
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise UserError(f"{place}: {name} is not UTF-8 text. Save it as that.") from None


def rehearse(root: Path, *names: str) -> None:
    """Run a new study's first stages in silence, and note what each ran on and what it printed."""
    for name in names:
        study, note = Study(root), root / paths.REHEARSED / f"{name}.json"
        stage = stage_named(study.written, name)
        note.unlink(missing_ok=True)
        with redirect_stdout(io.StringIO()) as printed:
            stage.main(study)
        write_json(note, {"cause": study.cause_of(stage), "printed": printed.getvalue()})


def rehearsed_output(study: Study, stage: Stage) -> str | None:
    """What a stage printed in a rehearsal whose results still hold. None if there was none."""
    note = study / paths.REHEARSED / f"{stage.name}.json"
    found = read_json(note) if note.is_file() else None
    return found["printed"] if found and found["cause"] == study.cause_of(stage) else None


def run_stage(main: Callable[..., object]) -> None:
    """Call `main(study, *arguments)`. DVC starts every stage in the study's root."""
    # From another folder, DVC calls the stage ../dvc.yaml:NAME.
    study, name = Study(Path()), os.environ.get("DVC_STAGE", "").rpartition(":")[2]

    def start() -> None:
        text = (study / paths.PARAMS).read_bytes()
        main(study, *sys.argv[1:])
        if (study / paths.PARAMS).read_bytes() == text:
            return
        # DVC reads a stage's params when it ends, and would record the result under the new ones.
        edited = read_yaml(study / paths.PARAMS) or {}
        for stage in stages_of(study.written):
            if stage.name == name and stage.values(study.written) != stage.values(edited):
                raise UserError(
                    f"params.yaml changed while {name} ran, so the run stops here. Run dvc repro "
                    "again: it keeps whatever your edit leaves valid."
                )

    try:
        run(start)
    except BaseException:
        _say_how_to_restore(study, name)
        raise


def _say_how_to_restore(study: Study, name: str) -> None:
    """DVC removes a stage's outputs before it runs, and says nothing of them if it fails."""
    lock = study / paths.LOCK
    has_run = lock.is_file() and f"\n  {name}:".encode() in lock.read_bytes()
    # The outputs of these two persist.
    if has_run and name not in ("probe", "fetch"):
        print(
            f"DVC removed the last results of {name} before it ran. To have them back without a "
            f"new run: dvc checkout --force {name} && git checkout metrics\n",
            file=sys.stderr,
        )
